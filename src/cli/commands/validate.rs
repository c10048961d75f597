//! The `validate` command, and the way of reporting a verdict that `check` and `declare` share.

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::views::VerdictView;
use crate::effects::lanes::validate;
use crate::error::{Exit, Result};
use crate::policy::lanes::Violation;
use crate::runtime::{Caller, resolve};

/// Prints a verdict. A check that fails, or that could not be made at all, exits 2, which is the
/// code that hooks take as blocking.
pub(super) fn report_verdict(view: Result<impl PassOrFail>, out: &mut Output) -> Result<Exit> {
    match view {
        Ok(view) => out.report(&view, if view.passed() { Exit::Ok } else { Exit::Usage }),
        Err(error) => {
            out.fail_with(&error, NoVerdict { ok: false, violations: Vec::new() });
            Ok(Exit::Usage)
        }
    }
}

/// The fields that a verdict's JSON has even when the check could not be made.
#[derive(Serialize)]
struct NoVerdict {
    ok: bool,
    violations: Vec<Violation>,
}

pub trait PassOrFail: Report {
    fn passed(&self) -> bool;
}

impl PassOrFail for VerdictView {
    fn passed(&self) -> bool {
        self.ok
    }
}

/// Check a desk as it is now: that its changes stay in its lane, and that the quality commands pass
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog validate coupon")]
pub struct Args {
    /// A task or desk [default: the desk that you are in]
    name: Option<String>,
}

/// Checks the named desk, or else the one that the caller is in. With `reuse`, a recorded result
/// for the same work stands in for running the quality commands again.
pub(super) fn judge_desk(name: Option<&str>, reuse: bool, caller: Caller) -> Result<VerdictView> {
    let (mut ctx, _spinner) = open_for_work(caller)?;
    let task = match name {
        Some(name) => resolve::open_task(&ctx, name)?,
        None => validate::task_here(&ctx)?,
    };
    let judged = validate::desk(&mut ctx, &task, reuse, &std::env::temp_dir())?;
    Ok(VerdictView::new(judged, Some(task.slug)))
}

pub fn validate(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    report_verdict(judge_desk(args.name.as_deref(), false, caller), out)
}
