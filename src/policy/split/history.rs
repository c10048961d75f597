//! Learns lanes from what changes together.
//!
//! 1. Each commit becomes a weighted edit. `hints` adds a few commits' worth of edits from the layout.
//! 2. `units` picks the folders and files that change often enough to be placed by themselves.
//! 3. `cluster` groups the units into lanes, and `search` improves that one move at a time.
//! 4. `naming` gives each lane its name.

use std::collections::BTreeSet;

use super::features::Feature;
use super::owners::Owners;
use super::tree::Tree;
use super::units::{Edit, Units};
use super::{Survey, cluster, hints, names, naming, search};
use crate::platform::git::Touched;

/// A commit counts half as much as one that came this many later.
const HALF_LIFE: f64 = 400.0;
/// A commit of this many files counts half, and a larger one far less.
const BULK_FILES: f64 = 40.0;
/// A bot's commit counts this much of a person's.
const BOT_WEIGHT: f64 = 0.1;

pub(super) fn divide(tree: &Tree, survey: &Survey, features: &[Feature]) -> Owners {
    let history = edits(tree, survey.commits);
    let likely = hints::likely_edits(tree, survey, features, &history);
    let units = Units::new(tree, &[history, likely].concat(), features);
    let mut lane_of = search::improve(&units, cluster::group(&units));
    dissolve_empty_lanes(tree, &units, &mut lane_of);
    naming::name_lanes(tree, &units, &lane_of)
}

/// A folder whose files have all gone to other lanes is no lane by itself, and goes with the folder above it.
fn dissolve_empty_lanes(tree: &Tree, units: &Units, lane_of: &mut [usize]) {
    let files = (0..tree.nodes.len()).filter(|id| tree[*id].is_file && !tree[*id].is_shared);
    let with_files: BTreeSet<usize> = files.map(|id| lane_of[units.unit_of[id]]).collect();
    for (id, unit) in units.all.iter().enumerate() {
        if !with_files.contains(&lane_of[id]) {
            lane_of[id] = lane_of[unit.parent];
        }
    }
}

/// Makes an edit of each commit. Old commits, large ones and those of bots weigh less.
pub(super) fn edits(tree: &Tree, commits: &[Touched]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (age, commit) in commits.iter().enumerate() {
        let recency = 0.5_f64.powf(age as f64 / HALF_LIFE);
        let bulk = 1.0 + (commit.paths.len() as f64 / BULK_FILES).powi(2);
        let author = if names::is_bot(&commit.author) { BOT_WEIGHT } else { 1.0 };
        let nodes = commit.paths.iter().filter_map(|path| tree.place_of(path));
        edits.extend(Edit::new(nodes, recency / bulk * author));
    }
    edits
}
