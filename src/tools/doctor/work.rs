//! Checks of live work: processes that died, intents that they left open, and ports.

use super::{Check, Findings, Remedy};
use crate::commands::tasks::next::has_desk_to_clear;
use crate::effects::job::{JobState, Status};
use crate::error::Code;
use crate::platform::occupants::Occupant;
use crate::platform::ports;
use crate::platform::process::Liveness;
use crate::projections::{DeskStage, Job, State, Task};
use crate::recovery;
use crate::recovery::shipments;
use crate::runtime::Context;

pub(super) fn processes(ctx: &Context, findings: &mut Findings) {
    let board = &ctx.state().board;
    board.jobs.values().for_each(|unfinished| job(ctx, unfinished, findings));
    board.tasks.values().for_each(|open| task(ctx.state(), open, findings));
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

fn job(ctx: &Context, job: &Job, findings: &mut Findings) {
    let (id, task) = (job.id(), job.queued.task.as_ref());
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
    findings.add(Check::Processes, task, message, remedy);
}

fn task(state: &State, task: &Task, findings: &mut Findings) {
    let (id, slug) = (&task.id, &task.slug);
    let mut add = |check, message, remedy| findings.add(check, Some(id), message, remedy);
    if recovery::abandoned_task(state, id).is_some() {
        let integrating = state.custody.integrator_of(id).is_some();
        let (check, what) = match task.desk().map(|desk| &desk.stage) {
            Some(DeskStage::Opening(_)) => (Check::Intents, "making the desk of"),
            Some(DeskStage::Removing(_)) => (Check::Intents, "removing the desk of"),
            _ if task.running_gate().is_some() => (Check::Intents, "running the gate of"),
            _ if integrating => (Check::Intents, "landing"),
            _ => (Check::Processes, "driving"),
        };
        add(
            check,
            format!("the process that was {what} {slug} died"),
            Remedy::RecoverTask(id.clone()),
        );
    } else if let Some(holder) = state.holder_of(task) {
        if holder.liveness() == Liveness::Unknown {
            let advice = Remedy::Person("run `lanelog doctor` where it was started".to_owned());
            add(
                Check::Processes,
                format!("process {}, which holds {slug}, cannot be seen from here", holder.pid),
                advice,
            );
        }
    } else if task.plan().is_some() {
        if task.awaits_driver() {
            add(
                Check::Processes,
                format!("the runner of {slug} died"),
                Remedy::TakeOver(id.clone()),
            );
        }
    } else if task.worktree().is_none()
        && !task.baton.is_kept
        && task.entrants().is_empty()
        && state.contestants(id).next().is_none()
    {
        add(
            Check::Processes,
            format!("{slug} was cut off before it had a desk"),
            Remedy::Close(id.clone()),
        );
    } else if has_desk_to_clear(state, task) {
        add(
            Check::Processes,
            format!("{slug} has landed, but the process that was to clear its desk died"),
            Remedy::TakeOver(id.clone()),
        );
    } else if task.awaits_driver() && task.checkout().is_some_and(|worktree| worktree.exists()) {
        add(
            Check::Processes,
            format!("{slug} has had no driver since its last one died"),
            Remedy::TakeOver(id.clone()),
        );
    }
}

pub(super) fn ports(ctx: &Context, findings: &mut Findings) {
    let state = ctx.state();
    findings.say(Check::Ports, format!("held by desks: {}", state.custody.ports.len()));
    for (port, listener) in
        if state.board.projects.is_empty() { Vec::new() } else { ports::listeners() }
    {
        let end_it = format!("if it should not be running: kill {}", listener.process.pid);
        let holder =
            state.board.desks().find(|(_, desk)| desk.ports.values().any(|held| *held == port));
        let (task, message) = match holder {
            _ if is_left_by_a_desk(&listener) => {
                (None, format!("{listener} still listens on port {port}, though its desk is gone"))
            }
            // A container's proxy or a system service has no folder that says whose it is.
            Some((task, desk))
                if !listener.folder.starts_with(&desk.worktree)
                    && listener.folder.parent().is_some()
                    && task.running_gate().is_none() =>
            {
                (
                    Some(&task.id),
                    format!(
                        "port {port} is {}'s, but {listener} listens there from {}",
                        task.slug,
                        listener.folder.display()
                    ),
                )
            }
            _ => continue,
        };
        let is_ours = task.is_some() || is_under_a_project(state, &listener);
        if is_ours {
            findings.for_person(Check::Ports, task, Code::PortTaken.because(message).hint(end_it));
        }
    }
}

fn is_left_by_a_desk(listener: &Occupant) -> bool {
    let in_desks = |name: &str| name.starts_with(".trash-") || name.ends_with(".desks");
    listener.is_stranded() && listener.folder.iter().any(|part| in_desks(&part.to_string_lossy()))
}

/// Another home's desks are none of our business.
fn is_under_a_project(state: &State, listener: &Occupant) -> bool {
    state.board.projects.values().any(|project| {
        listener.folder.to_string_lossy().starts_with(&*project.root.to_string_lossy())
    })
}
