//! What `blame` prints: for each commit, its task, its jobs and its landing.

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
    /// Whether the commit's task landed, but as other commits.
    rewritten: bool,
    /// False if the gate passed only on the landing's tip, and not on this commit by itself. Null
    /// if there is no landing that a gate passed.
    gated_alone: Option<bool>,
}

#[derive(Serialize)]
struct Author {
    job: JobId,
    /// The engine of each attempt.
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
        Self { origins: origins.into_iter().map(|origin| OriginView::new(ctx, origin)).collect() }
    }
}

impl Author {
    fn new(ctx: &Context, job: Job) -> Self {
        Self {
            brief_path: ctx.home().job(job.id()).brief(),
            engines: job.attempts.into_iter().map(|attempt| attempt.engine).collect(),
            model: job.ending.and_then(|ending| ending.facts.model),
            job: job.queued.job,
        }
    }

    fn who(&self) -> String {
        let engines: Vec<&str> = self.engines.iter().map(EngineName::as_str).collect();
        let engines = engines.join(", then ");
        match &self.model {
            Some(model) => format!("{engines} ({model})"),
            None => engines,
        }
    }
}

impl OriginView {
    fn new(ctx: &Context, origin: Origin) -> Self {
        let task = origin.task;
        Self {
            commit: origin.commit,
            subject: origin.subject,
            lines: origin.lines,
            task: task.as_ref().map(|task| task.slug.clone()),
            task_id: task.as_ref().map(|task| task.id.clone()),
            brief_path: task.as_ref().and_then(|task| Some(ctx.home().blob(task.brief?))),
            goal: task.map(|task| task.goal),
            jobs: origin.jobs.into_iter().map(|job| Author::new(ctx, job)).collect(),
            rewritten: origin.landed.is_some() && !origin.is_exact,
            landing: origin.landed.map(ProofView::from),
            gated_alone: origin.is_gated_alone,
        }
    }

    fn row(&self) -> Vec<Line> {
        let proof = match &self.landing {
            Some(_) if self.gated_alone == Some(false) => "not gated alone".to_owned(),
            Some(landing) => landing.proof.to_string(),
            None => String::new(),
        };
        vec![
            plain(words::count(self.lines.unwrap_or(1), "line")),
            styled(DIM, self.commit.as_ref().map_or("", Oid::short)),
            styled(BOLD, self.task.as_ref().map_or("", Slug::as_str)),
            plain(self.jobs.first().map(Author::who).unwrap_or_default()),
            plain(proof),
            plain(if self.commit.is_some() { &self.subject } else { "not committed" }),
        ]
    }

    fn in_full(&self) -> Page {
        let Some(commit) = &self.commit else { return plain("That line is not committed.").into() };
        let mut page =
            Page::from(styled(BOLD, commit.short()).plain(format!("  {}", self.subject)));
        if let (Some(task), Some(goal)) = (&self.task, &self.goal) {
            page.field("task", styled(BOLD, task).plain(format!("  {goal}")));
        }
        for author in &self.jobs {
            page.field("job", plain(format!("{}, by {}", author.job, author.who())));
            page.field("brief", plain(author.brief_path.display()));
        }
        if let Some(landing) = &self.landing {
            self.add_landing(&mut page, landing);
        } else if self.task.is_some() {
            page.field("landed", styled(NOTE, "no landing of it is on record"));
        }
        if self.task.is_some() || !self.jobs.is_empty() {
            page.labelled(BUSY, "next", &format!("lanelog why {}", commit.short()));
        } else {
            page.line(styled(DIM, "No task or job on record made it."));
        }
        page
    }

    fn add_landing(&self, page: &mut Page, landing: &ProofView) {
        let ProofView { seq, target, .. } = landing;
        let how = if self.rewritten { "as other commits, " } else { "" };
        let tip = landing.tip.short();
        let when = landing.at.readable();
        page.field("landed", plain(format!("{how}on {target} up to {tip}, {when} (seq {seq})")));
        match &landing.gate {
            Some(gate) => page.field("gate", plain(format!("`{gate}` passed on {tip}"))),
            None => page.field("gate", styled(NOTE, landing.proof)),
        }
        if self.gated_alone == Some(false) {
            let note = "this commit was not gated alone, so the gate may fail on it";
            page.field("note", styled(NOTE, note));
        }
        if let Some(log) = &landing.gate_log {
            page.field("log", plain(log.display()));
        }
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
