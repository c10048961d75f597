//! A plan's runner. What it has tried is in the ledger, so a new one carries on where it died.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::engines::Engines;
use super::standing::run_of;
use super::{Halt, Roll, Standing, stack};
use crate::commands::plans;
use crate::effects::desk::place::DeskContext;
use crate::effects::job::Waiting;
use crate::effects::task_status::Stage;
use crate::error::{Code, Error, Exit, Result};
use crate::events::{
    BatonState, Digest, EngineName, Outcome, Pause, Scope, TaskId, TaskOptions, Text,
};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::git::Located;
use crate::platform::{child, signals};
use crate::policy::brief::Brief;
use crate::policy::plan::{Room, Slots};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::driver::{self, Go, Member};
use crate::workflows::stop;

/// How soon a death, a reset or a login is noticed. Everything else rings the bell.
const RECHECK: Duration = Duration::from_secs(1);

type Ending = (Outcome, Option<Text>);

/// Returns once nothing more can run. Ctrl-C stops the plan's tasks, and keeps their work.
pub fn run(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let (mut wakeup, mut recheck) = (ctx.wakeup(), Deadline::after(Duration::ZERO));
    let mut attend = |ctx: &mut Context| {
        let mut runner = Runner::new(ctx, id)?;
        loop {
            ctx.store.refresh()?;
            if recheck.passed() {
                child::reap();
                recovery::all(ctx)?;
                recheck = Deadline::after(RECHECK);
            }
            let version = run_of(&ctx.task(id)?)?.version;
            if version != runner.version {
                runner = Runner::new(ctx, id)?;
            }
            let ending = match signals::interrupted() {
                true => stop::members(ctx, id).map(|_| Some((Outcome::Stopped, None)))?,
                false => runner.turn(ctx)?,
            };
            let finish =
                |ending| ctx.record(|state, me| plans::finish(state, id, version, ending, me));
            match ending.map(finish) {
                None => wakeup.sleep(recheck.left()),
                Some(Err(_)) if run_of(&ctx.task(id)?)?.version != version => {}
                Some(finished) => return finished,
            }
        }
    };
    attend(ctx).map_err(|error| driver::give_up(ctx, id, error))
}

struct Runner {
    id: TaskId,
    version: u32,
    located: Located,
    project: ProjectRepo,
    roll: Roll,
    engines: Engines,
    /// How many desks the project has ports and `defaults.max_agents` for.
    most_desks: usize,
    /// The tasks that it has seen at work. If one of those stops or fails, that stands.
    seen: BTreeSet<usize>,
    /// Where each was sent, until its job says.
    sent_to: BTreeMap<usize, EngineName>,
    told: Vec<Standing>,
}

impl Runner {
    fn new(ctx: &Context, id: &TaskId) -> Result<Self> {
        let own = ctx.task(id)?;
        let project = ProjectRepo::of_project(ctx, &own.project)?;
        let desks =
            DeskContext::survey(ctx, &project, Some(&own.target), &Scope::default())?.policy.desks;
        let caps = desks
            .ports
            .values()
            .map(|range| range.len())
            .chain(desks.max_agents.map(|it| it.get() as usize));
        Ok(Self {
            id: id.clone(),
            version: run_of(&own)?.version,
            located: Located::from_dir(&project.root)?,
            roll: Roll::load(ctx, &own)?,
            engines: Engines::default(),
            most_desks: caps.min().unwrap_or(usize::MAX),
            seen: BTreeSet::new(),
            sent_to: BTreeMap::new(),
            told: Vec::new(),
            project,
        })
    }

    /// Starts one task, if one can start. That rings the bell for the next turn.
    fn turn(&mut self, ctx: &mut Context) -> Result<Option<Ending>> {
        let own = ctx.task(&self.id)?;
        let run = run_of(&own)?;
        let starts: Vec<u32> =
            self.roll.plan.tasks.iter().map(|task| run.starts_of(&task.key)).collect();
        let has_run = |place: usize| starts[place] > 0 || self.seen.contains(&place);
        let resumes = |place: usize, halt| match halt {
            Halt::CutOff => starts[place] <= limits::PLAN_RESTARTS,
            Halt::Unlanded => starts[place] == 0,
            Halt::Stopped => !has_run(place),
            Halt::Failed => run.frozen.retry && !has_run(place),
        };
        let standings = self.roll.standings(ctx, &own, &resumes)?;
        self.tell(ctx, &standings);
        if self.tidy(ctx, &own, &standings)? {
            return Ok(None);
        }
        self.engines.look_again();
        let has_room = self.desks(ctx, &own) < self.most_desks;
        if let Some((place, engine)) = self.next(ctx, &own, &standings, has_room)? {
            self.sent_to.extend(engine.map(|it| (place, it)));
            return self.start(ctx, &own, place).map(|()| None);
        }
        let pause = self.engines.pause().cloned().or_else(|| waits_for_room(&standings));
        self.note(ctx, &own, pause.as_ref())?;
        // One may still be clearing its desk, or have been taken out of the file.
        let is_untracked = |task: &Task| {
            task.baton.state == BatonState::Landed
                || self.roll.plan.tasks.iter().all(|it| it.key != task.slug)
        };
        let is_busy = ctx.state().members(&own).any(|it| it.driver.is_some() && is_untracked(it))
            || pause.is_some()
            || self.will_move(&standings);
        Ok((!is_busy).then(|| self.ending(&standings)))
    }

    /// The most urgent task that has a slot, and an engine if it needs one.
    fn next(
        &mut self,
        ctx: &Context,
        own: &Task,
        standings: &[Standing],
        has_room: bool,
    ) -> Result<Option<(usize, Option<EngineName>)>> {
        let (slots, graph) = (self.slots(ctx, own, standings)?, &self.roll.graph);
        let is_to_come = |place: &&usize| matches!(standings[**place], Standing::Waiting(_));
        let to_come = graph.order.iter().find(is_to_come).map_or(0, |place| graph.chain[*place]);
        // One that is queued too soon could take the slot of one that is still having its desk made.
        let is_settled = !standings.contains(&Standing::Running(Stage::Starting));
        for &place in graph.order.iter().filter(|it| standings[**it] == Standing::Ready) {
            let needs =
                if is_settled && graph.chain[place] >= to_come { Room::InLine } else { Room::Free };
            let has_desk = self.roll.member(ctx, own, place).is_some_and(|it| it.desk().is_some());
            let needs_no_worker = self
                .roll
                .member(ctx, own, place)
                .is_some_and(|it| has_desk && !it.work().job_due && it.work().writer.is_some());
            if slots.room() < needs || !(has_room || has_desk) {
                continue;
            } else if needs_no_worker
                && run_of(own)?.starts_of(&self.roll.plan.tasks[place].key) == 0
            {
                return Ok(Some((place, None)));
            }
            let engine = self.engines.choose(
                ctx,
                (&self.project, &own.target),
                &self.roll.plan.tasks[place],
            )?;
            if let Some(engine) = engine.filter(|it| slots.room_on(it) >= needs) {
                return Ok(Some((place, Some(engine))));
            }
        }
        Ok(None)
    }

    fn slots(&self, ctx: &Context, own: &Task, standings: &[Standing]) -> Result<Slots> {
        let own_cap = run_of(own)?.frozen.max_parallel.map_or(u32::MAX, |it| it.get());
        let mut slots = Slots::new(own_cap.min(ctx.config.wip.max_writers.get()) as usize);
        for (place, standing) in standings.iter().enumerate() {
            let written_by =
                || self.roll.member(ctx, own, place)?.work().writer.as_ref().map(|(_, it)| it);
            match (standing, written_by().or(self.sent_to.get(&place))) {
                (Standing::Running(Stage::Waiting(Waiting::Room(_) | Waiting::Lane { .. })), _) => {
                }
                (Standing::Running(_), Some(engine)) => {
                    slots.take(engine, ctx.config.slots_of(engine) as usize)
                }
                _ => {}
            }
        }
        Ok(slots)
    }

    /// Those that the project has, or is about to.
    fn desks(&self, ctx: &Context, own: &Task) -> usize {
        let tasks = ctx
            .state()
            .board
            .tasks
            .values()
            .filter(|it| it.project == own.project && it.plan().is_none());
        tasks.filter(|it| it.desk().is_some() || it.driver.is_some()).count()
    }

    fn start(&mut self, ctx: &mut Context, own: &Task, place: usize) -> Result<()> {
        let key = self.roll.plan.tasks[place].key.clone();
        let count = run_of(own)?.starts_of(&key) + 1;
        let is_passing = |error: &Error| {
            matches!(error.code, Code::NoEngine | Code::NoRoom | Code::Outdated)
                || error.code.exit() == Exit::Pending
        };
        match self.send(ctx, own, place) {
            // Another process is landing it. That is no try of ours.
            Err(error) if error.code == Code::TaskBusy => return Ok(()),
            Err(error) if !is_passing(&error) || count > limits::PLAN_RESTARTS => {
                let why = [error.to_string()]
                    .into_iter()
                    .chain(error.hint.filter(|_| error.code != Code::NameTaken))
                    .collect::<Vec<_>>()
                    .join("; ");
                self.give_up(ctx, place, Text::new(&why))?;
            }
            _ => {}
        }
        // Opening a new member has counted itself.
        if run_of(&ctx.task(&self.id)?)?.starts_of(&key) < count {
            ctx.record(|state, me| plans::restart(state, &self.id, key, me))?;
        }
        Ok(())
    }

    fn send(&self, ctx: &mut Context, own: &Task, place: usize) -> Result<()> {
        let planned = &self.roll.plan.tasks[place];
        let open = self
            .roll
            .member(ctx, own, place)
            .and_then(|it| ctx.state().board.tasks.get(&it.id))
            .cloned();
        let digest = Digest::of(planned.brief.as_bytes());
        let is_news = |task: &Task| {
            let has_failed = task.finish.as_ref().is_some_and(|it| it.outcome.exit() != Exit::Ok);
            has_failed
                && own.plan().iter().any(|it| it.frozen.retry)
                && task.brief != Some(digest)
                && !task.work().feedback.contains(&digest)
        };
        let is_same_scope = |task: &Task| {
            (&task.scope.lanes, &task.scope.allow) == (&planned.scope.lanes, &planned.scope.allow)
                && planned.scope.seat.is_none()
        };
        let go = Go {
            brief: open
                .as_ref()
                .is_none_or(is_news)
                .then(|| Brief::parse(planned.brief.clone().into_bytes()))
                .transpose()?,
            name: Some(planned.key.clone()),
            base: None,
            gate: None,
            scope: if open.as_ref().is_some_and(is_same_scope) {
                Scope::default()
            } else {
                planned.scope.clone()
            },
            order: TaskOptions {
                land: own.options.iter().any(|it| it.land),
                ..planned.order.clone()
            },
        };
        let member = match &open {
            Some(task) => Member::Open(task),
            None => Member::New {
                plan: &self.id,
                stack: stack::under(ctx, &self.project, (own, &self.roll), place)?,
            },
        };
        driver::start_member(ctx, (&self.located, &self.project), &go, member)
    }

    fn give_up(&self, ctx: &mut Context, place: usize, why: Text) -> Result<()> {
        let key = self.roll.plan.tasks[place].key.clone();
        ctx.record(|state, me| plans::give_up(state, &self.id, key, why, me))
    }

    /// Sees to what was left half done. True if that has changed anything.
    fn tidy(&mut self, ctx: &mut Context, own: &Task, standings: &[Standing]) -> Result<bool> {
        for (place, standing) in standings.iter().enumerate() {
            let uncleared = self
                .roll
                .member(ctx, own, place)
                .filter(|it| it.driver_lost && it.desk().is_some())
                .map(|it| it.id.clone());
            match (standing, uncleared) {
                (Standing::Running(_), _) => self.seen.extend([place]),
                (Standing::Halted(Halt::CutOff, _, why), _) => {
                    let why = Text::new(&format!(
                        "it kept being cut off: {}",
                        why.clone().unwrap_or_default()
                    ));
                    return self.give_up(ctx, place, why).map(|()| true);
                }
                (Standing::Landed, Some(task)) if took_over(ctx, &task)? => {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// A reading's figures change all the time, so only a new reset or a new fix is recorded.
    fn note(&self, ctx: &mut Context, own: &Task, pause: Option<&Pause>) -> Result<()> {
        let gist = |it: &Pause| (it.until, it.fix.is_some());
        if run_of(own)?.pause.as_ref().map(gist) == pause.map(gist) {
            return Ok(());
        } else if let Some(pause) = pause {
            let fix = pause.fix.as_ref().map(|it| format!("\n{it}")).unwrap_or_default();
            ctx.warn(format!("the plan waits {pause}{fix}"));
        }
        ctx.record(|state, me| plans::pause(state, &self.id, pause.cloned(), me))
    }

    /// Whether a task is at work, or waits for a lane that another process will free.
    fn will_move(&self, standings: &[Standing]) -> bool {
        let is_done =
            |place: usize| matches!(standings[place], Standing::Landed | Standing::Review);
        standings.iter().enumerate().any(|(place, standing)| match standing {
            Standing::Running(_) => true,
            Standing::Waiting(_) => self.roll.graph.after(place).all(is_done),
            _ => false,
        })
    }

    fn ending(&self, standings: &[Standing]) -> Ending {
        let count =
            |is_meant: fn(&Standing) -> bool| standings.iter().filter(|it| is_meant(it)).count();
        let failed = count(|it| matches!(it, Standing::Halted(Halt::Failed | Halt::Stopped, ..)));
        let (left, all) =
            (count(|it| !matches!(it, Standing::Landed | Standing::Review)), standings.len());
        let (outcome, detail) = match () {
            () if failed > 0 => {
                (Outcome::Error, format!("{failed} of {all} tasks failed or were stopped"))
            }
            () if standings.contains(&Standing::Ready) => (
                Outcome::Queued,
                format!(
                    "the project has room for {} desks: land or clean up some",
                    self.most_desks
                ),
            ),
            () if left > 0 => {
                (Outcome::Queued, format!("{left} of {all} tasks cannot go on without you"))
            }
            () if standings.contains(&Standing::Review) => return (Outcome::Review, None),
            () => return (Outcome::Landed, None),
        };
        (outcome, Some(Text::new(&detail)))
    }

    fn tell(&mut self, ctx: &Context, standings: &[Standing]) {
        let key = |place: usize| self.roll.plan.tasks[place].key.as_str();
        for (place, _) in
            self.told.iter().zip(standings).enumerate().filter(|(_, (then, now))| then != now)
        {
            let (ok, what) = match &standings[place] {
                Standing::Landed => (true, "landed".to_owned()),
                Standing::Review => (true, "is ready for review".to_owned()),
                Standing::Halted(Halt::Failed, _, why) => {
                    (false, format!("failed: {}", why.clone().unwrap_or_default()))
                }
                _ => continue,
            };
            ctx.tell(Progress::Step { ok, what: format!("{} {what}", key(place)) });
        }
        let done =
            standings.iter().filter(|it| matches!(it, Standing::Landed | Standing::Review)).count();
        let running: Vec<&str> = (0..standings.len())
            .filter(|it| matches!(standings[*it], Standing::Running(_)))
            .map(key)
            .collect();
        let now = if running.is_empty() {
            "waiting".to_owned()
        } else {
            format!("running {}", running.join(", "))
        };
        ctx.tell(Progress::Stage(format!("{done} of {} done; {now}", standings.len())));
        self.told = standings.to_vec();
    }
}

/// Hands a landed task to a new driver, which clears its desk. Whoever landed it may be doing that already.
fn took_over(ctx: &mut Context, task: &TaskId) -> Result<bool> {
    match driver::take_over(ctx, task) {
        Ok(()) => Ok(true),
        Err(error) if matches!(error.code, Code::TaskBusy | Code::Outdated) => Ok(false),
        Err(error) => Err(error),
    }
}

/// A task that has begun waits in its own job.
fn waits_for_room(standings: &[Standing]) -> Option<Pause> {
    let pauses = standings.iter().filter_map(|standing| match standing {
        Standing::Running(Stage::Waiting(Waiting::Room(it))) => {
            let fix =
                it.until.is_none().then(|| Text::new("`lanelog meter --fresh` says what it needs"));
            Some(Pause { reason: it.reason.clone(), until: it.until, fix })
        }
        _ => None,
    });
    pauses.min_by_key(|it| it.until)
}
