//! Proposes lanes, from what changes together or from the names in a repository.
//!
//! A good split lets most changes fit in one lane, and keeps any one lane from being needed by most
//! changes. [`propose`] looks for one in these steps:
//!
//! 1. `tree` holds the files, `zones` sets apart those that belong to no lane, such as lockfiles, and
//!    `features` finds the names that recur across layers.
//! 2. With little history, `layout` makes a lane of each feature. Otherwise `history` learns the lanes from
//!    the commits, and `hubs` finds the files that many of them need. Either fills in the `owners`.
//! 3. `companions` gives each lane the tests and documents of its code, and `new_files` those to come.
//! 4. `patterns` writes each lane's patterns, and `draft` writes the lane file.
//!
//! `names` knows what file names mean, and `starter` has the other files that `init` writes.

mod cluster;
mod companions;
mod draft;
mod features;
mod hints;
mod history;
mod hubs;
mod layout;
pub mod names;
mod naming;
mod new_files;
mod owners;
mod patterns;
mod search;
pub mod starter;
#[cfg(test)]
mod tests;
mod tree;
mod units;
mod zones;

use std::collections::BTreeMap;

use companions::Subjects;
pub use draft::{Draft, DraftLane, DraftZone, list, scalar, with_comments_of};
use owners::Owners;
use patterns::Style;
use tree::{ROOT, Tree};
use zones::Zones;

use crate::platform::git::Touched;

/// With fewer commits than this, the lanes come from the layout alone.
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
    // A path that a ticket names counts as if it were there, so that a feature has a lane before it has code.
    let mut tree = Tree::new(survey.files.iter().chain(survey.tickets.iter().flatten()));
    let mut zones = Zones::set_apart(&mut tree, survey);
    let features = features::find(&tree);
    let has_history = survey.commits.len() >= LITTLE_HISTORY;
    let mut owners = if has_history {
        history::divide(&tree, survey, &features)
    } else {
        layout::divide(&tree, survey, &features)
    };
    let lane_of = owners.lane_of_each(&tree);
    zones.close_private_manifests(&mut tree, &lane_of);
    let hubs = if has_history {
        hubs::find(&tree, &lane_of, &history::edits(&tree, survey.commits))
    } else {
        // Until history says otherwise, the README is where every feature is described.
        Vec::from_iter(tree.find("README.md"))
    };
    zones.open_hubs(&mut tree, &hubs);

    let subjects = Subjects::find(&tree, &owners, &features);
    companions::give_test_folders(&tree, &mut owners);
    companions::give_namesakes(&tree, &mut owners);
    subjects.give_tests_and_docs(&tree, &mut owners);
    let expected = new_files::expected(&tree, &owners, &subjects);

    let draft_in = |style| Draft {
        lanes: draft_lanes(&tree, survey, &owners, &expected, style),
        zones: zones.drafts(&tree, style),
        anyone_may_add: new_files::common_folders(&tree, &owners),
        suggestions: Vec::new(),
    };
    // Two wildcards can tie, as `**/CHANGELOG.md` does with `**/generated/`, and a lane file with a tie does
    // not load. Listed paths never tie, since no path is listed twice.
    let draft = draft_in(Style::Wildcards);
    if draft.load().is_ok() { draft } else { draft_in(Style::Listed) }
}

fn draft_lanes(
    tree: &Tree,
    survey: &Survey,
    owners: &Owners,
    expected: &[new_files::Expected],
    style: Style,
) -> Vec<DraftLane> {
    let lane_of = owners.lane_of_each(tree);
    let mut patterns = patterns::of_lanes(tree, &lane_of, expected, style);
    let mut files_by_lane = vec![Vec::new(); owners.names.len()];
    for (id, node) in tree.nodes.iter().enumerate() {
        if node.is_file && !node.is_shared {
            files_by_lane[lane_of[id]].push(id);
        }
    }
    let mut lanes = Vec::new();
    for (lane, (name, files)) in owners.names.iter().zip(files_by_lane).enumerate() {
        let draft = DraftLane {
            name: name.clone(),
            description: describe(files.len()),
            allow: patterns.remove(&lane).unwrap_or_default(),
            claims_unowned: lane == lane_of[ROOT],
            codeowners: code_owners(tree, &files, survey),
            role: None,
        };
        if draft.claims_unowned || !draft.allow.is_empty() {
            lanes.push(draft);
        }
    }
    lanes
}

fn describe(files: usize) -> String {
    match files {
        0 => "No files yet.".to_owned(),
        1 => "1 file.".to_owned(),
        many => format!("{many} files."),
    }
}

/// Returns the owners to whom CODEOWNERS gives at least two thirds of the files, if there are any.
fn code_owners(tree: &Tree, files: &[usize], survey: &Survey) -> Vec<String> {
    let rules: BTreeMap<usize, &Vec<String>> = survey
        .owners
        .iter()
        .filter_map(|(path, owners)| Some((tree.find(path)?, owners)))
        .collect();
    let mut counts: BTreeMap<&Vec<String>, usize> = BTreeMap::new();
    for file in files {
        if let Some(owners) = tree.ancestors(*file).find_map(|node| rules.get(&node)) {
            *counts.entry(owners).or_default() += 1;
        }
    }
    let majority = counts.into_iter().find(|(_, count)| count * 3 >= files.len() * 2);
    majority.map(|(owners, _)| owners.clone()).unwrap_or_default()
}
