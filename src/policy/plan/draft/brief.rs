//! What a model is asked when it drafts a plan.

use std::collections::BTreeMap;

use super::Current;
use crate::platform::git::RepoPath;
use crate::policy::brief::indented;
use crate::policy::lanes::{Mode, Pattern, Policy, Unowned};

/// The layout and the lanes each get at most this many lines. The model can read the rest for itself.
const MOST_LINES: usize = 200;

const HOW: &str = "\
Read as much of the repository as you need, and change nothing. Each task goes to a worker of its own, who sees \
neither the goal nor the other tasks. It gets only its brief, and the reports of the tasks that it comes after. Each \
task is tested and merged by itself, so it must leave the tests passing. Make as few tasks as the goal allows, split \
by feature and not by layer. Put a task after another only if it needs that work, or the same lane or paths.

If the plan depends on a decision that only the user can make, ask. Use the tool `ask` if you have it, and otherwise \
run `lanelog ask \"QUESTION\"`, which prints the answer.

End with the whole plan in one YAML code block. Its only top-level key is `tasks`, which maps each task's name, in \
lowercase words with hyphens between, to these keys and no others:

- `brief`: what to do and why, as a `|` block that stands alone. Its first line is a short title.
- `done`: a list of the things that a reviewer could check, to see that the task is done. Put each in quotes.
- `lane`: a list of the lanes that the task changes, if the repository has lanes.
- `allow`: a list of the only paths that the task may change, each in quotes and from the repository's root, such \
as \"src/cart/\" or \"docs/*.md\". Include its tests. Give it if there are no lanes.
- `after`: a list of the names of the tasks that must be finished first.

A plan holds no commands, and chooses no engine, model or budget.";

/// Returns the brief for a first draft. With a `current` file, `asked` is feedback on that.
pub fn first(asked: &str, current: &Current, policy: &Policy, files: &[RepoPath]) -> String {
    let mut text = if current.text.is_empty() {
        format!("Draft a plan\n\n## The goal\n\n{}\n\n", asked.trim())
    } else {
        format!(
            "Revise a plan\n\n## What the user wants changed\n\n{}\n\n## The plan as it stands\n\n\
             The user may have edited it. Keep every name, and whatever the feedback does not concern. Leave out \
             `defaults`, and any key that is not listed below: the user's settings are kept for you.\n\n{}\n",
            asked.trim(),
            indented(&current.text)
        )
    };
    text += &format!("## The lanes\n\n{}\n", lanes(policy));
    text += &format!("## The layout\n\n{}\n", indented(&layout(files)));
    text + "## How to plan\n\n" + HOW + "\n"
}

/// Returns what the model is told of a draft that has mistakes.
pub fn correction(yaml: &str, mistakes: &str) -> String {
    format!(
        "Correct the plan\n\nIt has these mistakes, each with its line and column:\n{mistakes}\n\n\
         This is what was read as your plan:\n\n{}\nEnd with the whole corrected plan in one YAML code block.",
        indented(yaml)
    )
}

fn lanes(policy: &Policy) -> String {
    if policy.lanes.is_empty() {
        return "This repository has no lanes.\n".to_owned();
    }
    let quoted = |patterns: &[Pattern]| {
        Vec::from_iter(patterns.iter().map(|pattern| format!("`{pattern}`"))).join(", ")
    };
    let mut lines = Vec::new();
    for zone in &policy.zones {
        let rule = match (zone.mode, &zone.steward) {
            (Mode::Open, _) => "any task may change".to_owned(),
            (Mode::AppendOnly, _) => "any task may add files to".to_owned(),
            (Mode::Escalate, Some(steward)) => format!("only the lane {steward} may change"),
            (Mode::Escalate, None) => "no task may change".to_owned(),
        };
        lines.push(format!("- Shared paths, which {rule}: {}", quoted(&zone.paths)));
    }
    for lane in policy.lanes.iter().filter(|lane| !lane.retired) {
        let mut line = format!("- The lane `{}`: {}", lane.name, quoted(&lane.allow));
        if policy.unowned == Unowned::Lane(lane.name.clone()) {
            line += ", and whatever no other lane has";
        }
        if !lane.deny.is_empty() {
            line += &format!(", except {}", quoted(&lane.deny));
        }
        line.extend(lane.description.iter().map(|description| format!(". {description}")));
        lines.push(line);
    }
    format!(
        "A lane is the paths that one feature owns. One task holds a lane at a time.\n\n{}",
        cut(lines)
    )
}

/// Lists the files, down to the depth at which the list still fits. A deeper folder shows how many files it has.
fn layout(files: &[RepoPath]) -> String {
    const DEEPEST: usize = 8;
    let mut shown = entries(files, 1);
    for depth in 2..=DEEPEST {
        let deeper = entries(files, depth);
        if deeper.len() > MOST_LINES {
            break;
        }
        shown = deeper;
    }
    cut(shown)
}

fn entries(files: &[RepoPath], depth: usize) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for file in files {
        let start = file.to_string().split_inclusive('/').take(depth).collect();
        *counts.entry(start).or_default() += 1;
    }
    let line = |(path, count): (String, usize)| {
        if path.ends_with('/') { format!("{path} (files: {count})") } else { path }
    };
    counts.into_iter().map(line).collect()
}

fn cut(mut lines: Vec<String>) -> String {
    if let more @ 1.. = lines.len().saturating_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(format!("and {more} more"));
    }
    lines.join("\n") + "\n"
}
