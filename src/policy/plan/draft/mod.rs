//! A plan that a model has drafted.
//!
//! `brief` is what the model is asked. Its reply is only a proposal, so [`check`] finds its mistakes with no model:
//! those of any plan, settings that are for the user to choose (`settings`), and `boundaries` that cannot work.
//! `text` then writes the file from the checked values, so that nothing else in the reply reaches it.

mod boundaries;
pub mod brief;
mod settings;
#[cfg(test)]
mod tests;
mod text;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub use text::Heading;

use super::file::{self, Outline};
use super::{Surroundings, load};
use crate::error::Result;
use crate::events::EngineName;
use crate::limits;
use crate::platform::git::RepoPath;
use crate::policy::yaml::Mistakes;

/// What a draft is checked against.
pub struct Project<'a> {
    pub surroundings: &'a Surroundings<'a>,
    /// The repository's tracked files.
    pub files: &'a [RepoPath],
    /// Returns whether git ignores a path.
    pub is_ignored: &'a dyn Fn(&RepoPath) -> bool,
    /// The engines that may get the work even if the plan names none.
    pub usual_engines: &'a [EngineName],
}

/// The plan file that a draft revises.
#[derive(Default)]
pub struct Current {
    pub text: String,
    outline: Outline,
}

impl Current {
    /// Refuses a file that is not a plan.
    pub fn read(file_name: &str, bytes: &[u8]) -> Result<Self> {
        let mut mistakes = Mistakes { file: file_name.to_owned(), ..Mistakes::default() };
        match file::read(bytes, &mut mistakes) {
            Some(outline) if mistakes.found.is_empty() => {
                Ok(Self { text: String::from_utf8_lossy(bytes).into_owned(), outline })
            }
            _ => Err(load::refusal(&mistakes)),
        }
    }
}

/// Returns the YAML of the plan in a model's reply: its last code block that has tasks, or else the reply from
/// where they start.
pub fn find_plan(reply: &str) -> Option<String> {
    let starts_plan = |line: &str| {
        ["tasks:", "defaults:"].iter().any(|key| line.starts_with(key))
            || line.trim_start_matches([' ', '{']).starts_with("\"tasks\"")
    };
    let from_start = |text: &str| {
        let lines = text.lines().skip_while(|line| !starts_plan(line) && line.trim_end() != "{");
        let yaml: String = lines.map(|line| format!("{line}\n")).collect();
        yaml.lines().any(starts_plan).then_some(yaml)
    };
    let mut found = None;
    let mut block = None;
    for event in Parser::new(reply) {
        match (event, &mut block) {
            (Event::Start(Tag::CodeBlock(_)), _) => block = Some(String::new()),
            (Event::Text(text), Some(block)) => *block += &text,
            (Event::End(TagEnd::CodeBlock), _) => {
                found = block.take().as_deref().and_then(from_start).or(found);
            }
            _ => {}
        }
    }
    found.or_else(|| from_start(reply))
}

#[derive(Debug)]
pub enum Verdict {
    /// The text is that of the plan file. Each warning tells of something in the user's file that is gone or changed.
    Sound { text: String, warnings: Vec<String> },
    /// Each mistake starts a new line.
    Mistaken { mistakes: String },
}

pub fn check(yaml: &str, current: &Current, project: &Project, heading: &Heading) -> Verdict {
    let mut mistakes = Mistakes { file: "draft".to_owned(), ..Mistakes::default() };
    let mut outline = file::read(yaml.as_bytes(), &mut mistakes).unwrap_or_default();
    let most = limits::DRAFT_TASKS.max(current.outline.tasks.len());
    if let Some(first_extra) = outline.tasks.get(most) {
        let what = format!("the draft is over the limit of {most} tasks");
        mistakes.add(first_extra.spot, what, "make fewer and larger ones");
        return Verdict::Mistaken { mistakes: mistakes.list() };
    }
    settings::keep_to_users(&mut outline, &current.outline, project.usual_engines, &mut mistakes);
    let plan = load::check(&outline, yaml, project.surroundings, &mut mistakes);
    boundaries::check(&plan, &outline, project, &mut mistakes);
    let Surroundings { earlier, is_taken, .. } = project.surroundings;
    for (task, written) in plan.tasks.iter().zip(&outline.tasks) {
        if is_taken(&task.key) && earlier.tasks.iter().all(|known| known.key != task.key) {
            let what = format!("other work has the name `{}`", task.key);
            mistakes.add(written.spot, what, "choose another");
        }
    }
    if !mistakes.found.is_empty() {
        return Verdict::Mistaken { mistakes: mistakes.list() };
    }
    Verdict::Sound {
        text: text::of(&plan, &outline, &current.text, heading),
        warnings: settings::changes(&current.outline, &outline),
    }
}
