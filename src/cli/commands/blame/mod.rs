//! The `blame` command.

pub mod view;

use view::Blame;

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::error::{Exit, Result};
use crate::runtime::Caller;
use crate::tools::audit::blame;

/// Trace code back to its task, brief, engine, model and gate evidence, across any rebase
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanelog blame src/cart.rs:42\n  lanelog blame src/cart.rs\n  lanelog blame HEAD~2"
)]
pub struct Args {
    /// A file, one line of it, or a commit
    #[arg(value_name = "PATH[:LINE]|COMMIT")]
    what: String,
}

pub fn blame(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    out.report(&Blame::new(&ctx, blame::blame(&ctx, &args.what)?), Exit::Ok)
}
