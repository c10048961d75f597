//! Finds features by their names. A name that recurs across layers is a feature, as `cart` is in
//! `api/cart.py`, `domains/cart/` and `web/CartPage.tsx`.
//!
//! Only the outermost name on a path counts. So `models.py` or `Table.vue`, which recur inside every
//! feature's folder, are not taken for features themselves.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::names;
use super::tree::{ROOT, Tree};

/// A person would not read a lane file with more features than this.
const MAX_FEATURES: usize = 30;
/// A name that only files of one language have must be in this many folders.
const FOLDERS_FOR_FILES_ALONE: usize = 3;
/// The very same file name in more folders than this is a convention, and not a feature.
const MAX_FOLDERS_FOR_ONE_NAME: usize = 6;

pub(super) struct Feature {
    /// The name is spelled as the repository spells it.
    pub name: String,
    /// These files and folders are the feature's code. None of them lies inside another feature's.
    pub nodes: Vec<usize>,
}

/// Returns the features, with those that span the most layers first.
pub(super) fn find(tree: &Tree) -> Vec<Feature> {
    let mut namesakes: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate() {
        if let Some(key) = &node.key
            && node.is_code()
        {
            namesakes.entry(key).or_default().push(id);
        }
    }
    namesakes.retain(|_, nodes| !nodes.iter().any(|node| holds_features(tree, *node)));
    let mut keys: BTreeSet<&str> = namesakes
        .iter()
        .filter(|(key, nodes)| recurs(tree, key, nodes))
        .map(|(key, _)| *key)
        .collect();

    // Dropping a name uncovers what lies inside its folders, so the rest are counted again.
    loop {
        let mut groups = Vec::from_iter(outermost(tree, &keys));
        let count = groups.len();
        groups.retain(|(key, nodes)| recurs(tree, key, nodes));
        groups.sort_by_key(|(_, nodes)| Reverse(weight(tree, nodes)));
        if groups.len() == count {
            groups.truncate(MAX_FEATURES);
            let feature = |(key, nodes): (&str, Vec<usize>)| Feature {
                name: spelling(tree, key, &nodes),
                nodes,
            };
            return groups.into_iter().map(feature).collect();
        }
        keys = groups.into_iter().map(|(key, _)| key).collect();
    }
}

/// Whether a folder is too large to be one feature, as is a package that is named for the whole project.
fn holds_features(tree: &Tree, node: usize) -> bool {
    let subfolders = tree[node].children.iter().filter(|child| !tree[**child].is_file).count();
    subfolders > 1 && tree[node].code_files * 4 > tree[ROOT].code_files
}

/// Groups the code by the key that its name starts with, and looks no further inside a folder that has one.
fn outermost<'a>(tree: &Tree, keys: &BTreeSet<&'a str>) -> BTreeMap<&'a str, Vec<usize>> {
    let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    let mut folders = vec![ROOT];
    while let Some(folder) = folders.pop() {
        for &id in tree[folder].children.iter().filter(|child| tree[**child].is_code()) {
            let own_key = tree[id].key.as_deref().unwrap_or_default();
            match names::beginnings(own_key).find_map(|start| keys.get(start)) {
                Some(key) if tree[id].can_be_named() && !holds_features(tree, id) => {
                    groups.entry(key).or_default().push(id);
                }
                _ => folders.push(id),
            }
        }
    }
    groups
}

/// Whether the nodes that have exactly this key are in enough layers to be a feature.
fn recurs(tree: &Tree, key: &str, nodes: &[usize]) -> bool {
    let mut exact = with_key(tree, key, nodes);
    // A file such as `invoices/flows.py` is named for its part in another subject.
    exact.retain(|node| !tree[*node].is_file || is_layer(tree, tree[*node].parent));
    let layers = count_layers(tree, &exact);
    if exact.iter().any(|node| !tree[*node].is_file) {
        return layers >= 2;
    }
    let file_names: BTreeSet<&str> = exact.iter().map(|node| tree[*node].name()).collect();
    let languages: BTreeSet<&str> = file_names.iter().map(|name| names::language(name)).collect();
    let is_convention = file_names.len() == 1 && layers > MAX_FOLDERS_FOR_ONE_NAME;
    !is_convention && (languages.len() > 1 && layers >= 2 || layers >= FOLDERS_FOR_FILES_ALONE)
}

fn is_layer(tree: &Tree, folder: usize) -> bool {
    tree[folder].key.is_none() || tree[folder].parent == ROOT || holds_features(tree, folder)
}

fn with_key(tree: &Tree, key: &str, nodes: &[usize]) -> Vec<usize> {
    nodes.iter().copied().filter(|node| tree[*node].key.as_deref() == Some(key)).collect()
}

fn count_layers(tree: &Tree, nodes: &[usize]) -> usize {
    nodes.iter().map(|node| tree[*node].parent).collect::<BTreeSet<_>>().len()
}

fn weight(tree: &Tree, nodes: &[usize]) -> usize {
    count_layers(tree, nodes) * tree.count_files(nodes)
}

/// Returns the name that most of a feature's layers have, as its largest folder or file spells it.
fn spelling(tree: &Tree, key: &str, nodes: &[usize]) -> String {
    let rank = |node: &&usize| {
        let node = &tree[**node];
        let own_key = node.key.as_deref().unwrap_or_default();
        let layers = count_layers(tree, &with_key(tree, own_key, nodes));
        let is_plural = names::subject(node.name()) != node.key;
        (layers, own_key == key, !node.is_file, node.files, is_plural)
    };
    let best = nodes.iter().max_by_key(rank);
    best.and_then(|node| names::subject(tree[*node].name())).unwrap_or_else(|| key.to_owned())
}
