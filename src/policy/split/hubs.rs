//! Finds the hubs: the files that work in many lanes has to touch, such as a list of routes or the text
//! of an interface. In a lane, a hub would put all that work out of its own lane.

use std::collections::{BTreeMap, BTreeSet};

use super::names::Purpose;
use super::tree::{Node, Tree};
use super::units::Edit;

/// A hub is a file that is in at least this share of all changes.
const HUB_SHARE: f64 = 0.02;
/// At least this many other lanes must each change a hub now and then.
const HUB_LANES: usize = 2;
/// At least this share of a hub's changes come with work in another lane.
const CROSSING_SHARE: f64 = 0.6;
/// A lane changes a file now and then if it has this many recent commits' worth of changes to it.
const NOW_AND_THEN: f64 = 1.0;
const MAX_HUBS: usize = 12;

/// How much one file changes, in all and together with other lanes.
#[derive(Default)]
struct Traffic {
    weight: f64,
    crossing: f64,
    with_lane: BTreeMap<usize, f64>,
}

impl Traffic {
    fn is_hub(&self, total_weight: f64) -> bool {
        let lanes = self.with_lane.values().filter(|weight| **weight >= NOW_AND_THEN).count();
        self.weight >= total_weight * HUB_SHARE
            && self.crossing >= self.weight * CROSSING_SHARE
            && lanes >= HUB_LANES
    }
}

/// A test that changes with other lanes' code belongs to that code, and is no meeting point.
fn can_be_hub(node: &Node) -> bool {
    node.is_file && node.purpose != Purpose::Test
}

/// Returns the hubs, with the one that most often crosses lanes first. `lane_of` has the lane of each node.
pub(super) fn find(tree: &Tree, lane_of: &[usize], history: &[Edit]) -> Vec<usize> {
    let mut traffic_by_file: BTreeMap<usize, Traffic> = BTreeMap::new();
    for edit in history {
        let touched: BTreeSet<usize> = edit.places.iter().map(|node| lane_of[*node]).collect();
        for &file in edit.places.iter().filter(|node| can_be_hub(&tree[**node])) {
            let traffic = traffic_by_file.entry(file).or_default();
            traffic.weight += edit.weight;
            if touched.len() > 1 {
                traffic.crossing += edit.weight;
            }
            // A change that spans many lanes says little about any one of them.
            for other in touched.iter().filter(|other| **other != lane_of[file]) {
                *traffic.with_lane.entry(*other).or_default() +=
                    edit.weight / (touched.len() - 1) as f64;
            }
        }
    }
    let total_weight: f64 = history.iter().map(|edit| edit.weight).sum();
    let mut hubs = Vec::from_iter(traffic_by_file);
    hubs.retain(|(file, traffic)| traffic.is_hub(total_weight) && tree[*file].can_be_named());
    hubs.sort_by(|(_, one), (_, other)| other.crossing.total_cmp(&one.crossing));
    hubs.into_iter().map(|(file, _)| file).take(MAX_HUBS).collect()
}
