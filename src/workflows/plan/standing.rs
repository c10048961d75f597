//! How each task of a plan stands, from the ledger.

use std::collections::BTreeMap;

use crate::commands::admission;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::error::{Code, Result};
use crate::events::{BatonState, EndState, Outcome, Slug, TaskId, Text};
use crate::policy::lanes::clash;
use crate::policy::plan::{Graph, Plan};
use crate::projections::{PlanRun, Task};
use crate::runtime::Context;
use crate::workflows::driver;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Landed,
    Review,
    Running(Stage),
    /// It waits only for a slot or an engine.
    Ready,
    /// For a task that it depends on, or for a lane.
    Waiting(String),
    WaitsOnYou(String),
    Halted(Halt, Option<Outcome>, Option<Text>),
    /// By this task, which has failed or was stopped.
    Blocked(Slug),
}

/// Why nothing runs for a task that has begun, and is not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Failed,
    Stopped,
    /// By a death, a limit or a login: no fault of its own.
    CutOff,
    /// Its work is done, and is held up: in review when it is to land, in the land queue, or by a lane.
    Unlanded,
}

/// Whether the runner would start the task at this place again.
pub type Resumes<'a> = &'a dyn Fn(usize, Halt) -> bool;

/// A frozen plan, and what history has said of its tasks so far.
pub struct Roll {
    pub plan: Plan,
    pub graph: Graph,
    closed: BTreeMap<TaskId, Task>,
    /// For a member that was cleaned up, the task that `restore` has made of it.
    restored: BTreeMap<TaskId, TaskId>,
}

/// The plan as one moment of the ledger has it.
struct Scene<'a> {
    ctx: &'a Context,
    own: &'a Task,
    run: &'a PlanRun,
    land: bool,
}

impl Roll {
    pub fn load(ctx: &Context, own: &Task) -> Result<Self> {
        ctx.home().load_json(run_of(own)?.frozen.digest).map(Self::of)
    }

    pub fn of(plan: Plan) -> Self {
        Self { graph: Graph::of(&plan), plan, closed: BTreeMap::new(), restored: BTreeMap::new() }
    }

    /// The task that has this place, if it has begun. It is found only once `standings` has looked.
    pub fn member<'a>(&'a self, ctx: &'a Context, own: &Task, place: usize) -> Option<&'a Task> {
        let id = own.plan()?.members.get(&self.plan.tasks[place].key)?;
        let id = self.restored.get(id).unwrap_or(id);
        ctx.state().board.tasks.get(id).or(self.closed.get(id))
    }

    /// In the file's order.
    pub fn standings(
        &mut self,
        ctx: &Context,
        own: &Task,
        resumes: Resumes,
    ) -> Result<Vec<Standing>> {
        let scene = Scene {
            ctx,
            own,
            run: run_of(own)?,
            land: own.options.as_ref().is_some_and(|it| it.land),
        };
        self.recall(&scene)?;
        let begun = |place| {
            self.by_itself(&scene, place)
                .filter(|it| !matches!(it, Standing::Halted(halt, ..) if resumes(place, *halt)))
        };
        let mut standings: Vec<Option<Standing>> = (0..self.plan.tasks.len()).map(begun).collect();
        let running: Vec<usize> = (0..standings.len())
            .filter(|it| matches!(standings[*it], Some(Standing::Running(_))))
            .collect();
        for &place in &self.graph.order {
            if standings[place] == Some(Standing::Review) {
                let blocked = self
                    .by_dependencies(&scene, place, &standings)
                    .filter(|it| matches!(it, Standing::Blocked(_)));
                standings[place] = blocked.or(Some(Standing::Review));
            } else if standings[place].is_none() {
                let held_up = self
                    .by_dependencies(&scene, place, &standings)
                    .or_else(|| self.by_lanes(&scene, place, &running));
                standings[place] = Some(held_up.unwrap_or(Standing::Ready));
            }
        }
        Ok(standings.into_iter().flatten().collect())
    }

    /// Reads from history what has left the live state.
    fn recall(&mut self, Scene { ctx, run, own, .. }: &Scene) -> Result<()> {
        let (board, mut history) = (&ctx.state().board, None);
        for (key, member) in &run.members {
            let id = self.restored.get(member).unwrap_or(member).clone();
            if board.tasks.contains_key(&id) || self.closed.contains_key(&id) {
                continue;
            }
            let history = match &history {
                Some(open) => open,
                None => history.insert(ctx.history()?),
            };
            let Some(task) = history.task(&id)? else { continue };
            let was_discarded = task.work().landing.is_none() && task.work().former_desk.is_some();
            let named = if was_discarded { history.tasks_named(key)? } else { Vec::new() };
            if let Some(later) =
                named.iter().find(|it| it.project == own.project).filter(|it| it.task != id)
                && let Some(later) = history.task(&later.task)?
                && later.desk().into_iter().chain(&later.work().former_desk).any(|it| it.restored)
            {
                self.restored.insert(member.clone(), later.id.clone());
                self.closed.extend(
                    (!board.tasks.contains_key(&later.id)).then(|| (later.id.clone(), later)),
                );
            }
            self.closed.insert(id, task);
        }
        Ok(())
    }

    /// None if it has not begun.
    fn by_itself(&self, scene @ Scene { ctx, .. }: &Scene, place: usize) -> Option<Standing> {
        let standing = self.member(ctx, scene.own, place).map(|task| self.of_task(scene, task));
        match (standing, scene.run.given_up.get(&self.plan.tasks[place].key)) {
            (None | Some(Standing::Halted(..)), Some(why)) => {
                Some(Standing::Halted(Halt::Failed, None, Some(why.clone())))
            }
            (standing, _) => standing,
        }
    }

    fn of_task(&self, Scene { ctx, land, .. }: &Scene, task: &Task) -> Standing {
        let is_open = ctx.state().board.tasks.contains_key(&task.id);
        if task.baton.state == BatonState::Landed || (!is_open && task.work().landing.is_some()) {
            return Standing::Landed;
        } else if !is_open && task.work().former_desk.is_some() {
            return Standing::Halted(
                Halt::Failed,
                None,
                Some(Text::new("it was cleaned up, and had not landed")),
            );
        } else if task.baton.state == BatonState::Parked {
            return Standing::WaitsOnYou("it is parked".to_owned());
        }
        let (outcome, detail) = match TaskStatus::of(ctx, task.clone()).stage {
            Stage::Waiting(waiting) if driver::is_behind_a_person(ctx, task, &waiting) => {
                return Standing::WaitsOnYou(waiting.to_string());
            }
            // A driver that looks dead may only just have finished. Settling tells.
            Stage::Over(..) if task.driver.is_some() => return Standing::Running(Stage::Starting),
            Stage::Over(outcome, detail) => (outcome, detail),
            Stage::Idle(_) => (Outcome::Stopped, None),
            stage => return Standing::Running(stage),
        };
        let was_cut_off = matches!(task.work().writer_ending, Some((EndState::Lost, _)))
            || task.work().login_refused;
        let halt = match outcome {
            Outcome::Landed => return Standing::Landed,
            Outcome::Review | Outcome::Queued if !land => return Standing::Review,
            Outcome::Review | Outcome::Queued => Halt::Unlanded,
            _ if driver::met_only_claims(ctx, task, outcome) => Halt::Unlanded,
            Outcome::Stopped => Halt::Stopped,
            Outcome::Lost | Outcome::LimitHit | Outcome::Refused => Halt::CutOff,
            Outcome::EngineFailed if was_cut_off => Halt::CutOff,
            _ => Halt::Failed,
        };
        Standing::Halted(halt, Some(outcome), detail)
    }

    fn by_dependencies(
        &self,
        scene: &Scene,
        place: usize,
        standings: &[Option<Standing>],
    ) -> Option<Standing> {
        let (mut awaited, key) = (Vec::new(), |place: usize| &self.plan.tasks[place].key);
        for (other, standing) in
            self.graph.after(place).filter_map(|it| Some((it, standings[it].as_ref()?)))
        {
            match standing {
                Standing::Landed | Standing::Review => {}
                Standing::Halted(Halt::Failed | Halt::Stopped, ..) => {
                    return Some(Standing::Blocked(key(other).clone()));
                }
                Standing::Blocked(_) => return Some(standing.clone()),
                _ => awaited.push(key(other).as_str()),
            }
        }
        let verb = if scene.land { "land" } else { "finish" };
        (!awaited.is_empty())
            .then(|| Standing::Waiting(format!("for {} to {verb}", awaited.join(", "))))
    }

    /// Those that are held, and those that a `running` task is about to claim.
    fn by_lanes(
        &self,
        Scene { ctx, own, .. }: &Scene,
        place: usize,
        running: &[usize],
    ) -> Option<Standing> {
        let (wanted, begun) = (&self.plan.tasks[place], self.member(ctx, own, place));
        let is_of_its_stack = |holder: &Task| match begun {
            Some(task) => task.id == holder.id || ctx.state().board.share_a_stack(task, holder),
            None => self
                .graph
                .beneath(place)
                .into_iter()
                .any(|it| self.member(ctx, own, it).is_some_and(|it| it.id == holder.id)),
        };
        let behind = |holder: &Slug, what| format!("for {what}, which {holder} holds");
        let to_be_claimed = running.iter().map(|it| &self.plan.tasks[*it]).find_map(|other| {
            let what = clash(
                &wanted.scope,
                &Vec::from_iter(other.scope.lanes_to_claim()),
                &other.scope.allow,
            )?;
            Some(Standing::Waiting(behind(&other.key, what)))
        });
        to_be_claimed.or_else(|| {
            let mut holders =
                admission::holders_in_the_way(ctx.state(), &own.project, &wanted.scope);
            let (holder, what) = holders.find(|(holder, _)| !is_of_its_stack(holder))?;
            Some(match holder.driver.is_none() && driver::only_a_person_moves(ctx, holder) {
                true => Standing::WaitsOnYou(format!(
                    "to land or park {}, which holds {what}",
                    holder.slug
                )),
                false => Standing::Waiting(behind(&holder.slug, what)),
            })
        })
    }
}

pub(super) fn run_of(own: &Task) -> Result<&PlanRun> {
    own.plan().ok_or_else(|| Code::Usage.because(format!("{} is not a plan", own.slug)))
}
