//! The `undo` command.

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::input::said;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BUSY, Page, plain};
use crate::cli::ui::views::TaskView;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::events::{Outcome, TaskId, Text};
use crate::policy::argv::quote;
use crate::runtime::Caller;
use crate::workflows::undo;

/// Take a landed task off the target branch, and open it again with its work
///
/// A revert goes through the gate and the land queue, as the task `undo-TASK`. No history is
/// rewritten. If the revert fails, mend it like any task, and run this command again.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog undo coupon --reason \"It breaks gift cards\"")]
pub struct Args {
    /// A task that has landed
    #[arg(value_name = "TASK")]
    name: String,
    /// Why the work is taken off; this goes into the revert's message
    #[arg(long, value_parser = said)]
    reason: Option<String>,
}

#[derive(Serialize)]
struct UndoView {
    /// The task that reverts the landing. There is none if the work was off the target already.
    revert: Option<TaskView>,
    /// The task as it is open again. There is none until the revert has landed.
    reopened: Option<TaskView>,
    #[serde(skip)]
    name: String,
    /// Whether the revert has failed a gate that it took over from the task.
    #[serde(skip)]
    failed_inherited_gate: bool,
}

impl Report for UndoView {
    fn page(&self) -> Page {
        let mut page = Page::default();
        if let Some(revert) = &self.revert {
            page.append(revert.page());
            if self.failed_inherited_gate {
                let other_gate = format!(
                    "lanelog go --name {} --gate COMMAND --land   # if that gate of {} tests the work itself",
                    revert.task, self.name
                );
                page.labelled(BUSY, "or", &other_gate);
            }
        }
        page.gap();
        if let Some(TaskView { task, .. }) = &self.reopened {
            page.line(plain(format!("{task} is open again, with its work.")));
            let next = format!(
                "lanelog diff {task}\nlanelog go --name {task} \"feedback\"\nlanelog go --name {task} --land"
            );
            page.labelled(BUSY, "next", &next);
        } else {
            let again = format!(
                "lanelog undo {}   # once the revert has landed, this opens the task again",
                quote(&self.name)
            );
            page.labelled(BUSY, "then", &again);
        }
        page
    }
}

pub fn undo(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let undone = undo::undo(&mut ctx, &args.name, args.reason.as_deref().map(Text::new).as_ref())?;
    drop(spinner);
    let status = |id: &TaskId| ctx.task(id).map(|task| TaskStatus::of(&ctx, task));
    let revert = undone.revert.as_ref().map(status).transpose()?;
    let reopened = undone.reopened.as_ref().map(status).transpose()?;
    let exit = revert.as_ref().map_or(Exit::Ok, |revert| revert.stage.exit());
    let view = UndoView {
        failed_inherited_gate: revert.as_ref().is_some_and(|revert| {
            revert.task.own_gate.is_some() && revert.stage.outcome() == Some(Outcome::GateFailed)
        }),
        revert: revert.map(|status| TaskView::in_full(&ctx, status)),
        reopened: reopened.map(|status| TaskView::in_full(&ctx, status)),
        name: args.name,
    };
    out.report(&view, exit)
}
