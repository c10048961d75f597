//! How well a policy fits the files that exist.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::List;
use super::{Owner, Policy};
use crate::platform::git::RepoPath;

#[derive(Debug, Default)]
pub struct Lint {
    /// Not counting the policy's own.
    pub files: usize,
    /// The files that no pattern claims, whatever `unowned` then does with them.
    pub unclaimed: Vec<RepoPath>,
    pub unmatched: Vec<Idle>,
    pub shadowed: Vec<Idle>,
}

/// A pattern that decides nothing.
#[derive(Debug, serde::Serialize)]
pub struct Idle {
    /// Such as `lane cart` or `deny of lane cart`.
    pub of: String,
    pub pattern: String,
    pub line: usize,
    /// Who has the files that it matches.
    pub by: Option<String>,
}

pub fn lint(policy: &Policy, files: &[RepoPath]) -> Lint {
    let (mut lint, mut rivals, mut decisive) = (Lint::default(), BTreeMap::new(), BTreeSet::new());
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
            rivals.entry((rule.list, rule.pattern)).or_insert(ownership.owner);
            if winner.is_some_and(|winner| std::ptr::eq(winner, policy.pattern(rule))) {
                decisive.insert((rule.list, rule.pattern));
            }
        }
    }
    for list in policy.lists() {
        let (of, claims) = match list {
            List::Zone(zone) => (format!("zone {}", policy.zones[zone].name), true),
            List::Allow(lane) => (format!("lane {}", policy.lanes[lane].name), true),
            List::Deny(lane) => (format!("deny of lane {}", policy.lanes[lane].name), false),
            List::Gate(gate) => (format!("gate {}", policy.gates[gate].capability), false),
            List::Protected | List::Except(_) => continue,
        };
        for (index, pattern) in policy.patterns(list).iter().enumerate() {
            let idle = |by| Idle {
                of: of.clone(),
                pattern: pattern.text.clone(),
                line: pattern.spot.line,
                by,
            };
            match rivals.get(&(list, index)) {
                None => lint.unmatched.push(idle(None)),
                Some(rival) if claims && !decisive.contains(&(list, index)) => {
                    lint.shadowed.push(idle(Some(rival.describe())))
                }
                Some(_) => {}
            }
        }
    }
    lint
}
