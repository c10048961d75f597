//! Proposes lanes from what changes together.
//!
//! `tree` holds the files, and `names` knows what their names mean. `hints` turns the layout into a few
//! commits' worth of evidence, so that a young repository needs no method of its own. `units` picks the
//! folders and files worth placing, `cluster` groups them, and `search` improves on that. `zones` finds what
//! belongs to no lane, `naming` names the rest, and `draft` is the result. `starter` has the other
//! files that `init` writes.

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

use crate::platform::git::Touched;

/// A commit counts half as much as one that came this many later.
const HALF_LIFE: f64 = 400.0;
/// A commit of this many files counts half, and a larger one far less.
const BULK: f64 = 40.0;
const BOT: f64 = 0.1;
/// Under this many commits, the layout has most of the say.
pub const LITTLE_HISTORY: usize = 50;

/// What is known of a repository. Paths are from its root.
#[derive(Clone, Copy, Default)]
pub struct Survey<'a> {
    pub files: &'a [String],
    /// Newest first.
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
    let mut tree = Tree::new(survey.files);
    let mut zones = zones::set_apart(&mut tree, survey);
    let trust = (survey.commits.len() as f64 / LITTLE_HISTORY as f64).min(1.0);
    let edit = |(age, commit): (usize, &Touched)| {
        let bulk = 1.0 + (commit.paths.len() as f64 / BULK).powi(2);
        let weight = trust * 0.5_f64.powf(age as f64 / HALF_LIFE) / bulk
            * if names::is_bot(&commit.author) { BOT } else { 1.0 };
        Edit::new(commit.paths.iter().filter_map(|path| tree.place_of(path)), weight)
    };
    let history: Vec<Edit> = survey.commits.iter().enumerate().filter_map(edit).collect();
    let units = Units::new(&tree, &[history.clone(), hints::from(&tree, survey)].concat());
    let lane_of = search::improve(&units, cluster::group(&units));
    let lanes = naming::lanes(&tree, &units, &lane_of, survey);
    zones.splice(..0, zones::stewarded(&tree, &units, &lane_of, &history, &lanes));
    let is_hub = |pattern: &String| zones.iter().any(|zone| zone.paths.contains(pattern));
    let without_hubs = |(_, mut lane): (usize, DraftLane)| {
        if !lane.allow.iter().all(is_hub) {
            lane.allow.retain(|it| !is_hub(it));
        }
        lane
    };
    Draft { lanes: lanes.into_iter().map(without_hubs).collect(), zones, suggestions: Vec::new() }
}
