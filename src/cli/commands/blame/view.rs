//! Where code came from.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::events::{Actor, Digest, EngineName, JobId, Proof, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Oid};
use crate::projections::Job;
use crate::runtime::Context;
use crate::tools::audit::blame::Origin;
use crate::tools::audit::proof::Proven;

#[derive(Serialize)]
pub struct Blame {
    origins: Vec<OriginView>,
}

#[derive(Serialize)]
struct OriginView {
    /// Null for lines that are not committed.
    commit: Option<Oid>,
    subject: String,
    lines: Option<u64>,
    task: Option<Slug>,
    task_id: Option<TaskId>,
    goal: Option<Text>,
    brief_path: Option<PathBuf>,
    jobs: Vec<Author>,
    landing: Option<ProofView>,
    /// Whether its task landed, but as other commits.
    rewritten: bool,
}

#[derive(Serialize)]
struct Author {
    job: JobId,
    /// One for each attempt.
    engines: Vec<EngineName>,
    model: Option<Text>,
    brief_path: PathBuf,
}

#[derive(Serialize)]
struct ProofView {
    seq: u64,
    at: Timestamp,
    by: Actor,
    target: Branch,
    tip: Oid,
    proof: Proof,
    gate: Option<Text>,
    gate_log: Option<PathBuf>,
    gate_log_digest: Option<Digest>,
}

impl From<Proven> for ProofView {
    fn from(Proven { seq, at, by, landing, gate }: Proven) -> Self {
        Self {
            seq,
            at,
            by,
            target: landing.target,
            tip: landing.to,
            proof: landing.proof,
            gate_log_digest: gate.as_ref().and_then(|it| it.finished.log),
            gate_log: gate.as_ref().map(|it| it.log.clone()),
            gate: gate.map(|it| it.started.shown),
        }
    }
}

impl Blame {
    pub fn new(ctx: &Context, origins: Vec<Origin>) -> Self {
        let author = |job: Job| Author {
            brief_path: ctx.home().job(job.id()).brief(),
            engines: job.attempts.into_iter().map(|it| it.engine).collect(),
            model: job.ending.and_then(|it| it.facts.model),
            job: job.queued.job,
        };
        let view = |Origin { commit, subject, lines, task, jobs, landed, is_exact }| OriginView {
            commit,
            subject,
            lines,
            task: task.as_ref().map(|it| it.slug.clone()),
            task_id: task.as_ref().map(|it| it.id.clone()),
            brief_path: task.as_ref().and_then(|it| Some(ctx.home().blob(it.brief?))),
            goal: task.map(|it| it.goal),
            jobs: jobs.into_iter().map(author).collect(),
            rewritten: landed.is_some() && !is_exact,
            landing: landed.map(ProofView::from),
        };
        Self { origins: origins.into_iter().map(view).collect() }
    }
}

impl Author {
    fn who(&self) -> String {
        let engines: Vec<&str> = self.engines.iter().map(EngineName::as_str).collect();
        engines.join(", then ")
            + &self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default()
    }
}

impl OriginView {
    fn row(&self) -> Vec<Line> {
        vec![
            plain(words::count(self.lines.unwrap_or(1), "line")),
            styled(DIM, self.commit.as_ref().map_or("", Oid::short)),
            styled(BOLD, self.task.as_ref().map_or("", Slug::as_str)),
            plain(self.jobs.first().map(Author::who).unwrap_or_default()),
            plain(self.landing.as_ref().map(|it| it.proof.to_string()).unwrap_or_default()),
            plain(if self.commit.is_some() { &self.subject } else { "not committed" }),
        ]
    }

    fn in_full(&self) -> Page {
        let Some(commit) = &self.commit else { return plain("That line is not committed.").into() };
        let mut page =
            Page::from(styled(BOLD, commit.short()).plain(format!("  {}", self.subject)));
        self.task.iter().zip(&self.goal).for_each(|(task, goal)| {
            page.field("task", styled(BOLD, task).plain(format!("  {goal}")))
        });
        for author in &self.jobs {
            page.field("job", plain(format!("{}, by {}", author.job, author.who())));
            page.field("brief", plain(author.brief_path.display()));
        }
        if let Some(it) = &self.landing {
            let how = if self.rewritten { "as other commits, " } else { "" };
            page.field(
                "landed",
                plain(format!(
                    "{how}on {} up to {}, {} (seq {})",
                    it.target,
                    it.tip.short(),
                    it.at.readable(),
                    it.seq
                )),
            );
            let passed = |gate| plain(format!("`{gate}` passed on {}", it.tip.short()));
            page.field("gate", it.gate.as_ref().map_or(styled(NOTE, it.proof), passed));
            it.gate_log.iter().for_each(|log| page.field("log", plain(log.display())));
        } else if self.task.is_some() {
            page.field("landed", styled(NOTE, "no landing of it is on record"));
        }
        match self.task.is_some() || !self.jobs.is_empty() {
            true => page.labelled(BUSY, "next", &format!("lanelog why {}", commit.short())),
            false => page.line(styled(DIM, "No task or job on record made it.")),
        }
        page
    }
}

impl Report for Blame {
    fn page(&self) -> Page {
        match &self.origins[..] {
            [] => plain("The file is empty.").into(),
            [one] => one.in_full(),
            several => {
                let mut page = Page::default();
                let heading = ["", "commit", "task", "engine", "landed", "subject"]
                    .map(|it| styled(DIM, it))
                    .into();
                page.table(
                    "",
                    [heading].into_iter().chain(several.iter().map(OriginView::row)).collect(),
                );
                page.labelled(BUSY, "next", "lanelog blame COMMIT, or PATH:LINE");
                page
            }
        }
    }
}
