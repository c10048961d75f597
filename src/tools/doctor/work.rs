//! Checks of live work: processes that died, intents that they left open, and ports.

use super::{Check, Findings, Remedy};
use crate::effects::job::{JobState, Status};
use crate::error::Code;
use crate::platform::occupants::Occupant;
use crate::platform::ports;
use crate::platform::process::Liveness;
use crate::projections::{DeskStage, Job, State, Task};
use crate::recovery;
use crate::recovery::shipments;
use crate::runtime::Context;
use crate::workflows::driver;

pub(super) fn processes(ctx: &Context, findings: &mut Findings) {
    let board = &ctx.state().board;
    for job in board.jobs.values() {
        check_job(ctx, job, findings);
    }
    // `repair` carries on with tasks in this order, which becomes their order in the line.
    let mut tasks: Vec<&Task> = board.tasks.values().collect();
    tasks.sort_by_key(|task| task.opened_at);
    for task in tasks {
        check_task(ctx, task, findings);
    }
    for run in shipments::abandoned(ctx.state()) {
        let message = format!(
            "the process that ran a ship command died; its log is {}",
            ctx.home().shipment(&run.run).display()
        );
        findings.add(Check::Intents, None, message, Remedy::RecoverShipments);
    }
    findings.say(Check::Processes, format!("unfinished jobs: {}", board.jobs.len()));
    findings.say(Check::Intents, "no operation was interrupted");
}

fn check_job(ctx: &Context, job: &Job, findings: &mut Findings) {
    let id = job.id();
    let (message, remedy) = match Status::of(ctx, job.clone()).state {
        JobState::Queued | JobState::Running => return,
        _ if job.unresolved => (
            format!("a process of job {id} would not end"),
            Remedy::Person(format!(
                "once you have seen that all of them are gone: lanelog stop {id} --tree-gone"
            )),
        ),
        JobState::Orphaned if job.queued.worktree.path.is_dir() && job.started_at.is_some() => (
            format!("job {id} still runs, but its supervisor died"),
            Remedy::Person(format!("wait for it, or end it and keep its work: lanelog stop {id}")),
        ),
        JobState::Unknown => (
            format!("the processes of job {id} cannot be seen from here"),
            Remedy::Person(format!(
                "run `lanelog doctor` where the job was started; or if they are gone: lanelog stop {id} --tree-gone"
            )),
        ),
        JobState::Orphaned | JobState::Ended(_) => {
            (format!("the supervisor of job {id} died"), Remedy::RecoverJob(id.clone()))
        }
    };
    findings.add(Check::Processes, job.queued.task.as_ref(), message, remedy);
}

fn check_task(ctx: &Context, task: &Task, findings: &mut Findings) {
    let state = ctx.state();
    let id = &task.id;
    let slug = &task.slug;
    if recovery::abandoned_task(state, id).is_some() {
        let (check, activity) = match task.desk().map(|desk| &desk.stage) {
            Some(DeskStage::Opening(_)) => (Check::Intents, "making the desk of"),
            Some(DeskStage::Removing(_)) => (Check::Intents, "removing the desk of"),
            _ if task.running_gate().is_some() => (Check::Intents, "running the gate of"),
            _ if state.custody.integrator_of(id).is_some() => (Check::Intents, "landing"),
            _ => (Check::Processes, "running"),
        };
        let message = format!("the process that was {activity} {slug} died");
        findings.add(check, Some(id), message, Remedy::RecoverTask(id.clone()));
        return;
    }
    let mut add = |message, remedy| findings.add(Check::Processes, Some(id), message, remedy);
    if let Some(holder) = state.holder_of(task) {
        if holder.liveness() == Liveness::Unknown {
            add(
                format!("process {}, which holds {slug}, cannot be seen from here", holder.pid),
                Remedy::Person("run `lanelog doctor` where it was started".to_owned()),
            );
        }
    } else if task.plan().is_some() {
        if task.awaits_driver() {
            add(format!("the runner of {slug} died"), Remedy::TakeOver(id.clone()));
        }
    } else if task.was_left_waiting() {
        if task.awaits_driver() {
            add(
                format!("the process that waited for the turn of {slug} died"),
                Remedy::TakeOver(id.clone()),
            );
        }
    } else if never_got_desk(state, task) {
        add(format!("{slug} was cut off before it had a desk"), Remedy::Close(id.clone()));
    } else if driver::has_left_desk(ctx, task) {
        let message = format!("{slug} has landed, but the process that was to clear its desk died");
        add(message, Remedy::TakeOver(id.clone()));
    } else if task.awaits_driver() && task.checkout().is_some_and(|worktree| worktree.exists()) {
        let message = format!("{slug} has stood still since the process that was running it died");
        add(message, Remedy::TakeOver(id.clone()));
    }
}

/// Whether the task has no worktree, and is not one of the kinds that need none: notes and contests.
fn never_got_desk(state: &State, task: &Task) -> bool {
    task.worktree().is_none()
        && !task.baton.is_kept
        && task.entrants().is_empty()
        && state.contestants(&task.id).next().is_none()
}

/// Reports each server that has outlived its desk, or that listens on the port of another desk.
pub(super) fn ports(ctx: &Context, findings: &mut Findings) {
    let state = ctx.state();
    findings.say(Check::Ports, format!("held by desks: {}", state.custody.ports.len()));
    if state.board.projects.is_empty() {
        return;
    }
    for (port, listener) in ports::listeners() {
        let problem = |message: String| {
            let hint = format!("if it should not be running: kill {}", listener.process.pid);
            Code::PortTaken.because(message).hint(hint)
        };
        if is_left_by_a_desk(&listener) {
            if is_under_a_project(state, &listener) {
                let message =
                    format!("{listener} still listens on port {port}, though its desk is gone");
                findings.for_person(Check::Ports, None, problem(message));
            }
            continue;
        }
        let holder =
            state.board.desks().find(|(_, desk)| desk.ports.values().any(|held| *held == port));
        let Some((task, desk)) = holder else { continue };
        // A container's proxy or a system service runs in `/`, which does not say whose it is.
        let is_elsewhere =
            listener.folder.parent().is_some() && !listener.folder.starts_with(&desk.worktree);
        if is_elsewhere && task.running_gate().is_none() {
            let message = format!(
                "port {port} is {}'s, but {listener} listens there from {}",
                task.slug,
                listener.folder.display()
            );
            findings.for_person(Check::Ports, Some(&task.id), problem(message));
        }
    }
}

fn is_left_by_a_desk(listener: &Occupant) -> bool {
    let in_desks = |name: &str| name.starts_with(".trash-") || name.ends_with(".desks");
    listener.is_stranded() && listener.folder.iter().any(|part| in_desks(&part.to_string_lossy()))
}

/// Whether the listener runs in or beside a project of this home. The desks of other homes are ignored.
fn is_under_a_project(state: &State, listener: &Occupant) -> bool {
    state.board.projects.values().any(|project| {
        listener.folder.to_string_lossy().starts_with(&*project.root.to_string_lossy())
    })
}
