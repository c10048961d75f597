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

/// Close a task and remove its desk, unless it has work that has not landed
///
/// Ignored files and the desk's database are kept for `lanelog restore`. Only untouched dependencies and
/// build output are deleted.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog cleanup coupon\n  lanelog cleanup coupon --force")]
pub struct Args {
    /// A task or desk
    name: String,
    /// Remove it anyway: stop what runs there, and save its commits and edits for `lanelog restore`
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
    /// The folder with the files that were set aside, if any are known to be there.
    set_aside: Option<PathBuf>,
    /// The desk's database, which is kept.
    database: Option<String>,
    notes: Vec<String>,
    #[serde(skip)]
    can_be_undone: bool,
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
        if self.can_be_undone {
            page.gap();
            page.labelled(BUSY, "undo", &format!("lanelog restore {}", self.task));
        }
        page
    }
}

pub fn cleanup(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let task = resolve::own_open_task(&ctx, &args.name)?;
    let unsaved = if args.force { Unsaved::Save } else { Unsaved::Refuse };
    let removed = cleanup::clean_up(&mut ctx, &task.id, unsaved)?;
    drop(spinner);
    let cleaned = Cleaned {
        notes: removed.notes(),
        can_be_undone: removed.has_kept_anything(),
        set_aside: Some(removed.set_aside.folder).filter(|_| !removed.set_aside.paths.is_empty()),
        database: removed.database,
        branch_kept: removed.branch_kept.and(task.branch().cloned()),
        task: task.slug,
        removed: removed.worktree,
        saved: removed.saved.map(|saved| saved.reference),
    };
    out.report(&cleaned, Exit::Ok)
}
