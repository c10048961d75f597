//! The board of a past moment. It comes from the ledger alone, so every copy of the ledger gives
//! the same one.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, DIM, Line, Page, plain, styled};
use crate::cli::ui::views::{self, Showing};
use crate::cli::ui::words;
use crate::events::{
    BatonState, DeskId, EngineName, Entry, JobId, LaneName, Need, Outcome, Ports, Proof, Slug, Text,
};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Oid};
use crate::projections::snapshot::Snapshot;
use crate::projections::{Job, Landed, State, Task};

#[derive(Serialize)]
pub struct PastBoard {
    seq: u64,
    at: Option<Timestamp>,
    tasks: Vec<PastTask>,
    jobs: Vec<PastJob>,
    land_queue: Vec<PastEntry>,
    landed: Vec<PastLanding>,
    finished_jobs: Vec<PastJob>,
    #[serde(skip)]
    showing: Showing,
}

#[derive(Serialize)]
struct PastTask {
    task: Slug,
    project: String,
    goal: Text,
    baton: BatonState,
    stage: &'static str,
    outcome: Option<Outcome>,
    desk: Option<DeskId>,
    ports: Ports,
    lanes: Vec<LaneName>,
    /// The task's open questions and requests for approval.
    asks: Vec<Text>,
}

#[derive(Serialize)]
struct PastJob {
    job: JobId,
    state: String,
    engine: EngineName,
    task: Option<Slug>,
    name: Text,
}

#[derive(Serialize)]
struct PastEntry {
    task: Slug,
    commit: Oid,
}

#[derive(Serialize)]
struct PastLanding {
    task: Slug,
    target: Branch,
    to: Oid,
    proof: Proof,
}

/// Names what the records say that a task was doing. Whether its processes lived is not recorded.
fn stage(state: &State, task: &Task) -> &'static str {
    if task.running_gate().is_some() {
        "gating"
    } else if state.custody.integrator_of(&task.id).is_some() {
        "landing"
    } else if state.board.jobs_of(task).any(|job| job.running().is_some()) {
        "running"
    } else if state.board.jobs_of(task).next().is_some() {
        "queued"
    } else if state.queues.entry(&task.id).is_some() {
        "enqueued"
    } else if task.driver.is_some() {
        "driven"
    } else {
        "idle"
    }
}

impl PastTask {
    fn new(state: &State, task: &Task) -> Self {
        let ask = |need: &Need| match need {
            Need::Question { text, .. }
            | Need::WorkerQuestion { text, .. }
            | Need::FollowUp { text, .. }
            | Need::Approval { action: text, .. } => Some(text.clone()),
            Need::Collect { .. } => None,
        };
        Self {
            task: task.slug.clone(),
            project: state
                .board
                .projects
                .get(&task.project)
                .map(|it| it.name())
                .unwrap_or_default(),
            goal: task.goal.clone(),
            baton: task.baton.state,
            stage: stage(state, task),
            outcome: task.finish.as_ref().map(|it| it.outcome),
            desk: task.desk().map(|desk| desk.id),
            ports: task.desk().map(|desk| desk.ports.clone()).unwrap_or_default(),
            lanes: state
                .custody
                .claims
                .get(&task.id)
                .map(|it| it.lanes.clone())
                .unwrap_or_default(),
            asks: task
                .baton
                .holds
                .iter()
                .filter(|it| it.is_pending())
                .filter_map(|it| ask(&it.need))
                .collect(),
        }
    }

    fn row(&self) -> Vec<Line> {
        let stage = match self.outcome {
            _ if self.stage == "driven" => "between steps".to_owned(),
            _ if self.stage != "idle" => self.stage.to_owned(),
            Some(outcome) if self.baton.takes_writer_slot() => words::spaced(outcome),
            _ => self.baton.to_string(),
        };

        vec![
            styled(BOLD, &self.task),
            styled(DIM, &self.project),
            plain(stage),
            plain(words::join(&self.lanes, ",")),
            plain(&self.goal),
        ]
    }
}

impl From<&Job> for PastJob {
    fn from(job: &Job) -> Self {
        let unfinished = if job.running().is_some() { "running" } else { "queued" };
        let state =
            job.ending.as_ref().map_or(unfinished.to_owned(), |it| it.facts.state.to_string());
        Self {
            job: job.id().clone(),
            state,
            engine: job.engine.clone(),
            task: job.slug.clone(),
            name: job.queued.name.clone(),
        }
    }
}

impl PastBoard {
    pub fn new(then: &Snapshot, at: Option<Timestamp>, showing: Showing) -> Self {
        let state = &then.state;
        let board = &state.board;
        let entry = |it: &Entry| {
            Some(PastEntry {
                task: board.tasks.get(&it.task)?.slug.clone(),
                commit: it.commit.clone(),
            })
        };
        let landing = |it: &Landed| PastLanding {
            task: it.slug.clone(),
            target: it.landing.target.clone(),
            to: it.landing.to.clone(),
            proof: it.landing.proof,
        };
        Self {
            seq: then.seq(),
            at,
            tasks: views::by_age(board)
                .into_iter()
                .map(|task| PastTask::new(state, task))
                .collect(),
            jobs: board.jobs.values().map(PastJob::from).collect(),
            land_queue: state.queues.entries.iter().filter_map(entry).collect(),
            landed: board.landings.iter().map(landing).collect(),
            finished_jobs: board.ended_jobs.iter().map(PastJob::from).collect(),
            showing,
        }
    }
}

impl Report for PastBoard {
    fn page(&self) -> Page {
        let Some(at) = self.at else { return plain("The ledger had no record yet.").into() };
        let mut page = Page::from(styled(
            DIM,
            format!("The board as it was after record {}, at {}", self.seq, at.readable()),
        ));
        let section = if self.showing.markdown { Page::markdown_section } else { Page::section };
        let finished = self.showing.finished;
        let job =
            |it: &PastJob| vec![plain(&it.job), plain(words::spaced(&it.state)), plain(&it.name)];
        let asks = self
            .tasks
            .iter()
            .flat_map(|it| it.asks.iter().map(|ask| vec![styled(BOLD, &it.task), plain(ask)]));
        let landing = |it: &PastLanding| {
            vec![
                styled(BOLD, &it.task),
                plain(it.to.short()),
                plain(format!("on {}, {}", it.target, it.proof)),
            ]
        };
        section(&mut page, "Attention", asks.collect());
        section(&mut page, "Tasks", self.tasks.iter().map(PastTask::row).collect());
        section(&mut page, "Jobs", self.jobs.iter().map(job).collect());
        section(
            &mut page,
            "Land queue",
            self.land_queue
                .iter()
                .map(|it| vec![styled(BOLD, &it.task), plain(it.commit.short())])
                .collect(),
        );
        section(&mut page, "Landed", self.landed.iter().take(finished).map(landing).collect());
        section(
            &mut page,
            "Finished jobs",
            self.finished_jobs.iter().take(finished).map(job).collect(),
        );
        page
    }
}
