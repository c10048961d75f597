//! Turns the layout, CODEOWNERS and the backlog into made-up edits, which stand for changes that are
//! likely to come. They decide where history is silent.

use std::collections::{BTreeMap, BTreeSet};

use super::Survey;
use super::features::Feature;
use super::tree::{ROOT, Tree};
use super::units::Edit;

// Each kind of hint weighs, in all, as much as this many recent commits.
const AREAS_WEIGHT: f64 = 12.0;
const FEATURES_WEIGHT: f64 = 12.0;
const OWNERS_WEIGHT: f64 = 6.0;
/// Beside a long history the areas weigh this share of it, since work moves on to parts that were quiet.
const AREAS_SHARE: f64 = 0.07;
/// Each ticket weighs as much as this many recent commits.
const TICKET_WEIGHT: f64 = 4.0;

pub(super) fn likely_edits(
    tree: &Tree,
    survey: &Survey,
    features: &[Feature],
    history: &[Edit],
) -> Vec<Edit> {
    let history_weight: f64 = history.iter().map(|edit| edit.weight).sum();
    let areas_weight = AREAS_WEIGHT.max(history_weight * AREAS_SHARE);
    let features: Vec<Vec<usize>> = features.iter().map(|feature| feature.nodes.clone()).collect();
    let mut edits = share_weight(tree, &areas(tree, survey), areas_weight);
    edits.extend(share_weight(tree, &features, FEATURES_WEIGHT));
    edits.extend(share_weight(tree, &owners(tree, survey), OWNERS_WEIGHT));
    for paths in survey.tickets {
        let nodes = paths.iter().filter_map(|path| tree.find(path));
        edits.extend(Edit::new(nodes.filter(|node| !tree[*node].is_shared), TICKET_WEIGHT));
    }
    edits
}

/// Makes an edit of each group of nodes. `weight` is shared out by the square root of each group's size.
fn share_weight(tree: &Tree, groups: &[Vec<usize>], weight: f64) -> Vec<Edit> {
    let size = |group: &[usize]| (tree.count_files(group) as f64).sqrt();
    let total: f64 = groups.iter().map(|group| size(group)).sum();
    let edit = |group: &Vec<usize>| {
        let nodes = group.iter().copied().filter(|node| !tree[*node].is_shared);
        Edit::new(nodes, weight * size(group) / total)
    };
    groups.iter().filter_map(edit).collect()
}

/// Makes a group of each package and each top folder. A folder with over two fifths of the files gives a
/// group for each of its subfolders too.
fn areas(tree: &Tree, survey: &Survey) -> Vec<Vec<usize>> {
    let packages: BTreeSet<usize> =
        survey.packages.iter().filter_map(|path| tree.find(path)).collect();
    let is_large = |folder: usize| folder == ROOT || tree[folder].files * 5 > tree[ROOT].files * 2;
    let is_area = |&node: &usize| {
        node == ROOT
            || packages.contains(&node)
            || (!tree[node].is_file && is_large(tree[node].parent))
    };
    (0..tree.nodes.len()).filter(is_area).map(|node| vec![node]).collect()
}

/// Groups the nodes that have the same code owners.
pub(super) fn owners(tree: &Tree, survey: &Survey) -> Vec<Vec<usize>> {
    let mut owned: BTreeMap<&[String], Vec<usize>> = BTreeMap::new();
    for (path, owners) in survey.owners {
        owned.entry(owners).or_default().extend(tree.find(path).filter(|node| *node != ROOT));
    }
    owned.into_values().collect()
}
