//! The land card, and a list of changed files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::cli::output::Report;
use crate::cli::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::words;
use crate::events::{Outcome, Slug, Text, Verdict};
use crate::flows::Context;
use crate::flows::land::{Card, GateStatus};
use crate::platform::git::{Branch, FileChange, Oid, RepoPath};
use crate::policy::argv::quote;
use crate::policy::lanes::Findings;

/// How many commits or files a card lists, so that it fits on one screen.
const LISTED: usize = 6;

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
    ignored: Vec<String>,
    /// The commit that its entry in the land queue pins.
    enqueued: Option<Oid>,
    /// Why it did not land when that was last tried.
    bounced: Option<Text>,
    #[serde(skip)]
    next: Option<String>,
    gate: GateView,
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
            .filter(|task| task.tip.as_ref() == Some(&card.commit))
            .and_then(|task| task.finish.clone());
        let bounced = finish
            .filter(|finish| finish.outcome == Outcome::NotLanded)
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
        Self {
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
        listing(
            page,
            "left out",
            self.uncommitted
                .iter()
                .map(|path| plain(path).styled(NOTE, " (not committed)"))
                .collect(),
        );
        listing(
            page,
            "ignored",
            self.ignored.iter().map(|path| plain(path).styled(DIM, " (does not land)")).collect(),
        );
        if let Some(pinned) = self.enqueued.as_ref().filter(|pinned| **pinned != self.commit) {
            page.field(
                "enqueued",
                styled(NOTE, pinned.short())
                    .plain(", which is what lands; enqueue it again for the rest"),
            );
        }
        page.field(
            "gate",
            match &self.gate {
                GateView::None => styled(NOTE, "none").plain(", so it would land ungated"),
                GateView::NotRun => plain("not yet run on this tree"),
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

fn next_step(card: &Card) -> Option<String> {
    let Some(task) = card.task.as_ref() else {
        let worktree = quote(&card.worktree.as_ref()?.path.to_string_lossy());
        return Some(format!("lanelog land enqueue NAME --worktree {worktree}"));
    };
    let invalid = task
        .validation
        .as_ref()
        .is_some_and(|verdict| !verdict.ok && verdict.commit == card.commit);
    let is_red = invalid || matches!(&card.gate, GateStatus::Ran(run) if run.is_red());
    let bounced = task.finish.as_ref().is_some_and(|finish| finish.outcome == Outcome::NotLanded);
    Some(match &task.slug {
        slug if is_red
            || task.driver.is_some()
            || (bounced && task.tip.as_ref() == Some(&card.commit)) =>
        {
            format!("lanelog status {slug}")
        }
        slug if *task.claims_as() != task.id => format!("lanelog compare {slug}"),
        // `go` would send a worker to finish the work first.
        slug if task.work_due || task.desk.is_none() => format!("lanelog land run {slug}"),
        slug => format!("lanelog go --name {slug} --land"),
    })
}

fn listing(page: &mut Page, name: &str, lines: Vec<Line>) {
    let more = lines.len().saturating_sub(LISTED);
    for (index, line) in lines.into_iter().take(LISTED).enumerate() {
        page.field(if index == 0 { name } else { "" }, line);
    }
    if more > 0 {
        page.field("", styled(DIM, format!("and {more} more")));
    }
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

#[derive(Clone, Serialize)]
pub struct Changes {
    pub files: Vec<FileView>,
}

/// The counts are null for a binary file.
#[derive(Clone, Serialize)]
pub struct FileView {
    path: String,
    added: Option<u64>,
    removed: Option<u64>,
    /// Null where nothing bounds the work.
    in_lane: Option<bool>,
    /// The rule that it breaks.
    rule: Option<String>,
}

impl From<Vec<FileChange>> for Changes {
    fn from(files: Vec<FileChange>) -> Self {
        let view = |file: FileChange| {
            let (added, removed) = file.lines.unzip();
            FileView { path: file.path.to_string(), added, removed, in_lane: None, rule: None }
        };
        Self { files: files.into_iter().map(view).collect() }
    }
}

fn counts(added: u64, removed: u64) -> Line {
    styled(GOOD, format!(" +{added}")).styled(BAD, format!(" -{removed}"))
}

impl FileView {
    fn line(&self) -> Line {
        let size = self
            .added
            .zip(self.removed)
            .map_or_else(|| styled(DIM, " binary"), |(added, removed)| counts(added, removed));
        let mark = match (self.in_lane, &self.rule) {
            (_, Some(rule)) => styled(BAD, "  out of lane").plain(format!(": {rule}")),
            (Some(true), _) => styled(DIM, "  in lane"),
            _ => Line::default(),
        };
        plain(&self.path).then(size).then(mark)
    }
}

impl Changes {
    pub fn marked(mut self, findings: Option<&Findings>) -> Self {
        let Some(findings) = findings else { return self };
        let rules: BTreeMap<&str, &String> = findings
            .violations
            .iter()
            .map(|violation| (&*violation.path, &violation.rule))
            .collect();
        for file in &mut self.files {
            file.rule = rules.get(&*file.path).map(|rule| (*rule).clone());
            file.in_lane = Some(file.rule.is_none());
        }
        self
    }

    pub fn fields(&self, page: &mut Page) {
        page.field("changes", self.total());
        listing(page, "", self.files.iter().map(FileView::line).collect());
    }

    fn total(&self) -> Line {
        let sum = |lines: fn(&FileView) -> Option<u64>| self.files.iter().filter_map(lines).sum();
        match self.files.len() {
            0 => plain("none"),
            files => plain(words::count(files, "file") + ",")
                .then(counts(sum(|file| file.added), sum(|file| file.removed))),
        }
    }
}

impl Report for Changes {
    fn page(&self) -> Page {
        let mut page =
            Page::from(if self.files.is_empty() { plain("No changes.") } else { self.total() });
        self.files.iter().for_each(|file| page.line(plain("  ").then(file.line())));
        page
    }
}
