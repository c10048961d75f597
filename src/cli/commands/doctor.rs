//! The `doctor` command.

use crate::cli::ui::output::Output;
use crate::cli::ui::views::Diagnosis;
use crate::error::{Exit, Result};
use crate::runtime::Caller;
use crate::tools::doctor;

/// Check the repository, config, ledger, engines, desks, ports, processes and disk
///
/// It changes nothing, and exits 5 if it finds a problem.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog doctor")]
pub struct Args {}

pub fn doctor(_: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let diagnosis = Diagnosis::from(doctor::doctor(caller));
    out.report(&diagnosis, if diagnosis.ok { Exit::Ok } else { Exit::Failed })
}
