//! Keeps a draft from choosing what is the user's to choose: who does the work, what it may cost, and what it
//! may read or change beyond the project's lanes.
//!
//! A revision may repeat what the user has written for the same task, and gets it back if it leaves it out.

use crate::events::{EngineName, LaneName};
use crate::policy::plan::file::{DEFAULT_FIXES, Outline, TaskEntry};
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
    draft.defaults.lane = draft.defaults.lane.or(&users.defaults.lane).clone();
    draft.defaults.allow = draft.defaults.allow.or(&users.defaults.allow).clone();
    let nothing = TaskEntry::default();
    for task in &mut draft.tasks {
        let entry = &mut task.entry;
        let mut entries = users.tasks.iter().map(|task| &task.entry);
        let name = entry.name.peek();
        let same = entries.find(|other| name.is_some() && other.name.peek() == name);
        let users_entry = same.unwrap_or(&nothing);
        keep_shared_keys!(rules, entry, users_entry, users.defaults);
        let file =
            if entry.brief.is_written { &nothing.brief_file } else { &users_entry.brief_file };
        rules.keep("brief_file", &mut entry.brief_file, [file, file], never);
    }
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

    fn refuse_policy_lane(&mut self, drafted: &List, users: &List) {
        let has_it = |list: &List| {
            list.texts(&mut Mistakes::default()).iter().any(|lane| lane == LaneName::POLICY)
        };
        if has_it(drafted) && !has_it(users) {
            let what = "the lane `policy` changes who may do what, and a draft cannot use it";
            self.mistakes.add(drafted.spot, what, "plan within the lanes as they are");
        }
    }
}
