//! Gathers what a task's next job is told.

use super::boundary;
use crate::effects::gate;
use crate::error::Result;
use crate::events::{Field, JobId, Opinion, Text};
use crate::limits;
use crate::platform::files;
use crate::policy::brief::{FailedGate, PromptContext};
use crate::projections::{GateRun, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub fn story(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<PromptContext> {
    let (boundary, failed_validation) = boundary::tell(ctx, project, task)?;
    let (home, goal) = (ctx.home(), task.baton.text(Field::Goal));
    let red = task.work().gate.as_ref().filter(|run| run.is_red());
    let failed_gate = red.map(|run| failed_gate(ctx, project, task, run)).transpose()?;
    let own_gate = gate::own_gate(ctx, task)?.filter(|gate| !gate.folder.is_empty());
    Ok(PromptContext {
        brief: task
            .brief
            .map_or_else(|| Ok(goal.unwrap_or(&task.goal).to_string()), |brief| home.load(brief))?,
        feedback: task
            .work()
            .feedback
            .iter()
            .map(|feedback| home.load(*feedback))
            .collect::<Result<_>>()?,
        worked_on_before: task.work().writer.is_some()
            || task.work().entry.is_some()
            || (task.brief.is_none() && goal.is_none()),
        folder: task.options.as_ref().and_then(|order| order.folder.clone()),
        gate_in_folder: own_gate,
        boundary,
        failed_validation,
        failed_gate,
        blocked_by: task
            .work()
            .review
            .as_ref()
            .filter(|it| {
                it.verdict == Some(Opinion::Block) && Some(&it.commit) == task.work().tip.as_ref()
            })
            .map(|it| report(ctx, &it.job)),
        conflicts: task.work().conflict.iter().flat_map(|it| it.paths.clone()).collect(),
    })
}

fn failed_gate(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    run: &GateRun,
) -> Result<FailedGate> {
    let log = ctx.home().gate_log(&task.id, run.started.gate);
    let output = files::tail(&log, limits::LOG_TAIL_BYTES).replace('\0', "");
    let base = match project.tip_of_target(&task.target)? {
        Some(target) if project.repo.has(&run.started.commit)? => {
            project.fork(task, &run.started.commit, &target)?
        }
        _ => None,
    };
    let is_on_base = |it: &&GateRun| Some(&it.started.commit) == base.as_ref();
    Ok(FailedGate {
        what: run.detail().map(Text::to_string).unwrap_or_default(),
        unseen: gate::unseen_files(task, &output)?.iter().map(ToString::to_string).collect(),
        is_target_red: task
            .work()
            .target_gate
            .as_ref()
            .filter(is_on_base)
            .is_some_and(GateRun::is_red),
        output,
    })
}

pub(super) fn report(ctx: &Context, job: &JobId) -> String {
    files::tail(&ctx.home().job(job).output().last_message, limits::MESSAGE_BYTES).replace('\0', "")
}
