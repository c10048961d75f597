//! `lanes`: looking at the policy in the main checkout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::output::{self, Output, Report};
use super::page::{BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use super::{open, words};
use crate::error::{Code, Exit, IoContext, Result};
use crate::events::{LaneName, Slug};
use crate::flows::lanes::source;
use crate::flows::{Caller, project};
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::git::{Located, RepoPath};
use crate::policy::lanes::lint::{self, Idle};
use crate::policy::lanes::{Mode, Owner, Pattern, Policy, Unowned, codeowners};

/// Look at the lanes: who owns what, and how well they fit
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs")]
pub enum Command {
    /// List the lanes and shared zones, and the tasks that hold them
    #[command(after_help = "Example:\n  lanelog lanes list")]
    List,
    /// Say who owns each path, and by which rule
    #[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs Cargo.lock")]
    Who {
        /// They need not exist
        #[arg(required_unless_present = "stdin")]
        paths: Vec<OsString>,
        /// Read paths from stdin, one a line or ended by NUL
        #[arg(long)]
        stdin: bool,
    },
    /// Report coverage, patterns that match nothing, and patterns that never decide
    #[command(after_help = "Example:\n  lanelog lanes lint")]
    Lint,
    /// Keep a block of GitHub's CODEOWNERS in step with the lanes; your own lines stay
    #[command(after_help = "Example:\n  lanelog lanes codeowners --owner @shop/leads")]
    Codeowners {
        /// Owns whatever names no owners of its own; may be repeated
        #[arg(long = "owner", value_name = "HANDLE", value_parser = handle)]
        owners: Vec<String>,
        /// Write nothing, and exit 2 if the file is out of date
        #[arg(long)]
        check: bool,
    },
}

fn handle(text: &str) -> std::result::Result<String, &'static str> {
    if codeowners::is_handle(text) {
        Ok(text.to_owned())
    } else {
        Err("expected @user, @org/team or an e-mail address")
    }
}

/// `caller` is None where there is no home, and so no task that could hold a lane.
pub fn lanes(
    command: Command,
    env: &Env,
    cwd: &Path,
    caller: Option<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    let located = Located::from_dir(cwd)?;
    let policy =
        source::in_main_checkout(&located.repo, &located.root, &source::layout(env)?)?.load()?;
    policy.notes.iter().for_each(|note| output::warn(note));
    match command {
        Command::List => out.report(
            &List::new(
                &policy,
                &caller.map(|caller| holders(caller, &located)).transpose()?.unwrap_or_default(),
            ),
            Exit::Ok,
        ),
        Command::Who { paths, stdin } => {
            out.report(&Who::new(&policy, &located, cwd, paths, stdin)?, Exit::Ok)
        }
        Command::Lint => {
            let files =
                located.checkout.as_ref().map_or(Ok(Vec::new()), |checkout| checkout.tracked())?;
            out.report(&Lint::new(&policy, &files), Exit::Ok)
        }
        Command::Codeowners { owners, check } => {
            let report = Codeowners::new(&policy, &located, &owners, check)?;
            out.report(&report, if report.ok { Exit::Ok } else { Exit::Usage })
        }
    }
}

fn holders(caller: Caller, located: &Located) -> Result<BTreeMap<LaneName, Slug>> {
    let ctx = open(caller)?;
    let Some(project) = project::known(&ctx, &located.repo) else { return Ok(BTreeMap::new()) };
    let claims = ctx.state().claims_in(&project);
    Ok(claims
        .flat_map(|(task, claim)| claim.lanes.iter().map(|lane| (lane.clone(), task.slug.clone())))
        .collect())
}

const NO_LANES: &str = "There are no lanes, so nothing is owned. Declare some in lanes.yaml.";

fn texts(patterns: &[Pattern]) -> Vec<String> {
    patterns.iter().map(Pattern::to_string).collect()
}

#[derive(Serialize)]
struct List {
    lanes: Vec<LaneView>,
    zones: Vec<ZoneView>,
    unowned: String,
}

#[derive(Serialize)]
struct LaneView {
    name: LaneName,
    description: Option<String>,
    owner: Option<String>,
    harness: Option<String>,
    allow: Vec<String>,
    deny: Vec<String>,
    codeowners: Vec<String>,
    held_by: Option<Slug>,
}

#[derive(Serialize)]
struct ZoneView {
    name: LaneName,
    description: Option<String>,
    mode: Mode,
    steward: Option<LaneName>,
    paths: Vec<String>,
}

impl List {
    fn new(policy: &Policy, holders: &BTreeMap<LaneName, Slug>) -> Self {
        let lanes = policy.lanes.iter().cloned().map(|lane| LaneView {
            held_by: holders.get(&lane.name).cloned(),
            allow: texts(&lane.allow),
            deny: texts(&lane.deny),
            name: lane.name,
            description: lane.description,
            owner: lane.owner,
            harness: lane.harness,
            codeowners: lane.codeowners,
        });
        let zones = policy.zones.iter().cloned().map(|zone| ZoneView {
            paths: texts(&zone.paths),
            name: zone.name,
            description: zone.description,
            mode: zone.mode,
            steward: zone.steward,
        });
        let unowned = match &policy.unowned {
            Unowned::Error => "error".to_owned(),
            Unowned::Allow => "allow".to_owned(),
            Unowned::Lane(lane) => lane.to_string(),
        };
        Self { lanes: lanes.collect(), zones: zones.collect(), unowned }
    }
}

impl Report for List {
    fn page(&self) -> Page {
        if self.lanes.is_empty() {
            return plain(NO_LANES).into();
        }
        let about = |description: &Option<String>, patterns: &[String]| {
            plain(description.clone().unwrap_or_else(|| patterns.join(", ")).replace('\n', " "))
        };
        let lane = |lane: &LaneView| {
            let held =
                lane.held_by.as_ref().map(|task| format!("held by {task}")).unwrap_or_default();
            vec![
                styled(BOLD, &lane.name),
                styled(DIM, lane.owner.as_deref().unwrap_or_default()),
                styled(BUSY, held),
                about(&lane.description, &lane.allow),
            ]
        };
        let zone = |zone: &ZoneView| {
            let steward =
                zone.steward.as_ref().map(|lane| format!("steward {lane}")).unwrap_or_default();
            vec![
                styled(BOLD, &zone.name),
                plain(zone.mode),
                styled(DIM, steward),
                about(&zone.description, &zone.paths),
            ]
        };
        let mut page = Page::default();
        page.section("Lanes", self.lanes.iter().map(lane).collect());
        page.section("Shared zones", self.zones.iter().map(zone).collect());
        page.gap();
        page.line(styled(DIM, "unowned: ").plain(&self.unowned));
        page
    }
}

#[derive(Serialize)]
struct Who {
    owners: BTreeMap<String, OwnerView>,
}

#[derive(Serialize)]
struct OwnerView {
    lane: Option<LaneName>,
    zone: Option<LaneName>,
    mode: Option<Mode>,
    owner: String,
    rule: String,
    gates: Vec<String>,
}

impl Who {
    fn new(
        policy: &Policy,
        located: &Located,
        cwd: &Path,
        paths: Vec<OsString>,
        stdin: bool,
    ) -> Result<Self> {
        let mut typed: Vec<RepoPath> =
            paths.iter().map(|path| RepoPath::new(path.as_encoded_bytes())).collect();
        if stdin {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes).cannot("read", "stdin".as_ref())?;
            typed.extend(RepoPath::from_listing(&bytes));
        }
        let view = |typed: RepoPath| {
            let outside = || {
                Code::Usage
                    .because(format!("{typed} is not inside the repository"))
                    .hint("give a path from the current folder")
            };
            let ownership = policy.ownership(
                &RepoPath::within(located.top(), &cwd.join(typed.as_path())).ok_or_else(outside)?,
            );
            let (owner, zone) = (ownership.owner, ownership.owner.zone());
            let view = OwnerView {
                lane: if let Owner::Policy = owner {
                    Some(LaneName::policy())
                } else {
                    owner.lane().cloned()
                },
                zone: zone.map(|zone| zone.name.clone()),
                mode: zone.map(|zone| zone.mode),
                owner: owner.describe(),
                rule: ownership.rule(),
                gates: ownership.gates.iter().map(|gate| gate.capability.clone()).collect(),
            };
            Ok((typed.to_string(), view))
        };
        Ok(Self { owners: typed.into_iter().map(view).collect::<Result<_>>()? })
    }
}

impl Report for Who {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for (path, view) in &self.owners {
            page.line(styled(BOLD, path).plain("  ").plain(&view.owner));
            page.field("rule", plain(&view.rule));
            view.gates.iter().for_each(|gate| page.field("needs", plain(gate)));
        }
        page
    }
}

#[derive(Serialize)]
struct Lint {
    lanes: usize,
    zones: usize,
    files: usize,
    /// The share of files that a pattern claims, from 0 to 1.
    coverage: f64,
    unowned: Vec<String>,
    unmatched: Vec<Idle>,
    shadowed: Vec<Idle>,
}

impl Lint {
    fn new(policy: &Policy, files: &[RepoPath]) -> Self {
        let lint::Lint { files, unclaimed, unmatched, shadowed } = lint::lint(policy, files);
        let coverage =
            if files == 0 { 1.0 } else { (files - unclaimed.len()) as f64 / files as f64 };
        let unowned = unclaimed.iter().map(RepoPath::to_string).collect();
        Self {
            lanes: policy.lanes.len(),
            zones: policy.zones.len(),
            files,
            coverage,
            unowned,
            unmatched,
            shadowed,
        }
    }
}

impl Report for Lint {
    fn page(&self) -> Page {
        const LISTED: usize = 10;
        if self.lanes == 0 {
            return plain(NO_LANES).into();
        }
        let (style, percent) =
            (if self.unowned.is_empty() { GOOD } else { NOTE }, (self.coverage * 100.0).floor());
        let split = format!(
            "{} and {}, ",
            words::count(self.lanes, "lane"),
            words::count(self.zones, "zone")
        );
        let mut page = Page::from(
            plain(split)
                .styled(style, format!("coverage {percent}%"))
                .plain(format!(" of {}", words::count(self.files, "tracked file"))),
        );
        let more = self
            .unowned
            .len()
            .checked_sub(LISTED + 1)
            .map(|rest| format!("and {} more; --json lists them all", rest + 1));
        page.section(
            "No pattern claims",
            self.unowned
                .iter()
                .take(LISTED)
                .cloned()
                .chain(more)
                .map(|path| vec![plain(path)])
                .collect(),
        );
        let row = |idle: &Idle| {
            let by = idle.by.as_ref().map(|owner| format!("by {owner}")).unwrap_or_default();
            vec![
                styled(DIM, format!("line {}", idle.line)),
                plain(&idle.of),
                styled(BOLD, &idle.pattern),
                plain(by),
                plain(""),
            ]
        };
        page.section("Matches nothing", self.unmatched.iter().map(row).collect());
        page.section("Shadowed", self.shadowed.iter().map(row).collect());
        page
    }
}

#[derive(Serialize)]
struct Codeowners {
    ok: bool,
    path: PathBuf,
    written: bool,
    block: String,
}

impl Codeowners {
    fn new(policy: &Policy, located: &Located, fallback: &[String], check: bool) -> Result<Self> {
        let (path, block) =
            (located.root.join(&policy.codeowners.path), codeowners::block(policy, fallback)?);
        let existing = files::if_present(std::fs::read_to_string(&path))
            .cannot("read", &path)?
            .unwrap_or_default();
        let merged = codeowners::merge(&existing, &block)?;
        let stale = merged.replace('\r', "") != existing.replace('\r', "");
        if stale && !check {
            files::write_shared(&path, merged.as_bytes())?;
        }
        Ok(Self { ok: !(stale && check), path, written: stale && !check, block })
    }
}

impl Report for Codeowners {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.text("  ", &self.block);
        page.gap();
        page.line(plain(match (self.written, self.ok) {
            (true, _) => format!("Wrote this block to {}", self.path.display()),
            (_, true) => format!("{} is up to date", self.path.display()),
            _ => format!("{} is out of date; run `lanelog lanes codeowners`", self.path.display()),
        }));
        page
    }
}
