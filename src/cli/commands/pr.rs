//! The `pr` command.

use crate::cli::open_for_work;
use crate::cli::ui::input::{self, FollowArgs, said};
use crate::cli::ui::output::Output;
use crate::cli::ui::views::TaskView;
use crate::commands::lanes;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::events::{BatonState, Text};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::{Caller, resolve};
use crate::workflows::driver::{self, Offer};
use crate::workflows::landing::drain::Permit;
use crate::workflows::pull_requests;

/// Check and test a task, push its branch, and open a pull request on GitHub, GitLab or Gitea
///
/// Run it again after more work, to push the new commits. It never force-pushes.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog pr coupon\n  lanelog pr coupon --follow --merge")]
pub struct Args {
    /// A task or desk
    name: String,
    #[command(flatten)]
    follow: FollowArgs,
    /// Return once it is pushed, and follow it in the background
    #[arg(long)]
    pub bg: bool,
    /// Push this file or folder although it is held for you, or is outside the task's lane; needs
    /// --reason, and may be repeated
    #[arg(long = "permit", value_name = "PATH", requires = "reason")]
    permits: Vec<String>,
    /// Why you use --permit; this is recorded
    #[arg(long, requires = "permits", value_parser = said)]
    reason: Option<String>,
}

pub fn pr(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let permit = args.reason.as_deref().map(|why| input::permit(&args.permits, Text::new(why)));
    let (mut ctx, spinner) = open_for_work(caller)?;
    recovery::all(&mut ctx)?;
    let offer = Offer { follow: args.follow.follows(), merge: args.follow.merge };
    let mut task = resolve::own_task(&ctx, &args.name)?;
    if !is_under_way(&task, &offer) {
        task = resolve::still_open(&ctx, task)?;
        if let Some(Permit { paths, reason }) = permit.transpose()? {
            ctx.record(|state, me| lanes::permit(state, &task.id, paths, reason, me))?;
        }
        driver::offer(&mut ctx, &task, offer)?;
    }
    if args.follow.follows() && !args.bg {
        pull_requests::wait(&mut ctx, &task.id)?;
    }
    drop(spinner);
    let status = TaskStatus::of(&ctx, ctx.task(&task.id)?);
    let exit = if status.stage.outcome().is_none() { Exit::Ok } else { status.stage.exit() };
    out.report(&TaskView::in_full(&ctx, status), exit)
}

/// Whether an earlier command that asked the same has gone on without its caller, who then only has to wait.
fn is_under_way(task: &Task, offer: &Offer) -> bool {
    let is_same = task.options.as_ref().is_some_and(|it| it.follow && it.merge == offer.merge);
    let has_ended = task.baton.state == BatonState::Landed && task.desk().is_none();
    offer.follow && is_same && (task.driver.is_some() || has_ended)
}
