//! Usage windows and sessions' contexts that are past a threshold. A crossing is not an event in the
//! ledger, so each watcher remembers which ones it has reported.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sessions::{Bound, Flag};
use crate::effects::usage::meter::{self, Look};
use crate::events::{EngineName, Percent, SessionId, Slug};
use crate::platform::clock::Timestamp;
use crate::runtime::Context;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Crossing {
    #[serde(rename = "meter.crossed")]
    Meter {
        engine: EngineName,
        window: String,
        threshold: Percent,
        pct: Percent,
        resets_at: Option<Timestamp>,
    },
    #[serde(rename = "context.crossed")]
    Context {
        task: Slug,
        engine: EngineName,
        session: SessionId,
        threshold: Percent,
        pct: Percent,
        tokens: u64,
    },
}

impl Crossing {
    /// Returns whether this crossing adds nothing to one that has been `told` already.
    pub fn is_covered_by(&self, told: &Self) -> bool {
        /// Two readings of one window differ a little on its reset.
        const DRIFT: Duration = Duration::from_secs(600);
        match (self, told) {
            (
                Self::Meter { engine, window, threshold, resets_at, .. },
                Self::Meter {
                    engine: told_engine,
                    window: told_window,
                    threshold: told_threshold,
                    resets_at: told_reset,
                    ..
                },
            ) => {
                engine == told_engine
                    && window == told_window
                    && threshold <= told_threshold
                    && resets_at.zip(*told_reset).is_none_or(|(new, old)| new.since(old) < DRIFT)
            }
            (
                Self::Context { session, threshold, .. },
                Self::Context { session: told_session, threshold: told_threshold, .. },
            ) => session == told_session && threshold <= told_threshold,
            _ => false,
        }
    }
}

/// Returns the crossings that hold now, each at the highest threshold that it is past. Only caches and
/// transcripts are read.
pub fn standing(ctx: &Context) -> Vec<Crossing> {
    [meters(ctx), contexts(ctx)].concat()
}

fn meters(ctx: &Context) -> Vec<Crossing> {
    let now = Timestamp::now();
    let limits = &ctx.config.thresholds;
    let mut found = Vec::new();
    for meter in meter::read(ctx, &ctx.config.engine_names(), Look::Cached).unwrap_or_default() {
        let windows = meter.latest(now).into_iter().flat_map(|reading| reading.windows);
        for window in windows.filter(|it| it.resets_at.is_none_or(|at| at > now)) {
            let passed = [limits.handoff_pct, limits.stop_pct, limits.hard_pct]
                .into_iter()
                .filter(|it| *it <= window.pct)
                .max();
            found.extend(passed.map(|threshold| Crossing::Meter {
                engine: meter.engine.clone(),
                window: window.name,
                threshold,
                pct: window.pct,
                resets_at: window.resets_at,
            }));
        }
    }
    found
}

fn contexts(ctx: &Context) -> Vec<Crossing> {
    let bound = Bound::find(ctx);
    let limits = &ctx.config.context;
    let mut found = Vec::new();
    for task in ctx.state().board.tasks.values() {
        for session in bound.read(ctx, task) {
            let Some(fill) = session.fill else { continue };
            let (Some(pct), Some(flag)) = (fill.pct, fill.flag) else { continue };
            let threshold =
                if flag == Flag::Rotate { limits.rotate_pct } else { limits.checkpoint_pct };
            found.push(Crossing::Context {
                task: task.slug.clone(),
                engine: session.transcript.engine,
                session: session.transcript.id,
                threshold,
                pct,
                tokens: fill.tokens,
            });
        }
    }
    found
}
