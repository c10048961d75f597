//! The `board github` command.

use crate::cli::ui::output::Output;
use crate::cli::ui::views::{Cards, MirrorView};
use crate::error::{Exit, Result};
use crate::runtime::Caller;
use crate::tools::divide::{Workspace, github};

#[derive(clap::Subcommand)]
pub enum BoardCommand {
    /// Make GitHub's project board, labels and milestones from lanes.yaml; it is safe to run again
    #[command(
        after_help = "Examples:\n  lanelog board github --dry-run\n  lanelog board github --show"
    )]
    Github {
        /// List the project board's cards, with their fields
        #[arg(long, conflicts_with = "dry_run")]
        show: bool,
        /// Only say what would be made
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn board(
    &BoardCommand::Github { show, dry_run }: &BoardCommand,
    caller: &Caller,
    out: &mut Output,
) -> Result<Exit> {
    let workspace = Workspace::at(&caller.env, &caller.cwd)?;
    if show {
        return out.report(
            &Cards::from(github::cards(&workspace, &workspace.sources.load()?.backlog)?),
            Exit::Ok,
        );
    }
    out.report(&MirrorView { dry_run, mirrored: github::mirror(&workspace, dry_run)? }, Exit::Ok)
}
