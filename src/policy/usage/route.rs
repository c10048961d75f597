//! Which engine takes a piece of work. A pure function of the request, the meters and the time.

use super::request::RouteRequest;
use super::{Blocker, Cleared, Meter, Presence, Status, clearance};
use crate::error::{Code, Error};
use crate::events::EngineName;
use crate::platform::clock::Timestamp;
use crate::policy::config::Config;

#[derive(Clone, Debug)]
pub struct Route {
    pub chosen: Option<Cleared>,
    pub reason: String,
    pub blockers: Vec<Blocker>,
    /// Whether an engine that is installed was passed over.
    pub fallback_used: bool,
}

/// `meters` are the candidates', best first.
pub fn route(ask: &RouteRequest, meters: &[Meter], config: &Config, now: Timestamp) -> Route {
    let verdicts: Vec<_> =
        meters.iter().map(|meter| clearance::judge(ask, meter, config, now)).collect();
    let first = meters.iter().position(|meter| !matches!(meter.presence, Presence::Absent(_)));
    let rank = |(place, cleared): &(usize, &Cleared)| match cleared.status {
        Status::Ok => 0,
        // What it costs is not known, so it takes no work from a subscription that has room.
        Status::Unmetered => u8::from(Some(*place) != first),
        Status::Caution | Status::Handoff => 1,
        Status::Stop => 2,
        _ => 3,
    };
    let cleared = verdicts
        .iter()
        .enumerate()
        .filter_map(|(place, verdict)| Some((place, verdict.as_ref().ok()?)));
    let chosen = cleared.min_by_key(rank);
    let is_shown = |blocker: &&Blocker| first.is_none() || blocker.status != Status::Absent;
    let blockers: Vec<Blocker> =
        verdicts.iter().filter_map(|it| it.as_ref().err()).filter(is_shown).cloned().collect();
    let reason = match chosen {
        None => blockers.iter().map(|blocker| &*blocker.why).collect::<Vec<_>>().join("; "),
        Some((place, chosen)) => {
            let said = |verdict: &Result<Cleared, Blocker>| match verdict {
                Ok(cleared) => Some(cleared.summary.clone()),
                Err(blocker) => is_shown(&blocker).then(|| blocker.why.clone()),
            };
            match verdicts[..place].iter().filter_map(said).collect::<Vec<_>>().join("; ") {
                _ if ask.forced.is_some() => format!("{}, as asked", chosen.summary),
                none if none.is_empty() && ask.preferred.contains(&chosen.engine) => {
                    format!("{}, which the lane or seat prefers", chosen.summary)
                }
                none if none.is_empty() => {
                    format!("{}, the first choice for {}", chosen.summary, ask.kind)
                }
                passed => format!("{passed}; so {}", chosen.summary),
            }
        }
    };
    let fallback_used = chosen.is_some_and(|(place, _)| Some(place) != first);
    Route { chosen: chosen.map(|(_, chosen)| chosen.clone()), reason, blockers, fallback_used }
}

impl Route {
    /// The engine that has room soonest, and when.
    pub fn next_reset(&self) -> Option<(&EngineName, Timestamp)> {
        self.blockers
            .iter()
            .filter_map(|it| Some((&it.engine, it.until?)))
            .min_by_key(|(_, at)| *at)
    }

    pub fn refusal(&self) -> Error {
        let mut hints: Vec<String> =
            self.blockers.iter().map(|it| it.fix.clone()).filter(|fix| !fix.is_empty()).collect();
        hints.dedup();
        hints.extend(self.next_reset().map(|(engine, at)| {
            format!("--wait-for-reset queues it until {engine} resets, at {}", at.readable())
        }));
        let is_unready =
            |blocker: &Blocker| blocker.status == Status::Absent || blocker.is_signed_out();
        let (code, what) = match self.blockers.iter().all(is_unready) {
            true => (Code::NoEngine, "no engine is ready"),
            false => (Code::NoRoom, "no engine can take it"),
        };
        hints.extend((code == Code::NoEngine).then(|| "for any other command, set `engines.NAME.command` and pass --engine NAME\n`lanelog demo` needs no engine".to_owned()));
        code.because(format!("{what}: {}", self.reason)).hint(hints.join("\n"))
    }
}
