//! Turns the layout, CODEOWNERS and the backlog into made-up edits, which stand for changes that are
//! likely to come. They give a young repository something to be split by.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{ROOT, Tree};
use super::units::Edit;
use super::{Survey, names};

// Each kind of hint weighs, in all, as much as this many recent commits.
const AREAS_WEIGHT: f64 = 12.0;
const FEATURES_WEIGHT: f64 = 12.0;
const OWNERS_WEIGHT: f64 = 6.0;
/// Each ticket weighs as much as this many recent commits.
const TICKET_WEIGHT: f64 = 4.0;
const MAX_FEATURES: usize = 12;
/// A name that occurs in more folders than this is a convention, and not a feature.
const MAX_FOLDERS_PER_FEATURE: usize = 8;

pub(super) fn likely_edits(tree: &Tree, survey: &Survey) -> Vec<Edit> {
    let mut edits = share_weight(tree, &areas(tree, survey), AREAS_WEIGHT);
    edits.extend(share_weight(tree, &features(tree), FEATURES_WEIGHT));
    edits.extend(share_weight(tree, &owners(tree, survey), OWNERS_WEIGHT));
    for paths in survey.tickets {
        let nodes = paths.iter().filter_map(|path| tree.find(path));
        edits.extend(Edit::new(nodes.filter(|node| !tree[*node].is_shared), TICKET_WEIGHT));
    }
    edits
}

/// Makes an edit of each group of nodes. `weight` is shared out by the square root of each group's size.
fn share_weight(tree: &Tree, groups: &[Vec<usize>], weight: f64) -> Vec<Edit> {
    let size = |group: &[usize]| (count_files(tree, group) as f64).sqrt();
    let total: f64 = groups.iter().map(|group| size(group)).sum();
    let edit = |group: &Vec<usize>| {
        let nodes = group.iter().copied().filter(|node| !tree[*node].is_shared);
        Edit::new(nodes, weight * size(group) / total)
    };
    groups.iter().filter_map(edit).collect()
}

fn count_files(tree: &Tree, nodes: &[usize]) -> usize {
    nodes.iter().map(|node| tree[*node].files).sum()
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

/// Groups the nodes that share a subject across layers, such as `api/checkout.py` and `web/Checkout/`.
fn features(tree: &Tree) -> Vec<Vec<usize>> {
    let mut by_subject: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate() {
        if node.parent == ROOT || node.is_shared || node.name().starts_with('.') {
            continue;
        }
        let Some(subject) = names::subject(node.name()) else { continue };
        let group = by_subject.entry(names::singular(&subject)).or_default();
        if !tree.ancestors(id).any(|ancestor| group.contains(&ancestor)) {
            group.push(id);
        }
    }
    let count_folders = |group: &[usize]| {
        group.iter().map(|node| tree[*node].parent).collect::<BTreeSet<_>>().len()
    };
    let is_feature = |group: &Vec<usize>| {
        // Files that all have the very same name are a convention too.
        let spellings: BTreeSet<&str> = group.iter().map(|node| tree[*node].name()).collect();
        let has_folder = group.iter().any(|node| !tree[*node].is_file);
        (2..=MAX_FOLDERS_PER_FEATURE).contains(&count_folders(group))
            && (spellings.len() > 1 || has_folder)
    };
    let mut features: Vec<Vec<usize>> = by_subject.into_values().filter(is_feature).collect();
    features
        .sort_by_key(|group| std::cmp::Reverse((count_folders(group), count_files(tree, group))));
    features.truncate(MAX_FEATURES);
    features
}

/// Groups the nodes that have the same code owners.
fn owners(tree: &Tree, survey: &Survey) -> Vec<Vec<usize>> {
    let mut owned: BTreeMap<&[String], Vec<usize>> = BTreeMap::new();
    for (path, owners) in survey.owners {
        owned.entry(owners).or_default().extend(tree.find(path).filter(|node| *node != ROOT));
    }
    owned.into_values().collect()
}
