//! The `doctor` command.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BUSY, Page};
use crate::cli::ui::views::diagnosis::{ProblemView, draw_entry};
use crate::cli::ui::words;
use crate::error::{Exit, Result};
use crate::runtime::Caller;
use crate::tools::doctor::{self, Check, Findings};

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

#[derive(Serialize)]
struct Diagnosis {
    ok: bool,
    problems: Vec<ProblemView>,
    checks: Vec<CheckView>,
}

#[derive(Serialize)]
struct CheckView {
    check: Check,
    ok: bool,
    notes: Vec<String>,
}

impl From<Findings> for Diagnosis {
    fn from(Findings { summaries, problems }: Findings) -> Self {
        let mut ran: BTreeSet<Check> = summaries.iter().map(|(check, _)| *check).collect();
        ran.extend(problems.iter().map(|problem| problem.check));
        let view = |check: Check| {
            let own = summaries.iter().filter(|(of, _)| *of == check);
            CheckView {
                check,
                ok: problems.iter().all(|problem| problem.check != check),
                notes: own.map(|(_, note)| note.clone()).collect(),
            }
        };
        Self {
            ok: problems.is_empty(),
            checks: ran.into_iter().map(view).collect(),
            problems: problems.into_iter().map(ProblemView::from).collect(),
        }
    }
}

impl Report for Diagnosis {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for CheckView { check, ok, notes } in &self.checks {
            if *ok {
                draw_entry(&mut page, true, *check, &notes.join("\n"), "");
            }
            for problem in self.problems.iter().filter(|problem| problem.check == *check) {
                problem.draw(&mut page);
            }
        }
        let repairable = self.problems.iter().filter(|problem| problem.repairable).count();
        if repairable > 0 {
            let all = words::count(self.problems.len(), "problem");
            page.gap();
            page.labelled(BUSY, "next", &format!("lanelog repair   # mends {repairable} of {all}"));
        }
        page
    }
}
