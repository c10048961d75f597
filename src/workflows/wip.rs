//! Requests that wait for a writer slot, and the pump that starts them.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::commands::{admission, requests};
use crate::effects::job::revive;
use crate::effects::load::host;
use crate::error::{Code, Error, IoContext, Result, Tolerate};
use crate::events::{Digest, JobId, ProjectId, Requested, Text};
use crate::platform::child;
use crate::platform::clock::Timestamp;
use crate::policy::argv::quote;
use crate::projections::Request;
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::home::to_json;

/// An older request is left for a person, who may no longer want it.
const OLDEST: Duration = Duration::from_secs(86_400);

/// A lanelog command, and where it was typed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub folder: PathBuf,
    pub args: Vec<String>,
}

impl Retry {
    pub fn id(&self) -> Digest {
        Digest::of(to_json(self).as_bytes())
    }

    /// To type, from anywhere.
    pub fn line(&self) -> String {
        let words: Vec<String> = self.args.iter().map(|word| quote(word)).collect();
        format!("lanelog -C {} {}", quote(&self.folder.to_string_lossy()), words.join(" "))
    }
}

/// Leaves a request, and adds its place to the `refusal`.
pub fn leave_request(
    ctx: &mut Context,
    project: &ProjectId,
    retry: &Retry,
    refusal: Error,
) -> Result<Error> {
    let request = ctx.home().store(&to_json(retry))?;
    let requested = Requested {
        request,
        project: project.clone(),
        shown: Text::headline(&retry.args.join(" ")),
    };
    ctx.record(|state, _| requests::queue(state, requested))?;
    let place =
        ctx.state().queues.requests.iter().take_while(|it| it.requested.request != request).count()
            + 1;
    let then = if ctx.config.wip.autopump {
        "runs by itself when a slot is free"
    } else {
        "waits for `lanelog wip pump`"
    };
    Ok(refusal.hint(format!(
        "it is request {place} in line, and {then}\n`lanelog wip` shows who holds the slots; `wip.max_writers` sets their number"
    )))
}

pub fn has_room(ctx: &Context) -> bool {
    admission::has_writer_slot(ctx.state(), &host::surveyed_capacity(ctx), None)
}

/// The oldest request, and whether it has now left the queue.
pub fn next(ctx: &mut Context, force: bool) -> Result<Option<(Retry, bool)>> {
    recovery::all(ctx)?;
    let Some(id) = ctx.state().queues.requests.first().map(|it| it.requested.request) else {
        return Ok(None);
    };
    let (retry, is_taken) = (ctx.home().load_json(id)?, force || has_room(ctx));
    if is_taken {
        ctx.record(|state, _| requests::close(state, id))?;
    }
    Ok(Some((retry, is_taken)))
}

/// Why the pump would pass over a request, whatever the slots.
pub fn objection(request: &Request) -> Option<String> {
    match (&request.failure, &request.claimed) {
        (Some(failure), _) => Some(format!("it failed: {failure}")),
        (_, Some((_, claimer))) => Some(format!("process {} has claimed it", claimer.pid)),
        _ => {
            (Timestamp::now().since(request.at) > OLDEST).then(|| "it is over a day old".to_owned())
        }
    }
}

#[derive(Default)]
pub struct Pumped {
    pub revived: Vec<JobId>,
    /// Each request that was tried, and why it failed if it did.
    pub tried: Vec<(Text, Option<Text>)>,
    /// Why those that are left wait.
    pub held: Option<String>,
}

/// Restarts queued jobs whose supervisor died, and runs requests for as long as there is room.
pub fn pump(ctx: &mut Context, rehearsal: bool) -> Result<Pumped> {
    let mut pumped = Pumped::default();
    for job in revive::stranded(ctx) {
        if rehearsal || revive::revive(ctx, &job)? {
            pumped.revived.push(job);
        }
    }
    if !rehearsal {
        recovery::all(ctx)?;
    }
    let ready = ctx.state().queues.requests.iter().filter(|it| objection(it).is_none());
    for Requested { request, shown, .. } in ready.map(|it| it.requested.clone()).collect::<Vec<_>>()
    {
        pumped.held = obstacle(ctx, if rehearsal { pumped.tried.len() } else { 0 });
        if pumped.held.is_some() {
            break;
        } else if rehearsal {
            pumped.tried.push((shown, None));
        } else if ctx
            .record(|state, me| requests::claim(state, request, me))
            .tolerate(Code::Outdated)?
            .is_some()
        {
            pumped.tried.extend(run(ctx, request)?.map(|failure| (shown, failure)));
        }
    }
    Ok(pumped)
}

/// `taken` is how many slots a rehearsal has given away.
fn obstacle(ctx: &Context, taken: usize) -> Option<String> {
    let mut capacity = host::surveyed_capacity(ctx);
    capacity.max_writers = capacity.max_writers.saturating_sub(taken as u32);
    if !admission::has_writer_slot(ctx.state(), &capacity, None) {
        return Some(format!(
            "writer capacity: all {} slots are taken",
            ctx.config.wip.max_writers
        ));
    }
    let is_crowded = ctx.state().writer_slots().len() >= capacity.min_parallel as usize
        && ctx.config.hostload.enabled;
    let pressure = is_crowded.then(|| host::measure(ctx).pressure(&ctx.config.hostload)).flatten();
    pressure
        .filter(|pressure| pressure.share >= 1.0)
        .map(|pressure| format!("host busy: {}", pressure.why))
}

/// It goes through admission again. None if it waits on; else its failure, if it failed.
fn run(ctx: &mut Context, id: Digest) -> Result<Option<Option<Text>>> {
    let retry: Retry = ctx.home().load_json(id)?;
    let mut command = ctx.caller.lanelog(&["--json", "-C", &retry.folder.to_string_lossy()]);
    let output = command.args(&retry.args).output().cannot("start", "lanelog".as_ref())?;
    let said: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let is_full = said["error"]["code"] == serde_json::json!(Code::NoWriterSlot);
    let failure = (!output.status.success())
        .then(|| Text::new(said["error"]["message"].as_str().unwrap_or("it was cut off")));
    ctx.record(|state, me| match failure.clone().filter(|_| state.queues.request(id).is_some()) {
        Some(failure) => requests::give_back(state, id, (!is_full).then_some(failure), me),
        None => requests::close(state, id),
    })?;
    Ok((!is_full).then_some(failure))
}

/// For the end of whatever may have freed a slot. The pump runs in the background.
pub fn autopump(ctx: &Context) -> Result<()> {
    let has_ready = ctx.state().queues.requests.iter().any(|request| objection(request).is_none());
    if ctx.config.wip.autopump
        && !ctx.caller.inside_job()
        && ((has_ready && has_room(ctx)) || !revive::stranded(ctx).is_empty())
    {
        child::detach(ctx.caller.lanelog(&["wip", "pump"]), &ctx.home().path().join("pump.log"))?;
    }
    Ok(())
}
