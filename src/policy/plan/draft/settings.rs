//! Keeps a draft from choosing what is the user's to choose: who does the work, what it may cost, and what it
//! may read or change beyond the project's lanes.
//!
//! A revision may repeat what the user has written for the same task, and gets it back if it leaves it out.

use crate::events::{EngineName, LaneName};
use crate::policy::plan::file::{DEFAULT_FIXES, Outline, TaskEntry};
use crate::policy::plan::names::first_line;
use crate::policy::yaml::{Field, List, Mistakes, Whole};

/// Checks the keys that tasks and `defaults` share, against the user's entry and the user's `defaults`.
macro_rules! keep_shared_keys {
    ($rules:expr, $drafted:expr, $users:expr, $defaults:expr) => {
        let engines = $rules.usual_engines;
        let is_usual = |name: &String| engines.iter().any(|engine| engine.as_str() == name);
        let is_few = |fixes: &Whole<0, 100>| fixes.0 <= DEFAULT_FIXES;
        $rules.keep("repo", &mut $drafted.repo, [&$users.repo, &$defaults.repo], never);
        $rules.keep("seat", &mut $drafted.seat, [&$users.seat, &$defaults.seat], never);
        $rules.keep("engine", &mut $drafted.engine, [&$users.engine, &$defaults.engine], is_usual);
        $rules.keep("model", &mut $drafted.model, [&$users.model, &$defaults.model], never);
        $rules.keep("effort", &mut $drafted.effort, [&$users.effort, &$defaults.effort], never);
        $rules.keep("timeout", &mut $drafted.timeout, [&$users.timeout, &$defaults.timeout], never);
        $rules.keep("fix", &mut $drafted.fix, [&$users.fix, &$defaults.fix], is_few);
        $rules.keep("review", &mut $drafted.review, [&$users.review, &$defaults.review], |it| *it);
        $rules.refuse_policy_lane(&$drafted.lane, &$users.lane);
    };
}

fn never<T>(_: &T) -> bool {
    false
}

pub(super) fn keep_to_users(
    draft: &mut Outline,
    users: &Outline,
    usual_engines: &[EngineName],
    mistakes: &mut Mistakes,
) {
    let mut rules = Rules { usual_engines, mistakes };
    keep_shared_keys!(rules, draft.defaults, users.defaults, users.defaults);
    let defaults = &users.defaults;
    rules.keep_boundary("lane", &mut draft.defaults.lane, &defaults.lane, &defaults.lane);
    rules.keep_boundary("allow", &mut draft.defaults.allow, &defaults.allow, &defaults.allow);
    let nothing = TaskEntry::default();
    for task in &mut draft.tasks {
        let entry = &mut task.entry;
        let mut entries = users.tasks.iter().map(|task| &task.entry);
        let users_entry = entries.find(|other| is_same_task(other, entry)).unwrap_or(&nothing);
        rules.keep_boundary("lane", &mut entry.lane, &users_entry.lane, &defaults.lane);
        rules.keep_boundary("allow", &mut entry.allow, &users_entry.allow, &defaults.allow);
        keep_shared_keys!(rules, entry, users_entry, users.defaults);
        let file =
            if entry.brief.is_written { &nothing.brief_file } else { &users_entry.brief_file };
        rules.keep("brief_file", &mut entry.brief_file, [file, file], never);
    }
}

/// A task of the user's that has no name is known by its brief's first line, or by its file.
fn is_same_task(users: &TaskEntry, drafted: &TaskEntry) -> bool {
    match (users.name.peek(), users.brief_file.peek()) {
        (Some(name), _) => drafted.name.peek() == Some(name),
        (None, Some(file)) => drafted.brief_file.peek() == Some(file),
        (None, None) => title(users) == title(drafted),
    }
}

fn title(task: &TaskEntry) -> &str {
    task.brief.peek().map_or("", |brief| first_line(&brief.0))
}

/// Says which of the user's tasks are not in the revision, and which have another boundary there.
pub(super) fn changes(users: &Outline, revised: &Outline) -> Vec<String> {
    let boundary = |task: &TaskEntry| [texts(&task.lane), texts(&task.allow)].concat().join(", ");
    let mut changes = Vec::new();
    for old in users.tasks.iter().map(|task| &task.entry) {
        let name = old.name.peek().or(old.brief_file.peek()).map_or(title(old), String::as_str);
        let mut entries = revised.tasks.iter().map(|task| &task.entry);
        match entries.find(|new| is_same_task(old, new)) {
            None => {
                changes.push(format!("the task {name} is gone, with any settings that you gave it"))
            }
            Some(new) if boundary(old) != boundary(new) && !boundary(old).is_empty() => changes
                .push(format!(
                    "the boundary of {name} was {}, and is now {}",
                    boundary(old),
                    boundary(new)
                )),
            Some(_) => {}
        }
    }
    changes
}

fn texts(list: &List) -> Vec<String> {
    list.texts(&mut Mistakes::default())
}

struct Rules<'a> {
    usual_engines: &'a [EngineName],
    mistakes: &'a mut Mistakes,
}

impl Rules<'_> {
    /// The draft's value stands only if the user has given none, and it `is_harmless`.
    fn keep<T: Clone + PartialEq>(
        &mut self,
        key: &str,
        drafted: &mut Field<T>,
        [users, users_default]: [&Field<T>; 2],
        is_harmless: impl Fn(&T) -> bool,
    ) {
        let chosen = users.or(users_default);
        match drafted.get(self.mistakes) {
            Some(value) if !chosen.is_written && is_harmless(value) => return,
            Some(value) if Some(value) != chosen.peek() => {
                let what = format!("`{key}` is for the user to choose, and a draft cannot set it");
                self.mistakes.add(drafted.spot, what, "leave it out");
            }
            _ => {}
        }
        *drafted = users.clone();
    }

    /// A revision may change a task's boundary, but not take it away, or depart from one under the user's `defaults`.
    fn keep_boundary(&mut self, key: &str, drafted: &mut List, users: &List, users_default: &List) {
        let chosen = users.or(users_default);
        if !drafted.is_written || (chosen.is_written && texts(drafted) == texts(chosen)) {
            *drafted = users.clone();
        } else if users_default.is_written || (drafted.is_empty() && !users.is_empty()) {
            let what = format!("the user has set `{key}`, and a draft cannot undo that");
            self.mistakes.add(drafted.spot, what, "leave it out");
        }
    }

    fn refuse_policy_lane(&mut self, drafted: &List, users: &List) {
        let has_it = |list: &List| texts(list).iter().any(|lane| lane == LaneName::POLICY);
        if has_it(drafted) && !has_it(users) {
            let what = "the lane `policy` changes who may do what, and a draft cannot use it";
            self.mistakes.add(drafted.spot, what, "plan within the lanes as they are");
        }
    }
}
