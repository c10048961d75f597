//! `doctor` finds what is amiss and changes nothing. `repair` carries out each finding's remedy.
//!
//! They share one examination, so whatever `repair` leaves is what `doctor` says needs a person.
//! `setup` looks at the machine and the project, `work` at processes and ports, and `desks` at
//! worktrees.

mod desks;
mod repair;
mod setup;
mod work;

use serde::Serialize;

pub use repair::{Attempt, recover_dead, repair};

use crate::error::Error;
use crate::events::{DeskId, JobId, Role, TaskId};
use crate::policy::config::Document;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Caller, Context};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Repository,
    Config,
    Ledger,
    Engines,
    Sandbox,
    Worktrees,
    Ports,
    Processes,
    Intents,
    Disk,
}

crate::events::display_as_stored!(Check);

#[derive(Clone, Debug)]
pub struct Problem {
    pub check: Check,
    pub message: String,
    pub remedy: Remedy,
    pub task: Option<TaskId>,
}

/// What mends a problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Only a person can decide. Holds the advice.
    Person(String),
    MendLedger,
    NoteMove,
    RecoverJob(JobId),
    RecoverTask(TaskId),
    RecoverShipments,
    TakeOver(TaskId),
    Close(TaskId),
    Rejoin(TaskId),
    Retire(TaskId),
    RewriteEnv(TaskId),
    RewriteLane(TaskId),
    DropDatabase(DeskId),
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// What each check that ran has to say, besides its problems.
    pub summaries: Vec<(Check, String)>,
    pub problems: Vec<Problem>,
}

impl Findings {
    fn say(&mut self, check: Check, summary: impl Into<String>) {
        self.summaries.push((check, summary.into()));
    }

    fn add(&mut self, check: Check, task: Option<&TaskId>, message: String, remedy: Remedy) {
        self.problems.push(Problem { check, message, remedy, task: task.cloned() });
    }

    fn for_person(&mut self, check: Check, task: Option<&TaskId>, error: Error) {
        self.add(check, task, error.to_string(), Remedy::Person(error.hint.unwrap_or_default()));
    }
}

/// Goes as far as it can, whatever is broken.
pub fn doctor(caller: Caller) -> Findings {
    let mut findings = Findings::default();
    let (document, config) = match caller.config_file.load() {
        Ok(loaded) => (loaded.0, Ok(loaded.1)),
        Err(error) => {
            findings.for_person(Check::Config, None, error);
            (Document::default(), Document::default().config())
        }
    };
    setup::config(&caller, &document, &mut findings);
    let is_whole = setup::ledger(&caller, &mut findings);
    match config.and_then(|config| Context::open(caller, config, Role::Lead, Box::new(|_| {}))) {
        Ok(mut ctx) => {
            setup::engines(&ctx, &mut findings);
            setup::confinement(&ctx, &mut findings);
            examine(&mut ctx, &mut findings);
        }
        Err(error) if is_whole => findings.for_person(Check::Ledger, None, error),
        Err(_) => {}
    }
    findings
}

/// The checks that need the ledger's state.
fn examine(ctx: &mut Context, findings: &mut Findings) {
    let before = findings.clone();
    // Work that finishes while it is looked at seems dead or half gone, so then it is looked at again.
    for _ in 0..5 {
        let position = ctx.store.position().cloned();
        *findings = before.clone();
        let here: Option<ProjectRepo> = setup::repository(ctx, findings);
        work::processes(ctx, findings);
        desks::desks(ctx, here.as_ref(), findings);
        work::ports(ctx, findings);
        setup::disk(ctx, here.as_ref(), findings);
        let is_settled = ctx.store.refresh().is_err() || ctx.store.position() == position.as_ref();
        if is_settled || findings.problems.len() == before.problems.len() {
            return;
        }
    }
}
