//! The result of checking a change against its lane, as `check`, `validate` and `declare` show it.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::lanes::LaneReport;
use crate::events::{Digest, LaneName, SeatName, Slug};
use crate::platform::git::Oid;
use crate::policy::argv::quote;
use crate::policy::lanes::{
    Declaration, Findings, GateUse, QualityRun, Reason, Violation, Widening,
};

#[derive(Serialize)]
pub struct VerdictView {
    pub ok: bool,
    pub violations: Vec<Violation>,
    problems: Vec<String>,
    task: Option<Slug>,
    /// The lanes that were named, or else the lanes that the change touches.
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
    /// Each fault, and what to do about it.
    #[serde(skip)]
    details: Page,
    /// The same result as Markdown, which `declare` prints.
    #[serde(skip)]
    pub declaration: String,
}

impl VerdictView {
    pub fn new(
        LaneReport { scope, against, base, commit, policy, policy_from, notes, findings }: LaneReport,
        task: Option<Slug>,
    ) -> Self {
        let ok = findings.ok();
        let mut details = faults(&findings);
        if let Some(task) = &task {
            let widen = widen_line("lanelog", task, "", &findings);
            let ways: Vec<String> = widen.into_iter().chain(permit_line(task, &findings)).collect();
            if !ways.is_empty() {
                details.gap();
                let next =
                    format!("mend it; or commit it, and let it through:\n{}", ways.join("\n"));
                details.labelled(BUSY, "next", &next);
            }
        }
        let lanes: Vec<LaneName> = if scope.lanes.is_empty() {
            findings.lanes.iter().cloned().collect()
        } else {
            scope.lanes
        };
        let declaration =
            Declaration { findings: &findings, commit: &commit, policy, lanes: &lanes }.markdown();
        let Findings { files, seat, violations, permitted, problems, gates, quality, .. } =
            findings;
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
            declaration,
        }
    }

    fn lane_names(&self) -> String {
        if self.lanes.is_empty() { "none".to_owned() } else { words::list(&self.lanes) }
    }
}

/// Returns the command that widens the task's boundary and carries on, if that would help. `lanelog` is
/// how the command starts, and `delivery` holds flags such as ` --land`.
pub fn widen_line(
    lanelog: &str,
    task: &Slug,
    delivery: &str,
    findings: &Findings,
) -> Option<String> {
    let Widening { lanes, allow, paths } = findings.widening.as_ref()?;
    let mut command = format!("{lanelog} go --name {task}");
    for lane in lanes {
        command += &format!(" --lane {lane}");
    }
    for pattern in allow {
        command += &format!(" --allow {}", quote(pattern));
    }
    // A name could hold a line break, which would end the comment.
    let what = match paths.as_slice() {
        [path] if !path.contains(char::is_control) => quote(path),
        _ => words::count(paths.len(), "more file"),
    };
    Some(format!("{command}{delivery}   # lets it change {what}"))
}

/// Returns the paths that a person would have to permit, if a permit would be enough.
pub fn paths_to_permit(findings: &Findings) -> Option<Vec<String>> {
    const MOST_PERMITS: usize = 50;
    // A permit cannot excuse a failed quality command, nor take a lane that another task holds. And
    // none is proposed for what the policy rules out in so many words.
    let is_hopeless = |violation: &Violation| {
        matches!(violation.reason, Reason::LaneHeld | Reason::Denied | Reason::Forbidden)
    };
    let helps = findings.quality.iter().all(QualityRun::passed)
        && (1..=MOST_PERMITS).contains(&findings.violations.len())
        && !findings.violations.iter().any(is_hopeless);
    helps.then(|| findings.violations.iter().map(|violation| violation.path.clone()).collect())
}

/// Returns a `--permit` for each path, each after a space.
pub fn permit_flags(paths: &[String]) -> String {
    // After a space, a path that starts with a dash would be taken for a flag.
    let separator = |path: &str| if path.starts_with('-') { '=' } else { ' ' };
    paths.iter().map(|path| format!(" --permit{}{}", separator(path), quote(path))).collect()
}

/// Returns the command that lands the work despite its violations, if a permit would be enough.
fn permit_line(task: &Slug, findings: &Findings) -> Option<String> {
    let permits = permit_flags(&paths_to_permit(findings)?);
    Some(format!("lanelog land run {task}{permits} --reason \"...\""))
}

/// Lists everything that the check found wrong, each with its owner and what to do.
pub fn faults(findings: &Findings) -> Page {
    const LISTED: usize = 50;
    let mut page = Page::default();
    for problem in &findings.problems {
        page.labelled(BAD, "problem", problem);
    }
    for violation in findings.violations.iter().take(LISTED) {
        page.line(styled(BAD, "✗ ").styled(BOLD, &violation.path));
        page.field("rule", plain(&violation.rule));
        page.field("owner", plain(&violation.owner));
        page.field("to do", plain(&violation.fix));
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
        let headline = if self.ok {
            styled(GOOD, "passed").plain(format!(": {files}, none out of bounds"))
        } else {
            styled(BAD, "failed")
                .plain(format!(": {files}, {} out of bounds", self.violations.len()))
        };
        let mut page = Page::from(headline);
        page.optional_field("task", self.task.as_ref());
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
                styled(style, &gate.capability).plain(format!(": {}", gate.in_words())),
            );
        }
        for run in self.quality.iter().filter(|run| run.passed()) {
            page.field("quality", styled(GOOD, "passed").plain(format!(": {}", run.command)));
        }
        for path in &self.permitted {
            page.field("permit", plain(path));
        }
        for note in &self.notes {
            page.labelled(NOTE, "note", note);
        }
        if !self.details.is_empty() {
            page.gap();
            page.append(self.details.clone());
        }
        page
    }
}
