//! The land card.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::inbox::HoldView;
use super::listing::listing;
use super::{Changes, ClashView};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::contents::LeftOut;
use crate::effects::land::{Card, GateStatus};
use crate::events::{Need, Opinion, Outcome, Slug, Text, Verdict};
use crate::platform::git::{Branch, Oid, RepoPath};
use crate::policy::argv::quote;
use crate::runtime::Context;

#[derive(Clone, Serialize)]
pub struct CardView {
    task: Option<Slug>,
    branch: Branch,
    target: Branch,
    worktree: Option<PathBuf>,
    commit: Oid,
    ahead: usize,
    behind: usize,
    commits: Vec<CommitView>,
    #[serde(flatten)]
    changes: Changes,
    uncommitted: Vec<String>,
    left_out: Vec<LeftOut>,
    ignored: Vec<String>,
    deleted_tests: Vec<String>,
    /// The commit that its entry in the land queue pins.
    enqueued: Option<Oid>,
    /// Why it did not land when that was last tried.
    bounced: Option<Text>,
    #[serde(skip)]
    next: Option<String>,
    gate: GateView,
    /// Of this commit.
    review: Option<Opinion>,
    /// As they were last seen.
    conflicts: Vec<ClashView>,
    /// The acceptance items that have failed, each of which refuses the landing.
    failed_acceptance: Vec<String>,
    open_holds: Vec<String>,
}

#[derive(Clone, Serialize)]
struct CommitView {
    id: Oid,
    subject: String,
}

#[derive(Clone, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum GateView {
    None,
    NotRun,
    Running { command: Text, log: PathBuf },
    Passed { command: Text, log: PathBuf },
    Failed { command: Text, log: PathBuf },
}

impl CardView {
    pub fn new(ctx: &Context, card: Card) -> Self {
        let next = next_step(&card);
        let enqueued = card
            .task
            .as_ref()
            .and_then(|task| ctx.state().queues.entry(&task.id))
            .map(|entry| entry.commit.clone());
        let finish = card
            .task
            .as_ref()
            .filter(|task| task.work().tip.as_ref() == Some(&card.commit))
            .and_then(|task| task.finish.clone());
        let bounced = finish
            .filter(|finish| {
                matches!(finish.outcome, Outcome::NotLanded | Outcome::Conflict | Outcome::Held)
            })
            .and_then(|finish| finish.detail);
        let gate = match card.gate {
            GateStatus::NoGate => GateView::None,
            GateStatus::NotRun => GateView::NotRun,
            GateStatus::Ran(run) => {
                let (command, log) = (
                    run.started.shown.clone(),
                    ctx.home().gate_log(&run.started.task, run.started.gate),
                );
                match run.verdict() {
                    None => GateView::Running { command, log },
                    Some(Verdict::Passed) => GateView::Passed { command, log },
                    Some(Verdict::Interrupted) => GateView::NotRun,
                    Some(_) => GateView::Failed { command, log },
                }
            }
        };
        let task = card.task.as_ref();
        let holds = task
            .iter()
            .flat_map(|task| &task.baton.holds)
            .filter(|it| it.is_pending() && !matches!(it.need, Need::Collect { .. }));
        Self {
            review: task.and_then(|task| {
                task.work().review.as_ref().filter(|it| it.commit == card.commit)?.verdict
            }),
            conflicts: task
                .map(|task| ClashView::last(ctx, &task.project, Some(&task.id)))
                .unwrap_or_default(),
            failed_acceptance: task
                .iter()
                .flat_map(|task| task.failed_criteria())
                .map(|it| format!("{}: {}", it.id, it.criterion))
                .collect(),
            open_holds: holds
                .map(|it| format!("{}: {}", it.id, HoldView::from(it).text()))
                .collect(),
            task: card.task.map(|task| task.slug),
            branch: card.branch,
            target: card.target,
            worktree: card.worktree.map(|worktree| worktree.path),
            commit: card.commit,
            ahead: card.commits.len(),
            behind: card.behind,
            commits: card
                .commits
                .into_iter()
                .map(|commit| CommitView { id: commit.id, subject: commit.subject })
                .collect(),
            changes: card.files.into(),
            ignored: card.ignored.iter().map(RepoPath::to_string).collect(),
            left_out: card.left_out,
            deleted_tests: card.deleted_tests,
            enqueued,
            bounced,
            next,
            uncommitted: card.uncommitted.iter().map(RepoPath::to_string).collect(),
            gate,
        }
    }

    pub fn fields(&self, page: &mut Page) {
        let behind =
            if self.behind == 0 { String::new() } else { format!(", {} behind", self.behind) };
        page.field(
            "branch",
            plain(&self.branch).styled(
                DIM,
                format!(
                    ", {} ahead of {}{behind}",
                    words::count(self.ahead, "commit"),
                    self.target
                ),
            ),
        );
        self.worktree.iter().for_each(|worktree| page.field("worktree", plain(worktree.display())));
        let commits = self
            .commits
            .iter()
            .rev()
            .map(|commit| styled(DIM, commit.id.short()).plain(" ").plain(&commit.subject));
        listing(page, "commits", commits.collect());
        self.changes.fields(page);
        let deleted =
            self.deleted_tests.iter().map(|test| styled(NOTE, test).plain(" (test deleted)"));
        listing(page, "tests", deleted.collect());
        let is_left_out = |path: &&String| {
            self.left_out.iter().any(|it| Path::new(path).starts_with(it.path.to_string()))
        };
        let uncommitted = self.uncommitted.iter().filter(|path| !is_left_out(path));
        let uncommitted = uncommitted.map(|path| plain(path).styled(NOTE, " (not committed)"));
        listing(page, "left out", self.left_out.iter().map(left_out).chain(uncommitted).collect());
        listing(
            page,
            "ignored",
            self.ignored
                .iter()
                .map(|path| plain(path).styled(DIM, " (git ignores it, so it does not land)"))
                .collect(),
        );
        if let Some(pinned) = self.enqueued.as_ref().filter(|pinned| **pinned != self.commit) {
            page.field(
                "enqueued",
                styled(NOTE, pinned.short())
                    .plain(", which is what lands; enqueue it again for the rest"),
            );
        }
        listing(
            page,
            "conflict",
            self.conflicts
                .iter()
                .map(|it| styled(NOTE, it.against()).styled(DIM, it.age()))
                .collect(),
        );
        listing(page, "failed", self.failed_acceptance.iter().map(|it| styled(BAD, it)).collect());
        listing(page, "open", self.open_holds.iter().map(|it| styled(NOTE, it)).collect());
        self.review.iter().for_each(|it| {
            page.field("review", styled(if *it == Opinion::Pass { GOOD } else { BAD }, it))
        });
        page.field(
            "gate",
            match &self.gate {
                GateView::None => styled(NOTE, "none")
                    .plain(", so it would land untested; --gate COMMAND sets one"),
                GateView::NotRun => plain("not yet run on this commit"),
                GateView::Running { command, .. } => {
                    styled(BUSY, "running").plain(format!(": {command}"))
                }
                GateView::Passed { command, .. } => {
                    styled(GOOD, "passed").plain(format!(": {command}"))
                }
                GateView::Failed { log, .. } => {
                    styled(BAD, "failed").plain(format!(": {}", log.display()))
                }
            },
        );
    }
}

pub(super) fn left_out(it: &LeftOut) -> Line {
    plain(&it.path).styled(NOTE, format!(" ({})", it.reason))
}

fn next_step(card: &Card) -> Option<String> {
    let Some(task) = card.task.as_ref() else {
        let worktree = quote(&card.worktree.as_ref()?.path.to_string_lossy());
        return Some(format!("lanelog land enqueue NAME --worktree {worktree}"));
    };
    let invalid = task
        .work()
        .validation
        .as_ref()
        .is_some_and(|verdict| !verdict.ok && verdict.commit == card.commit);
    let is_red = invalid
        || task.failed_criteria().next().is_some()
        || matches!(&card.gate, GateStatus::Ran(run) if run.is_red());
    let bounced = task.finish.as_ref().is_some_and(|finish| {
        matches!(
            finish.outcome,
            Outcome::NotLanded | Outcome::Conflict | Outcome::ReviewBlocked | Outcome::Held
        )
    });
    Some(match &task.slug {
        slug if is_red
            || task.work().stack.is_some()
            || task.driver.is_some()
            || (bounced && task.work().tip.as_ref() == Some(&card.commit)) =>
        {
            format!("lanelog status {slug}")
        }
        slug if *task.claims_as() != task.id => format!("lanelog compare {slug}"),
        // `go` would send a worker to finish the work first.
        slug if task.work().job_due || task.desk().is_none() => format!("lanelog land run {slug}"),
        slug => format!("lanelog go --name {slug} --land"),
    })
}

impl Report for CardView {
    fn page(&self) -> Page {
        let mut page = Page::from(
            self.task
                .as_ref()
                .map_or_else(|| styled(BOLD, &self.branch), |task| styled(BOLD, task)),
        );
        self.fields(&mut page);
        self.bounced.iter().for_each(|why| page.field("bounced", styled(BAD, why)));
        if let Some(next) = self.next.as_ref().filter(|_| self.ahead > 0) {
            page.gap();
            page.labelled(BUSY, "next", next);
        }
        page
    }
}
