//! Finds the boundary that would let a task keep the changes by which it has strayed.

use std::collections::BTreeSet;

use super::{Case, Findings, Pattern, Policy, Reason, Widening, judge};
use crate::events::Scope;
use crate::platform::git::Change;

/// A command with more new patterns than this would be past reading.
const MOST_PATTERNS: usize = 50;

/// Returns None if no `--lane` or `--allow` would help, as for a path that is denied or has no owner.
pub fn widening(policy: &Policy, case: &Case, findings: &Findings) -> Option<Widening> {
    let strayed = findings.violations.iter();
    let strayed = strayed.filter(|it| matches!(it.reason, Reason::NotAllowed | Reason::Shared));
    let strayed: BTreeSet<&String> = strayed.map(|it| &it.path).collect();
    if strayed.is_empty() {
        return None;
    }
    let mut scope = case.scope.clone();
    let mut paths = Vec::new();
    let mut used = findings.lanes.clone();
    for change in case.changes.iter().filter(|it| strayed.contains(&it.path.to_string())) {
        let Some(wider) = widened_for(policy, case, &scope, change) else { continue };
        scope = wider;
        paths.push(change.path.to_string());
        used.extend(policy.ownership(&change.path).owner.lane().cloned());
        if scope.allow.len() > case.scope.allow.len() + MOST_PATTERNS {
            return None;
        }
    }
    // A task that names no lane may use any. Once it names one, it must name the others that it uses.
    if case.scope.lanes.is_empty() && !scope.lanes.is_empty() {
        used.extend(scope.lanes.iter().chain(&scope.around).cloned());
        scope.lanes = used.into_iter().collect();
    }
    let Scope { lanes, allow, .. } = scope;
    (!paths.is_empty()).then_some(Widening { lanes, allow, paths })
}

/// Returns the narrowest scope that has all of `scope` and passes the change, if `go` would accept one.
fn widened_for(policy: &Policy, case: &Case, scope: &Scope, change: &Change) -> Option<Scope> {
    let mut with_path = scope.clone();
    if !scope.allow.is_empty() {
        with_path.allow.push(Pattern::spelling_of(&change.path.to_string()));
    }
    let mut candidates = vec![scope.clone(), with_path];
    if let Some(owner) = policy.ownership(&change.path).owner.lane()
        && policy.lane(owner).is_some_and(|lane| !lane.retired)
        && !scope.lanes.contains(owner)
    {
        for mut with_lane in candidates.clone() {
            with_lane.lanes.push(owner.clone());
            candidates.push(with_lane);
        }
    }
    candidates.into_iter().find(|scope| {
        let alone = Case { scope, changes: std::slice::from_ref(change), ..*case };
        let lacks_role = |seat| policy.role_lacking(seat, &scope.lanes).is_some();
        judge(policy, &alone).is_ok_and(|findings| findings.in_bounds())
            && !scope.seat.as_ref().is_some_and(lacks_role)
    })
}
