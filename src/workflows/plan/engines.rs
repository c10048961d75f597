//! Chooses an engine for a plan's next task, so that no desk is made for work that would only wait.

use std::collections::BTreeMap;
use std::time::Duration;

use super::repos::PlanRepo;
use crate::effects::usage::dispatch;
use crate::effects::usage::meter::Look;
use crate::error::Result;
use crate::events::{EngineName, Pause, Text};
use crate::platform::clock::{Deadline, Timestamp};
use crate::policy::plan::Planned;
use crate::policy::usage::{Blocker, Route, RouteRequest};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::workflows::driver;

/// Asking an engine for its usage starts its CLI, so the pause between tries doubles, up to this
/// length.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Just after a limit resets, an engine often cannot report its usage. The user is told of that only
/// after this many tries.
const QUIET_TRIES: u32 = 5;

#[derive(Default)]
pub(super) struct EngineChooser {
    /// The routing request for each combination of repository, lanes, seat and forced engine.
    requests: BTreeMap<String, RouteRequest>,
    /// The lists of candidate engines in which none can take work.
    outages: BTreeMap<Vec<EngineName>, Outage>,
    /// The engine that was chosen from each list of candidates during this turn of the runner.
    choices: BTreeMap<Vec<EngineName>, Option<EngineName>>,
    /// Why a task of this turn got no engine, if only a larger budget would give it one.
    pub over_budget: Option<Text>,
}

/// A time during which none of some candidate engines can take work.
struct Outage {
    pause: Pause,
    tries: u32,
    /// When to ask again, or `None` if only the reset of a limit will help.
    next_try: Option<Deadline>,
}

impl EngineChooser {
    /// Forgets which engines were chosen, so that the next choice goes by their current usage.
    pub fn forget_choices(&mut self) {
        self.choices.clear();
        self.over_budget = None;
    }

    /// Returns the engine that would take the task, or `None` if none can at present.
    pub fn choose(
        &mut self,
        ctx: &Context,
        PlanRepo { project, target, .. }: &PlanRepo,
        plan: &Task,
        task: &Planned,
    ) -> Result<Option<EngineName>> {
        let kind = to_json(&(
            &task.repo,
            &task.scope.lanes,
            &task.scope.seat,
            &task.order.engine,
            task.order.any_account,
        ));
        let request = self.requests.entry(kind).or_insert_with(|| {
            driver::route_request(ctx, project, &task.order, (target, &task.scope))
        });
        request.pinned.clone_from(&project.settings.engines);
        request.budgets = ctx.state().budgets_over(plan);
        let candidates = request.candidates(&ctx.config);
        if let Some(answer) = self.choices.get(&candidates) {
            return Ok(answer.clone());
        }
        let look = self.outages.get(&candidates).map_or(Look::IfDue, Outage::look);
        let (route, _) = dispatch::route(ctx, request, &candidates, look)?;
        if route.chosen.is_some() {
            self.outages.remove(&candidates);
        } else if route.is_over_budget() && route.next_reset().is_none() {
            self.outages.remove(&candidates);
            self.over_budget = Some(Text::new(&route.reason));
        } else if look != Look::Cached {
            let tries = self.outages.get(&candidates).map_or(0, |outage| outage.tries);
            self.outages.insert(candidates.clone(), Outage::new(&route, tries));
        }
        let engine = route.chosen.map(|chosen| chosen.engine);
        self.choices.insert(candidates, engine.clone());
        Ok(engine)
    }

    /// Returns why a task of this turn got no engine. A reason that the user can fix comes first.
    pub fn pause(&self) -> Option<&Pause> {
        let current =
            self.outages.iter().filter(|(candidates, _)| self.choices.contains_key(*candidates));
        current
            .map(|(_, outage)| &outage.pause)
            .min_by_key(|pause| (pause.fix.is_none(), pause.until))
    }
}

impl Outage {
    fn new(route: &Route, tries: u32) -> Self {
        let until = route.next_reset().map(|(_, at)| at);
        let needs_person = |blocker: &&Blocker| {
            blocker.is_signed_out()
                || (until.is_none() && (tries >= QUIET_TRIES || !blocker.is_unknown()))
        };
        let fix = route.blockers.iter().find(needs_person).map(|blocker| Text::new(&blocker.fix));
        let only_reset_helps = fix.is_none() && until.is_some_and(|at| at > Timestamp::now());
        let pause = Pause { reason: Text::new(&route.reason), until, fix };
        if only_reset_helps {
            return Self { pause, tries: 0, next_try: None };
        }
        let delay = Duration::from_secs(2 << tries.min(5)).min(LONGEST_PAUSE);
        Self { pause, tries: tries.saturating_add(1), next_try: Some(Deadline::after(delay)) }
    }

    /// Returns whether to ask the engines again. Between tries the cache is read, so that a reading
    /// which another process takes is still seen.
    fn look(&self) -> Look {
        let is_due = self
            .next_try
            .as_ref()
            .map_or(self.pause.until <= Some(Timestamp::now()), |deadline| deadline.passed());
        if is_due { Look::Dispatch } else { Look::Cached }
    }
}
