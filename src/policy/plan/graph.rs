//! What depends on what. A task is known by its place in the plan.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Walker};

use super::Plan;

pub struct Graph {
    /// An edge leads from each task to each that it comes after.
    edges: DiGraphMap<usize, ()>,
    /// For each task, this gives the length of the longest chain that starts with the task.
    pub chain: Vec<usize>,
    /// The longest chain comes first, and equals are as in the file. So each task comes after all that
    /// it depends on.
    pub order: Vec<usize>,
}

/// When a task would run if all took equally long.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Steps count from 1. The tasks of one step can run together.
    pub step: usize,
    /// This is the last task that was in the way, and the lane or pattern that both need.
    pub behind: Option<(usize, String)>,
}

impl Graph {
    /// A name that is not in the plan is passed over.
    pub fn of(plan: &Plan) -> Self {
        let places: BTreeMap<_, _> = plan.tasks.iter().map(|task| &task.key).zip(0..).collect();
        let mut edges = DiGraphMap::new();
        for (place, task) in plan.tasks.iter().enumerate() {
            edges.add_node(place);
            edges.extend(task.after.iter().filter_map(|key| Some((place, *places.get(key)?))));
        }
        let mut chain = vec![0; plan.tasks.len()];
        for task in kosaraju_scc(&edges).into_iter().flatten().rev() {
            let dependents = edges.neighbors_directed(task, Incoming);
            chain[task] = 1 + dependents.map(|dependent| chain[dependent]).max().unwrap_or(0);
        }
        let mut order = Vec::from_iter(0..chain.len());
        order.sort_by_key(|task| std::cmp::Reverse(chain[*task]));
        Self { edges, chain, order }
    }

    /// Returns the tasks that the task directly depends on.
    pub fn after(&self, task: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(task, Outgoing)
    }

    /// Returns the tasks that the task depends on, at any depth.
    pub fn beneath(&self, task: usize) -> BTreeSet<usize> {
        Dfs::new(&self.edges, task).iter(&self.edges).skip(1).collect()
    }

    /// Follows each chain of the task's dependencies to the first task that `counts`, and returns those.
    pub fn nearest(&self, task: usize, counts: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(self.after(task));
        while let Some(next) = pending.pop() {
            if seen.insert(next) && !counts(next) {
                pending.extend(self.after(next));
            }
        }
        seen.retain(|other| counts(*other));
        seen
    }

    /// Returns the longest chain of tasks that each wait for the one before.
    pub fn longest_chain(&self) -> Vec<usize> {
        let next = |task: &usize| {
            let dependents = self.edges.neighbors_directed(*task, Incoming);
            dependents.filter(|other| self.chain[*other] + 1 == self.chain[*task]).min()
        };
        std::iter::successors(self.order.first().copied(), next).collect()
    }

    /// Returns a shortest cycle from each group of tasks that wait for each other. A cycle ends with the
    /// task that it starts with.
    pub(super) fn cycles(&self) -> Vec<Vec<usize>> {
        let cycle = |group: Vec<usize>| {
            let first = *group.iter().min()?;
            let closes = |task| self.edges.contains_edge(task, first);
            let (_, path) = astar(&self.edges, first, closes, |_| 1, |_| 0)?;
            Some([path, vec![first]].concat())
        };
        let is_cyclic =
            |group: &Vec<usize>| group.len() > 1 || self.edges.contains_edge(group[0], group[0]);
        kosaraju_scc(&self.edges).into_iter().filter(is_cyclic).filter_map(cycle).collect()
    }

    /// Returns each task's turn, with at most `slots` tasks running at once.
    pub fn forecast(&self, plan: &Plan, slots: usize) -> Vec<Turn> {
        let mut turns = vec![Turn::default(); self.order.len()];
        let mut left = self.order.clone();
        for step in 1..=left.len() {
            let mut together: Vec<usize> = Vec::new();
            for &task in &left {
                if together.len() >= slots.max(1) {
                    break;
                }
                let has_finished = |earlier: usize| (1..step).contains(&turns[earlier].step);
                if !self.after(task).all(has_finished) {
                    continue;
                }
                let in_the_way =
                    |other: &usize| Some((*other, plan.tasks[task].clash(&plan.tasks[*other])?));
                match together.iter().find_map(in_the_way) {
                    Some(behind) => turns[task].behind = Some(behind),
                    None => together.push(task),
                }
            }
            for task in together {
                turns[task].step = step;
            }
            left.retain(|task| turns[*task].step == 0);
        }
        turns
    }
}
