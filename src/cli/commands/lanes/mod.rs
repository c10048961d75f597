//! The `lanes` command, which reads the policy in the main checkout. Each subcommand has a file.

mod codeowners;
mod lint;
mod list;
mod who;

use std::ffi::OsString;
use std::path::Path;

use crate::cli::ui::output::{self, Output};
use crate::effects::lanes::source;
use crate::error::{Exit, Result};
use crate::platform::env::Env;
use crate::platform::git::Located;
use crate::runtime::Caller;

const NO_LANES: &str = "There are no lanes, so nothing is owned. `lanelog init` proposes some.";

/// Look at the lanes: who owns what, and how well they fit
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs")]
pub enum Command {
    /// List the lanes and shared zones, and the tasks that hold them
    #[command(after_help = "Example:\n  lanelog lanes list")]
    List,
    /// Say who owns each path, and by which rule
    #[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs Cargo.lock")]
    Who {
        /// The paths to look up, which need not exist
        #[arg(required_unless_present = "stdin")]
        paths: Vec<OsString>,
        /// Read paths from stdin, one a line or ended by NUL
        #[arg(long)]
        stdin: bool,
    },
    /// Report which files no lane owns, how well recent commits fit the lanes, and which patterns have no effect
    #[command(after_help = "Example:\n  lanelog lanes lint")]
    Lint,
    /// Keep a block of GitHub's CODEOWNERS in step with the lanes; your own lines stay
    #[command(after_help = "Example:\n  lanelog lanes codeowners --owner @shop/leads")]
    Codeowners {
        /// The owner for lanes that name none of their own; may be repeated
        #[arg(long = "owner", value_name = "HANDLE", value_parser = codeowners::handle)]
        owners: Vec<String>,
        /// Write nothing, and exit 2 if the file is out of date
        #[arg(long)]
        check: bool,
    },
}

/// `caller` is None where there is no home, and so no task that could hold a lane.
pub fn lanes(
    command: Command,
    env: &Env,
    cwd: &Path,
    caller: Option<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    let located = Located::from_dir(cwd)?;
    let policy =
        source::in_main_checkout(&located.repo, &located.root, &source::layout(env)?)?.load()?;
    for note in &policy.notes {
        output::warn(note);
    }
    match command {
        Command::List => out.report(&list::list(&policy, &located, caller)?, Exit::Ok),
        Command::Who { paths, stdin } => {
            let paths = who::typed_paths(&paths, stdin)?;
            out.report(&who::Who::new(&policy, &located, cwd, paths)?, Exit::Ok)
        }
        Command::Lint => out.report(&lint::lint(&policy, &located)?, Exit::Ok),
        Command::Codeowners { owners, check } => {
            let report = codeowners::update(&policy, &located, &owners, check)?;
            out.report(&report, if report.ok { Exit::Ok } else { Exit::Usage })
        }
    }
}
