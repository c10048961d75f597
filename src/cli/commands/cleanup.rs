//! The `cleanup` command.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BOLD, BUSY, Page, styled};
use crate::effects::desk::Unsaved;
use crate::error::{Exit, Result};
use crate::events::Slug;
use crate::platform::git::Branch;
use crate::runtime::{Caller, resolve};
use crate::workflows::cleanup;

/// Close a task and remove its desk, unless that would lose work
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog cleanup coupon\n  lanelog cleanup coupon --force")]
pub struct Args {
    /// A task or desk
    name: String,
    /// Remove it anyway: stop what runs there, and save its commits, edits and env files for
    /// `lanelog restore`
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
struct Cleaned {
    task: Slug,
    /// The desk's folder, if there was one.
    removed: Option<PathBuf>,
    /// The git ref that holds the saved work, if any was saved.
    saved: Option<String>,
    branch_kept: Option<Branch>,
    notes: Vec<String>,
}

impl Report for Cleaned {
    fn page(&self) -> Page {
        let removed = self
            .removed
            .as_ref()
            .map(|path| format!(", and its desk {} is removed", path.display()));
        let mut page = Page::from(
            styled(BOLD, &self.task).plain(" is closed").plain(removed.unwrap_or_default()),
        );
        for note in &self.notes {
            page.text("  ", note);
        }
        if self.saved.is_some() {
            page.gap();
            page.labelled(BUSY, "undo", &format!("lanelog restore {}", self.task));
        }
        page
    }
}

pub fn cleanup(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let task = resolve::own_task(&ctx, &args.name)?;
    let unsaved = if args.force { Unsaved::Save } else { Unsaved::Refuse };
    let removed = cleanup::clean_up(&mut ctx, &task.id, unsaved)?;
    drop(spinner);
    let cleaned = Cleaned {
        notes: removed.notes(),
        branch_kept: removed.branch_kept.and(task.branch().cloned()),
        task: task.slug,
        removed: removed.worktree,
        saved: removed.saved.map(|saved| saved.reference),
    };
    out.report(&cleaned, Exit::Ok)
}
