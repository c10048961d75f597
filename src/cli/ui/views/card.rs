//! The land card: all that a person needs to know before landing a branch, on one screen.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::hold::HoldView;
use super::listing::{LISTED, listing};
use super::{Changes, ClashView};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::contents::LeftOut;
use crate::effects::land::{Card, GateStatus};
use crate::events::{Blocked, Check, Need, Outcome, ReviewVerdict, Slug, Text, Verdict};
use crate::platform::git::{Branch, Oid, RepoPath};
use crate::policy::argv::quote;
use crate::policy::message;
use crate::projections::Task;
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
    /// What the worker reported when it last finished.
    summary: Option<Text>,
    /// The whole message that the work of the task's jobs is to land with.
    message: Option<String>,
    #[serde(flatten)]
    changes: Changes,
    uncommitted: Vec<String>,
    left_out: Vec<LeftOut>,
    ignored: Vec<String>,
    deleted_tests: Vec<String>,
    /// The commit that is in the land queue, which may be older than the branch's tip.
    enqueued: Option<Oid>,
    /// Why this commit did not land when that was last tried.
    bounced: Option<Text>,
    #[serde(skip)]
    next: Option<String>,
    gate: GateView,
    /// The review's verdict, if it was this commit that was reviewed.
    review: Option<ReviewVerdict>,
    /// The conflicts that were last seen, which may be out of date.
    conflicts: Vec<ClashView>,
    /// The acceptance items that have failed, each of which refuses the landing.
    failed_acceptance: Vec<String>,
    /// The acceptance items that have not been run, or are blocked. They do not stop the landing.
    unchecked_acceptance: Vec<String>,
    open_holds: Vec<String>,
    /// The worker's open questions, which a task's own page shows in full.
    #[serde(skip)]
    questions: Vec<String>,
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

impl GateView {
    fn new(ctx: &Context, status: &GateStatus) -> Self {
        let run = match status {
            GateStatus::NoGate => return Self::None,
            GateStatus::NotRun => return Self::NotRun,
            GateStatus::Ran(run) => run,
        };
        let command = run.started.shown.clone();
        let log = ctx.home().gate_log(&run.started.task, run.started.gate);
        match run.verdict() {
            None => Self::Running { command, log },
            Some(Verdict::Passed) => Self::Passed { command, log },
            Some(Verdict::Interrupted) => Self::NotRun,
            Some(_) => Self::Failed { command, log },
        }
    }

    fn line(&self) -> Line {
        match self {
            Self::None => {
                styled(NOTE, "none").plain(", so it would land untested; --gate COMMAND sets one")
            }
            Self::NotRun => plain("not yet run on this commit"),
            Self::Running { command, .. } => styled(BUSY, "running").plain(format!(": {command}")),
            Self::Passed { command, .. } => styled(GOOD, "passed").plain(format!(": {command}")),
            Self::Failed { log, .. } => styled(BAD, "failed").plain(format!(": {}", log.display())),
        }
    }
}

impl CardView {
    pub fn new(ctx: &Context, card: Card) -> Self {
        let next = next_step(&card);
        let commits = card.commits.into_iter();
        let mut view = Self {
            next,
            gate: GateView::new(ctx, &card.gate),
            branch: card.branch,
            target: card.target,
            worktree: card.worktree.map(|worktree| worktree.path),
            commit: card.commit,
            ahead: commits.len(),
            behind: card.behind,
            commits: commits.map(|it| CommitView { id: it.id, subject: it.subject }).collect(),
            message: card.message,
            changes: card.files.into(),
            uncommitted: card.uncommitted.iter().map(RepoPath::to_string).collect(),
            ignored: card.ignored.iter().map(RepoPath::to_string).collect(),
            left_out: card.left_out,
            deleted_tests: card.deleted_tests,
            task: None,
            summary: None,
            questions: Vec::new(),
            enqueued: None,
            bounced: None,
            review: None,
            conflicts: Vec::new(),
            failed_acceptance: Vec::new(),
            unchecked_acceptance: Vec::new(),
            open_holds: Vec::new(),
        };
        if let Some(task) = &card.task {
            view.add_task(ctx, task);
        }
        view
    }

    /// Fills in what the ledger knows, for a branch that belongs to a task.
    fn add_task(&mut self, ctx: &Context, task: &Task) {
        self.task = Some(task.slug.clone());
        self.summary = task.work().dialogue.summary.clone();
        self.enqueued = ctx.state().queues.entry(&task.id).map(|entry| entry.commit.clone());
        self.conflicts = ClashView::last(ctx, &task.project, Some(&task.id));
        if let Some(finish) = &task.finish
            && task.work().tip.as_ref() == Some(&self.commit)
            && matches!(finish.outcome, Outcome::NotLanded | Outcome::Conflict | Outcome::Held)
        {
            self.bounced = finish.detail.clone();
        }
        if let Some(review) = &task.work().review
            && review.commit == self.commit
        {
            self.review = review.verdict;
        }
        for item in task.failed_criteria() {
            self.failed_acceptance.push(format!("{}: {}", item.id, item.criterion));
        }
        for item in &task.baton.criteria {
            let status = match item.status {
                Check::NotRun => "not run",
                Check::Blocked => "blocked",
                Check::Pass | Check::Fail | Check::NotApplicable => continue,
            };
            self.unchecked_acceptance.push(format!("{}: {} ({status})", item.id, item.criterion));
        }
        for hold in &task.baton.holds {
            if !hold.is_pending() || matches!(hold.need, Need::Collect { .. }) {
                continue;
            }
            let line = format!("{}: {}", hold.id, HoldView::from(hold).text());
            if matches!(hold.need, Need::WorkerQuestion { .. }) {
                self.questions.push(line.clone());
            }
            self.open_holds.push(line);
        }
    }

    /// Adds the card's fields to a page. A task's own page shows them too.
    pub fn fields(&self, page: &mut Page) {
        summary(page, self.summary.as_ref());
        let mut distance =
            format!(", {} ahead of {}", words::count(self.ahead, "commit"), self.target);
        if self.behind > 0 {
            distance += &format!(", {} behind", self.behind);
        }
        page.field("branch", plain(&self.branch).styled(DIM, distance));
        page.optional_field("worktree", self.worktree.as_deref().map(Path::display));
        let commits = self
            .commits
            .iter()
            .rev()
            .map(|commit| styled(DIM, commit.id.short()).plain(" ").plain(&commit.subject));
        listing(page, "commits", commits.collect());
        let text = self.message.as_deref().map(message::text_of).unwrap_or_default();
        listing(page, "message", text.lines().filter(|line| !line.is_empty()).map(plain).collect());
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
        let unchecked = self.unchecked_acceptance.iter().map(|it| styled(NOTE, it));
        listing(page, "to check", unchecked.collect());
        let holds = self.open_holds.iter().filter(|hold| !self.questions.contains(hold));
        listing(page, "open", holds.map(|it| styled(NOTE, it)).collect());
        if let Some(review) = self.review {
            page.field(
                "review",
                styled(if review == ReviewVerdict::Pass { GOOD } else { BAD }, review),
            );
        }
        page.field("gate", self.gate.line());
    }
}

/// Adds the first lines of what the worker reported.
pub(super) fn summary(page: &mut Page, summary: Option<&Text>) {
    let mut wrapped = Page::default();
    let paragraphs = summary.iter().flat_map(|text| text.as_str().lines());
    for (index, paragraph) in paragraphs.filter(|line| !line.trim().is_empty()).enumerate() {
        wrapped.wrapped(
            styled(DIM, if index == 0 { "  summary  " } else { "           " }),
            paragraph,
        );
    }
    let lines = wrapped.into_lines();
    let is_cut = lines.len() > LISTED;
    for line in lines.into_iter().take(LISTED) {
        page.line(line);
    }
    if is_cut {
        page.field("", styled(DIM, "… `lanelog result` shows all of it"));
    }
}

pub(super) fn left_out(file: &LeftOut) -> Line {
    plain(&file.path).styled(NOTE, format!(" ({})", file.reason))
}

pub(super) fn blocked(blocked: &Blocked) -> Line {
    plain(blocked.attempt()).styled(DIM, format!("  # if it is needed: {}", blocked.command()))
}

/// Returns the command that lands the branch, or that says why it cannot land yet.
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
    let hooks = task.work().messages.failure.as_ref();
    let is_red = invalid
        || hooks.is_some_and(|failure| failure.commit == card.commit)
        || task.failed_criteria().next().is_some()
        || matches!(&card.gate, GateStatus::Ran(run) if run.is_red());
    let bounced = task.finish.as_ref().is_some_and(|finish| {
        matches!(
            finish.outcome,
            Outcome::NotLanded | Outcome::Conflict | Outcome::ReviewBlocked | Outcome::Held
        )
    });
    let slug = &task.slug;
    let has_bounced = bounced && task.work().tip.as_ref() == Some(&card.commit);
    let command = if is_red || has_bounced || task.work().stack.is_some() || task.driver.is_some() {
        format!("lanelog status {slug}")
    } else if *task.claims_as() != task.id {
        // The task is a contestant in a best-of run.
        format!("lanelog compare {slug}")
    } else if task.work().job_due || task.desk().is_none() {
        // `go` would send a worker to finish the work first.
        format!("lanelog land run {slug}")
    } else {
        format!("lanelog go --name {slug} --land")
    };
    Some(command)
}

impl Report for CardView {
    fn page(&self) -> Page {
        let mut page = Page::from(
            self.task
                .as_ref()
                .map_or_else(|| styled(BOLD, &self.branch), |task| styled(BOLD, task)),
        );
        listing(&mut page, "asks", self.questions.iter().map(|it| styled(NOTE, it)).collect());
        self.fields(&mut page);
        if let Some(why) = &self.bounced {
            page.field("bounced", styled(BAD, why));
        }
        if self.ahead > 0
            && let Some(next) = &self.next
        {
            page.gap();
            page.labelled(BUSY, "next", next);
        }
        page
    }
}
