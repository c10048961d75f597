//! Writes a checked draft as a plan file, with comments for the user who will edit it.

use crate::events::{Slug, Text};
use crate::policy::plan::file::{Outline, TaskEntry};
use crate::policy::plan::{Plan, Planned};
use crate::policy::split::{list, scalar};
use crate::policy::yaml::write::{block, comment};
use crate::policy::yaml::{List, Mistakes};

const INDENT: &str = "    ";

/// What the comments at the top of the file say.
pub struct Heading<'a> {
    /// The goal, or the feedback on the current file.
    pub asked: &'a str,
    /// The file's name, quoted for a shell.
    pub file: &'a str,
}

/// Writes the keys that tasks and `defaults` share.
macro_rules! shared_keys {
    ($indent:expr, $keys:expr) => {{
        let single = [
            ("repo", $keys.repo.peek().cloned()),
            ("seat", $keys.seat.peek().cloned()),
            ("engine", $keys.engine.peek().cloned()),
            ("model", $keys.model.peek().cloned()),
            ("effort", $keys.effort.peek().cloned()),
            ("timeout", $keys.timeout.peek().map(|seconds| seconds.0.to_string())),
            ("fix", $keys.fix.peek().map(|fixes| fixes.0.to_string())),
            ("review", $keys.review.peek().map(bool::to_string)),
        ];
        let mut yaml = written_list($indent, "lane", &$keys.lane);
        yaml += &written_list($indent, "allow", &$keys.allow);
        for (key, value) in single {
            yaml += &list($indent, key, value.as_slice());
        }
        yaml
    }};
}

/// `current` is the file that this one replaces, or empty.
pub(super) fn of(plan: &Plan, outline: &Outline, current: &str, heading: &Heading) -> String {
    let mut yaml = top_comments(current, heading);
    let defaults = shared_keys!("  ", outline.defaults);
    if !defaults.is_empty() {
        yaml += &format!("\ndefaults:\n{defaults}");
    }
    let tasks = plan.tasks.iter().zip(&outline.tasks);
    let tasks: Vec<String> =
        tasks.map(|(task, written)| self::task(task, &written.entry)).collect();
    yaml + "\ntasks:\n" + &tasks.join("\n")
}

/// A revision keeps the comments that the file starts with, and adds its feedback to them.
fn top_comments(current: &str, Heading { asked, file }: &Heading) -> String {
    let asked = Text::new(asked);
    let lines = current.trim_start_matches('\u{feff}').lines();
    let kept: Vec<&str> = lines.take_while(|line| line.starts_with('#')).collect();
    if !kept.is_empty() {
        return kept.join("\n") + "\n" + &comment("", &format!("Feedback: {asked}"));
    }
    let label = if current.is_empty() { "Goal" } else { "Feedback" };
    let text = format!(
        "A model drafted this plan, so read it before you run it. Edit it freely.\n  \
         lanelog plan show {file}\n  \
         lanelog plan draft \"What to change\" --out {file}\n  \
         lanelog plan run {file} --land\n\n\
         A task's worker gets its `brief` and `done`, and the reports of the tasks that it comes `after`.\n\
         `lane` and `allow` say what it may change. `lanelog config schema plan` lists the other keys.\n\n\
         {label}: {asked}"
    );
    comment("", &text)
}

fn task(task: &Planned, entry: &TaskEntry) -> String {
    let mut yaml = format!("  {}:\n", scalar(task.key.as_str()));
    if task.scope.lanes.is_empty() && task.scope.allow.is_empty() {
        yaml += &comment(INDENT, "This task has no boundary of its own.");
    }
    yaml += &list(INDENT, "after", &Vec::from_iter(task.after.iter().map(Slug::to_string)));
    yaml += &shared_keys!(INDENT, entry);
    match entry.brief.peek() {
        Some(brief) => yaml += &block(INDENT, "brief", &brief.0),
        None => yaml += &list(INDENT, "brief_file", entry.brief_file.peek().cloned().as_slice()),
    }
    yaml + &list(INDENT, "done", &entry.done.texts(&mut Mistakes::default()))
}

/// An empty list is written too, since it overrides a default.
fn written_list(indent: &str, key: &str, items: &List) -> String {
    if items.is_written && items.is_empty() {
        return format!("{indent}{key}: []\n");
    }
    list(indent, key, &items.texts(&mut Mistakes::default()))
}
