//! Improves a split one move at a time. A split is worth the chance that a change fits one lane, less the
//! chance that two changes want the same lane, less a little for each lane and pattern that a person has to read.

use super::units::Units;

pub(super) const MOST_LANES: usize = 20;
/// The share of all changes that one lane should not pass, and what each point beyond it costs.
pub(super) const BUSIEST: f64 = 0.46;
const OVERLOAD: f64 = 1.0;
const CONTENTION: f64 = 0.5;
const PATTERN: f64 = 0.002;
const LANE: f64 = 0.0005;
/// For a change that needs two lanes, since one more move may bring it into one.
const NEAR_FIT: f64 = 0.2;
const MOST_ROUNDS: usize = 12;

/// A set of lanes, one bit each.
type Lanes = u32;

struct Search<'a> {
    units: &'a Units,
    children: Vec<Vec<usize>>,
    lane_of: Vec<usize>,
    load: [f64; MOST_LANES],
}

pub(super) fn improve(units: &Units, lane_of: Vec<usize>) -> Vec<usize> {
    let mut children = vec![Vec::new(); units.all.len()];
    units.all.iter().enumerate().skip(1).for_each(|(id, unit)| children[unit.parent].push(id));
    let mut search = Search { units, children, lane_of, load: [0.0; MOST_LANES] };
    search.load = std::array::from_fn(|lane| units.load(search.members(lane).into_iter()));
    for _ in 0..MOST_ROUNDS {
        let mut has_moved = false;
        for unit in 0..units.all.len() {
            has_moved |= search.try_moving(&search.branch(unit));
            has_moved |= !search.children[unit].is_empty() && search.try_moving(&[unit]);
        }
        (0..MOST_LANES).for_each(|lane| has_moved |= search.try_moving(&search.members(lane)));
        if !has_moved {
            break;
        }
    }
    search.lane_of
}

fn fit(lanes: Lanes) -> f64 {
    match lanes.count_ones() {
        1 => 1.0,
        2 => NEAR_FIT,
        _ => 0.0,
    }
}

fn cost(load: f64) -> f64 {
    (if load > 1e-9 { LANE } else { 0.0 })
        + CONTENTION * load * load
        + OVERLOAD * (load - BUSIEST).max(0.0)
}

impl Search<'_> {
    fn members(&self, lane: usize) -> Vec<usize> {
        (0..self.lane_of.len()).filter(|unit| self.lane_of[*unit] == lane).collect()
    }

    /// The unit, and all that its pattern gives to the same lane.
    fn branch(&self, unit: usize) -> Vec<usize> {
        let alike =
            self.children[unit].iter().filter(|child| self.lane_of[**child] == self.lane_of[unit]);
        alike.flat_map(|child| self.branch(*child)).chain([unit]).collect()
    }

    /// Moves units of one lane to the lane where they are worth most.
    fn try_moving(&mut self, group: &[usize]) -> bool {
        let Some(from) = group.first().map(|unit| self.lane_of[*unit]) else { return false };
        let mut is_moving = vec![false; self.lane_of.len()];
        group.iter().for_each(|unit| is_moving[*unit] = true);
        // For each lane: what the group would be worth there, and the load that it would bring.
        let (mut worth, mut brings) = ([0.0; MOST_LANES], [0.0; MOST_LANES]);
        for edit in
            self.units.touching(group.iter().copied()).into_iter().map(|it| &self.units.edits[it])
        {
            let others: Lanes = edit
                .places
                .iter()
                .filter(|unit| !is_moving[**unit])
                .fold(0, |lanes, unit| lanes | 1 << self.lane_of[*unit]);
            for lane in 0..MOST_LANES {
                worth[lane] += edit.weight * fit(others | 1 << lane);
                brings[lane] += if others & 1 << lane == 0 { edit.weight } else { 0.0 };
            }
        }
        let neighbours = group
            .iter()
            .flat_map(|unit| self.children[*unit].iter().chain([&self.units.all[*unit].parent]));
        neighbours
            .filter(|unit| !is_moving[**unit])
            .for_each(|unit| worth[self.lane_of[*unit]] += PATTERN);
        let mut load = self.load;
        load[from] -= brings[from];
        let worth_in =
            |lane: usize| worth[lane] - cost(load[lane] + brings[lane]) + cost(load[lane]);
        let to = (0..MOST_LANES).fold(from, |best, lane| {
            if worth_in(lane) > worth_in(best) + 1e-9 { lane } else { best }
        });
        load[to] += brings[to];
        self.load = load;
        group.iter().for_each(|unit| self.lane_of[*unit] = to);
        to != from
    }
}
