//! What a person's own session runs: usage advice, checkpoints, its state, and its status line.
//!
//! All of it is advisory, so the caller turns every failure into silence.

use std::num::NonZeroU64;

use serde::Deserialize;
use serde_json::Value;

use super::sessions::{Heard, State};
use super::{baton, inbox};
use crate::effects::usage::meter::{self, Look};
use crate::engines;
use crate::error::Result;
use crate::events::{EngineName, Reading, SessionId, SnapReason, Source};
use crate::platform::clock::Timestamp;
use crate::platform::{child, files};
use crate::policy::hooks::Hook;
use crate::policy::usage::{self, Meter, Presence, Status};
use crate::runtime::Context;

const CHECKPOINTS: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    hook_event_name: Option<Hook>,
    /// The second is from Codex's `notify`, which has no event name.
    #[serde(alias = "thread-id")]
    session_id: Option<SessionId>,
    r#type: Option<String>,
    notification_type: Option<String>,
    context_window: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    context_window_size: Option<NonZeroU64>,
}

/// Returns what to add to the session's context.
pub fn answer(ctx: &mut Context, input: &Value) -> Result<Option<String>> {
    let call = Call::deserialize(input).unwrap_or_default();
    let state = match (call.hook_event_name, call.notification_type.as_deref()) {
        (Some(Hook::UserPromptSubmit), _) => return advise(ctx),
        (Some(Hook::PreCompact), _) => {
            return checkpoint(ctx, call.session_id.as_ref()).map(|()| None);
        }
        (Some(Hook::Notification), Some("permission_prompt" | "elicitation_dialog")) => {
            State::NeedsYou
        }
        (Some(Hook::Notification), Some("idle_prompt")) | (Some(Hook::Stop), _) => State::Idle,
        _ if call.r#type.as_deref() == Some("agent-turn-complete") => State::Idle,
        _ => return Ok(None),
    };
    note(ctx, &call, Some(state)).map(|()| None)
}

fn note(ctx: &Context, call: &Call, state: Option<State>) -> Result<()> {
    let Some(id) = &call.session_id else { return Ok(()) };
    let before = Heard::of(&ctx.caller, id);
    let window =
        call.context_window.as_ref().and_then(|it| it.context_window_size).or(before.window);
    if state.is_none() && window == before.window {
        return Ok(());
    }
    let state = state.map(|state| (state, Timestamp::now())).or(before.state);
    Heard { state, window }.save(&ctx.caller, id, ctx.config.batons.state_file_ttl_s)
}

/// Only batons that are bound to the session: its folder is no evidence.
fn checkpoint(ctx: &mut Context, session: Option<&SessionId>) -> Result<()> {
    let tasks = ctx.state().board.tasks.values();
    let mut bound: Vec<_> = tasks
        .filter(|task| session.is_some_and(|it| task.baton.sessions.contains(it)))
        .cloned()
        .collect();
    bound.sort_by_key(|task| std::cmp::Reverse(task.changed_at));
    let results: Vec<_> = bound
        .iter()
        .take(CHECKPOINTS)
        .map(|task| baton::snap(ctx, task, SnapReason::Checkpoint))
        .collect();
    results.into_iter().collect()
}

/// It never waits for a reading: an old cache is renewed in the background, for the next prompt.
fn advise(ctx: &Context) -> Result<Option<String>> {
    let (now, meters) =
        (Timestamp::now(), meter::read(ctx, &ctx.config.engine_names(), Look::Cached)?);
    let is_within = |reading: &Reading, seconds| now.since(reading.at).as_secs() < seconds;
    let is_old = |meter: &Meter| {
        let is_young = meter
            .latest(now)
            .is_some_and(|it| is_within(&it, ctx.config.meter.hook_cache_max_age_s));
        meter.presence == Presence::Metered && !is_young && meter.is_due(&ctx.config, now)
    };
    if meters.iter().any(is_old) {
        files::make_private_dir(&ctx.home().meters())?;
        child::detach(ctx.caller.lanelog(&["meter"]), &ctx.home().meters().join("refresh.log"))?;
    }
    let warning = |meter: &Meter| {
        let reading =
            meter.latest(now).filter(|it| is_within(it, ctx.config.meter.stale_ok_max_age_s))?;
        let window = reading.binding().filter(|it| it.resets_at.is_none_or(|at| at > now))?;
        let status = ctx.config.thresholds.status_of(&reading);
        let is_low = matches!(status, Status::Handoff | Status::Stop | Status::Out);
        is_low.then(|| {
            format!(
                "{} has used {} of its {} window ({status})",
                meter.engine,
                window.pct,
                window.label()
            )
        })
    };
    let spent = |meter: &Meter| {
        meter
            .is_spent(now)
            .map(|it| format!("{} is at its limit until {}", meter.engine, it.until.readable()))
    };
    let warnings: Vec<String> =
        meters.iter().filter_map(|it| spent(it).or_else(|| warning(it))).collect();
    Ok((!warnings.is_empty()).then(|| format!(
        "lanelog: {}. `lanelog route code` names the engine that has room. Before this session runs out, note its state \
         with `lanelog baton set`, and pass the work on with `lanelog handoff`.",
        warnings.join("; ")
    )))
}

/// Feeds Claude's meter, and returns a line for someone who has no status line of their own.
pub fn status_line(ctx: &Context, input: &Value) -> Result<String> {
    let now = Timestamp::now();
    let reading =
        engines::claude_reading(input, now).ok().filter(|it| usage::flaw(it, now).is_none());
    if let Some(reading) = reading {
        meter::record(
            &ctx.caller,
            &EngineName::claude(),
            &Reading { source: Source::Statusline, ..reading },
        )?;
    }
    note(ctx, &Call::deserialize(input).unwrap_or_default(), None)?;
    let meters = baton::fullest_windows(ctx)
        .into_iter()
        .map(|(engine, it)| format!("{engine} {} {}", it.name, it.pct));
    let counts = [("jobs", ctx.state().board.jobs.len()), ("inbox", inbox::items(ctx).len())];
    let counts = counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("{name} {count}"));
    Ok(meters.chain(counts).collect::<Vec<_>>().join(" · "))
}
