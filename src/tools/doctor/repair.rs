//! Carries out remedies until none is left.

use super::{Findings, Problem, Remedy, examine, setup};
use crate::commands::tasks;
use crate::effects::desk::{self, Provisions, database, env_files, place, presence};
use crate::effects::registration;
use crate::error::Result;
use crate::events::TaskId;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::recovery;
use crate::recovery::shipments;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::driver;

/// A problem, and what was done about it or why that failed.
pub type Attempt = (Problem, Result<String>);

/// With `only`, other tasks are left as they are. Also returns what is still amiss.
pub fn repair(ctx: &mut Context, only: Option<&TaskId>) -> Result<(Vec<Attempt>, Findings)> {
    run(ctx, |problem| only.is_none_or(|id| problem.task.as_ref().is_none_or(|task| task == id)))
}

/// Only frees what dead processes hold.
pub fn recover_dead(ctx: &mut Context) -> Result<Vec<Attempt>> {
    Ok(run(ctx, |problem| {
        matches!(problem.remedy, Remedy::RecoverJob(_) | Remedy::RecoverTask(_))
    })?
    .0)
}

fn run(ctx: &mut Context, wanted: impl Fn(&Problem) -> bool) -> Result<(Vec<Attempt>, Findings)> {
    ctx.store.check_writable()?;
    let (mut attempts, mut ledger): (Vec<Attempt>, _) = (Vec::new(), Findings::default());
    setup::ledger(&ctx.caller, &mut ledger);
    if ctx.store.position().is_some() && ledger.problems.is_empty() {
        // A process may have appended a record, and died before moving HEAD.
        ctx.record(|_, _| Ok(Vec::new()))?;
    }
    loop {
        let mut findings = ledger.clone();
        examine(ctx, &mut findings);
        findings.problems.retain(&wanted);
        // One remedy can bring the next problem to light. None is tried twice, so this ends.
        let mut is_done = true;
        for problem in &findings.problems {
            if attempts.iter().all(|(tried, _)| tried.remedy != problem.remedy)
                && !matches!(problem.remedy, Remedy::Person(_))
            {
                attempts.push((problem.clone(), apply(ctx, &problem.remedy)));
                is_done = false;
            }
        }
        if is_done {
            let here = ctx.located().and_then(|it| ProjectRepo::of_folder(ctx, &it));
            here.iter().for_each(place::tidy_root);
            return Ok((attempts, findings));
        } else if !ledger.problems.is_empty() {
            ledger = Findings::default();
            setup::ledger(&ctx.caller, &mut ledger);
        }
    }
}

fn apply(ctx: &mut Context, remedy: &Remedy) -> Result<String> {
    let done = match remedy {
        Remedy::Person(_) => "nothing",
        Remedy::MendLedger => ctx.record(|_, _| Ok(Vec::new())).map(|()| "mended")?,
        Remedy::NoteMove => {
            registration::note_move(ctx).map(|()| "recorded, and its desks follow")?
        }
        Remedy::RecoverJob(job) => {
            match recovery::job(ctx, job, recovery::Orphans::End)
                .and_then(|()| ctx.job(job))?
                .ending
            {
                Some(_) => "its ending is recorded, and its work kept",
                None => "it had not started, and has a new supervisor",
            }
        }
        Remedy::RecoverTask(task) => return recover_task(ctx, task),
        Remedy::RecoverShipments => {
            shipments::recover(ctx).map(|()| "recorded as outcome unknown; nothing is run again")?
        }
        Remedy::TakeOver(task) => {
            driver::take_over(ctx, task).map(|()| "it carries on in the background")?
        }
        Remedy::Close(task) => ctx
            .record(|state, me| tasks::close(state, task, me))
            .map(|()| "closed; run its `go` again")?,
        Remedy::Rejoin(task) => {
            let (_turn, task) = (recovery::take_turn(ctx)?, ctx.task(task)?);
            presence::rejoin(ctx, &ProjectRepo::of_project(ctx, &task.project)?, &task)
                .map(|_| "joined up again, with its files as they were")?
        }
        Remedy::Retire(task) => {
            let (slug, notes) = (
                ctx.task(task)?.slug,
                desk::retire_if_deleted(ctx, task)?.unwrap_or_default().notes(),
            );
            let said =
                [format!("its lanes and ports are freed; `lanelog restore {slug}` brings it back")];
            return Ok([&said[..], &notes].concat().join("\n"));
        }
        Remedy::RewriteEnv(task) => return rewrite_env(ctx, task),
        Remedy::RewriteLane(task) => {
            let task = ctx.task(task)?;
            let (name, text) = Provisions::of(ctx, &task)?.lane_file.unwrap_or_default();
            files::rewrite(&desk::worktree_of(&task)?.path.join(name), text.as_bytes())
                .map(|()| "written again")?
        }
        Remedy::DropDatabase(desk) => database::release(ctx, *desk).map(|()| "released")?,
    };
    Ok(done.to_owned())
}

fn recover_task(ctx: &mut Context, id: &TaskId) -> Result<String> {
    recovery::task(ctx, id)?;
    let task = ctx.task(id)?;
    let had_desk = task.work().former_desk.is_some();
    Ok(match (task.desk(), task.work().former_desk.clone().and_then(|desk| desk.saved)) {
        _ if ctx.state().queues.entry(id).is_some() => {
            "settled; it is still in the land queue".to_owned()
        }
        (None, _) if !had_desk && task.work().landing.is_some() => {
            "settled; it has landed".to_owned()
        }
        (None, _) if !had_desk && task.work().entry.is_some() => "settled".to_owned(),
        (Some(_), _) => "settled; the desk is whole".to_owned(),
        (None, Some(_)) => {
            format!("the desk is cleared; `lanelog restore {}` brings back what it held", task.slug)
        }
        (None, None) => "settled; the desk is gone".to_owned(),
    })
}

fn rewrite_env(ctx: &Context, id: &TaskId) -> Result<String> {
    let task = ctx.task(id)?;
    let given = Provisions::of(ctx, &task)?;
    let path = desk::worktree_of(&task)?.path.join(given.env_file.unwrap_or_default());
    let (copy, existed) =
        (ctx.home().task(id).join(format!("env-{}", Timestamp::now().compact())), path.exists());
    files::copy_if_small(&path, &copy, u64::MAX)?;
    env_files::write_block(&path, &given.variables)?;
    Ok(if existed {
        format!("written again; the file as it was is {}", copy.display())
    } else {
        "written again".to_owned()
    })
}
