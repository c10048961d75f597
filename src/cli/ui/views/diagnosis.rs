//! What `doctor` found, and what `repair` did.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, Line, Page, plain, styled};
use crate::cli::ui::words;
use crate::tools::doctor::{Attempt, Check, Findings, Problem, Remedy};

#[derive(Serialize)]
struct ProblemView {
    check: Check,
    message: String,
    /// Whether `repair` can mend it.
    repairable: bool,
    hint: String,
}

impl From<Problem> for ProblemView {
    fn from(Problem { check, message, remedy, .. }: Problem) -> Self {
        let advice = if let Remedy::Person(advice) = remedy { Some(advice) } else { None };
        Self {
            check,
            message,
            repairable: advice.is_none(),
            hint: advice.unwrap_or_else(|| "lanelog repair".to_owned()),
        }
    }
}

/// `text` after the mark and the check's name, and then `more`, dimmed.
fn entry(page: &mut Page, ok: bool, check: Check, text: &str, more: &str) {
    let mark = if ok { styled(GOOD, "✓ ") } else { styled(BAD, "✗ ") };
    let lines = text.lines().map(plain).chain(more.lines().map(|line| styled(DIM, line)));
    let leads = [mark.plain(format!("{:<12}", check.to_string()))].into_iter();
    let leads = leads.chain(std::iter::repeat_with(|| plain(" ".repeat(14))));
    leads.zip(lines).for_each(|(lead, line): (Line, Line)| page.line(lead.then(line)));
}

impl ProblemView {
    fn draw(&self, page: &mut Page) {
        entry(
            page,
            false,
            self.check,
            &self.message,
            if self.repairable { "" } else { &self.hint },
        );
    }
}

#[derive(Serialize)]
struct CheckView {
    check: Check,
    ok: bool,
    notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    problems: Vec<ProblemView>,
    checks: Vec<CheckView>,
}

impl From<Findings> for Diagnosis {
    fn from(Findings { summaries, problems }: Findings) -> Self {
        let ran =
            summaries.iter().map(|(check, _)| *check).chain(problems.iter().map(|it| it.check));
        let view = |check: Check| CheckView {
            check,
            ok: problems.iter().all(|problem| problem.check != check),
            notes: summaries.iter().filter(|it| it.0 == check).map(|it| it.1.clone()).collect(),
        };
        let checks = ran.collect::<std::collections::BTreeSet<_>>().into_iter().map(view).collect();
        Self {
            ok: problems.is_empty(),
            checks,
            problems: problems.into_iter().map(Into::into).collect(),
        }
    }
}

impl Report for Diagnosis {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for CheckView { check, ok, notes } in &self.checks {
            entry(&mut page, true, *check, &if *ok { notes.join("\n") } else { String::new() }, "");
            self.problems.iter().filter(|it| it.check == *check).for_each(|it| it.draw(&mut page));
        }
        let repairable = self.problems.iter().filter(|problem| problem.repairable).count();
        if repairable > 0 {
            page.gap();
            page.labelled(
                BUSY,
                "next",
                &format!(
                    "lanelog repair   # mends {repairable} of {}",
                    words::count(self.problems.len(), "problem")
                ),
            );
        }
        page
    }
}

#[derive(Serialize)]
pub struct RepairView {
    check: Check,
    problem: String,
    ok: bool,
    /// What was done, or why it could not be.
    result: String,
}

impl From<Attempt> for RepairView {
    fn from((problem, done): Attempt) -> Self {
        let ok = done.is_ok();
        let result = done
            .unwrap_or_else(|error| format!("{error}\n{}", error.hint.clone().unwrap_or_default()));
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
        entry(page, self.ok, self.check, &self.problem, &self.result);
    }
}

#[derive(Serialize)]
pub struct Repairs {
    pub ok: bool,
    repairs: Vec<RepairView>,
    /// Those that are left.
    problems: Vec<ProblemView>,
}

impl Repairs {
    pub fn new(attempts: Vec<Attempt>, left: Findings) -> Self {
        let problems: Vec<ProblemView> = left.problems.into_iter().map(Into::into).collect();
        Self {
            ok: problems.is_empty(),
            repairs: attempts.into_iter().map(Into::into).collect(),
            problems,
        }
    }
}

impl Report for Repairs {
    fn page(&self) -> Page {
        let mut page = Page::default();
        self.repairs.iter().for_each(|repair| repair.draw(&mut page));
        let is_shown = |problem: &ProblemView| {
            self.repairs.iter().any(|it| !it.ok && it.problem == problem.message)
        };
        self.problems.iter().filter(|it| !is_shown(it)).for_each(|problem| problem.draw(&mut page));
        if page.is_empty() { plain("Nothing needs repair.").into() } else { page }
    }
}
