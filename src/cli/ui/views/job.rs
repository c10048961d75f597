//! Jobs, their results, and what their workers did.

use std::fs::File;
use std::path::PathBuf;

use anstyle::Style;
use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::{views, words};
use crate::effects::job::{JobState, Receipt, Status, Waiting};
use crate::engines::Activity;
use crate::error::Result;
use crate::events::{
    Access, Confinement, EndReason, EndState, EngineName, JobId, Kind, Money, Slug, Text, Tokens,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::Oid;
use crate::projections::Attempt;
use crate::runtime::Context;
use crate::workflows::jobs::resume;

#[derive(Clone, Serialize)]
pub struct JobView {
    job: JobId,
    state: JobState,
    engine: EngineName,
    /// What `run` exits with. Null until the job has ended, as is `receipt_path`.
    exit_code: Option<u8>,
    receipt_path: Option<PathBuf>,
    pub task: Option<Slug>,
    name: Text,
    project: String,
    kind: Kind,
    access: Access,
    worktree: PathBuf,
    evidence: PathBuf,
    supervisor_pid: u32,
    position: Option<usize>,
    /// One of a few fixed phrases; `waiting` has the detail.
    wait_reason: Option<&'static str>,
    waiting: Option<String>,
    wait_until: Option<Timestamp>,
    /// Why that engine.
    route: Text,
    attempts: Vec<AttemptView>,
    reason: Option<EndReason>,
    detail: Option<Text>,
    model: Option<Text>,
    tokens: Option<Tokens>,
    confinement: Option<Confinement>,
    guard_denials: usize,
    commit: Option<Oid>,
    collected: bool,
    continued_by: Option<JobId>,
    archived: bool,
    #[serde(skip)]
    is_unresolved: bool,
    #[serde(skip)]
    is_resumable: bool,
    queued_at: Timestamp,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
}

#[derive(Clone, Serialize)]
struct AttemptView {
    engine: EngineName,
    money: Money,
    /// Null while it runs.
    state: Option<EndState>,
    detail: Option<Text>,
}

impl From<&Attempt> for AttemptView {
    fn from(Attempt { engine, basis, ended, .. }: &Attempt) -> Self {
        let (state, detail) =
            (ended.as_ref().map(|it| it.state), ended.as_ref().and_then(|it| it.detail.clone()));
        Self { engine: engine.clone(), money: basis.money, state, detail }
    }
}

impl JobView {
    pub fn new(ctx: &Context, Status { job, state, waiting }: Status) -> Self {
        let (folder, facts) =
            (ctx.home().job(job.id()), job.ending.as_ref().map(|ending| &ending.facts));
        Self {
            state,
            exit_code: state.ended().map(|state| state.exit() as u8),
            receipt_path: Some(folder.receipt())
                .filter(|path| facts.is_some() || (state.ended().is_some() && path.exists())),
            evidence: folder.path().to_owned(),
            project: views::project_name(ctx, &job.queued.project),
            position: waiting.as_ref().and_then(Waiting::place),
            wait_reason: waiting.as_ref().map(Waiting::reason),
            continued_by: job.continued_by.clone(),
            archived: job.archived,
            is_unresolved: job.unresolved,
            is_resumable: state == JobState::Ended(EndState::Lost)
                && job.continued_by.is_none()
                && resume::objection(ctx, &job).is_none(),
            waiting: waiting.as_ref().map(Waiting::to_string),
            reason: facts.and_then(|facts| facts.reason),
            detail: facts.and_then(|facts| facts.detail.clone()),
            model: facts.and_then(|facts| facts.model.clone()),
            tokens: facts.and_then(|facts| facts.tokens),
            commit: facts.and_then(|facts| facts.commit.clone()),
            ended_at: job.ending.as_ref().map(|ending| ending.at),
            confinement: job
                .attempts
                .last()
                .and_then(|last| last.ended.as_ref()?.confinement.clone()),
            guard_denials: job.denials,
            job: job.queued.job,
            wait_until: job.deferral.and_then(|deferral| deferral.until),
            attempts: job.attempts.iter().map(Into::into).collect(),
            route: job.route,
            engine: job.engine,
            task: job.slug,
            name: job.queued.name,
            kind: job.queued.kind,
            access: job.queued.access,
            worktree: job.queued.worktree.path,
            supervisor_pid: job.queued.supervisor.pid,
            collected: job.collected,
            queued_at: job.queued_at,
            started_at: job.started_at,
        }
    }

    /// Those that wait, in the order in which they would start. Those that wait for an engine come last.
    pub fn queue(ctx: &Context) -> Vec<Self> {
        let state = ctx.state();
        let in_line =
            state.queues.jobs.iter().filter_map(|waiting| state.board.jobs.get(&waiting.job));
        let jobs = in_line.chain(state.board.jobs.values().filter(|job| job.deferral.is_some()));
        jobs.map(|job| Self::new(ctx, Status::of(ctx, job.clone()))).collect()
    }

    pub fn id(&self) -> &JobId {
        &self.job
    }

    /// A task's own jobs are read through the task.
    pub fn is_unread(&self) -> bool {
        !self.collected && self.task.is_none() && self.ended_at.is_some()
    }

    /// What is amiss with its processes.
    pub fn signal(&self) -> Option<String> {
        let (job, state) = (&self.job, self.state);
        let is_amiss = matches!(state, JobState::Orphaned | JobState::Unknown)
            || (self.is_resumable && !self.collected);
        is_amiss.then(|| format!("{state}: lanelog status {job}"))
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn queue_row(&self) -> Vec<Line> {
        let what = self.task.as_ref().map_or_else(|| plain(&self.job), plain);
        vec![
            what,
            self.waiting.as_ref().map_or_else(|| self.state(), |waiting| styled(NOTE, waiting)),
        ]
    }

    pub fn state(&self) -> Line {
        styled(style(self.state), words::spaced(self.state))
    }

    /// What tells it from its rivals.
    pub fn essentials(&self) -> Page {
        let mut page = Page::default();
        page.field("job", plain(&self.job));
        self.model.iter().for_each(|model| page.field("model", plain(model)));
        let detail = self.detail.as_ref().map(Text::to_string);
        detail
            .iter()
            .chain(&self.waiting)
            .for_each(|why| page.field("why", plain(why.replace('\n', " "))));
        page
    }

    pub fn row(&self) -> Vec<Line> {
        let state = self
            .state()
            .plain(self.position.map(|position| format!(" #{position}")).unwrap_or_default());
        let when = self.ended_at.or(self.started_at).unwrap_or(self.queued_at);
        let what = self.task.as_ref().map_or_else(|| plain(&self.name), plain);
        let when = self
            .wait_until
            .map_or_else(|| words::ago(when), |at| format!("starts {}", words::until(at)));
        vec![plain(&self.job), state, styled(DIM, when), what]
    }

    fn facts(&self) -> Page {
        let mut page = Page::from(
            styled(BOLD, &self.job)
                .plain("  ")
                .styled(style(self.state), words::spaced(self.state)),
        );
        page.field("brief", plain(&self.name));
        self.task.iter().for_each(|task| page.field("task", plain(task)));
        self.detail
            .iter()
            .for_each(|detail| page.field("why", plain(detail.as_str().replace('\n', " "))));
        self.waiting.iter().for_each(|waiting| page.field("why", plain(waiting)));
        let model = self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        let access = if self.access == Access::Write { "may write" } else { "read-only" };
        page.field("engine", plain(format!("{}{model}, {access}", self.engine)));
        for earlier in self.attempts.iter().filter(|it| {
            it.state.is_some_and(|state| state != EndState::Done)
                && it.detail != self.detail
                && (self.attempts.len() > 1 || self.ended_at.is_none())
        }) {
            earlier.detail.iter().for_each(|detail| page.field("before", plain(detail)));
        }
        page.field("worktree", plain(self.worktree.display()));
        self.confinement.iter().for_each(|confinement| page.field("sandbox", plain(confinement)));
        if self.guard_denials > 0 {
            let refused = words::count(self.guard_denials, "call");
            page.field(
                "guard",
                plain(format!("refused {refused}; see `lanelog log --type guard`")),
            );
        }
        if let Some(started) =
            self.started_at.filter(|_| self.ended_at.is_some() || self.state == JobState::Running)
        {
            page.field(
                "time",
                plain(words::duration(self.ended_at.unwrap_or_else(Timestamp::now).since(started))),
            );
        }
        if let Some(Tokens { input, cached, output }) = self.tokens {
            page.field("tokens", plain(format!("{input} in, {cached} cached, {output} out")));
        }
        self.continued_by.iter().for_each(|sequel| page.field("sequel", plain(sequel)));
        self.commit.iter().for_each(|commit| page.field("commit", plain(commit.short())));
        page.field("evidence", plain(self.evidence.display()));
        page
    }

    fn next(&self) -> Option<String> {
        let job = &self.job;
        Some(match (self.state, self.reason) {
            (JobState::Queued | JobState::Running, _) => {
                format!("lanelog logs -f {job}\nlanelog wait {job}")
            }
            _ if self.is_unresolved && self.ended_at.is_none() => format!(
                "a process of it would not end; once all are gone: lanelog stop {job} --tree-gone"
            ),
            (JobState::Orphaned, _) if self.started_at.is_none() => {
                "its supervisor died before it started: lanelog wip pump".to_owned()
            }
            (JobState::Ended(EndState::Lost), _) if self.is_resumable => {
                format!("lanelog resume {job} --yes")
            }
            (JobState::Orphaned, _) => {
                format!("its supervisor died; end the engine and keep its work: lanelog stop {job}")
            }
            (JobState::Unknown, _) => {
                "its processes cannot be seen from here; look from where it was started".to_owned()
            }
            (_, Some(EndReason::LoginRefused)) => format!("sign in to {} again", self.engine),
            (JobState::Ended(EndState::Done), _) => return None,
            (JobState::Ended(EndState::LimitHit), _) => "lanelog meter".to_owned(),
            (JobState::Ended(_), _) => format!("lanelog logs {job}"),
        })
    }
}

impl Report for JobView {
    fn page(&self) -> Page {
        let mut page = self.facts();
        page.labelled(
            BUSY,
            "next",
            &self.next().unwrap_or_else(|| format!("lanelog result {}", self.job)),
        );
        page
    }
}

fn style(state: JobState) -> Style {
    match state {
        JobState::Ended(EndState::Done) => GOOD,
        JobState::Queued | JobState::Running => BUSY,
        JobState::Unknown | JobState::Ended(EndState::Stopped | EndState::LimitHit) => NOTE,
        JobState::Orphaned | JobState::Ended(_) => BAD,
    }
}

/// The line that closes a job's log.
pub fn job_ending(status: &Status) -> Line {
    let detail = status.job.ending.as_ref().and_then(|ending| ending.facts.detail.as_ref());
    let line = styled(DIM, "── ").styled(style(status.state), words::spaced(status.state));
    line.plain(detail.map(|detail| format!(": {detail}")).unwrap_or_default())
}

#[derive(Serialize)]
pub struct ResultView {
    #[serde(flatten)]
    job: JobView,
    files_changed: Vec<String>,
    env_stripped: Vec<String>,
    resets_at: Option<Timestamp>,
    message: Option<String>,
    message_cut: bool,
}

impl ResultView {
    pub fn new(ctx: &Context, status: Status, full: bool) -> Result<Self> {
        let receipt = Receipt::of(ctx, &status.job)?;
        let limit = if full { usize::MAX } else { limits::MESSAGE_BYTES };
        let file = File::open(ctx.home().job(status.job.id()).output().last_message);
        let bytes = file
            .and_then(|file| files::read_capped(file, limit))
            .ok()
            .filter(|_| receipt.is_some());
        let (files_changed, env_stripped, resets_at) = receipt
            .map(|receipt| (receipt.files_changed, receipt.env_stripped, receipt.resets_at))
            .unwrap_or_default();
        Ok(Self {
            job: JobView::new(ctx, status),
            files_changed,
            env_stripped,
            resets_at,
            message_cut: bytes.as_ref().is_some_and(|bytes| bytes.len() > limit),
            message: bytes.map(|bytes| {
                String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]).trim_end().to_owned()
            }),
        })
    }
}

impl Report for ResultView {
    fn page(&self) -> Page {
        const LISTED: usize = 10;
        let mut page = self.job.facts();
        if self.job.ended_at.is_some()
            && (self.job.access == Access::Write || !self.files_changed.is_empty())
        {
            page.field("changed", plain(words::count(self.files_changed.len(), "file")));
            self.files_changed.iter().take(LISTED).for_each(|path| page.field("", plain(path)));
        }
        if let Some(message) = self.message.as_ref().filter(|message| !message.is_empty()) {
            page.gap();
            page.text("", message);
        }
        let rest = self
            .message_cut
            .then(|| format!("the message goes on: lanelog result {} --full", self.job.job));
        if let Some(next) = rest.or_else(|| self.job.next()) {
            page.gap();
            page.labelled(BUSY, "next", &next);
        }
        page
    }
}

#[derive(Serialize)]
pub struct ActivityView {
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<JobId>,
    r#type: &'static str,
    text: String,
    #[serde(skip)]
    lead: (Style, &'static str),
}

impl From<Activity> for ActivityView {
    fn from(activity: Activity) -> Self {
        let (r#type, lead, text) = match activity {
            Activity::Said(text) => ("message", (DIM, ""), text),
            Activity::Ran(text) => ("command", (BUSY, "$ "), text),
            Activity::Edited(text) => ("edit", (GOOD, "edit "), text),
            Activity::Looked(text) => ("read", (DIM, "read "), text),
            Activity::Trouble(text) => ("trouble", (NOTE, "! "), text),
        };
        Self { job: None, r#type, text, lead }
    }
}

impl ActivityView {
    pub fn of(self, job: &JobId) -> Self {
        Self { job: Some(job.clone()), ..self }
    }

    /// For the progress line.
    pub fn headline(&self) -> String {
        self.lead
            .1
            .chars()
            .chain(self.text.trim_start().lines().next().unwrap_or_default().chars().take(200))
            .collect()
    }
}

impl Report for ActivityView {
    fn page(&self) -> Page {
        let (first, rest) = self.text.split_once('\n').unwrap_or((&self.text, ""));
        let mut page = Page::from(styled(self.lead.0, self.lead.1).plain(first.trim_end()));
        page.text(&" ".repeat(self.lead.1.len()), rest);
        page
    }
}
