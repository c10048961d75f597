//! A verdict on a change, and its gate declaration.

use serde::Serialize;

use crate::cli::output::Report;
use crate::cli::page::{BAD, BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::words;
use crate::events::{Digest, LaneName, SeatName, Slug};
use crate::flows::lanes::Judged;
use crate::platform::git::Oid;
use crate::policy::argv::quote;
use crate::policy::lanes::{Findings, GateUse, QualityRun, Reason, Violation};

#[derive(Serialize)]
pub struct VerdictView {
    pub ok: bool,
    pub violations: Vec<Violation>,
    problems: Vec<String>,
    task: Option<Slug>,
    /// Those that were named, or else those that were touched.
    lanes: Vec<LaneName>,
    seat: Option<SeatName>,
    files: usize,
    permitted: Vec<String>,
    gates: Vec<GateUse>,
    quality: Vec<QualityRun>,
    against: String,
    base: Oid,
    commit: Oid,
    policy: Option<Digest>,
    policy_from: String,
    notes: Vec<String>,
    #[serde(skip)]
    details: Page,
}

impl VerdictView {
    pub fn new(
        Judged { scope, against, base, commit, policy, policy_from, notes, findings }: Judged,
        task: Option<Slug>,
    ) -> Self {
        let (ok, mut details) = (findings.ok(), faults(&findings));
        if let Some(permit) = task.as_ref().and_then(|task| permit_line(task, &findings)) {
            details.gap();
            details.labelled(BUSY, "next", &format!("mend it, or make an exception:\n{permit}"));
        }
        let Findings { files, lanes, seat, violations, permitted, problems, gates, quality } =
            findings;
        let lanes = if scope.lanes.is_empty() { lanes.into_iter().collect() } else { scope.lanes };
        Self {
            ok,
            violations,
            problems,
            task,
            lanes,
            seat,
            files,
            permitted,
            gates,
            quality,
            against,
            base,
            commit,
            policy,
            policy_from,
            notes,
            details,
        }
    }

    fn lane_names(&self) -> String {
        let names: Vec<&str> = self.lanes.iter().map(LaneName::as_str).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    }

    /// Markdown for a pull request.
    pub fn declaration(&self) -> String {
        let tick = |done: bool| if done { "- [x]" } else { "- [ ]" };
        let seat = self.seat.as_ref().map_or("none", SeatName::as_str);
        let policy =
            self.policy.map_or("none".to_owned(), |digest| format!("{:.12}", digest.to_string()));
        let mut lines = vec![
            "## Gate declaration\n".to_owned(),
            format!(
                "**{}** at {}. Lane: {}. Seat: {seat}. Policy: {policy}.\n",
                if self.ok { "Passed" } else { "Failed" },
                self.commit,
                self.lane_names()
            ),
            format!(
                "{} {} changed, {} out of bounds",
                tick(self.violations.is_empty()),
                words::count(self.files, "file"),
                self.violations.len()
            ),
        ];
        lines.extend(
            self.violations
                .iter()
                .map(|violation| format!("  - {}: {}", code(&violation.path), violation.rule)),
        );
        lines.extend(
            self.permitted.iter().map(|path| format!("  - {}: permitted by a person", code(path))),
        );
        lines.extend(self.gates.iter().map(|gate| {
            format!(
                "{} Capability {}: {}",
                tick(gate.passed == Some(true)),
                code(&gate.capability),
                gate_words(gate)
            )
        }));
        lines.extend(
            self.quality.iter().map(|run| {
                format!("{} {} {}", tick(run.passed()), code(&run.command), run.outcome())
            }),
        );
        lines.extend(
            self.problems.iter().map(|problem| format!("- [ ] {}", problem.replace('\n', " "))),
        );
        lines.join("\n")
    }
}

/// Inline code that no backtick or line break in the text can end.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace(['\n', '\r'], " "))
}

fn gate_words(gate: &GateUse) -> String {
    let files = words::count(gate.files, "file");
    match (gate.passed, gate.rating) {
        (None, _) => format!("{files}, not checked, as there is no --seat"),
        (_, None) => format!("{files}, and the seat is not rated"),
        (_, Some(rating)) => format!("{files}, and the seat is rated {rating}"),
    }
}

/// The command that settles the violations by a person's exception.
pub fn permit_line(task: &Slug, findings: &Findings) -> Option<String> {
    let permits: String = findings
        .violations
        .iter()
        .take(5)
        .map(|violation| format!(" --permit {}", quote(&violation.path)))
        .collect();
    // A permit mends no failed command, and is no way to jump the queue for a lane.
    let helps = findings.quality.iter().all(QualityRun::passed)
        && findings.violations.iter().all(|violation| violation.reason != Reason::LaneHeld);
    (helps && !permits.is_empty())
        .then(|| format!("lanelog land run {task}{permits} --reason \"...\""))
}

/// All that is wrong, each with its owner and what to do.
pub fn faults(findings: &Findings) -> Page {
    const LISTED: usize = 50;
    let mut page = Page::default();
    findings.problems.iter().for_each(|problem| page.labelled(BAD, "problem", problem));
    for violation in findings.violations.iter().take(LISTED) {
        page.line(styled(BAD, "✗ ").styled(BOLD, &violation.path));
        for (name, text) in
            [("rule", &violation.rule), ("owner", &violation.owner), ("to do", &violation.fix)]
        {
            page.field(name, plain(text));
        }
    }
    if findings.violations.len() > LISTED {
        page.line(styled(
            DIM,
            format!("and {} more; --json lists them all", findings.violations.len() - LISTED),
        ));
    }
    for run in findings.quality.iter().filter(|run| !run.passed()) {
        page.line(
            styled(BAD, "✗ ").styled(BOLD, &run.command).plain(format!(" {}", run.outcome())),
        );
        let lines: Vec<&str> = run.output.lines().collect();
        page.text("  │ ", &lines[lines.len().saturating_sub(30)..].join("\n"));
    }
    page
}

impl Report for VerdictView {
    fn page(&self) -> Page {
        let files = words::count(self.files, "changed file");
        let mut page = Page::from(match (self.ok, self.violations.len()) {
            (true, _) => styled(GOOD, "passed").plain(format!(": {files}, none out of bounds")),
            (false, strays) => {
                styled(BAD, "failed").plain(format!(": {files}, {strays} out of bounds"))
            }
        });
        self.task.iter().for_each(|task| page.field("task", plain(task)));
        page.field(
            "lane",
            plain(self.lane_names())
                .plain(self.seat.as_ref().map(|seat| format!(", seat {seat}")).unwrap_or_default()),
        );
        page.field(
            "base",
            plain(&self.against)
                .styled(DIM, format!(", {}..{}", self.base.short(), self.commit.short())),
        );
        page.field(
            "policy",
            if self.policy.is_some() {
                plain(format!("from {}", self.policy_from))
            } else {
                plain("none")
            },
        );
        for gate in &self.gates {
            let style = gate.passed.map_or(NOTE, |passed| if passed { GOOD } else { BAD });
            page.field(
                "gate",
                styled(style, &gate.capability).plain(format!(": {}", gate_words(gate))),
            );
        }
        self.quality.iter().filter(|run| run.passed()).for_each(|run| {
            page.field("quality", styled(GOOD, "passed").plain(format!(": {}", run.command)))
        });
        self.permitted.iter().for_each(|path| page.field("permit", plain(path)));
        self.notes.iter().for_each(|note| page.labelled(NOTE, "note", note));
        if !self.details.is_empty() {
            page.gap();
            page.append(self.details.clone());
        }
        page
    }
}
