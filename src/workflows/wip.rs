//! Requests: commands that found no writer slot, and wait in line to be run again.
//!
//! `commands::admission` says when a request may start. The pump then claims it, so that no other
//! pump runs it too, and runs it. The record that opens the desk or the task also closes the request,
//! so a request is either done or still in line. A claim lapses when its process dies.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::driver;
use crate::commands::admission::{self, Standing, Waiter};
use crate::commands::requests;
use crate::effects::job::revive;
use crate::effects::load::host;
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::{Digest, JobId, ProjectId, Requested, Text};
use crate::platform::child;
use crate::platform::clock::Timestamp;
use crate::platform::process::{Liveness, Process};
use crate::policy::argv::quote;
use crate::policy::capacity::Capacity;
use crate::projections::Request;
use crate::recovery;
use crate::runtime::home::to_json;
use crate::runtime::{Caller, Context};

/// An older request is left for a person, who may no longer want it.
const OLDEST: Duration = Duration::from_secs(86_400);

/// A request's command: lanelog's arguments, and the folder that they were typed in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub folder: PathBuf,
    pub args: Vec<String>,
}

impl Retry {
    pub fn id(&self) -> Digest {
        Digest::of(to_json(self).as_bytes())
    }

    /// Returns the command as a line that can be typed in any folder.
    pub fn line(&self) -> String {
        let words: Vec<String> = self.args.iter().map(|word| quote(word)).collect();
        format!("lanelog -C {} {}", quote(&self.folder.to_string_lossy()), words.join(" "))
    }
}

/// Puts a refused command in line, and returns its `refusal` with a hint that says so.
pub fn leave_request(
    ctx: &mut Context,
    project: &ProjectId,
    retry: &Retry,
    refusal: Error,
) -> Result<Error> {
    let id = ctx.home().store(&to_json(retry))?;
    let shown = Text::headline(&retry.args.join(" "));
    let requested = Requested { request: id, project: project.clone(), shown };
    ctx.record(|state, _| requests::queue(state, requested))?;
    let ahead = ctx.state().queues.requests.iter().take_while(|other| other.id() != id).count();
    let then = if ctx.config.wip.autopump {
        "runs by itself when a slot is free"
    } else {
        "waits for `lanelog wip pump`"
    };
    Ok(refusal.hint(format!(
        "it is request {} in line, and {then}\n`lanelog wip` shows who holds the slots; `wip.max_writers` sets their number",
        ahead + 1
    )))
}

/// Returns whether a `spawn` that is typed now would get a writer slot.
pub fn has_room(ctx: &Context) -> bool {
    admission::has_writer_slot(ctx.state(), &host::surveyed_capacity(ctx), None)
}

/// The oldest request, as `wip next` shows it.
pub struct Oldest {
    pub command: Retry,
    /// Whether the request has left the line.
    pub is_taken: bool,
}

/// Takes the oldest request out of the line if a writer slot is free, or with `force`.
pub fn next(ctx: &mut Context, force: bool) -> Result<Option<Oldest>> {
    recovery::all(ctx)?;
    let Some(id) = ctx.state().queues.requests.first().map(Request::id) else { return Ok(None) };
    let command = ctx.home().load_json(id)?;
    let is_taken = force || has_room(ctx);
    if is_taken {
        ctx.record(|state, _| requests::close(state, id))?;
    }
    Ok(Some(Oldest { command, is_taken }))
}

/// Returns the process that is running the request, unless that process has died.
pub fn runner(request: &Request) -> Option<&Process> {
    request.claimed_by.as_ref().filter(|process| process.liveness() != Liveness::Dead)
}

/// Returns why the request is left for a person to deal with, if it is.
pub fn left_for_a_person(request: &Request) -> Option<String> {
    if let Some(failure) = &request.failure {
        return Some(format!("it failed: {failure}"));
    }
    let is_old = Timestamp::now().since(request.at) > OLDEST;
    is_old.then(|| "it is over a day old".to_owned())
}

/// Returns the requests that a pump may run, in order, each with its standing.
fn standings(ctx: &Context, capacity: &Capacity) -> Vec<(Request, Standing)> {
    let line = admission::line(ctx.state()).filter(|waiter| match waiter {
        Waiter::Request(request) => left_for_a_person(request).is_none(),
        _ => true,
    });
    admission::standings(ctx.state(), capacity, line)
        .filter_map(|(waiter, standing)| match waiter {
            Waiter::Request(request) if runner(request).is_none() => {
                Some((request.clone(), standing))
            }
            _ => None,
        })
        .collect()
}

/// Returns the requests that can start now.
pub fn startable(ctx: &Context) -> Vec<Request> {
    if ctx.state().queues.requests.is_empty() {
        return Vec::new();
    }
    // The host is not measured here. A pump measures it, and may find it busy.
    let capacity = Capacity { pressure: None, ..host::surveyed_capacity(ctx) };
    let all = standings(ctx, &capacity).into_iter();
    all.filter(|(_, standing)| *standing == Standing::Next).map(|(request, _)| request).collect()
}

/// What a pump did, or in a dry run what it would do.
#[derive(Default)]
pub struct Pumped {
    pub revived: Vec<JobId>,
    pub tried: Vec<Tried>,
    /// What the remaining requests wait for.
    pub held: Option<String>,
}

pub struct Tried {
    pub shown: Text,
    pub failure: Option<Text>,
}

/// Runs a request's arguments as if `Caller` had typed them.
pub type RunCommand<'a> = &'a dyn Fn(Caller, &[String]) -> Result<()>;

/// Restarts queued jobs whose supervisor died, and runs requests for as long as there is room.
pub fn pump(ctx: &mut Context, run_command: RunCommand) -> Result<Pumped> {
    let mut pumped = Pumped { revived: recover(ctx)?, ..Pumped::default() };
    loop {
        let capacity = measured_capacity(ctx);
        let Some((request, standing)) = standings(ctx, &capacity).into_iter().next() else { break };
        if standing != Standing::Next {
            pumped.held = Some(wait_reason(&standing, &capacity));
            break;
        }
        let id = request.id();
        let dead = request.claimed_by.as_ref();
        let claimed = ctx.record(|state, me| match dead {
            Some(dead) => requests::take_over(state, id, dead, me),
            None => requests::claim(state, id, me),
        });
        if claimed.tolerate(Code::Outdated)?.is_none() {
            ctx.store.refresh()?;
            continue;
        }
        let ran = ctx.home().load_json(id).and_then(|Retry { folder, args }| {
            run_command(Caller { cwd: folder, ..ctx.caller.clone() }, &args)
        });
        let failure = match ran {
            Ok(()) => None,
            // Neither error is the request's fault, so the request keeps its place.
            Err(error) if matches!(error.code, Code::NoWriterSlot | Code::Interrupted) => {
                ctx.record(|state, me| requests::give_back(state, id, None, me))?;
                if error.code == Code::Interrupted {
                    return Err(error);
                }
                pumped.held = Some(wait_reason(&Standing::Writers(1), &capacity));
                break;
            }
            Err(error) => Some(Text::new(&error.to_string())),
        };
        ctx.record(|state, me| match &failure {
            Some(_) => requests::give_back(state, id, failure.clone(), me),
            None => requests::close(state, id),
        })?;
        pumped.tried.push(Tried { shown: request.requested.shown, failure });
    }
    Ok(pumped)
}

/// Returns what [`pump`] would do, and changes nothing.
pub fn dry_run(ctx: &Context) -> Pumped {
    let mut pumped = Pumped { revived: revive::stranded(ctx), ..Pumped::default() };
    let capacity = measured_capacity(ctx);
    for (request, standing) in standings(ctx, &capacity) {
        if standing != Standing::Next {
            pumped.held = Some(wait_reason(&standing, &capacity));
            break;
        }
        pumped.tried.push(Tried { shown: request.requested.shown, failure: None });
    }
    pumped
}

/// Gives a new supervisor to each queued job that has lost its own, and frees what dead processes
/// hold. Returns the jobs that got a supervisor.
pub fn recover(ctx: &mut Context) -> Result<Vec<JobId>> {
    let mut revived = Vec::new();
    for job in revive::stranded(ctx) {
        if revive::revive(ctx, &job)? {
            revived.push(job);
        }
    }
    recovery::all(ctx)?;
    Ok(revived)
}

/// Frees what dead processes hold, and wakes the queued tasks that are due. Their sleeping drivers have this done
/// now and then, in case every process that would have woken them has died, or there is room for more desks.
pub fn check_line(ctx: &mut Context) -> Result<()> {
    recovery::free_dead_holders(ctx);
    ctx.wake_due_tasks();
    driver::refresh_desk_limits(ctx)
}

fn measured_capacity(ctx: &Context) -> Capacity {
    let capacity = host::surveyed_capacity(ctx);
    if !ctx.config.hostload.enabled || ctx.state().queues.requests.is_empty() {
        return capacity;
    }
    Capacity { pressure: host::measure(ctx).pressure(&ctx.config.hostload), ..capacity }
}

fn wait_reason(standing: &Standing, capacity: &Capacity) -> String {
    match (standing, &capacity.pressure) {
        (Standing::HostBusy(_), Some(pressure)) => format!("host busy: {}", pressure.why),
        _ => format!("writer capacity: all {} slots are taken", capacity.max_writers),
    }
}

/// Starts a pump in the background if it would have work. Any command that may free a slot ends
/// with this.
pub fn autopump(ctx: &Context) -> Result<()> {
    if !ctx.config.wip.autopump || ctx.caller.inside_job() {
        return Ok(());
    }
    if !startable(ctx).is_empty() || !revive::stranded(ctx).is_empty() {
        child::detach(ctx.caller.lanelog(&["wip", "pump"]), &ctx.home().path().join("pump.log"))?;
    }
    Ok(())
}
