//! The host's load, in a cache that all processes share so that they judge the queue alike.

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::visits;
use crate::events::EngineName;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::host::{self, Cpu, Ticks};
use crate::policy::capacity::{Capacity, Load};
use crate::runtime::Context;
use crate::runtime::home::to_json;

/// A newer reading is not taken again.
const FRESH: Duration = Duration::from_secs(1);
/// An older one throttles nothing.
const STALE: Duration = Duration::from_secs(10);
const LEAST_WINDOW: Duration = Duration::from_secs(5);
const GLIMPSE: Duration = Duration::from_millis(100);

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    load: Option<Load>,
    /// Oldest first.
    ticks: Vec<(Timestamp, Ticks)>,
}

fn read(ctx: &Context) -> Cache {
    fs::read(ctx.home().host_load())
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

fn is_within(at: Timestamp, span: Duration) -> bool {
    let now = Timestamp::now();
    at <= now && now.since(at) < span
}

/// From the cache alone.
pub fn last(ctx: &Context, at_most: Duration) -> Option<Load> {
    read(ctx).load.filter(|load| is_within(load.at, at_most))
}

/// From the cache alone.
pub fn capacity(ctx: &Context) -> Capacity {
    Capacity { visited: visits::last(ctx), ..Capacity::new(&ctx.config, last(ctx, STALE).as_ref()) }
}

/// The same, with a new look at where people have sessions.
pub fn surveyed_capacity(ctx: &Context) -> Capacity {
    Capacity {
        visited: visits::survey(ctx),
        ..Capacity::new(&ctx.config, last(ctx, STALE).as_ref())
    }
}

/// The same, with a new reading if the load could hold back a job of `engine`.
pub fn measured_capacity(ctx: &Context, engine: &EngineName) -> Capacity {
    let limits = &ctx.config.hostload;
    let is_past_least =
        ctx.state().custody.running_on(engine).count() >= limits.min_parallel.get() as usize;
    if limits.enabled && is_past_least && last(ctx, FRESH).is_none() {
        return Capacity {
            visited: visits::survey(ctx),
            ..Capacity::new(&ctx.config, Some(&measure(ctx)))
        };
    }
    surveyed_capacity(ctx)
}

pub fn measure(ctx: &Context) -> Load {
    let (limits, mut ticks, cpu) = (&ctx.config.hostload, read(ctx).ticks, host::cpu());
    ticks.retain(|(at, _)| is_within(*at, Duration::from_secs(limits.cpu_window_s + 2)));
    let earlier = ticks.first().filter(|(at, _)| !is_within(*at, LEAST_WINDOW));
    let cpu_pct = cpu.as_ref().and_then(|cpu| match earlier {
        Some((_, earlier)) => cpu.ticks.busy_pct_since(*earlier),
        None => glimpse(cpu, limits.cpu_soft),
    });
    let engine_processes = host::count_named(&[EngineName::CLAUDE, EngineName::CODEX]);
    let load =
        Load { at: Timestamp::now(), cpu_pct, free_mb: host::free_memory_mb(), engine_processes };
    ticks.extend(host::cpu().map(|cpu| (load.at, cpu.ticks)));
    if !ctx.caller.inside_job() && ctx.store.position().is_some() {
        let (path, cache) = (ctx.home().host_load(), Cache { load: Some(load.clone()), ticks });
        // It is only a cache.
        let _ = files::make_private_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, to_json(&cache).as_bytes()));
    }
    load
}

/// With no history, the lowest of three short samples. An idle machine is not made to wait for them.
fn glimpse(cpu: &Cpu, soft: f64) -> Option<f64> {
    let (mut lowest, mut before) = (cpu.demand_pct.unwrap_or(100.0).min(100.0), cpu.ticks);
    for _ in 0..3 {
        if lowest <= soft {
            break;
        }
        std::thread::sleep(GLIMPSE);
        let now = host::cpu()?.ticks;
        (lowest, before) = (lowest.min(now.busy_pct_since(before)?), now);
    }
    Some(lowest)
}
