//! What a worker is told: where it may work, and where it has strayed.

use super::{Findings, Held, Lane, Mode, Pattern, Policy, Rating, Unowned};
use crate::events::{LaneName, Scope};
use crate::platform::git::Oid;

/// A prompt has no room for a huge policy, and the worker can read the file.
const LISTED: usize = 40;

fn quoted<T: std::fmt::Display>(patterns: &[T]) -> String {
    patterns.iter().map(|pattern| format!("`{pattern}`")).collect::<Vec<_>>().join(", ")
}

fn bullets(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<String> = lines.take(LISTED + 1).collect();
    lines.iter_mut().skip(LISTED).for_each(|line| *line = "and more".to_owned());
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

/// None if nothing bounds the work.
pub fn describe(policy: &Policy, scope: &Scope, held: &Held) -> Option<String> {
    if super::is_unbounded(policy.digest, scope) {
        return None;
    }
    let mut text = "Work outside this boundary does not land. If the task needs more, say so in your report.\n\n".to_owned();
    if scope.lanes.iter().any(LaneName::is_policy) {
        return Some(
            text + &format!("Change only the policy files: {}.\n", quoted(&policy.protected)),
        );
    }
    let is_open = |lane: &&Lane| {
        if scope.lanes.is_empty() {
            !held.lanes.contains_key(&lane.name)
        } else {
            scope.lanes.contains(&lane.name)
        }
    };
    let (open, closed): (Vec<&Lane>, Vec<&Lane>) = policy.lanes.iter().partition(is_open);
    if !scope.allow.is_empty() {
        text += &format!("Change nothing outside {}.\n\n", quoted(&scope.allow));
    }
    if !open.is_empty() {
        text += &format!(
            "{}:\n{}\n",
            if scope.allow.is_empty() {
                "You may change"
            } else {
                "Within that, these lanes are open to you"
            },
            bullets(open.iter().map(|lane| lane_line(policy, lane)))
        );
    }
    let closed = closed.iter().map(|lane| {
        format!(
            "{} (lane {}), where that is the more specific match",
            quoted(&lane.allow),
            lane.name
        )
    });
    text += &format!(
        "Do not change:\n{}",
        bullets(off_limits(policy, scope).into_iter().chain(closed))
    );
    Some(text)
}

fn lane_line(policy: &Policy, lane: &Lane) -> String {
    let stewarded = policy
        .zones
        .iter()
        .filter(|zone| zone.steward.as_ref() == Some(&lane.name) && lane.allow.is_empty());
    let patterns: Vec<&Pattern> =
        lane.allow.iter().chain(stewarded.flat_map(|zone| &zone.paths)).collect();
    let rest = if policy.unowned == Unowned::Lane(lane.name.clone()) {
        " and what no other lane claims"
    } else {
        ""
    };
    let except = if lane.deny.is_empty() {
        String::new()
    } else {
        format!(", except {}", quoted(&lane.deny))
    };
    format!("lane {}: {}{rest}{except}", lane.name, quoted(&patterns))
}

fn off_limits(policy: &Policy, scope: &Scope) -> Vec<String> {
    let mut lines = vec![format!("{} (the policy)", quoted(&policy.protected))];
    for zone in policy
        .zones
        .iter()
        .filter(|zone| zone.steward.as_ref().is_none_or(|steward| !scope.lanes.contains(steward)))
    {
        match zone.mode {
            Mode::Escalate => lines.push(format!("{} (shared)", quoted(&zone.paths))),
            Mode::AppendOnly => lines
                .push(format!("existing files in {} (you may add new ones)", quoted(&zone.paths))),
            Mode::Open => {}
        }
    }
    if let Some(seat) = scope.seat.as_ref().and_then(|seat| policy.seats.get(seat)) {
        lines.extend(
            (!seat.forbidden.is_empty())
                .then(|| format!("{} (forbidden to your seat)", quoted(&seat.forbidden))),
        );
        let barred = policy.gates.iter().filter(|gate| {
            seat.ratings.get(&gate.capability).is_none_or(|rating| *rating == Rating::Unavailable)
        });
        lines.extend(
            barred.map(|gate| format!("{} (needs {})", quoted(&gate.paths), gate.capability)),
        );
    }
    lines
}

/// What to mend after a failed validation of the work since `base`.
pub fn complaint(findings: &Findings, base: &Oid) -> String {
    let mut text = String::new();
    if !findings.in_bounds() {
        let violations = findings
            .violations
            .iter()
            .map(|violation| format!("{:?}: {}", violation.path, violation.rule));
        text += &bullets(findings.problems.iter().cloned().chain(violations));
        text += &format!(
            "\nUndo your changes to those files. Delete a new one, and restore any other with `git show {base}:PATH > PATH`.\n\n"
        );
    }
    for run in findings.quality.iter().filter(|run| !run.passed()) {
        let output: String = run.output.lines().map(|line| format!("    {line}\n")).collect();
        text += &format!(
            "`{}` {}. Fix the cause. Its output ended with:\n\n{output}\n",
            run.command,
            run.outcome()
        );
    }
    text
}
