//! Entries in the land queue, and landings.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::page::{BOLD, DIM, GOOD, Line, NOTE, plain, styled};
use crate::cli::ui::{views, words};
use crate::events::{Entry, Proof, SessionId, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Oid};
use crate::projections::Landed;
use crate::runtime::Context;

#[derive(Serialize)]
pub struct EntryView {
    #[serde(skip)]
    pub key: TaskId,
    pub position: usize,
    pub task: Slug,
    project: String,
    branch: Branch,
    target: Branch,
    commit: Oid,
    worktree: PathBuf,
    session: Option<SessionId>,
    /// Why it did not land when that was last tried.
    pub postponed: Option<Text>,
}

impl EntryView {
    pub fn new(ctx: &Context, entry: &Entry) -> Option<Self> {
        let task = ctx.state().board.tasks.get(&entry.task)?;
        Some(Self {
            position: ctx
                .state()
                .queues
                .entries_of(&entry.project)
                .position(|queued| queued.task == entry.task)?
                + 1,
            key: task.id.clone(),
            task: task.slug.clone(),
            project: views::project_name(ctx, &entry.project),
            branch: entry.branch.clone(),
            target: task.target.clone(),
            commit: entry.commit.clone(),
            worktree: entry.worktree.path.clone(),
            session: entry.session.clone(),
            postponed: task.finish.as_ref().and_then(|it| it.detail.clone()),
        })
    }

    pub fn row(&self) -> Vec<Line> {
        let onto = format!("onto {} in {}", self.target, self.project);
        vec![
            plain(format!("{}.", self.position)),
            styled(BOLD, &self.task),
            plain(self.commit.short()),
            self.postponed.as_ref().map_or(plain(onto), |why| styled(NOTE, why)),
        ]
    }
}

#[derive(Clone, Serialize)]
pub struct LandingView {
    #[serde(skip)]
    pub key: TaskId,
    task: Slug,
    pub project: String,
    target: Branch,
    from: Oid,
    to: Oid,
    /// Where its batch ends. `proof` is of this commit.
    tip: Oid,
    proof: Proof,
    at: Timestamp,
}

impl LandingView {
    pub fn new(ctx: &Context, Landed { at, project, slug, landing }: &Landed) -> Self {
        let (target, from, to) = (landing.target.clone(), landing.from.clone(), landing.to.clone());
        Self {
            key: landing.task.clone(),
            task: slug.clone(),
            project: views::project_name(ctx, project),
            target,
            from,
            to,
            tip: landing.tip.clone(),
            proof: landing.proof,
            at: *at,
        }
    }

    pub fn summary(&self) -> Line {
        let range = format!("{} {}..{}, ", self.target, self.from.short(), self.to.short());
        plain(range)
            .styled(if self.proof == Proof::Gated { GOOD } else { NOTE }, self.proof)
            .styled(
                DIM,
                if self.tip == self.to {
                    String::new()
                } else {
                    format!(" in a batch, as {}", self.tip.short())
                },
            )
    }

    pub fn row(&self, with_project: bool) -> Vec<Line> {
        let name = if with_project {
            format!("{}/{}", self.project, self.task)
        } else {
            self.task.to_string()
        };
        vec![styled(BOLD, name), styled(DIM, words::ago(self.at)), self.summary()]
    }
}
