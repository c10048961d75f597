//! What belongs to no one lane.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Node, Tree};
use super::units::{Edit, Units};
use super::{DraftLane, DraftZone, Survey, names};
use crate::policy::lanes::Mode;

/// With more places of one name, a single pattern stands for them all.
const MOST_LISTED: usize = 3;
/// A hub is in this share of all changes, and this many other lanes each change it now and then.
const HUB_SHARE: f64 = 0.02;
const HUB_LANES: usize = 3;
const MOST_HUBS: usize = 8;

/// A name, a mode, a description, and what belongs in it.
type Kind<'a> = (&'static str, Mode, &'static str, &'a dyn Fn(&Node) -> bool);

/// Those that every lane may change or add to. They are marked in the tree.
pub(super) fn set_apart(tree: &mut Tree, survey: &Survey) -> Vec<DraftZone> {
    let generated: BTreeSet<&str> = survey.generated.iter().map(String::as_str).collect();
    let is_numbered = |it: &&Node| it.name().chars().take(4).any(|c| c.is_ascii_digit());
    let numbered: BTreeSet<&str> =
        tree.nodes.iter().filter(is_numbered).map(|it| tree.nodes[it.parent].path).collect();
    let kinds: [Kind; 4] = [
        (
            "migrations",
            Mode::AppendOnly,
            "Any lane may add one. Changing one that has run is for a person.",
            &|it| numbered.contains(it.path) && names::is_migrations(it.path),
        ),
        ("lockfiles", Mode::Open, "They follow from the manifests.", &|it| {
            it.is_file && names::is_lockfile(it.name())
        }),
        ("changelogs", Mode::Open, "Every change may add a line.", &|it| {
            names::is_changelog(it.name(), it.is_file)
        }),
        ("generated", Mode::Open, "A tool writes these.", &|it| {
            names::is_generated(it.name()) || generated.contains(it.path)
        }),
    ];
    let mut found: [Vec<usize>; 4] = Default::default();
    for id in 1..tree.nodes.len() {
        let (node, is_inside) = (&tree.nodes[id], tree.nodes[tree.nodes[id].parent].is_shared);
        let kind =
            kinds.iter().position(|(.., is_one)| !is_inside && is_one(node) && node.can_be_named());
        kind.into_iter().for_each(|kind| found[kind].push(id));
        tree.nodes[id].is_shared = is_inside || kind.is_some();
    }
    let zone = |((name, mode, note, _), nodes): (&Kind, Vec<usize>)| {
        (!nodes.is_empty()).then(|| DraftZone {
            name: (*name).to_owned(),
            mode: *mode,
            steward: None,
            paths: patterns(tree, &nodes),
            note,
        })
    };
    kinds.iter().zip(found).filter_map(zone).collect()
}

/// Folders that are wholly in the zone stand for their files.
fn patterns(tree: &Tree, nodes: &[usize]) -> Vec<String> {
    let mut inside: BTreeMap<usize, usize> = BTreeMap::new();
    nodes.iter().for_each(|id| {
        tree.line(*id).for_each(|above| *inside.entry(above).or_default() += tree.nodes[*id].files)
    });
    let is_full = |id: &usize| {
        *id != 0 && inside[id] == tree.nodes[*id].files && tree.nodes[*id].files > MOST_LISTED
    };
    let tops: BTreeSet<usize> = nodes
        .iter()
        .map(|id| {
            tree.line(*id).filter(is_full).last().filter(|_| tree.nodes[*id].is_file).unwrap_or(*id)
        })
        .collect();
    let kind = |node: &Node| {
        [".lock", ".pb.go", "_pb2.py"]
            .iter()
            .find(|it| node.is_file && node.name().ends_with(*it))
            .map_or(node.name().to_owned(), |ending| format!("*{ending}"))
    };
    let mut by_name: BTreeMap<String, Vec<&Node>> = BTreeMap::new();
    tops.iter()
        .map(|id| &tree.nodes[*id])
        .for_each(|node| by_name.entry(kind(node)).or_default().push(node));
    let everywhere = |name: &str| {
        tree.nodes
            .iter()
            .filter(|it| {
                it.name() == name
                    || name.strip_prefix('*').is_some_and(|ending| it.name().ends_with(ending))
            })
            .all(|it| it.is_shared)
    };
    let listed = |(name, nodes): (String, Vec<&Node>)| match nodes.len() > MOST_LISTED
        && everywhere(&name)
    {
        true => vec![format!("**/{name}{}", if nodes[0].is_file { "" } else { "/" })],
        false => nodes.iter().map(|it| it.pattern()).collect(),
    };
    BTreeSet::from_iter(by_name.into_iter().flat_map(listed)).into_iter().collect()
}

/// The files that work in many lanes has to touch. The lane that has each is its steward.
pub(super) fn stewarded(
    tree: &Tree,
    units: &Units,
    lane_of: &[usize],
    history: &[Edit],
    lanes: &[(usize, DraftLane)],
) -> Vec<DraftZone> {
    let total: f64 = history.iter().map(|it| it.weight).sum();
    let lane = |node: usize| lane_of[units.unit_of[node]];
    let mut seen: BTreeMap<usize, (f64, BTreeMap<usize, f64>)> = BTreeMap::new();
    for edit in history {
        let touched: BTreeSet<usize> = edit.places.iter().map(|it| lane(*it)).collect();
        for file in edit.places.iter().filter(|it| {
            tree.nodes[**it].is_file
                && !names::is_manifest(tree.nodes[**it].name())
                && units.all[units.unit_of[**it]].node == **it
        }) {
            let (weight, with) = seen.entry(*file).or_default();
            *weight += edit.weight;
            touched
                .iter()
                .filter(|it| **it != lane(*file))
                .for_each(|other| *with.entry(*other).or_default() += edit.weight);
        }
    }
    let is_hub = |weight: f64, with: &BTreeMap<usize, f64>| {
        weight >= total * HUB_SHARE
            && with.values().filter(|it| **it >= (weight * 0.15).max(2.0)).count() >= HUB_LANES
    };
    let mut hubs: Vec<(usize, f64)> = seen
        .into_iter()
        .filter(|(_, (weight, with))| is_hub(*weight, with))
        .map(|(file, (weight, _))| (file, weight))
        .collect();
    hubs.sort_by(|a, b| b.1.total_cmp(&a.1));
    hubs.truncate(MOST_HUBS);
    let zone = |(number, steward): &(usize, DraftLane)| {
        let paths: BTreeSet<String> = hubs
            .iter()
            .filter(|(file, _)| lane(*file) == *number)
            .map(|(file, _)| tree.nodes[*file].pattern())
            .collect();
        let (name, note) = (
            format!("{}-hub", steward.name),
            "Work in many lanes touches these. The others ask the steward.",
        );
        (!paths.is_empty()).then(|| DraftZone {
            name,
            mode: Mode::Escalate,
            steward: Some(steward.name.clone()),
            paths: paths.into_iter().collect(),
            note,
        })
    };
    lanes.iter().filter_map(zone).collect()
}
