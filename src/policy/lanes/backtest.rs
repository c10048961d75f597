//! How past commits would have fared under a policy.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Mode, Owner, Policy};
use crate::events::LaneName;
use crate::platform::git::{RepoPath, Touched};

/// How many of the latest commits are tried.
pub const COMMITS: usize = 300;
const CROSSERS: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Backtest {
    /// Those that change more than what every lane may.
    pub commits: usize,
    /// How many of them one lane could have made.
    pub fit: usize,
    pub multi_file_commits: usize,
    pub multi_file_fit: usize,
    pub busiest_lane: Option<LaneName>,
    pub busiest_lane_commits: usize,
    pub crossers: Vec<Crosser>,
}

/// A file that was outside the lane of most of its commit.
#[derive(Clone, Debug, Serialize)]
pub struct Crosser {
    pub path: String,
    pub lane: Option<LaneName>,
    pub commits: usize,
}

impl Policy {
    /// The lane that a change to the path needs: None if any will do, and `Some(None)` if none will.
    pub fn lane_needed(&self, path: &str) -> Option<Option<&LaneName>> {
        match self.ownership(&RepoPath::new(path.as_bytes())).owner {
            Owner::Policy => None,
            Owner::Zone(zone, _) if zone.mode != Mode::Escalate => None,
            owner => Some(owner.lane()).filter(|lane| {
                lane.is_some() || owner.zone().is_some() || self.unowned != super::Unowned::Allow
            }),
        }
    }

    pub fn backtest(&self, commits: &[Touched]) -> Backtest {
        let (mut test, mut known) = (Backtest::default(), HashMap::new());
        let (mut busy, mut crossed) = (
            BTreeMap::<&LaneName, usize>::new(),
            BTreeMap::<(&String, Option<&LaneName>), usize>::new(),
        );
        for commit in commits {
            let needs: Vec<_> = commit
                .paths
                .iter()
                .filter_map(|path| {
                    Some((path, (*known.entry(path).or_insert_with(|| self.lane_needed(path)))?))
                })
                .collect();
            let mut counts: BTreeMap<Option<&LaneName>, usize> = BTreeMap::new();
            needs.iter().for_each(|(_, lane)| *counts.entry(*lane).or_default() += 1);
            let Some((main, _)) =
                counts.iter().max_by_key(|(lane, count)| (lane.is_some(), **count))
            else {
                continue;
            };
            let (fits, is_multi) = (counts.len() == 1 && main.is_some(), needs.len() > 1);
            test.commits += 1;
            test.fit += usize::from(fits);
            test.multi_file_commits += usize::from(is_multi);
            test.multi_file_fit += usize::from(is_multi && fits);
            counts.keys().flatten().for_each(|lane| *busy.entry(lane).or_default() += 1);
            needs
                .into_iter()
                .filter(|(_, lane)| lane != main || lane.is_none())
                .for_each(|it| *crossed.entry(it).or_default() += 1);
        }
        let busiest = busy.into_iter().max_by_key(|(_, commits)| *commits);
        test.crossers = crossed
            .into_iter()
            .filter(|(_, commits)| *commits > 1)
            .map(|((path, lane), commits)| Crosser {
                path: path.clone(),
                lane: lane.cloned(),
                commits,
            })
            .collect();
        test.crossers.sort_by_key(|it| std::cmp::Reverse(it.commits));
        test.crossers.truncate(CROSSERS);
        Backtest {
            busiest_lane: busiest.map(|it| it.0.clone()),
            busiest_lane_commits: busiest.map_or(0, |it| it.1),
            ..test
        }
    }
}
