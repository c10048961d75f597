//! The lane policy: its lanes and zones, the owners of paths, and how well it fits.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::backtest;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::error::{Code, Result};
use crate::events::{LaneName, Slug};
use crate::platform::git::{Located, RepoPath};
use crate::policy::lanes::backtest::{Backtest, Crosser};
use crate::policy::lanes::lint::{self, Idle};
use crate::policy::lanes::{Mode, Owner, Pattern, Policy, Unowned};

const NO_LANES: &str = "There are no lanes, so nothing is owned. `lanelog init` proposes some.";

fn texts(patterns: &[Pattern]) -> Vec<String> {
    patterns.iter().map(Pattern::to_string).collect()
}

#[derive(Serialize)]
pub struct List {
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
    pub fn new(policy: &Policy, holders: &BTreeMap<LaneName, Slug>) -> Self {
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
pub struct Who {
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
    pub fn new(
        policy: &Policy,
        located: &Located,
        cwd: &Path,
        typed: Vec<RepoPath>,
    ) -> Result<Self> {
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
pub struct Lint {
    lanes: usize,
    zones: usize,
    files: usize,
    /// The share of files that a pattern claims, from 0 to 1.
    pub(super) coverage: f64,
    unowned: Vec<String>,
    unmatched: Vec<Idle>,
    shadowed: Vec<Idle>,
    backtest: Option<Backtest>,
}

impl Lint {
    pub fn new(policy: &Policy, files: &[RepoPath], backtest: Option<Backtest>) -> Self {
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
            backtest,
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
        for test in self.backtest.iter().filter(|it| it.commits > 0) {
            backtest::draw_backtest(&mut page, test, "tried");
            let row = |it: &Crosser| {
                vec![
                    plain(words::count(it.commits, "commit")),
                    styled(BOLD, it.lane.as_ref().map_or("no lane", |it| it.as_str())),
                    plain(&it.path),
                ]
            };
            page.section(
                "Most often outside their commit's lane",
                test.crossers.iter().map(row).collect(),
            );
        }
        let more = self
            .unowned
            .len()
            .checked_sub(LISTED + 1)
            .map(|rest| format!("and {} more; --json lists them all", rest + 1));
        page.section(
            "Files that no lane owns",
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
        page.section("Patterns that match no file", self.unmatched.iter().map(row).collect());
        page.section(
            "Patterns that another always overrides",
            self.shadowed.iter().map(row).collect(),
        );
        page
    }
}
