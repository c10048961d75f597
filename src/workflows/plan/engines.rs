//! Whether an engine can take a plan's next task, so that no desk is made for work that would only wait.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::Result;
use crate::events::{EngineName, Pause, Text};
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::git::Branch;
use crate::policy::plan::Planned;
use crate::policy::usage::{Blocker, Route, RouteRequest};
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::workflows::driver;

/// Asking an engine again starts its CLI, so the pauses double, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Just after a reset a reading often cannot be had. Only after this many tries is that worth a person's time.
const QUIET_TRIES: u32 = 5;

#[derive(Default)]
pub(super) struct Engines {
    /// For each boundary and forced engine.
    asks: BTreeMap<String, RouteRequest>,
    /// For each list of candidates.
    outages: BTreeMap<Vec<EngineName>, Outage>,
    answers: BTreeMap<Vec<EngineName>, Option<EngineName>>,
}

struct Outage {
    pause: Pause,
    tries: u32,
    /// None if only the reset will help.
    next_try: Option<Deadline>,
}

impl Engines {
    /// Forgets the answers so far.
    pub fn look_again(&mut self) {
        self.answers.clear();
    }

    pub fn choose(
        &mut self,
        ctx: &Context,
        (project, target): (&ProjectRepo, &Branch),
        task: &Planned,
    ) -> Result<Option<EngineName>> {
        let kind = to_json(&(&task.scope.lanes, &task.scope.seat, &task.order.engine));
        let ask = self
            .asks
            .entry(kind)
            .or_insert_with(|| driver::ask(ctx, project, &task.order, (target, &task.scope)));
        let candidates = ask.candidates(&ctx.config);
        if let Some(answer) = self.answers.get(&candidates) {
            return Ok(answer.clone());
        }
        let look = self.outages.get(&candidates).map_or(Look::IfDue, Outage::look);
        let (route, _) = dispatch::route(ctx, ask, &candidates, look)?;
        if route.chosen.is_some() {
            self.outages.remove(&candidates);
        } else if look != Look::Cached {
            let tries = self.outages.get(&candidates).map_or(0, |it| it.tries);
            self.outages.insert(candidates.clone(), Outage::new(&route, tries));
        }
        Ok(self.answers.entry(candidates).or_insert(route.chosen.map(|it| it.engine)).clone())
    }

    /// Why a task that was asked about has no engine. What a person can mend comes first.
    pub fn pause(&self) -> Option<&Pause> {
        let current = self.outages.iter().filter(|(asked, _)| self.answers.contains_key(*asked));
        current.map(|(_, it)| &it.pause).min_by_key(|it| (it.fix.is_none(), it.until))
    }
}

impl Outage {
    fn new(route: &Route, tries: u32) -> Self {
        let until = route.next_reset().map(|(_, at)| at);
        let needs_person = |it: &&Blocker| {
            it.is_signed_out() || (until.is_none() && (tries >= QUIET_TRIES || !it.is_unknown()))
        };
        let fix = route.blockers.iter().find(needs_person).map(|it| Text::new(&it.fix));
        let next_try = (until.is_none() || fix.is_some() || until <= Some(Timestamp::now()))
            .then(|| Deadline::after(Duration::from_secs(2 << tries.min(5)).min(LONGEST_PAUSE)));
        let tries = if next_try.is_some() { tries.saturating_add(1) } else { 0 };
        Self { pause: Pause { reason: Text::new(&route.reason), until, fix }, tries, next_try }
    }

    /// In between, a reading that someone else takes is still seen.
    fn look(&self) -> Look {
        let is_due = self
            .next_try
            .as_ref()
            .map_or(self.pause.until <= Some(Timestamp::now()), |it| it.passed());
        if is_due { Look::Dispatch } else { Look::Cached }
    }
}
