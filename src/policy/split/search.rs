//! Improves a split one move at a time.
//!
//! A split's score is the chance that a change fits in one lane. From that are taken the chance that two
//! changes need the same lane, and a little for each lane and pattern that a person has to read.

use std::collections::BTreeMap;

use super::units::Units;

pub(super) const MAX_LANES: usize = 20;
/// The share of all changes that one lane should not exceed.
pub(super) const MAX_LOAD: f64 = 0.46;
/// The cost of load beyond [`MAX_LOAD`].
const OVERLOAD_COST: f64 = 1.0;
/// The cost of two changes that need the same lane.
const CONTENTION_COST: f64 = 0.5;
const PATTERN_COST: f64 = 0.002;
/// A reader expects a pattern for each part of a feature, so such a pattern costs less.
const FEATURE_PATTERN_COST: f64 = 0.001;
const LANE_COST: f64 = 0.0005;
/// The score of a change that needs two lanes. It is above zero, since one more move may make it fit in one.
const NEAR_FIT: f64 = 0.2;
const MAX_ROUNDS: usize = 12;

/// A set of lanes, one bit each.
type Lanes = u32;

struct Search<'a> {
    units: &'a Units,
    children: Vec<Vec<usize>>,
    lane_of: Vec<usize>,
    load: [f64; MAX_LANES],
}

/// Takes the lane of each unit, and moves units for as long as that raises the score.
pub(super) fn improve(units: &Units, lane_of: Vec<usize>) -> Vec<usize> {
    let mut children = vec![Vec::new(); units.all.len()];
    // Moving one part of a feature alone never pays, so all of its parts are also tried together.
    let mut parts_by_feature: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (id, unit) in units.all.iter().enumerate().skip(1) {
        children[unit.parent].push(id);
        if let Some(feature) = unit.feature {
            parts_by_feature.entry(feature).or_default().push(id);
        }
    }
    let mut search = Search { units, children, lane_of, load: [0.0; MAX_LANES] };
    search.load = std::array::from_fn(|lane| units.load(search.members(lane)));
    for _ in 0..MAX_ROUNDS {
        let mut has_moved = false;
        for unit in 0..units.all.len() {
            has_moved |= search.try_moving(&search.branch(unit));
            if !search.children[unit].is_empty() {
                has_moved |= search.try_moving(&[unit]);
            }
        }
        for parts in parts_by_feature.values() {
            has_moved |= search.try_moving(&search.branches_in_one_lane(parts));
        }
        for lane in 0..MAX_LANES {
            has_moved |= search.try_moving(&search.members(lane));
        }
        if !has_moved {
            break;
        }
    }
    search.lane_of
}

/// Returns the score of a change that needs these lanes.
fn fit(lanes: Lanes) -> f64 {
    match lanes.count_ones() {
        1 => 1.0,
        2 => NEAR_FIT,
        _ => 0.0,
    }
}

/// Returns the cost of one lane with this load.
fn cost(load: f64) -> f64 {
    let for_existing = if load > 1e-9 { LANE_COST } else { 0.0 };
    for_existing + CONTENTION_COST * load * load + OVERLOAD_COST * (load - MAX_LOAD).max(0.0)
}

impl Search<'_> {
    fn members(&self, lane: usize) -> Vec<usize> {
        (0..self.lane_of.len()).filter(|unit| self.lane_of[*unit] == lane).collect()
    }

    fn pattern_cost(&self, unit: usize) -> f64 {
        if self.units.all[unit].feature.is_some() { FEATURE_PATTERN_COST } else { PATTERN_COST }
    }

    /// Returns the unit, and the units below it that its pattern gives to the same lane.
    fn branch(&self, unit: usize) -> Vec<usize> {
        let alike =
            self.children[unit].iter().filter(|child| self.lane_of[**child] == self.lane_of[unit]);
        alike.flat_map(|child| self.branch(*child)).chain([unit]).collect()
    }

    /// Returns the branches of those units that are in the same lane as the first.
    fn branches_in_one_lane(&self, units: &[usize]) -> Vec<usize> {
        let lane = units.first().map(|unit| self.lane_of[*unit]);
        let alike = units.iter().filter(|unit| Some(self.lane_of[**unit]) == lane);
        alike.flat_map(|unit| self.branch(*unit)).collect()
    }

    /// Moves a group of units from their lane to the lane where they score best. Returns whether they moved.
    fn try_moving(&mut self, group: &[usize]) -> bool {
        let Some(from) = group.first().map(|unit| self.lane_of[*unit]) else { return false };
        let mut is_moving = vec![false; self.lane_of.len()];
        for unit in group {
            is_moving[*unit] = true;
        }
        // These hold, for each lane, what the group would score there and the load that it would add.
        let mut score = [0.0; MAX_LANES];
        let mut added_load = [0.0; MAX_LANES];
        for index in self.units.touching(group.iter().copied()) {
            let edit = &self.units.edits[index];
            let staying = edit.places.iter().filter(|unit| !is_moving[**unit]);
            let others: Lanes = staying.fold(0, |lanes, unit| lanes | 1 << self.lane_of[*unit]);
            for lane in 0..MAX_LANES {
                score[lane] += edit.weight * fit(others | 1 << lane);
                if others & 1 << lane == 0 {
                    added_load[lane] += edit.weight;
                }
            }
        }
        // A unit in the same lane as its parent needs no pattern of its own.
        for unit in group {
            let parent = self.units.all[*unit].parent;
            if !is_moving[parent] {
                score[self.lane_of[parent]] += self.pattern_cost(*unit);
            }
            for child in self.children[*unit].iter().filter(|child| !is_moving[**child]) {
                score[self.lane_of[*child]] += self.pattern_cost(*child);
            }
        }

        self.load[from] -= added_load[from];
        let net_score = |lane: usize| {
            score[lane] - cost(self.load[lane] + added_load[lane]) + cost(self.load[lane])
        };
        let mut to = from;
        for lane in 0..MAX_LANES {
            if net_score(lane) > net_score(to) + 1e-9 {
                to = lane;
            }
        }
        self.load[to] += added_load[to];
        for unit in group {
            self.lane_of[*unit] = to;
        }
        to != from
    }
}
