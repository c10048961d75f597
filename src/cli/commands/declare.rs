//! The `declare` command.

use serde::Serialize;

use super::validate::{PassOrFail, judge_desk, report_verdict};
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::Page;
use crate::cli::ui::views::VerdictView;
use crate::error::{Exit, Result};
use crate::runtime::Caller;

#[derive(Serialize)]
struct Declaration {
    #[serde(flatten)]
    verdict: VerdictView,
    markdown: String,
}

impl Report for Declaration {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.text("", &self.markdown);
        page
    }
}

impl PassOrFail for Declaration {
    fn passed(&self) -> bool {
        self.verdict.ok
    }
}

/// Print which checks a task's work has passed, as Markdown for a pull request
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog declare coupon")]
pub struct Args {
    /// A task or desk [default: the desk that you are in]
    name: Option<String>,
}

pub fn declare(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let judged = judge_desk(args.name.as_deref(), true, caller);
    report_verdict(
        judged.map(|verdict| Declaration { markdown: verdict.declaration.clone(), verdict }),
        out,
    )
}
