//! Problems and repairs, as `doctor`, `repair` and `wt doctor` show them.

use serde::Serialize;

use crate::cli::ui::page::{BAD, DIM, GOOD, Page, plain, styled};
use crate::tools::doctor::{Attempt, Check, Problem, Remedy};

/// Adds a tick or a cross and the check's name, followed by `text`, and then by `more`, dimmed.
pub fn draw_entry(page: &mut Page, ok: bool, check: Check, text: &str, more: &str) {
    let mark = if ok { styled(GOOD, "✓ ") } else { styled(BAD, "✗ ") };
    let mut lead = mark.plain(format!("{:<12}", check.to_string()));
    for line in text.lines().map(plain).chain(more.lines().map(|line| styled(DIM, line))) {
        page.line(lead.then(line));
        lead = plain(" ".repeat(14));
    }
}

#[derive(Serialize)]
pub struct ProblemView {
    pub check: Check,
    pub message: String,
    /// Whether `repair` can mend the problem.
    pub repairable: bool,
    hint: String,
}

impl From<Problem> for ProblemView {
    fn from(Problem { check, message, remedy, .. }: Problem) -> Self {
        match remedy {
            Remedy::Person(hint) => Self { check, message, repairable: false, hint },
            _ => Self { check, message, repairable: true, hint: "lanelog repair".to_owned() },
        }
    }
}

impl ProblemView {
    pub fn draw(&self, page: &mut Page) {
        let advice = if self.repairable { "" } else { &self.hint };
        draw_entry(page, false, self.check, &self.message, advice);
    }
}

#[derive(Serialize)]
pub struct RepairView {
    check: Check,
    pub problem: String,
    pub ok: bool,
    /// What was done, or why it could not be.
    result: String,
}

impl From<Attempt> for RepairView {
    fn from((problem, done): Attempt) -> Self {
        let ok = done.is_ok();
        let result = match done {
            Ok(what) => what,
            Err(error) => format!("{error}\n{}", error.hint.as_deref().unwrap_or_default()),
        };
        Self {
            check: problem.check,
            problem: problem.message,
            ok,
            result: result.trim_end().to_owned(),
        }
    }
}

impl RepairView {
    pub fn draw(&self, page: &mut Page) {
        draw_entry(page, self.ok, self.check, &self.problem, &self.result);
    }
}
