//! The `lanes list` command.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NO_LANES;
use crate::cli::open;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, Page, plain, styled};
use crate::cli::ui::views::lanes::texts;
use crate::error::Result;
use crate::events::{LaneName, Slug};
use crate::platform::git::Located;
use crate::policy::lanes::{Mode, Policy, Unowned};
use crate::runtime::{Caller, project};

pub fn list(policy: &Policy, located: &Located, caller: Option<Caller>) -> Result<LaneList> {
    let mut holders = BTreeMap::new();
    if let Some(caller) = caller {
        let ctx = open(caller)?;
        if let Some(project) = project::known(&ctx, &located.repo) {
            for (task, claim) in ctx.state().claims_in(&project) {
                holders.extend(claim.lanes.iter().map(|lane| (lane.clone(), task.slug.clone())));
            }
        }
    }
    Ok(LaneList::new(policy, &holders))
}

#[derive(Serialize)]
pub struct LaneList {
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

impl LaneList {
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

impl Report for LaneList {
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
