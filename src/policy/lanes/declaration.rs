//! A verdict as Markdown, for a pull request.

use super::{Findings, GateUse};
use crate::events::{Digest, LaneName, SeatName};
use crate::platform::git::Oid;

pub struct Declaration<'a> {
    pub findings: &'a Findings,
    pub commit: &'a Oid,
    pub policy: Option<Digest>,
    pub lanes: &'a [LaneName],
}

impl Declaration<'_> {
    pub fn markdown(&self) -> String {
        let Findings { files, seat, violations, permitted, problems, gates, quality, .. } =
            self.findings;
        let tick = |done: bool| if done { "- [x]" } else { "- [ ]" };
        let names: Vec<&str> = self.lanes.iter().map(LaneName::as_str).collect();
        let lanes = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let verdict = if self.findings.ok() { "Passed" } else { "Failed" };
        let seat = seat.as_ref().map_or("none", SeatName::as_str);
        let policy = self.policy.map_or("none".to_owned(), |digest| digest.to_string());
        let commit = self.commit;

        let mut lines = vec![
            "## Gate declaration\n".to_owned(),
            format!(
                "**{verdict}** at {commit}. Lane: {lanes}. Seat: {seat}. Policy: {policy:.12}.\n"
            ),
            format!(
                "{} {} changed, {} out of bounds",
                tick(violations.is_empty()),
                file_count(*files),
                violations.len()
            ),
        ];
        for violation in violations {
            lines.push(format!("  - {}: {}", code(&violation.path), violation.rule));
        }
        for path in permitted {
            lines.push(format!("  - {}: permitted by a person", code(path)));
        }
        for gate in gates {
            let tick = tick(gate.passed == Some(true));
            lines.push(format!(
                "{tick} Capability {}: {}",
                code(&gate.capability),
                gate.in_words()
            ));
        }
        for run in quality {
            lines.push(format!("{} {} {}", tick(run.passed()), code(&run.command), run.outcome()));
        }
        for problem in problems {
            lines.push(format!("- [ ] {}", problem.replace('\n', " ")));
        }
        lines.join("\n")
    }
}

impl GateUse {
    pub fn in_words(&self) -> String {
        let files = file_count(self.files);
        match (self.passed, self.rating) {
            (None, _) => format!("{files}, not checked, as there is no --seat"),
            (_, None) => format!("{files}, and the seat is not rated"),
            (_, Some(rating)) => format!("{files}, and the seat is rated {rating}"),
        }
    }
}

fn file_count(files: usize) -> String {
    format!("{files} file{}", if files == 1 { "" } else { "s" })
}

/// Returns the text as inline code, which no backtick or line break in the text can end.
pub fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let pad = if longest > 0 { " " } else { "" };
    format!("{fence}{pad}{}{pad}{fence}", text.replace(['\n', '\r'], " "))
}
