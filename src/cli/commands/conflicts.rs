//! The `conflicts` command.

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BOLD, Page, plain, styled};
use crate::cli::ui::views::ClashView;
use crate::cli::ui::words;
use crate::effects::conflicts;
use crate::error::{Exit, Result};
use crate::runtime::{Caller, project};

/// Show which desks would conflict with each other or with the target, uncommitted edits included
///
/// It touches no worktree or index, and exits 0 whatever it finds.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog conflicts")]
pub struct Args {}

pub fn conflicts(caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let mut found = Conflicts::default();
    if let Some(project) = project::current(&ctx)?
        && ctx.project(&project).is_ok()
    {
        let survey = conflicts::survey(&ctx, &project)?;
        let view = |clash| ClashView::new(&ctx, clash, survey.at);
        found.desks = survey.desks;
        found.conflicts = survey.clashes.into_iter().filter_map(view).collect();
    }
    out.report(&found, Exit::Ok)
}

#[derive(Default, Serialize)]
struct Conflicts {
    desks: usize,
    conflicts: Vec<ClashView>,
}

impl Report for Conflicts {
    fn page(&self) -> Page {
        if self.conflicts.is_empty() {
            let desks = words::count(self.desks, "desk");
            return plain(format!("No conflicts, among {desks} and the target.")).into();
        }
        let mut page = Page::default();
        for clash in &self.conflicts {
            page.line(styled(BOLD, &clash.task).plain(format!(" conflicts {}", clash.against())));
        }
        page
    }
}
