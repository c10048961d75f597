//! Finds the shared zones: the files that belong to no single lane.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Node, ROOT, Tree};
use super::units::{Edit, Units};
use super::{DraftLane, DraftZone, Survey, names};
use crate::policy::lanes::Mode;

/// With more nodes of one name than this, a single pattern stands for them all.
const MAX_LISTED: usize = 3;
/// A hub is a file that is in at least this share of all changes.
const HUB_SHARE: f64 = 0.02;
/// At least this many other lanes must each change a hub now and then.
const HUB_LANES: usize = 3;
const MAX_HUBS: usize = 8;

/// How a zone names many files or folders that have the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Namesakes {
    /// One pattern such as `**/CHANGELOG.md` stands for them all.
    Wildcard,
    Listed,
}

/// A kind of file that every lane may change or add to.
struct ZoneKind<'a> {
    name: &'static str,
    mode: Mode,
    note: &'static str,
    includes: &'a dyn Fn(&Node) -> bool,
}

/// Returns the zones that every lane may change or add to, and marks their nodes as shared.
pub(super) fn set_apart(tree: &mut Tree, survey: &Survey, namesakes: Namesakes) -> Vec<DraftZone> {
    let generated: BTreeSet<&str> = survey.generated.iter().map(String::as_str).collect();
    let is_numbered = |node: &&Node| node.name().chars().take(4).any(|c| c.is_ascii_digit());
    let with_numbered_files: BTreeSet<&str> =
        tree.nodes.iter().filter(is_numbered).map(|node| tree[node.parent].path).collect();
    let kinds = [
        ZoneKind {
            name: "migrations",
            mode: Mode::AppendOnly,
            note: "Any lane may add one. Changing one that has run is for a person.",
            includes: &|node| {
                with_numbered_files.contains(node.path) && names::is_migrations(node.path)
            },
        },
        ZoneKind {
            name: "lockfiles",
            mode: Mode::Open,
            note: "They follow from the manifests.",
            includes: &|node| node.is_file && names::is_lockfile(node.name()),
        },
        ZoneKind {
            name: "changelogs",
            mode: Mode::Open,
            note: "Every change may add a line.",
            includes: &|node| names::is_changelog(node.name(), node.is_file),
        },
        ZoneKind {
            name: "generated",
            mode: Mode::Open,
            note: "A tool writes these.",
            includes: &|node| names::is_generated(node.name()) || generated.contains(node.path),
        },
    ];

    let mut nodes_by_kind = vec![Vec::new(); kinds.len()];
    for id in 1..tree.nodes.len() {
        let node = &tree[id];
        if tree[node.parent].is_shared {
            tree.nodes[id].is_shared = true;
        } else if let Some(kind) = kinds.iter().position(|kind| (kind.includes)(node))
            && node.can_be_named()
        {
            nodes_by_kind[kind].push(id);
            tree.nodes[id].is_shared = true;
        }
    }

    let mut zones = Vec::new();
    for (kind, nodes) in kinds.iter().zip(nodes_by_kind) {
        if !nodes.is_empty() {
            let paths = patterns(tree, &nodes, namesakes);
            zones.push(DraftZone {
                name: kind.name.to_owned(),
                mode: kind.mode,
                steward: None,
                paths,
                note: kind.note,
            });
        }
    }
    zones
}

/// Returns few patterns that cover `nodes`, and match nothing that is not shared.
fn patterns(tree: &Tree, nodes: &[usize], namesakes: Namesakes) -> Vec<String> {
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
        if namesakes == Namesakes::Wildcard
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

/// How much one file changes, in all and together with each other lane.
#[derive(Default)]
struct Traffic {
    weight: f64,
    with_lane: BTreeMap<usize, f64>,
}

impl Traffic {
    fn is_hub(&self, total_weight: f64) -> bool {
        let now_and_then = (self.weight * 0.15).max(2.0);
        let lanes = self.with_lane.values().filter(|weight| **weight >= now_and_then).count();
        self.weight >= total_weight * HUB_SHARE && lanes >= HUB_LANES
    }
}

/// Returns zones for the hubs, which are the files that work in many lanes has to touch. The lane that
/// has a hub is its steward.
pub(super) fn hubs(
    tree: &Tree,
    units: &Units,
    lane_of: &[usize],
    history: &[Edit],
    lanes: &[(usize, DraftLane)],
) -> Vec<DraftZone> {
    let lane = |node: usize| lane_of[units.unit_of[node]];
    let can_be_hub = |node: usize| {
        let is_unit = units.all[units.unit_of[node]].node == node;
        tree[node].is_file && is_unit && !names::is_manifest(tree[node].name())
    };
    let mut traffic_by_file: BTreeMap<usize, Traffic> = BTreeMap::new();
    for edit in history {
        let touched: BTreeSet<usize> = edit.places.iter().map(|node| lane(*node)).collect();
        for file in edit.places.iter().copied().filter(|node| can_be_hub(*node)) {
            let traffic = traffic_by_file.entry(file).or_default();
            traffic.weight += edit.weight;
            for other in touched.iter().filter(|other| **other != lane(file)) {
                *traffic.with_lane.entry(*other).or_default() += edit.weight;
            }
        }
    }
    let total_weight: f64 = history.iter().map(|edit| edit.weight).sum();
    let mut hubs = Vec::from_iter(traffic_by_file);
    hubs.retain(|(_, traffic)| traffic.is_hub(total_weight));
    hubs.sort_by(|(_, one), (_, other)| other.weight.total_cmp(&one.weight));
    hubs.truncate(MAX_HUBS);

    let mut zones = Vec::new();
    for (number, steward) in lanes {
        let own = hubs.iter().filter(|(file, _)| lane(*file) == *number);
        let paths: BTreeSet<String> = own.map(|(file, _)| tree[*file].pattern()).collect();
        if !paths.is_empty() {
            zones.push(DraftZone {
                name: format!("{}-hub", steward.name),
                mode: Mode::Escalate,
                steward: Some(steward.name.clone()),
                paths: paths.into_iter().collect(),
                note: "Work in many lanes touches these. The others ask the steward.",
            });
        }
    }
    zones
}
