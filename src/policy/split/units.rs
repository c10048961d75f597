//! Picks the units: the folders and files that change often enough to be given a lane by themselves.
//! Every other node goes with the nearest unit above it.

use std::collections::BTreeMap;

use super::features::Feature;
use super::names;
use super::tree::{ROOT, Tree};

pub(super) const ROOT_UNIT: usize = 0;
// A folder or file must have this share of all changes to be a unit.
const FOLDER_SHARE: f64 = 0.004;
const FILE_SHARE: f64 = 0.008;
/// A file at the root needs this many commits' worth as well, or a young repository would get a lane for each.
const TOP_FILE_WEIGHT: f64 = 3.0;
/// Only this many of the busiest nodes can be units, apart from the top folders.
const MAX_UNITS: usize = 400;

/// A set of things that change together, which are either nodes of the tree or units.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub places: Vec<usize>,
    pub weight: f64,
}

impl Edit {
    /// Returns None if there are no places.
    pub fn new(places: impl Iterator<Item = usize>, weight: f64) -> Option<Self> {
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        places.dedup();
        (!places.is_empty()).then_some(Self { places, weight })
    }
}

pub(super) struct Unit {
    pub node: usize,
    /// The nearest unit above this one, which always has a lower index. The root is its own parent.
    pub parent: usize,
    /// The index of the feature that has this unit as its part in one layer.
    pub feature: Option<usize>,
    /// The edits that touch this unit, apart from those that touch only the units under it.
    pub edits: Vec<usize>,
}

pub(super) struct Units {
    pub all: Vec<Unit>,
    /// The unit that each node of the tree goes with.
    pub unit_of: Vec<usize>,
    /// The distinct edits, as sets of units. Their weights add up to 1.
    pub edits: Vec<Edit>,
}

impl Units {
    pub fn new(tree: &Tree, edits: &[Edit], features: &[Feature]) -> Self {
        let total: f64 = edits.iter().map(|edit| edit.weight).sum();
        let weights = weight_by_node(tree, edits);
        let mut ranked = weights.clone();
        ranked.sort_by(|one, other| other.total_cmp(one));
        let cutoff = ranked.get(MAX_UNITS).copied().unwrap_or(0.0);

        let mut all = Vec::new();
        let mut unit_of = vec![ROOT_UNIT; tree.nodes.len()];
        for (id, node) in tree.nodes.iter().enumerate() {
            let share = if node.is_file { FILE_SHARE } else { FOLDER_SHARE };
            let is_busy = weights[id] > cutoff.max(total * share);
            let deserves_unit = match (node.parent == ROOT, node.is_file) {
                (true, false) => true,
                (true, true) => is_busy && weights[id] >= TOP_FILE_WEIGHT,
                // A file such as `__init__.py` or `mod.rs` is part of its folder, and nothing by itself.
                (false, true) => is_busy && !names::is_index(node.name()),
                (false, false) => is_busy,
            };
            let can_be_unit =
                || node.can_be_named() && !node.is_shared && !names::is_locale(node.name());
            unit_of[id] = unit_of[node.parent];
            if id == ROOT || (deserves_unit && can_be_unit()) {
                let feature = features.iter().position(|feature| feature.nodes.contains(&id));
                all.push(Unit { node: id, parent: unit_of[id], feature, edits: Vec::new() });
                unit_of[id] = all.len() - 1;
            }
        }

        let mut shares: BTreeMap<Vec<usize>, f64> = BTreeMap::new();
        for edit in edits {
            let units = edit.places.iter().map(|node| unit_of[*node]);
            if let Some(edit) = Edit::new(units, edit.weight) {
                *shares.entry(edit.places).or_default() += edit.weight / total;
            }
        }
        let edits: Vec<Edit> =
            shares.into_iter().map(|(places, weight)| Edit { places, weight }).collect();
        for (id, edit) in edits.iter().enumerate() {
            for unit in &edit.places {
                all[*unit].edits.push(id);
            }
        }
        Self { all, unit_of, edits }
    }

    /// Returns the share of all changes that touch any of these units.
    pub fn load(&self, units: impl IntoIterator<Item = usize>) -> f64 {
        self.touching(units).iter().map(|edit| self.edits[*edit].weight).sum()
    }

    /// Returns the index of each edit that touches any of these units.
    pub fn touching(&self, units: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut edits: Vec<usize> =
            units.into_iter().flat_map(|unit| self.all[unit].edits.iter().copied()).collect();
        edits.sort_unstable();
        edits.dedup();
        edits
    }
}

/// Returns, for each node, the weight of the edits at or under it.
fn weight_by_node(tree: &Tree, edits: &[Edit]) -> Vec<f64> {
    let mut weights = vec![0.0; tree.nodes.len()];
    // An edit counts once for a folder, however many of the folder's files it touches.
    let mut last_counted = vec![None; tree.nodes.len()];
    for (id, edit) in edits.iter().enumerate() {
        for node in edit.places.iter().flat_map(|place| tree.ancestors(*place)) {
            if last_counted[node] != Some(id) {
                last_counted[node] = Some(id);
                weights[node] += edit.weight;
            }
        }
    }
    weights
}
