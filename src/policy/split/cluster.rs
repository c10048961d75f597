//! Makes a first split from the graph of what changes together. Each unit starts as its own group, and
//! the two groups that are tied most closely for their size are joined, until few are left.

use petgraph::graphmap::UnGraphMap;

use super::search::{MAX_LANES, MAX_LOAD};
use super::units::Units;

/// The weight of the tie between a unit and the folder above it, as a share of the unit's own load.
const PARENT_TIE: f64 = 0.15;
/// A change to more units than this is ignored, since it would tie everything to everything.
const MAX_UNITS_PER_EDIT: usize = 24;

/// Returns the lane of each unit.
pub(super) fn group(units: &Units) -> Vec<usize> {
    let mut graph = ties(units);
    let mut members: Vec<Vec<usize>> = (0..units.all.len()).map(|unit| vec![unit]).collect();
    let mut load: Vec<f64> = (0..members.len()).map(|unit| units.load([unit])).collect();
    while graph.node_count() > MAX_LANES {
        let score = |&(a, b, tie): &(usize, usize, &f64)| closeness(*tie, load[a], load[b]);
        let closest = graph.all_edges().max_by(|one, other| score(one).total_cmp(&score(other)));
        let Some((kept, gone, _)) = closest else { break };
        let neighbours: Vec<(usize, f64)> =
            graph.edges(gone).map(|(_, other, tie)| (other, *tie)).collect();
        graph.remove_node(gone);
        for (neighbour, weight) in neighbours {
            add_tie(&mut graph, kept, neighbour, weight);
        }
        let moved = std::mem::take(&mut members[gone]);
        members[kept].extend(moved);
        load[kept] = units.load(members[kept].iter().copied());
    }
    let mut lane_of = vec![0; units.all.len()];
    for (lane, group) in members.iter().filter(|group| !group.is_empty()).enumerate() {
        for unit in group {
            lane_of[*unit] = lane;
        }
    }
    lane_of
}

/// Scores the tie between two groups for their size. A pair that would make too busy a lane comes last.
fn closeness(tie: f64, one_load: f64, other_load: f64) -> f64 {
    let penalty = if one_load + other_load > MAX_LOAD * 1.3 { 1e9 } else { 0.0 };
    tie / (one_load * other_load + 1e-9).sqrt() - penalty
}

/// Builds the graph of the units. It is connected, since every unit is tied to its parent.
fn ties(units: &Units) -> UnGraphMap<usize, f64> {
    let mut graph = UnGraphMap::new();
    for (id, unit) in units.all.iter().enumerate() {
        add_tie(&mut graph, id, unit.parent, PARENT_TIE * units.load([id]) + 1e-6);
    }
    for edit in units.edits.iter().filter(|edit| edit.places.len() <= MAX_UNITS_PER_EDIT) {
        for (index, a) in edit.places.iter().enumerate() {
            for b in &edit.places[..index] {
                add_tie(&mut graph, *a, *b, edit.weight / (edit.places.len() - 1) as f64);
            }
        }
    }
    graph
}

fn add_tie(graph: &mut UnGraphMap<usize, f64>, a: usize, b: usize, weight: f64) {
    if let Some(tie) = graph.edge_weight_mut(a, b) {
        *tie += weight;
    } else if a != b {
        graph.add_edge(a, b, weight);
    }
}
