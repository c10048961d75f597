//! The folders and files that change often enough to be placed by themselves. The rest go with their folder.

use std::collections::BTreeMap;

use super::names;
use super::tree::{ROOT, Tree};

/// The share of all changes that a folder must have, and a file.
const FOLDER: f64 = 0.004;
const FILE: f64 = 0.008;
/// A file at the root needs this many commits' worth as well, or a young repository would get a lane for each.
const TOP_FILE: f64 = 3.0;
const MOST: usize = 400;

/// Things that change together: nodes of the tree, or units.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub places: Vec<usize>,
    pub weight: f64,
}

impl Edit {
    pub fn new(places: impl Iterator<Item = usize>, weight: f64) -> Option<Self> {
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        places.dedup();
        (!places.is_empty()).then_some(Self { places, weight })
    }
}

pub(super) struct Unit {
    pub node: usize,
    /// It comes before its children. The root, which is the first, is its own.
    pub parent: usize,
    /// The edits that touch it, apart from those that touch only the units under it.
    pub edits: Vec<usize>,
}

pub(super) struct Units {
    pub all: Vec<Unit>,
    /// For each node of the tree.
    pub unit_of: Vec<usize>,
    /// Their weights add up to 1.
    pub edits: Vec<Edit>,
}

impl Units {
    pub fn new(tree: &Tree, edits: &[Edit]) -> Self {
        let total: f64 = edits.iter().map(|it| it.weight).sum();
        let heat = heat(tree, edits);
        let mut hottest = heat.clone();
        hottest.sort_by(|a, b| b.total_cmp(a));
        let least = hottest.get(MOST).copied().unwrap_or(0.0);
        let (mut all, mut unit_of) = (Vec::new(), vec![0; tree.nodes.len()]);
        for (id, node) in tree.nodes.iter().enumerate() {
            let is_hot = heat[id] > least.max(total * if node.is_file { FILE } else { FOLDER });
            let is_hot = is_hot && !(node.is_file && node.parent == ROOT && heat[id] < TOP_FILE);
            unit_of[id] = unit_of[node.parent];
            if id == ROOT
                || ((is_hot || (node.parent == ROOT && !node.is_file))
                    && node.can_be_named()
                    && !node.is_shared
                    && !names::is_locale(node.name()))
            {
                all.push(Unit { node: id, parent: unit_of[id], edits: Vec::new() });
                unit_of[id] = all.len() - 1;
            }
        }
        let mut alike: BTreeMap<Vec<usize>, f64> = BTreeMap::new();
        for Edit { places, weight } in edits
            .iter()
            .filter_map(|it| Edit::new(it.places.iter().map(|node| unit_of[*node]), it.weight))
        {
            *alike.entry(places).or_default() += weight / total;
        }
        let edits: Vec<Edit> =
            alike.into_iter().map(|(places, weight)| Edit { places, weight }).collect();
        for (id, edit) in edits.iter().enumerate() {
            edit.places.iter().for_each(|unit| all[*unit].edits.push(id));
        }
        Self { all, unit_of, edits }
    }

    /// The share of all changes that touch any of these.
    pub fn load(&self, units: impl Iterator<Item = usize>) -> f64 {
        self.touching(units).iter().map(|edit| self.edits[*edit].weight).sum()
    }

    pub fn touching(&self, units: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut edits: Vec<usize> =
            units.flat_map(|unit| self.all[unit].edits.iter().copied()).collect();
        edits.sort_unstable();
        edits.dedup();
        edits
    }
}

/// For each node, the weight of the edits at or under it.
fn heat(tree: &Tree, edits: &[Edit]) -> Vec<f64> {
    let (mut heat, mut counted) = (vec![0.0; tree.nodes.len()], vec![usize::MAX; tree.nodes.len()]);
    for (id, edit) in edits.iter().enumerate() {
        for node in edit.places.iter().flat_map(|place| tree.line(*place)) {
            if std::mem::replace(&mut counted[node], id) != id {
                heat[node] += edit.weight;
            }
        }
    }
    heat
}
