//! Finds the shared zones: the files that belong to no single lane.

use std::collections::{BTreeMap, BTreeSet};

use super::names::Purpose;
use super::patterns::Style;
use super::tree::{Node, ROOT, Tree};
use super::{DraftZone, Survey, names};
use crate::policy::lanes::Mode;

/// With more nodes of one name than this, a single pattern stands for them all.
const MAX_LISTED: usize = 3;
/// Nothing is shared by choice once this share of all files is, since lanes keep no tasks apart there.
const MAX_SHARED: f64 = 0.05;

/// A kind of file that every lane may change or add to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Migrations,
    Lockfiles,
    Manifests,
    Changelogs,
    Generated,
    Hubs,
}

impl Kind {
    fn zone(self, paths: Vec<String>) -> DraftZone {
        let (name, note) = match self {
            Self::Migrations => {
                ("migrations", "Any lane may add one. Changing one that has run is for a person.")
            }
            Self::Lockfiles => ("lockfiles", "They follow from the manifests."),
            Self::Manifests => ("manifests", "Any task may need a new dependency."),
            Self::Changelogs => ("changelogs", "Every change may add a line."),
            Self::Generated => ("generated", "A tool writes these."),
            Self::Hubs => ("hubs", "Work in many lanes has to touch these."),
        };
        let mode = if self == Self::Migrations { Mode::AppendOnly } else { Mode::Open };
        DraftZone { name: name.to_owned(), note, mode, paths }
    }
}

/// The nodes of each zone. Each is marked as shared in the tree.
#[derive(Default)]
pub(super) struct Zones(BTreeMap<Kind, Vec<usize>>);

impl Zones {
    /// Finds the files whose names say that no single lane can own them.
    pub fn set_apart(tree: &mut Tree, survey: &Survey) -> Self {
        let generated: BTreeSet<&str> = survey.generated.iter().map(String::as_str).collect();
        let mut zones = Self::default();
        for id in 1..tree.nodes.len() {
            if tree[tree[id].parent].is_shared {
                tree.nodes[id].is_shared = true;
            } else if let Some(kind) = kind_of(tree, &tree[id], &generated)
                && tree[id].can_be_named()
            {
                zones.add(tree, kind, id);
            }
        }
        zones
    }

    fn add(&mut self, tree: &mut Tree, kind: Kind, node: usize) {
        self.0.entry(kind).or_default().push(node);
        tree.nodes[node].is_shared = true;
    }

    /// If too much is shared, leaves each manifest to its lane where that lane has the whole package.
    /// No other lane needs such a manifest. `lane_of` has the lane of each node.
    pub fn close_private_manifests(&mut self, tree: &mut Tree, lane_of: &[usize]) {
        if room_left(tree) > 0 {
            return;
        }
        let mut is_divided = vec![false; tree.nodes.len()];
        for (id, node) in tree.nodes.iter().enumerate().skip(1).rev() {
            let differs = node.is_code() && lane_of[id] != lane_of[node.parent];
            is_divided[node.parent] |= is_divided[id] || differs;
        }
        let is_private = |&manifest: &usize| {
            let folder = &tree[tree[manifest].parent];
            let has_own_code = folder.code_files > 0 || folder.purpose != Purpose::Code;
            tree[manifest].parent != ROOT && has_own_code && !is_divided[tree[manifest].parent]
        };
        let manifests = self.0.remove(&Kind::Manifests).unwrap_or_default();
        let (private, open): (Vec<usize>, Vec<usize>) = manifests.into_iter().partition(is_private);
        for manifest in private {
            tree.nodes[manifest].is_shared = false;
        }
        self.0.insert(Kind::Manifests, open);
    }

    /// Opens as many of the hubs as there is room for.
    pub fn open_hubs(&mut self, tree: &mut Tree, hubs: &[usize]) {
        for hub in hubs.iter().take(room_left(tree)) {
            self.add(tree, Kind::Hubs, *hub);
        }
    }

    pub fn drafts(&self, tree: &Tree, style: Style) -> Vec<DraftZone> {
        let filled = self.0.iter().filter(|(_, nodes)| !nodes.is_empty());
        filled.map(|(kind, nodes)| kind.zone(patterns(tree, nodes, style))).collect()
    }
}

fn kind_of(tree: &Tree, node: &Node, generated: &BTreeSet<&str>) -> Option<Kind> {
    let is_numbered =
        |child: &usize| tree[*child].name().chars().take(4).any(|c| c.is_ascii_digit());
    if node.children.iter().any(is_numbered) && names::is_migrations(node.path) {
        Some(Kind::Migrations)
    } else if node.is_file && names::is_lockfile(node.name()) {
        Some(Kind::Lockfiles)
    } else if node.is_file && names::lists_dependencies(node.path) {
        Some(Kind::Manifests)
    } else if names::is_changelog(node.name(), node.is_file) {
        Some(Kind::Changelogs)
    } else if names::is_generated(node.name()) || generated.contains(node.path) {
        Some(Kind::Generated)
    } else {
        None
    }
}

/// Returns how many more files may be shared.
fn room_left(tree: &Tree) -> usize {
    let shared = tree.nodes.iter().filter(|node| node.is_file && node.is_shared).count();
    ((tree[ROOT].files as f64 * MAX_SHARED) as usize).saturating_sub(shared)
}

/// Returns few patterns that cover `nodes`, and match nothing that is not shared.
fn patterns(tree: &Tree, nodes: &[usize], style: Style) -> Vec<String> {
    let mut by_name: BTreeMap<String, Vec<&Node>> = BTreeMap::new();
    for id in with_whole_folders(tree, nodes) {
        by_name.entry(name_pattern(&tree[id])).or_default().push(&tree[id]);
    }
    let mut patterns = BTreeSet::new();
    for (name, nodes) in by_name {
        let matches = |node: &&Node| {
            node.name() == name
                || name.strip_prefix('*').is_some_and(|ending| node.name().ends_with(ending))
        };
        if style == Style::Wildcards
            && nodes.len() > MAX_LISTED
            && tree.nodes.iter().filter(matches).all(|node| node.is_shared)
        {
            patterns.insert(format!("**/{name}{}", if nodes[0].is_file { "" } else { "/" }));
        } else {
            patterns.extend(nodes.iter().map(|node| node.pattern()));
        }
    }
    patterns.into_iter().collect()
}

/// Replaces files by the highest folder that holds several of them and nothing else.
fn with_whole_folders(tree: &Tree, nodes: &[usize]) -> BTreeSet<usize> {
    let mut files_in_zone: BTreeMap<usize, usize> = BTreeMap::new();
    for &node in nodes {
        for ancestor in tree.ancestors(node) {
            *files_in_zone.entry(ancestor).or_default() += tree[node].files;
        }
    }
    let is_whole = |&folder: &usize| {
        folder != ROOT
            && files_in_zone[&folder] == tree[folder].files
            && tree[folder].files > MAX_LISTED
    };
    let widen = |&node: &usize| {
        if tree[node].is_file {
            tree.ancestors(node).filter(is_whole).last().unwrap_or(node)
        } else {
            node
        }
    };
    nodes.iter().map(widen).collect()
}

/// Returns the node's name, or a pattern such as `*.lock` where the ending alone says what a file is.
fn name_pattern(node: &Node) -> String {
    match [".lock", ".pb.go", "_pb2.py"].iter().find(|ending| node.name().ends_with(*ending)) {
        Some(ending) if node.is_file => format!("*{ending}"),
        _ => node.name().to_owned(),
    }
}
