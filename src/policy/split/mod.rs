//! Proposes lanes from what changes together.
//!
//! A good split lets most changes fit in one lane, and keeps any one lane from being needed by most
//! changes. [`propose`] looks for one in these steps:
//!
//! 1. `tree` holds the files, and `zones` sets apart those that belong to no lane, such as lockfiles.
//! 2. Each commit becomes a weighted edit. `hints` adds a few commits' worth of edits from the layout.
//! 3. `units` picks the folders and files that change often enough to be placed by themselves.
//! 4. `cluster` groups the units into lanes, and `search` improves that one move at a time.
//! 5. `naming` gives each lane its patterns and its name, and `draft` writes the lane file.
//!
//! `names` knows what file names mean, and `starter` has the other files that `init` writes.

mod cluster;
mod draft;
mod hints;
pub mod names;
mod naming;
mod search;
pub mod starter;
#[cfg(test)]
mod tests;
mod tree;
mod units;
mod zones;

pub use draft::{Draft, DraftLane, DraftZone, list, scalar, with_comments_of};
use tree::Tree;
use units::{Edit, Units};
use zones::Namesakes;

use crate::error::Result;
use crate::platform::git::Touched;
use crate::policy::lanes::{LANE_FILE, Layout, Policy, Sources};

/// A commit counts half as much as one that came this many later.
const HALF_LIFE: f64 = 400.0;
/// A commit of this many files counts half, and a larger one far less.
const BULK_FILES: f64 = 40.0;
/// A bot's commit counts this much of a person's.
const BOT_WEIGHT: f64 = 0.1;
/// With fewer commits than this, the layout counts for more than the history.
pub const LITTLE_HISTORY: usize = 50;

/// What is known of a repository. Paths are relative to its root.
#[derive(Clone, Copy, Default)]
pub struct Survey<'a> {
    pub files: &'a [String],
    /// The latest commits, newest first.
    pub commits: &'a [Touched],
    /// The folders that have a manifest.
    pub packages: &'a [String],
    pub generated: &'a [String],
    /// Paths, each with its code owners.
    pub owners: &'a [(String, Vec<String>)],
    /// The paths that each open ticket names.
    pub tickets: &'a [Vec<String>],
}

pub fn propose(survey: &Survey) -> Draft {
    let draft = draft_with(survey, Namesakes::Wildcard);
    // A wildcard can tie with another zone's pattern, as `**/CHANGELOG.md` does with `**/generated/`.
    // A lane file with a tie does not load. Listed paths never tie, since no zone lies inside another.
    let has_wildcard =
        draft.zones.iter().flat_map(|zone| &zone.paths).any(|path| path.starts_with("**/"));
    if has_wildcard && load(&draft).is_err() {
        return draft_with(survey, Namesakes::Listed);
    }
    draft
}

fn load(draft: &Draft) -> Result<Policy> {
    Sources::new(&Layout::new(None)?, Default::default()).with(LANE_FILE, &draft.yaml()).load()
}

fn draft_with(survey: &Survey, namesakes: Namesakes) -> Draft {
    let mut tree = Tree::new(survey.files);
    let shared_zones = zones::set_apart(&mut tree, survey, namesakes);
    let history = edits_in_history(&tree, survey.commits);
    let units = Units::new(&tree, &[history.clone(), hints::likely_edits(&tree, survey)].concat());
    let lane_of = search::improve(&units, cluster::group(&units));
    let numbered_lanes = naming::lanes(&tree, &units, &lane_of, survey);
    let mut zones = zones::hubs(&tree, &units, &lane_of, &history, &numbered_lanes);
    zones.extend(shared_zones);

    let is_in_zone = |pattern: &String| zones.iter().any(|zone| zone.paths.contains(pattern));
    let mut lanes = Vec::new();
    for (_, mut lane) in numbered_lanes {
        // A zone wins over a lane, so the lane need not repeat its patterns, unless it has no others.
        if !lane.allow.iter().all(is_in_zone) {
            lane.allow.retain(|pattern| !is_in_zone(pattern));
        }
        lanes.push(lane);
    }
    Draft { lanes, zones, suggestions: Vec::new() }
}

/// Makes an edit of each commit. Old commits, large ones and those of bots weigh less.
fn edits_in_history(tree: &Tree, commits: &[Touched]) -> Vec<Edit> {
    let trust = (commits.len() as f64 / LITTLE_HISTORY as f64).min(1.0);
    let mut edits = Vec::new();
    for (age, commit) in commits.iter().enumerate() {
        let recency = 0.5_f64.powf(age as f64 / HALF_LIFE);
        let bulk = 1.0 + (commit.paths.len() as f64 / BULK_FILES).powi(2);
        let author = if names::is_bot(&commit.author) { BOT_WEIGHT } else { 1.0 };
        let nodes = commit.paths.iter().filter_map(|path| tree.place_of(path));
        edits.extend(Edit::new(nodes, trust * recency / bulk * author));
    }
    edits
}
