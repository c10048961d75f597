//! How past commits would have fared under a policy.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Mode, Owner, Policy, Unowned};
use crate::events::LaneName;
use crate::platform::git::{RepoPath, Touched};

/// This many of the latest commits are tried.
pub const COMMITS: usize = 300;
const MOST_CROSSERS: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Backtest {
    /// This many commits were counted. One that changes only what every lane may is left out.
    pub commits: usize,
    /// One lane could have made this many of the commits.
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
    /// Returns the lane that a change to the path needs: None if any will do, and `Some(None)` if none will.
    pub fn lane_needed(&self, path: &str) -> Option<Option<&LaneName>> {
        match self.ownership(&RepoPath::new(path.as_bytes())).owner {
            Owner::Policy => None,
            Owner::Zone(zone, _) if zone.mode != Mode::Escalate => None,
            Owner::Anyone | Owner::Nobody if self.unowned == Unowned::Allow => None,
            owner => Some(owner.lane()),
        }
    }

    pub fn backtest(&self, commits: &[Touched]) -> Backtest {
        let mut result = Backtest::default();
        let mut lane_of_path = HashMap::new();
        let mut commits_by_lane: BTreeMap<&LaneName, usize> = BTreeMap::new();
        let mut crossings: BTreeMap<(&String, Option<&LaneName>), usize> = BTreeMap::new();
        for commit in commits {
            let mut needs = Vec::new();
            let mut files_by_lane: BTreeMap<Option<&LaneName>, usize> = BTreeMap::new();
            for path in &commit.paths {
                if let Some(lane) =
                    *lane_of_path.entry(path).or_insert_with(|| self.lane_needed(path))
                {
                    needs.push((path, lane));
                    *files_by_lane.entry(lane).or_default() += 1;
                }
            }
            let largest =
                files_by_lane.iter().max_by_key(|(lane, files)| (lane.is_some(), **files));
            let Some((&main_lane, _)) = largest else { continue };

            let fits = files_by_lane.len() == 1 && main_lane.is_some();
            let has_several_files = needs.len() > 1;
            result.commits += 1;
            result.fit += usize::from(fits);
            result.multi_file_commits += usize::from(has_several_files);
            result.multi_file_fit += usize::from(has_several_files && fits);
            for lane in files_by_lane.into_keys().flatten() {
                *commits_by_lane.entry(lane).or_default() += 1;
            }
            for (path, lane) in needs {
                if lane != main_lane || lane.is_none() {
                    *crossings.entry((path, lane)).or_default() += 1;
                }
            }
        }
        if let Some((lane, commits)) =
            commits_by_lane.into_iter().max_by_key(|(_, commits)| *commits)
        {
            result.busiest_lane = Some(lane.clone());
            result.busiest_lane_commits = commits;
        }
        for ((path, lane), commits) in crossings {
            if commits > 1 {
                result.crossers.push(Crosser { path: path.clone(), lane: lane.cloned(), commits });
            }
        }
        result.crossers.sort_by_key(|crosser| std::cmp::Reverse(crosser.commits));
        result.crossers.truncate(MOST_CROSSERS);
        result
    }
}
