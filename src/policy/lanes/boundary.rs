//! What a worker is told: where it may work, and where it has strayed.

use super::{Findings, Held, Lane, Mode, Pattern, Policy, Rating, Reason, Unowned};
use crate::events::{LaneName, Scope};
use crate::platform::git::Oid;

/// A prompt has no room for a huge policy, and the worker can read the file.
const MOST_BULLETS: usize = 40;

fn quoted<T: std::fmt::Display>(patterns: &[T]) -> String {
    patterns.iter().map(|pattern| format!("`{pattern}`")).collect::<Vec<_>>().join(", ")
}

fn bullets(mut lines: impl Iterator<Item = String>) -> String {
    let mut text: String =
        lines.by_ref().take(MOST_BULLETS).map(|line| format!("- {line}\n")).collect();
    if lines.next().is_some() {
        text += "- and more\n";
    }
    text
}

/// Tells a worker where it may work. Returns None if nothing bounds the work.
pub fn describe(policy: &Policy, scope: &Scope, held: &Held) -> Option<String> {
    if super::is_unbounded(policy.digest, scope) {
        return None;
    }
    let mut text = "Work outside this boundary does not land. If the task needs more, say so in your report.\n\n".to_owned();
    if scope.lanes.iter().any(LaneName::is_policy) {
        text += &format!("Change only the policy files: {}.\n", quoted(&policy.protected));
        return Some(text);
    }
    let is_open = |lane: &&Lane| {
        if scope.lanes.is_empty() {
            !held.lanes.contains_key(&lane.name)
        } else {
            scope.lanes.contains(&lane.name)
        }
    };
    let (open, closed): (Vec<&Lane>, Vec<&Lane>) = policy.lanes.iter().partition(is_open);
    let mut heading = "You may change";
    if !scope.allow.is_empty() {
        text += &format!("Change nothing outside {}.\n\n", quoted(&scope.allow));
        heading = "Within that, these lanes are open to you";
    }
    if !open.is_empty() {
        let lanes = bullets(open.iter().map(|lane| open_lane(policy, lane)));
        text += &format!("{heading}:\n{lanes}\n");
    }
    if !policy.anyone_may_add.is_empty() {
        text += &format!("You may also add new files in {}.\n\n", quoted(&policy.anyone_may_add));
    }
    let closed = closed.iter().map(|lane| {
        let patterns = quoted(&lane.allow);
        format!("{patterns} (lane {}), where that is the more specific match", lane.name)
    });
    text += "Do not change:\n";
    text += &bullets(off_limits(policy, scope).into_iter().chain(closed));
    Some(text)
}

fn open_lane(policy: &Policy, lane: &Lane) -> String {
    let mut patterns: Vec<&Pattern> = lane.allow.iter().collect();
    if patterns.is_empty() {
        let stewarded =
            policy.zones.iter().filter(|zone| zone.steward.as_ref() == Some(&lane.name));
        patterns.extend(stewarded.flat_map(|zone| &zone.paths));
    }
    let mut line = format!("lane {}: {}", lane.name, quoted(&patterns));
    if policy.unowned == Unowned::Lane(lane.name.clone()) {
        line += " and what no other lane claims";
    }
    if !lane.deny.is_empty() {
        line += &format!(", except {}", quoted(&lane.deny));
    }
    line
}

/// Lists what the worker may not change, apart from the lanes of others.
fn off_limits(policy: &Policy, scope: &Scope) -> Vec<String> {
    let mut lines = vec![format!("{} (the policy)", quoted(&policy.protected))];
    for zone in &policy.zones {
        if zone.steward.as_ref().is_some_and(|steward| scope.lanes.contains(steward)) {
            continue;
        }
        let paths = quoted(&zone.paths);
        match zone.mode {
            Mode::Escalate => lines.push(format!("{paths} (shared)")),
            Mode::AppendOnly => {
                lines.push(format!("existing files in {paths} (you may add new ones)"))
            }
            Mode::Open => {}
        }
    }
    if let Some(seat) = scope.seat.as_ref().and_then(|seat| policy.seats.get(seat)) {
        if !seat.forbidden.is_empty() {
            lines.push(format!("{} (forbidden to your seat)", quoted(&seat.forbidden)));
        }
        for gate in &policy.gates {
            if seat
                .ratings
                .get(&gate.capability)
                .is_none_or(|rating| *rating == Rating::Unavailable)
            {
                lines.push(format!("{} (needs {})", quoted(&gate.paths), gate.capability));
            }
        }
    }
    lines
}

/// Tells a worker what to mend, after its work since `base` has failed validation.
pub fn complaint(findings: &Findings, base: &Oid) -> String {
    let mut text = String::new();
    if !findings.in_bounds() && !findings.is_only_held_up() {
        let violations = findings
            .violations
            .iter()
            .filter(|violation| violation.reason != Reason::LaneHeld)
            .map(|violation| format!("{:?}: {}", violation.path, violation.rule));
        text += &bullets(findings.problems.iter().cloned().chain(violations));
        text += &format!(
            "\nUndo your changes to those files. Delete a new one, and restore any other with `git show {base}:PATH > PATH`.\n\n"
        );
    }
    if findings.violations.iter().any(|violation| violation.reason == Reason::LaneHeld) {
        text += "Keep the changes that you have made in lanes that other tasks hold. They can land once those tasks have.\n\n";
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
