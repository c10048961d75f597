//! The `intake` command.

use std::path::Path;

use crate::cli::ui::output::Output;
use crate::cli::ui::views::IntakeView;
use crate::error::{Exit, Result};
use crate::platform::env::Env;
use crate::tools::divide::Workspace;
use crate::tools::divide::intake::{self, Answers, Intake};

/// Check that the work is written down as tickets, and covers what the product is meant to do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog intake --take-as-is")]
pub struct IntakeArgs {
    /// Accept the tickets as the whole job, even if they seem incomplete
    #[arg(long)]
    take_as_is: bool,
    /// Forget an earlier --take-as-is
    #[arg(long)]
    fresh: bool,
}

impl IntakeArgs {
    pub fn check(&self, workspace: &Workspace) -> Result<Intake> {
        intake::intake(workspace, Answers { take_as_is: self.take_as_is, fresh: self.fresh })
    }
}

pub(super) fn exit(intake: &Intake) -> Exit {
    if intake.may_go_on() { Exit::Ok } else { Exit::Refused }
}

pub fn intake(args: &IntakeArgs, (env, cwd): (&Env, &Path), out: &mut Output) -> Result<Exit> {
    let intake = args.check(&Workspace::at(env, cwd)?)?;
    out.report(&IntakeView::new(&intake, Some("lanelog divide")), exit(&intake))
}
