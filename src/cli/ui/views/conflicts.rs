//! Conflicts that landing would meet.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::conflicts::{self, Clash, Survey};
use crate::events::{ProjectId, Slug, TaskId};
use crate::platform::clock::Timestamp;
use crate::platform::git::Branch;
use crate::policy::manifest::sample;
use crate::runtime::Context;

#[derive(Clone, Serialize)]
pub struct ClashView {
    task: Slug,
    /// Null if the conflict is with the target.
    with: Option<Slug>,
    target: Branch,
    paths: Vec<String>,
    seen_at: Timestamp,
}

impl ClashView {
    fn new(ctx: &Context, Clash { task, with, paths }: Clash, seen_at: Timestamp) -> Option<Self> {
        let tasks = &ctx.state().board.tasks;
        let (task, with) = (tasks.get(&task)?, with.and_then(|id| tasks.get(&id)));
        Some(Self {
            task: task.slug.clone(),
            with: with.map(|it| it.slug.clone()),
            target: task.target.clone(),
            paths,
            seen_at,
        })
    }

    /// From the cache. With a task, only its own, each seen from its side.
    pub fn last(ctx: &Context, project: &ProjectId, of: Option<&TaskId>) -> Vec<Self> {
        let Some(Survey { at, clashes, .. }) = conflicts::last(ctx, project) else {
            return Vec::new();
        };
        let turned = |clash: Clash| match (of, clash.with.clone()) {
            (Some(task), Some(with)) if with == *task => {
                Some(Clash { task: with, with: Some(clash.task), ..clash })
            }
            _ => Some(clash).filter(|clash| of.is_none_or(|task| clash.task == *task)),
        };
        clashes
            .into_iter()
            .filter_map(turned)
            .filter_map(|clash| Self::new(ctx, clash, at))
            .collect()
    }

    /// `with tea in README.md`
    pub fn against(&self) -> String {
        format!(
            "with {} in {}",
            self.with.as_ref().map_or(self.target.to_string(), Slug::to_string),
            sample(&self.paths)
        )
    }

    pub fn age(&self) -> String {
        Some(words::ago(self.seen_at))
            .filter(|age| age != "now")
            .map(|age| format!(" ({age})"))
            .unwrap_or_default()
    }

    pub fn signal(&self) -> String {
        format!("{}{} conflicts {}", self.task, self.age(), self.against())
    }
}

#[derive(Serialize)]
pub struct Conflicts {
    desks: usize,
    conflicts: Vec<ClashView>,
}

impl Conflicts {
    pub fn new(ctx: &Context, survey: Option<Survey>) -> Self {
        let Some(Survey { at, desks, clashes }) = survey else {
            return Self { desks: 0, conflicts: Vec::new() };
        };
        Self {
            desks,
            conflicts: clashes
                .into_iter()
                .filter_map(|clash| ClashView::new(ctx, clash, at))
                .collect(),
        }
    }
}

impl Report for Conflicts {
    fn page(&self) -> Page {
        let mut page = Page::default();
        self.conflicts.iter().for_each(|it| {
            page.line(styled(BOLD, &it.task).plain(format!(" conflicts {}", it.against())))
        });
        if page.is_empty() {
            plain(format!(
                "No conflicts, among {} and the target.",
                words::count(self.desks, "desk")
            ))
            .into()
        } else {
            page
        }
    }
}
