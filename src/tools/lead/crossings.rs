//! Usage windows and sessions' contexts that are past a threshold. These are no events, so each
//! watcher remembers which ones it has told.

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
    /// Whether whoever was `told` that knows this already.
    pub fn is_covered_by(&self, told: &Self) -> bool {
        /// Two readings of one window differ a little on its reset.
        const DRIFT: Duration = Duration::from_secs(600);
        match (self, told) {
            (
                Self::Meter { engine, window, threshold, resets_at, .. },
                Self::Meter { engine: e, window: w, threshold: t, resets_at: r, .. },
            ) => {
                (engine, window) == (e, w)
                    && threshold <= t
                    && resets_at.zip(*r).is_none_or(|(new, old)| new.since(old) < DRIFT)
            }
            (
                Self::Context { session, threshold, .. },
                Self::Context { session: s, threshold: t, .. },
            ) => session == s && threshold <= t,
            _ => false,
        }
    }
}

/// Each with the highest threshold that it is past, from caches and transcripts alone.
pub fn standing(ctx: &Context) -> Vec<Crossing> {
    [meters(ctx), contexts(ctx)].concat()
}

fn meters(ctx: &Context) -> Vec<Crossing> {
    let (now, limits, mut found) = (Timestamp::now(), &ctx.config.thresholds, Vec::new());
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
    let (bound, limits, mut found) = (Bound::find(ctx), &ctx.config.context, Vec::new());
    for task in ctx.state().board.tasks.values() {
        for session in bound.read(ctx, task) {
            let Some((tokens, pct, flag)) =
                session.fill.and_then(|it| Some((it.tokens, it.pct?, it.flag?)))
            else {
                continue;
            };
            let threshold =
                if flag == Flag::Rotate { limits.rotate_pct } else { limits.checkpoint_pct };
            let (engine, session) = (session.transcript.engine, session.transcript.id);
            found.push(Crossing::Context {
                task: task.slug.clone(),
                engine,
                session,
                threshold,
                pct,
                tokens,
            });
        }
    }
    found
}
