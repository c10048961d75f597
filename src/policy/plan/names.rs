//! Names the tasks of a plan.
//!
//! A name is how a later run knows that a task is done. So a task that is named after its brief keeps that name
//! when others are ticked, moved or deleted, and a new task never gets the name of an earlier one.

use std::collections::BTreeSet;

use super::file::Ticked;
use super::{Plan, Planned};
use crate::events::{DeskId, Slug, Text};
use crate::policy::spelling;

/// The error says why the text cannot be a task's name.
pub(super) fn parse(text: &str) -> Result<Slug, String> {
    if DeskId::try_from(text.to_owned()).is_ok() {
        return Err("it would pass for a desk's id".to_owned());
    }
    text.parse()
}

/// Returns the first name after this brief that is free.
pub fn first_free_name(brief: &str, is_taken: impl Fn(&Slug) -> bool) -> Slug {
    let stem = Slug::from_sentence(Text::headline(brief).as_str());
    let free = stem.variants().find(|name| parse(name.as_str()).is_ok() && !is_taken(name));
    free.unwrap_or(stem)
}

/// Gives a name to each task that has none. `earlier` is the plan as it was last run.
pub(super) fn fill_in(
    mut names: Vec<Option<Slug>>,
    briefs: &[String],
    ticked: &[Ticked],
    earlier: &Plan,
    is_taken: &dyn Fn(&Slug) -> bool,
) -> Vec<Slug> {
    let mut used: BTreeSet<Slug> = names.iter().flatten().cloned().collect();
    // An item that has been ticked since takes its name with it, so that a new one like it is not taken for done.
    let mut ticked: Vec<(&Ticked, Option<Slug>)> =
        newly_ticked(ticked, earlier).into_iter().map(|item| (item, None)).collect();
    let tasks = names.iter_mut().zip(briefs).enumerate();
    let mut claims: Vec<(usize, &str, &mut Option<Slug>)> =
        ticked.iter_mut().map(|(item, name)| (item.tasks_before, &*item.brief, name)).collect();
    claims.extend(tasks.map(|(index, (name, brief))| (index, brief.as_str(), name)));
    claims.sort_by_key(|(place, ..)| *place);
    // Two tasks may start with the same line, so those whose whole brief is unchanged are matched first.
    let likenesses: [fn(&str, &str) -> bool; 3] = [
        |old, new| old.trim() == new.trim(),
        |old, new| first_line(old) == first_line(new),
        |old, new| spelling::is_correction(first_line(old), first_line(new)),
    ];
    for is_like in likenesses {
        for (_, brief, name) in claims.iter_mut().filter(|(.., name)| name.is_none()) {
            let is_same =
                |task: &&Planned| !used.contains(&task.key) && is_like(&task.brief, brief);
            **name = earlier.tasks.iter().find(is_same).map(|task| task.key.clone());
            used.extend(name.iter().cloned());
        }
    }
    used.extend(earlier.tasks.iter().map(|task| task.key.clone()));
    let mut all = Vec::new();
    for (name, brief) in names.into_iter().zip(briefs) {
        let name =
            name.unwrap_or_else(|| first_free_name(brief, |it| used.contains(it) || is_taken(it)));
        used.insert(name.clone());
        all.push(name);
    }
    all
}

fn newly_ticked<'a>(ticked: &'a [Ticked], earlier: &Plan) -> Vec<&'a Ticked> {
    let mut before: Vec<&str> = earlier.ticked.iter().map(String::as_str).collect();
    let mut new = Vec::new();
    for item in ticked {
        match before.iter().position(|title| *title == first_line(&item.brief)) {
            Some(index) => {
                before.swap_remove(index);
            }
            None => new.push(item),
        }
    }
    new
}

pub(super) fn first_line(brief: &str) -> &str {
    brief.trim_start().lines().next().unwrap_or_default().trim_end()
}
