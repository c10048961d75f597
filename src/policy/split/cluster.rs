//! A first split, from the graph of what changes together: the two groups that are tied most closely,
//! for their size, are joined until few are left.

use petgraph::graphmap::UnGraphMap;

use super::search::{BUSIEST, MOST_LANES};
use super::units::Units;

/// The tie of each unit to the folder above it, as a share of the unit's own changes.
const KINSHIP: f64 = 0.15;
/// A larger change would tie everything to everything.
const MOST_PLACES: usize = 24;

/// The lane of each unit.
pub(super) fn group(units: &Units) -> Vec<usize> {
    let mut graph = ties(units);
    let mut members: Vec<Vec<usize>> = (0..units.all.len()).map(|unit| vec![unit]).collect();
    let mut load: Vec<f64> =
        (0..members.len()).map(|unit| units.load([unit].into_iter())).collect();
    while graph.node_count() > MOST_LANES {
        let closeness = |(a, b, tie): &(usize, usize, &f64)| {
            **tie / (load[*a] * load[*b] + 1e-9).sqrt()
                - f64::from(load[*a] + load[*b] > BUSIEST * 1.3) * 1e9
        };
        let Some((kept, gone, _)) =
            graph.all_edges().max_by(|a, b| closeness(a).total_cmp(&closeness(b)))
        else {
            break;
        };
        let others: Vec<(usize, f64)> =
            graph.edges(gone).map(|(_, other, tie)| (other, *tie)).collect();
        graph.remove_node(gone);
        others.into_iter().for_each(|(other, weight)| tie(&mut graph, kept, other, weight));
        let moved = std::mem::take(&mut members[gone]);
        members[kept].extend(moved);
        load[kept] = units.load(members[kept].iter().copied());
    }
    let mut lane_of = vec![0; units.all.len()];
    for (lane, group) in members.iter().filter(|it| !it.is_empty()).enumerate() {
        group.iter().for_each(|unit| lane_of[*unit] = lane);
    }
    lane_of
}

/// It is connected, through the folders.
fn ties(units: &Units) -> UnGraphMap<usize, f64> {
    let mut graph = UnGraphMap::new();
    for (id, unit) in units.all.iter().enumerate() {
        tie(&mut graph, id, unit.parent, KINSHIP * units.load([id].into_iter()) + 1e-6);
    }
    for edit in units.edits.iter().filter(|it| it.places.len() <= MOST_PLACES) {
        for (index, a) in edit.places.iter().enumerate() {
            edit.places[..index].iter().for_each(|b| {
                tie(&mut graph, *a, *b, edit.weight / (edit.places.len() - 1) as f64)
            });
        }
    }
    graph
}

fn tie(graph: &mut UnGraphMap<usize, f64>, a: usize, b: usize, weight: f64) {
    match graph.edge_weight_mut(a, b) {
        Some(tie) => *tie += weight,
        None if a != b => drop(graph.add_edge(a, b, weight)),
        None => {}
    }
}
