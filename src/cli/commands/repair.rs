//! The `repair` command.

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::diagnosis::{ProblemView, RepairView};
use crate::error::{Exit, Result};
use crate::runtime::{Caller, resolve};
use crate::tools::doctor;

/// Mend what `doctor` finds, and name what only you can decide
///
/// It finishes or undoes what a dead process left, takes over from a dead `go`, joins moved desks
/// up again, and frees what deleted ones held. It exits 5 if a problem is left.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog repair\n  lanelog repair coupon")]
pub struct Args {
    /// Only this task or desk
    name: Option<String>,
}

pub fn repair(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let (mut ctx, spinner) = open_for_work(caller)?;
    let only = args.name.as_ref().map(|name| resolve::task(&ctx, name)).transpose()?;
    let (attempts, left) = doctor::repair(&mut ctx, only.as_ref().map(|task| &task.id))?;
    drop(spinner);
    let repairs = Repairs {
        ok: left.problems.is_empty(),
        repairs: attempts.into_iter().map(RepairView::from).collect(),
        problems: left.problems.into_iter().map(ProblemView::from).collect(),
    };
    out.report(&repairs, if repairs.ok { Exit::Ok } else { Exit::Failed })
}

#[derive(Serialize)]
struct Repairs {
    ok: bool,
    repairs: Vec<RepairView>,
    /// The problems that are left.
    problems: Vec<ProblemView>,
}

impl Report for Repairs {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for repair in &self.repairs {
            repair.draw(&mut page);
        }
        for problem in &self.problems {
            let is_shown_above =
                self.repairs.iter().any(|repair| !repair.ok && repair.problem == problem.message);
            if !is_shown_above {
                problem.draw(&mut page);
            }
        }
        if page.is_empty() { plain("Nothing needs repair.").into() } else { page }
    }
}
