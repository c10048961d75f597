//! A baton.

use std::path::PathBuf;

use anstyle::Style;
use serde::Serialize;

use super::inbox::{self, HoldView};
use super::session::fill_in_words;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::job::{JobState, Status};
use crate::events::*;
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::projections::Task;
use crate::runtime::Context;
use crate::tools::lead::baton;
use crate::tools::lead::sessions::{Bound, Fill};

#[derive(Clone, Serialize)]
pub struct BatonView {
    task: Slug,
    project: String,
    pub state: BatonState,
    pub state_at: Timestamp,
    stale: bool,
    pub stale_because: Option<&'static str>,
    reason: Option<Text>,
    pub external: Option<Text>,
    parked_until: Option<Timestamp>,
    /// As `--waiting-on` spells it.
    pub waiting_on: Option<String>,
    pub waiting_since: Option<Timestamp>,
    owner: Option<EngineName>,
    title: Option<Text>,
    tracker: Option<Text>,
    goal: Text,
    worktree: Option<PathBuf>,
    pub progress_at: Timestamp,
    next: Option<Text>,
    acceptance: Vec<CriterionView>,
    /// Whether it has acceptance items, and each has passed or does not apply.
    verified: bool,
    done: Vec<NoteView>,
    then: Vec<NoteView>,
    decisions: Vec<NoteView>,
    rejected: Vec<NoteView>,
    evidence: Vec<NoteView>,
    read_first: Vec<NoteView>,
    do_not: Vec<NoteView>,
    verify: Vec<NoteView>,
    prohibitions: Vec<NoteView>,
    /// How many more `--full` has.
    older_notes: usize,
    holds: Vec<HoldView>,
    jobs: Vec<JobBrief>,
    sessions: Vec<BoundView>,
    snap: Option<SnapView>,
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub wait: Option<Wait>,
}

#[derive(Clone, Serialize)]
struct NoteView {
    at: Timestamp,
    text: Text,
    detail: Option<Text>,
    quote: Option<Text>,
    kind: Option<EvidenceKind>,
}

#[derive(Clone, Serialize)]
struct CriterionView {
    id: CriterionId,
    criterion: Text,
    status: Check,
    evidence: Option<Text>,
}

#[derive(Clone, Serialize)]
struct JobBrief {
    job: JobId,
    /// Null for an old job of the desk's, which `status JOB` still shows.
    state: Option<JobState>,
}

#[derive(Clone, Serialize)]
struct BoundView {
    session: SessionId,
    context: Option<Fill>,
}

#[derive(Clone, Serialize)]
struct SnapView {
    at: Timestamp,
    reason: SnapReason,
    branch: Option<String>,
    head: Option<String>,
    uncommitted: usize,
    dirty: Vec<Text>,
    meters: std::collections::BTreeMap<EngineName, Percent>,
}

impl BatonView {
    pub fn new(ctx: &Context, task: &Task, bound: &Bound) -> Self {
        let (baton, read) = (&task.baton, bound.read(ctx, task));
        let text = |field| baton.text(field).cloned();
        let list = |field| {
            baton
                .list(field)
                .cloned()
                .map(|(at, Note { text, detail, quote, kind, .. })| NoteView {
                    at,
                    text,
                    detail,
                    quote,
                    kind,
                })
                .collect()
        };
        let session = |id: &SessionId| BoundView {
            session: id.clone(),
            context: read.iter().find(|it| it.transcript.id == *id).and_then(|it| it.fill.clone()),
        };
        let criterion = |Criterion { id, criterion, status, evidence }| CriterionView {
            id,
            criterion,
            status,
            evidence,
        };
        let stale_because = baton::staleness(ctx, task, &bound.to(task));
        Self {
            task: task.slug.clone(),
            project: super::project_name(ctx, &task.project),
            state: baton.state,
            state_at: baton.state_at.unwrap_or(task.opened_at),
            stale: stale_because.is_some(),
            stale_because,
            reason: text(Field::Reason),
            external: text(Field::External),
            parked_until: baton.parked_until,
            waiting_on: baton.waits_on().map(|on| spell(ctx, on)),
            waiting_since: baton.wait.as_ref().map(|(_, since)| *since),
            owner: baton.owner.clone(),
            title: text(Field::Title),
            tracker: text(Field::Tracker),
            goal: text(Field::Goal).unwrap_or(task.goal.clone()),
            worktree: task.workplace().map(|it| it.path),
            progress_at: task.changed_at,
            next: text(Field::Next),
            acceptance: baton.criteria.iter().cloned().map(criterion).collect(),
            verified: !baton.criteria.is_empty()
                && baton
                    .criteria
                    .iter()
                    .all(|it| matches!(it.status, Check::Pass | Check::NotApplicable)),
            done: list(Field::Done),
            then: list(Field::Then),
            decisions: list(Field::Decision),
            rejected: list(Field::Rejected),
            evidence: list(Field::Evidence),
            read_first: list(Field::ReadFirst),
            do_not: list(Field::DoNot),
            verify: list(Field::Verify),
            prohibitions: list(Field::Prohibition),
            older_notes: baton.older_notes,
            holds: baton.holds.iter().map(HoldView::from).collect(),
            jobs: jobs(ctx, task),
            sessions: baton.sessions.iter().map(session).collect(),
            snap: baton.snap.clone().map(SnapView::from),
            label: super::label(ctx, task),
            wait: baton.waits_on().cloned(),
        }
    }

    fn standing(&self) -> Line {
        let style = match self.state {
            _ if self.stale => BAD,
            BatonState::Active | BatonState::Review => BUSY,
            BatonState::Landed => GOOD,
            BatonState::Closed | BatonState::Parked => DIM,
            BatonState::WaitingOnYou | BatonState::WaitingExternal => NOTE,
        };
        styled(style, if self.stale { "stale".to_owned() } else { self.state.to_string() })
    }

    /// What it would have someone do, or else what it is for.
    pub fn gist(&self) -> Line {
        let question = self
            .holds
            .iter()
            .find(|it| it.is_open_question() && self.wait == Some(Wait::User))
            .map(HoldView::text);
        let next = self.next.as_ref().map(|next| format!("next: {next}"));
        let text = question
            .or(next)
            .unwrap_or_else(|| self.title.as_ref().unwrap_or(&self.goal).to_string());
        plain(text.replace('\n', " "))
    }

    pub fn row(&self) -> Vec<Line> {
        let fullest = self
            .sessions
            .iter()
            .filter_map(|it| it.context.as_ref())
            .max_by_key(|it| (it.pct, it.tokens));
        vec![
            styled(BOLD, &self.label),
            self.standing(),
            plain(self.owner.as_ref().map_or("", EngineName::as_str)),
            fullest.map(fill_in_words).unwrap_or_default(),
            styled(DIM, words::ago(self.progress_at)),
            self.gist(),
        ]
    }

    /// Each bound session that should checkpoint or be replaced.
    pub fn signals(&self) -> impl Iterator<Item = String> {
        self.sessions.iter().filter_map(|it| {
            let (pct, flag) = it.context.as_ref().and_then(|fill| fill.pct.zip(fill.flag))?;
            Some(format!(
                "{}: session {:.8} is at ~{pct} of its context; {flag}",
                self.label,
                it.session.as_str()
            ))
        })
    }

    fn heading(&self) -> Line {
        let waits = self.waiting_on.as_ref().filter(|_| self.state != BatonState::WaitingOnYou);
        let line = styled(BOLD, &self.task).plain("  ").then(self.standing());
        line.plain(waits.map(|whom| format!(", waiting on {whom}")).unwrap_or_default())
    }

    /// After a change.
    pub fn receipt(&self) -> Page {
        let mut page = Page::from(self.heading());
        let open: Vec<&HoldView> = self.holds.iter().filter(|it| it.is_open()).collect();
        if self.state == BatonState::Closed && !open.is_empty() {
            page.line(styled(NOTE, "These have left the inbox unanswered:"));
        }
        let open = open.into_iter();
        page.table(
            "  ",
            open.map(|it| vec![plain(format!("{}:{}", self.label, it.id)), plain(it.text())])
                .collect(),
        );
        page
    }

    fn facts(&self, page: &mut Page) {
        let since = self.waiting_since.map(|since| format!("since {}", since.readable()));
        let until = self.parked_until.map(|until| format!("until {}", until.readable()));
        let text = |text: &Option<Text>| text.as_ref().map(Text::to_string);
        for (name, value) in [
            ("title", text(&self.title)),
            ("goal", Some(self.goal.to_string())),
            ("next", text(&self.next)),
            ("stale", self.stale_because.map(|why| format!("{why} (it is {})", self.state))),
            ("reason", text(&self.reason)),
            ("outside", text(&self.external)),
            ("waiting", since),
            ("parked", until),
            ("tracker", text(&self.tracker)),
            ("owner", self.owner.as_ref().map(EngineName::to_string)),
            (
                "worktree",
                self.worktree.as_ref().map(|it| {
                    format!("{}{}", it.display(), if it.is_dir() { "" } else { " (gone)" })
                }),
            ),
            ("snap", self.snap.as_ref().map(SnapView::in_words)),
        ] {
            let lines = value.iter().flat_map(|value| value.lines()).enumerate();
            lines.for_each(|(index, line)| {
                page.field(if index == 0 { name } else { "" }, plain(line))
            });
        }
    }
}

pub(super) fn spell(ctx: &Context, wait: &Wait) -> String {
    match wait {
        Wait::Lead => "lead".to_owned(),
        Wait::User => "user".to_owned(),
        Wait::Job(job) => format!("job:{job}"),
        Wait::Task(id) => {
            format!("task:{}", ctx.task(id).map_or(id.to_string(), |task| task.slug.to_string()))
        }
    }
}

/// Every unfinished one, and the latest that have ended.
fn jobs(ctx: &Context, task: &Task) -> Vec<JobBrief> {
    let board = &ctx.state().board;
    let own = task.jobs.iter().filter(|job| task.baton.jobs.iter().all(|(it, _)| it != *job));
    let own = own
        .rev()
        .enumerate()
        .filter(|(age, job)| *age < limits::BATON_LIST || board.jobs.contains_key(job));
    let brief = |(job, ended): (&JobId, Option<EndState>)| {
        let known = board.job(job).map(|it| Status::of(ctx, it.clone()).state);
        JobBrief { job: job.clone(), state: known.or(ended.map(JobState::Ended)) }
    };
    let attached = task.baton.jobs.iter().map(|(job, ended)| (job, *ended));
    let mut jobs: Vec<JobBrief> =
        own.map(|(_, job)| (job, None)).chain(attached).map(brief).collect();
    jobs.sort_by(|one, other| one.job.cmp(&other.job));
    jobs
}

impl From<(Timestamp, Snap)> for SnapView {
    fn from(
        (at, Snap { reason, branch, head, uncommitted, dirty, meters }): (Timestamp, Snap),
    ) -> Self {
        let (branch, head) = (branch.map(|it| it.to_string()), head.map(|it| it.to_string()));
        Self { at, reason, branch, head, uncommitted, dirty, meters: meters.into_iter().collect() }
    }
}

impl SnapView {
    fn in_words(&self) -> String {
        let place = self.head.as_ref().map(|head| {
            format!(
                "{} at {head:.7}, {} uncommitted",
                self.branch.as_deref().unwrap_or("detached"),
                self.uncommitted
            )
        });
        let meters = self.meters.iter().map(|(engine, pct)| format!("{engine} {pct}"));
        [format!("{}, {}", self.reason, words::ago(self.at))]
            .into_iter()
            .chain(place)
            .chain(meters)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl NoteView {
    fn in_words(&self) -> String {
        let kind = self.kind.map(|kind| format!("{kind}: ")).unwrap_or_default();
        let detail = self.detail.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        let quote =
            self.quote.as_ref().map(|it| format!("; the user said \"{it}\"")).unwrap_or_default();
        format!("{kind}{}{detail}{quote}", self.text)
    }
}

impl CriterionView {
    fn line(&self) -> Line {
        let style: Style = match self.status {
            Check::Pass => GOOD,
            Check::Fail => BAD,
            Check::Blocked => NOTE,
            Check::NotRun | Check::NotApplicable => DIM,
        };
        let evidence = self.evidence.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        plain(format!("{}  ", self.id))
            .styled(style, format!("{:<9}", words::spaced(self.status)))
            .plain(&self.criterion)
            .styled(DIM, evidence)
    }
}

impl Report for BatonView {
    fn page(&self) -> Page {
        let mut page = Page::from(self.heading());
        self.facts(&mut page);
        page.list("Acceptance", self.acceptance.iter().map(CriterionView::line));
        page.list("Holds", self.holds.iter().map(inbox::hold_line));
        for (title, notes) in [
            ("Read first", &self.read_first),
            ("Forbidden", &self.prohibitions),
            ("Do not", &self.do_not),
            ("Verify before acting", &self.verify),
            ("Done", &self.done),
            ("Then", &self.then),
            ("Decisions", &self.decisions),
            ("Rejected", &self.rejected),
            ("Evidence", &self.evidence),
        ] {
            page.list(title, notes.iter().map(|note| plain(note.in_words().replace('\n', " "))));
        }
        let job = |it: &JobBrief| {
            vec![plain(&it.job), plain(it.state.map_or("ended".to_owned(), words::spaced))]
        };
        page.section("Jobs", self.jobs.iter().map(job).collect());
        let session = |it: &BoundView| {
            vec![plain(&it.session), it.context.as_ref().map(fill_in_words).unwrap_or_default()]
        };
        page.section("Sessions", self.sessions.iter().map(session).collect());
        if self.older_notes > 0 {
            page.gap();
            page.labelled(
                BUSY,
                "more",
                &format!(
                    "{}: lanelog baton show {} --full",
                    words::count(self.older_notes, "older note"),
                    self.label
                ),
            );
        }
        page
    }
}
