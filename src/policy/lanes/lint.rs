//! How well a policy fits the files that exist.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::List;
use super::{Owner, Policy};
use crate::platform::git::RepoPath;

#[derive(Debug, Default)]
pub struct Lint {
    /// This many files were tried, not counting the policy's own.
    pub files: usize,
    /// No pattern claims these files, whatever `unowned` then does with them.
    pub unclaimed: Vec<RepoPath>,
    /// These patterns match no file.
    pub unmatched: Vec<Idle>,
    /// These patterns match files, but lose each of them to another pattern.
    pub shadowed: Vec<Idle>,
}

/// A pattern that decides nothing.
#[derive(Debug, serde::Serialize)]
pub struct Idle {
    /// The pattern belongs to this list, such as `lane cart` or `deny of lane cart`.
    pub of: String,
    pub pattern: String,
    pub line: usize,
    /// This owner has the files that the pattern matches.
    pub by: Option<String>,
}

pub fn lint(policy: &Policy, files: &[RepoPath]) -> Lint {
    let mut lint = Lint::default();
    let mut owner_of_first_match = BTreeMap::new();
    let mut decisive = BTreeSet::new();
    for file in files {
        let ownership = policy.ownership(file);
        let winner = match ownership.owner {
            Owner::Zone(_, pattern) | Owner::Lane(_, Some(pattern)) => Some(pattern),
            Owner::Policy => None,
            _ => {
                lint.unclaimed.push(file.clone());
                None
            }
        };
        lint.files += usize::from(!matches!(ownership.owner, Owner::Policy));
        for rule in &ownership.matched {
            owner_of_first_match.entry((rule.list, rule.pattern)).or_insert(ownership.owner);
            if winner.is_some_and(|winner| std::ptr::eq(winner, policy.pattern(rule))) {
                decisive.insert((rule.list, rule.pattern));
            }
        }
    }
    for list in policy.lists() {
        let of = match list {
            List::Zone(zone) => format!("zone {}", policy.zones[zone].name),
            List::Allow(lane) => format!("lane {}", policy.lanes[lane].name),
            List::Deny(lane) => format!("deny of lane {}", policy.lanes[lane].name),
            List::Gate(gate) => format!("gate {}", policy.gates[gate].capability),
            List::Protected | List::Except(_) => continue,
        };
        let is_claim = matches!(list, List::Zone(_) | List::Allow(_));
        for (index, pattern) in policy.patterns(list).iter().enumerate() {
            let idle = |by| Idle {
                of: of.clone(),
                pattern: pattern.text.clone(),
                line: pattern.spot.line,
                by,
            };
            match owner_of_first_match.get(&(list, index)) {
                None => lint.unmatched.push(idle(None)),
                Some(rival) if is_claim && !decisive.contains(&(list, index)) => {
                    lint.shadowed.push(idle(Some(rival.describe())))
                }
                Some(_) => {}
            }
        }
    }
    lint
}
