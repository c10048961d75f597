//! The `validate` command.

use crate::cli::open_for_work;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::views::VerdictView;
use crate::effects::lanes::validate;
use crate::error::{Exit, Result};
use crate::runtime::{Caller, resolve};

/// Whatever keeps a verdict from being reached fails it, with the code that hooks take as blocking.
pub(super) fn verdict(view: Result<impl Verdict>, out: &mut Output) -> Result<Exit> {
    match view {
        Ok(view) => out.report(&view, if view.passed() { Exit::Ok } else { Exit::Usage }),
        Err(error) => {
            out.fail_with(&error, serde_json::json!({"ok": false, "violations": []}));
            Ok(Exit::Usage)
        }
    }
}

pub trait Verdict: Report {
    fn passed(&self) -> bool;
}

impl Verdict for VerdictView {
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

pub(super) fn judge_desk(name: Option<&str>, reuse: bool, caller: Caller) -> Result<VerdictView> {
    let (mut ctx, _spinner) = open_for_work(caller)?;
    let task =
        name.map_or_else(|| validate::task_here(&ctx), |name| resolve::open_task(&ctx, name))?;
    validate::desk(&mut ctx, &task, reuse, &std::env::temp_dir())
        .map(|judged| VerdictView::new(judged, Some(task.slug)))
}

pub fn validate(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    verdict(judge_desk(args.name.as_deref(), false, caller), out)
}
