//! The `divide` command. `start` runs its first step too.

mod view;

use std::path::{Path, PathBuf};

use view::{DivisionView, Guided};

use super::intake::{IntakeArgs, IntakeView, exit};
use crate::cli::ui::output::{self, Output};
use crate::cli::ui::views::PlanView;
use crate::cli::{open, open_for_work};
use crate::error::{Exit, Result};
use crate::events::EngineName;
use crate::runtime::Caller;
use crate::tools::divide::intake::Intake;
use crate::tools::divide::{Workspace, draft, tickets};
use crate::workflows::plan::Source;

#[derive(clap::Args)]
pub(super) struct DraftArgs {
    /// Make the draft anew; a copy of the old one is kept
    #[arg(long)]
    redraft: bool,
    /// Draft from folders and file names alone, without git history, as in a shallow clone
    #[arg(long)]
    from_layout: bool,
}

#[derive(clap::Args)]
#[command(about = "Draft lanes from the tickets and history, and show what collides", long_about = None)]
#[command(
    after_help = "Examples:\n  lanelog divide\n  lanelog divide --confirm\n  lanelog divide --plan plan.yaml"
)]
pub struct Args {
    #[command(flatten)]
    intake: IntakeArgs,
    #[command(flatten)]
    draft: DraftArgs,
    /// Check the draft as you have edited it, and make it lanes.yaml
    #[arg(long, conflicts_with_all = ["redraft", "from_layout"], group = "writes")]
    confirm: bool,
    /// Write a plan of the tickets instead, in the lanes that the project has
    #[arg(long, value_name = "FILE", conflicts_with_all = ["redraft", "from_layout"], group = "writes")]
    plan: Option<PathBuf>,
    /// Replace a lanes.yaml or plan that is there; a copy is kept
    #[arg(long, requires = "writes")]
    force: bool,
}

pub fn divide(args: &Args, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let workspace = Workspace::at(&caller.env, &caller.cwd)?;
    let intake = args.intake.check(&workspace);
    if let Some(file) = &args.plan {
        for warning in
            tickets::write_plan(&workspace, &intake?, &caller.cwd.join(file), args.force)?
        {
            output::warn(&warning);
        }
        return show_plan(file, caller, out);
    }
    if !args.confirm {
        return guide(&workspace, &intake?, &args.draft, caller, out);
    }
    let division = draft::confirm(&workspace, intake.as_ref().ok(), args.force)?;
    if let Err(error) = intake {
        output::warn(&format!("the tickets were not checked against the new lanes: {error}"));
    }
    out.report(&DivisionView::new(division, true), Exit::Ok)
}

/// Reads back the plan that was just written, and prints how it would run.
fn show_plan(file: &Path, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller.clone())?;
    let view = PlanView::of_source(&ctx, &Source::File(file.to_owned())).map_err(|error| {
        error.hint(format!(
            "the plan was written to {}: correct it there, or add the missing lanes to lanes.yaml",
            file.display()
        ))
    })?;
    out.report(&view, Exit::Ok)
}

/// Prints how ready the tickets are and, if they are ready, drafts lanes from them.
pub(super) fn guide(
    workspace: &Workspace,
    intake: &Intake,
    args: &DraftArgs,
    caller: &Caller,
    out: &mut Output,
) -> Result<Exit> {
    // A draft is useful without the advisor's answer, so a failure here is only a warning.
    let mut advisor = |engine: &EngineName, brief| {
        let asked = open_for_work(caller.clone())
            .and_then(|(mut ctx, _spinner)| draft::ask_advisor(&mut ctx, engine, brief));
        if let Err(error) = &asked {
            output::warn(&format!("the advisor gave no answer: {error}"));
        }
        asked.ok()
    };
    let mut guided = Guided { intake: IntakeView::new(intake, None), division: None };
    if intake.may_go_on() {
        let division =
            draft::draft(workspace, intake, (args.redraft, args.from_layout), &mut advisor)?;
        guided.division = Some(DivisionView::new(division, false));
    }
    out.report(&guided, exit(intake))
}
