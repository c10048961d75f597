//! The `comment` command.

use std::ffi::OsString;

use crate::cli::open;
use crate::cli::ui::input;
use crate::cli::ui::output::Output;
use crate::cli::ui::page::{BUSY, Page};
use crate::cli::ui::views::CommentView;
use crate::commands::comments::require_work;
use crate::effects::comments::{self, Side};
use crate::effects::diff::Span;
use crate::error::{Exit, Result};
use crate::policy::comments::Place;
use crate::runtime::{Caller, resolve};

/// Comment on lines of a task's work
///
/// The comment waits until `lanelog review TASK --send` hands it to the worker. While it is open,
/// the work does not land unattended.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  lanelog comment coupon api/price.py:2-3 \"Never go below zero\""
)]
pub struct Args {
    /// The task
    #[arg(value_name = "TASK")]
    name: String,
    /// The path from the repository's root, and the lines as the task's branch has them
    #[arg(value_name = "PATH:LINE[-LINE]")]
    place: Place,
    /// What to say; `-` reads stdin
    text: OsString,
    /// Count the lines in the file as it was before the task, to comment on some that it removes
    #[arg(long)]
    old: bool,
}

pub fn comment(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let text = input::message(args.text)?;
    let mut ctx = open(caller)?;
    let task = resolve::own_open_task(&ctx, &args.name)?;
    require_work(&task)?;
    let span = Span::of(&ctx, &task)?;
    let side = if args.old { Side::Old } else { Side::New };
    comments::add(&mut ctx, &task, &span, (&args.place, side), &text)?;
    if let Some(added) = CommentView::all(&ctx, &ctx.task(&task.id)?, &span)?.last() {
        out.item(added)?;
    }
    let mut page = Page::default();
    page.labelled(BUSY, "next", &format!("lanelog review {} --send", task.slug));
    out.page(&page)?;
    Ok(Exit::Ok)
}
