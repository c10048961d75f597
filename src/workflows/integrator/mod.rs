//! Lands one batch from the head of the queue: stack it, gate it once, and bisect it if that is red.

mod clear;
pub mod stack;

use std::num::NonZeroUsize;

use clear::clear_for_dead_driver;
pub use clear::clear_landed_desk;

use crate::commands::integrators;
use crate::commands::landings::{self, BounceReason};
use crate::effects::gate::{self, Subject};
use crate::effects::land::advance::{self, Moved};
use crate::effects::land::layer::{self, Layer};
use crate::effects::land::lock;
use crate::effects::logged;
use crate::error::{Code, Result, Tolerate};
use crate::events::{Bounce, ProjectId, SessionId, TaskId, Text};
use crate::platform::git::Oid;
use crate::platform::signals;
use crate::projections::{GateKey, GateRun, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// How many times to start over when someone else moves the target during the gate.
const ROUNDS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Landed {
    Yes,
    /// It has left the queue.
    Bounced(Bounce, Text),
    /// Something of the user's is in the way, or the remote would not take it. It keeps its place.
    Blocked(Text),
    /// The target fails the gate by itself. It keeps its place.
    TargetRed(Text),
}

#[derive(Clone, Debug)]
pub struct LandResult {
    pub task: TaskId,
    pub landed: Landed,
}

pub(super) struct Integration<'a> {
    pub project: &'a ProjectRepo,
    pub project_id: &'a ProjectId,
    pub fates: Vec<LandResult>,
}

/// The error is the run that was red.
type Judged<T> = std::result::Result<T, Box<GateRun>>;

/// The gate that a tree has passed. None if there is no gate.
type Passed = Option<GateKey>;

#[derive(PartialEq, Eq)]
enum Round {
    Over,
    Again,
}

/// Returns what became of each entry that it came to. Those behind a culprit wait for the next batch.
pub fn integrate(
    ctx: &mut Context,
    project_id: &ProjectId,
    most: Option<NonZeroUsize>,
    session: Option<&SessionId>,
) -> Result<Vec<LandResult>> {
    // This process may have waited for hours, and it lands other people's entries too.
    ctx.reload_config()?;
    let project = ProjectRepo::of_project(ctx, project_id)?;
    let most = project.settings.land.largest_batch(most);
    ctx.record(|state, me| integrators::acquire(state, project_id, most, session.cloned(), me))?;
    let heartbeat = lock::Heartbeat::start(ctx, &project, project_id);
    let mut integration = Integration { project: &project, project_id, fates: Vec::new() };
    let done = integration.run(ctx);
    drop(heartbeat);
    let me = ctx.me.clone();
    done.and(lock::release(ctx, project_id, &me, None))?;
    for result in integration.fates.iter().filter(|result| result.landed == Landed::Yes) {
        clear_for_dead_driver(ctx, &project, &result.task);
    }
    Ok(integration.fates)
}

impl Integration<'_> {
    fn run(&mut self, ctx: &mut Context) -> Result<()> {
        for _ in 0..ROUNDS {
            // An entry that is withdrawn in mid-round outdates the stack.
            if self.round(ctx).tolerate(Code::Outdated)? == Some(Round::Over) {
                return Ok(());
            }
        }
        let Some(head) = self.members(ctx).into_iter().next() else { return Ok(()) };
        self.postpone(ctx, &head, None, Landed::Blocked, &format!("{} keeps moving", head.target))
    }

    /// Those of the batch that are still in the queue, in its order.
    fn members(&self, ctx: &Context) -> Vec<Task> {
        let state = ctx.state();
        let is_mine =
            |id: &&TaskId| state.custody.integrator_of(id).is_some_and(|it| it.process == ctx.me);
        let ids =
            state.queues.entries_of(self.project_id).map(|entry| &entry.task).take_while(is_mine);
        ids.filter_map(|id| state.board.tasks.get(id)).cloned().collect()
    }

    fn round(&mut self, ctx: &mut Context) -> Result<Round> {
        let members = self.members(ctx);
        let Some(head) = members.first() else { return Ok(Round::Over) };
        let names: Vec<&str> = members.iter().map(|task| task.slug.as_str()).collect();
        ctx.tell(Progress::Stage(format!("landing {} on {}", names.join(", "), head.target)));
        match advance::base(ctx, self.project, &head.target)? {
            Ok(base) => {
                let layers = self.stack(ctx, &members, &base)?;
                self.bisect(ctx, &layers, base)
            }
            Err(advance::NoBase::Gone) => {
                let detail = Text::new(&format!("{} is gone", head.target));
                self.bounce(
                    ctx,
                    head,
                    BounceReason { cause: Bounce::Missing, onto: None, detail, evidence: None },
                )
                .map(|()| Round::Over)
            }
            Err(advance::NoBase::Blocked(why)) => {
                self.postpone(ctx, head, None, Landed::Blocked, &why).map(|()| Round::Over)
            }
        }
    }

    /// Each part that passes lands at once, so the search goes on only in what is left.
    fn bisect(
        &mut self,
        ctx: &mut Context,
        mut layers: &[Layer],
        mut base: advance::Base,
    ) -> Result<Round> {
        let (mut red, mut is_base_green) = (None, false);
        while !layers.is_empty() {
            let (count, passed) = match self.search(ctx, layers, &mut red)? {
                Ok(green) => green,
                Err(run) => {
                    return self.blame(ctx, layers, &run, is_base_green).map(|()| Round::Over);
                }
            };
            let (green, rest) = layers.split_at(count);
            match advance::land(ctx, self.project, green, passed, &base)? {
                Moved::Yes => {
                    self.fates.extend(
                        green
                            .iter()
                            .map(|it| LandResult { task: it.task.id.clone(), landed: Landed::Yes }),
                    );
                    (base, layers, is_base_green) =
                        (base.at(&green[count - 1].part.to), rest, true);
                }
                Moved::Elsewhere => return Ok(Round::Again),
                // Only a later entry may be the one that meets the user's edits.
                Moved::Blocked(_) if count > 1 && !self.project.settings.land.push => {
                    (layers, red) = (&layers[..1], None)
                }
                Moved::Blocked(why) => {
                    return self
                        .postpone(ctx, &green[0].task, Some(&base.tip), Landed::Blocked, &why)
                        .map(|()| Round::Over);
                }
                Moved::Failed(objection) => {
                    return self.bounce(ctx, &green[0].task, objection).map(|()| Round::Over);
                }
            }
        }
        Ok(Round::Over)
    }

    /// How many layers from the bottom pass, or the run in which the first fails alone. `red` is the
    /// lowest stack that is known to fail, counted from above those that pass.
    fn search(
        &self,
        ctx: &mut Context,
        layers: &[Layer],
        red: &mut Option<(usize, Box<GateRun>)>,
    ) -> Result<Judged<(usize, Passed)>> {
        loop {
            let count = match red.take_if(|(height, _)| *height == 1) {
                Some((_, run)) => return Ok(Err(run)),
                None => red.as_ref().map_or(layers.len(), |(height, _)| height / 2),
            };
            match self.gate(ctx, &layers[..count])? {
                Ok(passed) => {
                    red.iter_mut().for_each(|(height, _)| *height -= count);
                    return Ok(Ok((count, passed)));
                }
                Err(run) => *red = Some((count, run)),
            }
        }
    }

    /// The run is recorded on the last entry, whose candidate the tree is.
    fn gate(&self, ctx: &mut Context, layers: &[Layer]) -> Result<Judged<Passed>> {
        let (Some(first), Some(last)) = (layers.first(), layers.last()) else {
            return Ok(Ok(None));
        };
        let subject = Subject {
            project: self.project,
            task: &last.task,
            commit: &last.part.to,
            base: &first.part.from,
        };
        match gate::for_landing(ctx, &subject)? {
            _ if signals::interrupted() => Err(logged::interrupted()),
            Some(run) if run.is_red() => Ok(Err(Box::new(run))),
            run => Ok(Ok(run.map(|run| run.key()))),
        }
    }

    /// The first layer is red on top of the target. It keeps its place if the target fails the
    /// project's gate too. A task's own gate is often meant to fail without the task.
    fn blame(
        &mut self,
        ctx: &mut Context,
        layers: &[Layer],
        run: &GateRun,
        is_base_green: bool,
    ) -> Result<()> {
        let Layer { task, part, .. } = &layers[0];
        let subject = Subject { project: self.project, task, commit: &part.to, base: &part.from };
        let blame = gate::blame(ctx, &subject, run, is_base_green)?;
        let fails_projects_gate =
            |run: &GateRun| self.project.settings.land.gate.is_some() && !run.passed_first();
        if let Some(own) =
            blame.red_target.filter(|own| fails_projects_gate(own) && fails_projects_gate(run))
        {
            let why = format!(
                "{} fails the gate by itself, so no entry is to blame: {}; see {}\nto let a mend go first: lanelog land enqueue MEND --first",
                task.target,
                own.detail().cloned().unwrap_or_default(),
                ctx.home().gate_log(&task.id, own.started.gate).display()
            );
            return layers.iter().try_for_each(|it| {
                self.postpone(ctx, &it.task, Some(&part.from), Landed::TargetRed, &why)
            });
        }
        layer::move_branch(ctx, self.project, &layers[0])?;
        let log = ctx.home().gate_log(&task.id, run.started.gate);
        let objection = BounceReason {
            cause: if blame.is_machines { Bounce::GateCouldNotRun } else { Bounce::Gate },
            onto: Some(part.from.clone()),
            detail: blame.detail,
            evidence: Some(Text::new(&log.to_string_lossy())),
        };
        self.bounce(ctx, task, objection)
    }

    pub(super) fn bounce(
        &mut self,
        ctx: &mut Context,
        task: &Task,
        objection: BounceReason,
    ) -> Result<()> {
        let landed = Landed::Bounced(objection.cause, objection.detail.clone());
        ctx.tell(Progress::Step {
            ok: false,
            what: format!("{} bounced: {}", task.slug, objection.detail),
        });
        ctx.record(|state, me| landings::bounce(state, &task.id, objection, me))?;
        self.fates.push(LandResult { task: task.id.clone(), landed });
        Ok(())
    }

    pub(super) fn postpone(
        &mut self,
        ctx: &mut Context,
        task: &Task,
        onto: Option<&Oid>,
        how: fn(Text) -> Landed,
        why: &str,
    ) -> Result<()> {
        ctx.record(|state, me| {
            landings::postpone(state, &task.id, onto.cloned(), Text::new(why), me)
        })?;
        self.fates.push(LandResult { task: task.id.clone(), landed: how(Text::new(why)) });
        Ok(())
    }
}
