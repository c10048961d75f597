//! Measures the machine's load. All processes share the measurements, so that they judge the queue alike.

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::visits;
use crate::engines;
use crate::events::EngineName;
use crate::platform::clock::Timestamp;
use crate::platform::host::{self, Cpu, Ticks};
use crate::policy::capacity::{Capacity, Load};
use crate::runtime::Context;

/// A measurement younger than this is not taken again.
const FRESH: Duration = Duration::from_secs(1);
/// A measurement older than this holds no job back.
const STALE: Duration = Duration::from_secs(10);
/// The processor's load is averaged over at least this long, if there are readings that old.
const LEAST_WINDOW: Duration = Duration::from_secs(5);
const SAMPLE_TIME: Duration = Duration::from_millis(100);

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    load: Option<Load>,
    /// Earlier readings of the processor's counters, oldest first.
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

/// Returns the cached load, unless it is older than `at_most`.
pub fn last(ctx: &Context, at_most: Duration) -> Option<Load> {
    read(ctx).load.filter(|load| is_within(load.at, at_most))
}

/// Returns the capacity by the caches alone.
pub fn capacity(ctx: &Context) -> Capacity {
    Capacity { visited: visits::last(ctx), ..Capacity::new(&ctx.config, last(ctx, STALE).as_ref()) }
}

/// Returns the capacity after a new look at where people have sessions.
pub fn surveyed_capacity(ctx: &Context) -> Capacity {
    Capacity {
        visited: visits::survey(ctx),
        ..Capacity::new(&ctx.config, last(ctx, STALE).as_ref())
    }
}

/// Returns the capacity after a new survey, and a new measurement if the load could hold back a job of `engine`.
pub fn measured_capacity(ctx: &Context, engine: &EngineName) -> Capacity {
    let limits = &ctx.config.hostload;
    let running = ctx.state().custody.running_on(engine).count();
    let could_hold_back = limits.enabled && running >= limits.min_parallel.get() as usize;
    if !could_hold_back || last(ctx, FRESH).is_some() {
        return surveyed_capacity(ctx);
    }
    Capacity { visited: visits::survey(ctx), ..Capacity::new(&ctx.config, Some(&measure(ctx))) }
}

/// Measures the load, and puts it in the cache.
pub fn measure(ctx: &Context) -> Load {
    let limits = &ctx.config.hostload;
    let mut ticks = read(ctx).ticks;
    ticks.retain(|(at, _)| is_within(*at, Duration::from_secs(limits.cpu_window_s + 2)));
    let earlier = ticks.first().filter(|(at, _)| !is_within(*at, LEAST_WINDOW));
    let cpu_pct = host::cpu().and_then(|cpu| match earlier {
        Some((_, earlier)) => cpu.ticks.busy_pct_since(*earlier),
        None => sample_cpu(&cpu, limits.cpu_soft),
    });
    let load = Load {
        engine_processes: host::count_named(&engines::built_in_names()),
        at: Timestamp::now(),
        cpu_pct,
        free_mb: host::free_memory_mb(),
    };
    ticks.extend(host::cpu().map(|cpu| (load.at, cpu.ticks)));
    super::share(ctx, &ctx.home().host_load(), &Cache { load: Some(load.clone()), ticks });
    load
}

/// Returns the lowest of three short samples of the processor's load, for when there is no history.
/// Sampling stops at a figure below `soft_limit`, so that an idle machine is not made to wait.
fn sample_cpu(cpu: &Cpu, soft_limit: f64) -> Option<f64> {
    let mut lowest = cpu.demand_pct.unwrap_or(100.0).min(100.0);
    let mut before = cpu.ticks;
    for _ in 0..3 {
        if lowest <= soft_limit {
            break;
        }
        std::thread::sleep(SAMPLE_TIME);
        let now = host::cpu()?.ticks;
        lowest = lowest.min(now.busy_pct_since(before)?);
        before = now;
    }
    Some(lowest)
}
