//! What `audit verify` found, and what `audit recover` did.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::words::count;
use crate::events::{Digest, LedgerId};
use crate::tools::audit::{Audit, Checked, Problem, Recovery};

#[derive(Serialize)]
pub struct Verified {
    pub ok: bool,
    records: u64,
    /// The hash of the last record of the unbroken chain.
    head: Option<Digest>,
    ledger: Option<LedgerId>,
    problems: Vec<Problem>,
    more_problems: u64,
    notes: Vec<String>,
    checked: Checked,
}

impl From<Audit> for Verified {
    fn from(Audit { last, problems, more_problems, notes, checked, .. }: Audit) -> Self {
        Self {
            ok: problems.is_empty(),
            records: last.as_ref().map_or(0, |last| last.seq),
            head: last.as_ref().map(|last| last.hash),
            ledger: last.map(|last| last.ledger),
            problems,
            more_problems,
            notes,
            checked,
        }
    }
}

impl Verified {
    fn extent(&self) -> String {
        let Checked { evidence, snapshot, landings, anchors, checkpoints } = self.checked;
        let parts = [
            Some("every invariant".to_owned()),
            (evidence > 0).then(|| count(evidence, "evidence digest")),
            snapshot.then(|| "the snapshot".to_owned()),
            (anchors > 0).then(|| {
                format!("{} for {}", count(anchors, "anchor"), count(landings, "landing"))
            }),
            (checkpoints > 0).then(|| count(checkpoints, "checkpoint")),
        ];
        format!("checked: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl Report for Verified {
    fn page(&self) -> Page {
        let (mut page, records) = (Page::default(), count(self.records, "record"));
        match (self.problems.first(), self.head) {
            (None, Some(head)) => {
                page.line(
                    styled(GOOD, "ledger verified")
                        .plain(format!(": {records} in one chain, head {:.12}", head.to_string())),
                );
                page.line(styled(DIM, self.extent()));
            }
            (None, None) => page.line(plain("The ledger is empty.")),
            (Some(first), _) => page.line(
                styled(BAD, "ledger does not verify")
                    .plain(format!(": the first bad record is {}", first.seq)),
            ),
        }
        self.problems.iter().for_each(|problem| page.labelled(BAD, "problem", &problem.message));
        if self.more_problems > 0 {
            page.labelled(BAD, "problem", &format!("and {} more", self.more_problems));
        }
        self.notes.iter().for_each(|note| page.labelled(NOTE, "note", note));
        self.problems.first().iter().for_each(|first| page.labelled(BUSY, "hint", &first.hint));
        page
    }
}

#[derive(Serialize)]
pub struct Recovered {
    dry_run: bool,
    /// Null, as is `kept`, if the chain was whole.
    damage: Option<String>,
    kept: Option<u64>,
    lost: u64,
    /// By type, of the lost records that can still be read.
    lost_events: BTreeMap<String, u64>,
    saved_in: Option<PathBuf>,
    tail_cut: bool,
    anchors_disowned: usize,
    anchors_adrift: usize,
}

impl Recovered {
    pub fn new(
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
        let mut page =
            Page::from(plain(match (is_whole && self.anchors_disowned == 0, self.dry_run) {
                (true, _) => "The chain is whole, so there is nothing to recover.",
                (_, true) => "A dry run: nothing was changed.",
                _ if is_whole => "The ledger now records that you accepted the loss.",
                _ => "The chain is mended.",
            }));
        if let Some((damage, kept)) = self.damage.as_ref().zip(self.kept) {
            page.field("damage", plain(damage));
            page.field("kept", plain(count(kept, "record")));
            let lost = format!("{}, from seq {}", count(self.lost, "record"), kept + 1);
            page.field(
                "lost",
                if self.lost == 0 { styled(GOOD, "no record") } else { styled(BAD, lost) },
            );
            self.lost_events
                .iter()
                .for_each(|(name, times)| page.field("", styled(DIM, format!("{times} × {name}"))));
        }
        self.saved_in.iter().for_each(|folder| page.field("saved", plain(folder.display())));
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
        page.labelled(BUSY, "next", if is_whole { "" } else { next });
        page
    }
}
