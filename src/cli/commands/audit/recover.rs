//! The `audit recover` command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, Page, plain, styled};
use crate::cli::ui::words::count;
use crate::error::Result;
use crate::events::{Actor, Role};
use crate::runtime::Caller;
use crate::tools::audit::{self, Recovery};

/// How long to wait for the ledger's lock. This is no setting, because the config may be broken too.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

pub fn recover(caller: &Caller, dry_run: bool, disown: bool) -> Result<Recovered> {
    let by = Actor { role: Role::Lead, pid: std::process::id() };
    let writer = if dry_run { None } else { Some((by, LOCK_TIMEOUT)) };
    let recovery = audit::recover(caller, writer, disown)?;
    Ok(Recovered::new(recovery, caller.home.ledger().dir(), dry_run))
}

#[derive(Serialize)]
pub struct Recovered {
    dry_run: bool,
    /// What was wrong. This and `kept` are null if the chain was whole.
    damage: Option<String>,
    kept: Option<u64>,
    lost: u64,
    /// How many events of each type were in the lost records that can still be read.
    lost_events: BTreeMap<String, u64>,
    saved_in: Option<PathBuf>,
    tail_cut: bool,
    anchors_disowned: usize,
    anchors_adrift: usize,
}

impl Recovered {
    fn new(
        Recovery { salvage, tail_cut, anchors_disowned, anchors_adrift }: Recovery,
        ledger: &Path,
        dry_run: bool,
    ) -> Self {
        Self {
            dry_run,
            damage: salvage.as_ref().map(|it| it.damage.to_string()),
            kept: salvage.as_ref().map(|it| it.recovered.kept),
            lost: salvage.as_ref().map_or(0, |it| it.recovered.lost),
            saved_in: salvage
                .as_ref()
                .filter(|_| !dry_run)
                .map(|it| ledger.join(&it.recovered.saved_as)),
            lost_events: salvage.map(|it| it.lost_events).unwrap_or_default(),
            tail_cut,
            anchors_disowned,
            anchors_adrift,
        }
    }
}

impl Report for Recovered {
    fn page(&self) -> Page {
        let is_whole = self.damage.is_none() && !self.tail_cut;
        let headline = if is_whole && self.anchors_disowned == 0 {
            "The chain is whole, so there is nothing to recover."
        } else if self.dry_run {
            "A dry run: nothing was changed."
        } else if is_whole {
            "The ledger now records that you accepted the loss."
        } else {
            "The chain is mended."
        };
        let mut page = Page::from(plain(headline));
        if let Some((damage, kept)) = self.damage.as_ref().zip(self.kept) {
            page.field("damage", plain(damage));
            page.field("kept", plain(count(kept, "record")));
            let lost = format!("{}, from seq {}", count(self.lost, "record"), kept + 1);
            page.field(
                "lost",
                if self.lost == 0 { styled(GOOD, "no record") } else { styled(BAD, lost) },
            );
            for (name, times) in &self.lost_events {
                page.field("", styled(DIM, format!("{times} × {name}")));
            }
        }
        page.optional_field("saved", self.saved_in.as_deref().map(Path::display));
        if self.tail_cut {
            page.field(
                "tail",
                plain(
                    "the invalid last line is moved to a file of its own, in the ledger's folder",
                ),
            );
        }
        if self.anchors_disowned > 0 {
            page.field(
                "anchors",
                plain(format!(
                    "{} disowned: their records were lost or rewritten",
                    self.anchors_disowned
                )),
            );
        }
        if self.anchors_adrift > 0 {
            let what = format!(
                "git notes name {} that the ledger has lost, or that was rewritten",
                count(self.anchors_adrift, "record")
            );
            page.labelled(
                BAD,
                "problem",
                &format!("{what}\nrestore a backup, or accept that with --disown"),
            );
        }
        let next = if self.dry_run {
            "lanelog audit recover"
        } else {
            "lanelog doctor   # compares the ledger with git and the processes"
        };
        if !is_whole {
            page.labelled(BUSY, "next", next);
        }
        page
    }
}
