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
        let lanes = Some(self.lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty());
        let mut lines = vec![
            "## Gate declaration\n".to_owned(),
            format!(
                "**{}** at {}. Lane: {}. Seat: {}. Policy: {}.\n",
                if self.findings.ok() { "Passed" } else { "Failed" },
                self.commit,
                lanes.as_deref().unwrap_or("none"),
                seat.as_ref().map_or("none", SeatName::as_str),
                self.policy
                    .map_or("none".to_owned(), |digest| format!("{:.12}", digest.to_string())),
            ),
            format!(
                "{} {} changed, {} out of bounds",
                tick(violations.is_empty()),
                count(*files),
                violations.len()
            ),
        ];
        lines.extend(violations.iter().map(|it| format!("  - {}: {}", code(&it.path), it.rule)));
        lines.extend(
            permitted.iter().map(|path| format!("  - {}: permitted by a person", code(path))),
        );
        lines.extend(gates.iter().map(|it| {
            format!(
                "{} Capability {}: {}",
                tick(it.passed == Some(true)),
                code(&it.capability),
                it.in_words()
            )
        }));
        lines.extend(
            quality.iter().map(|run| {
                format!("{} {} {}", tick(run.passed()), code(&run.command), run.outcome())
            }),
        );
        lines
            .extend(problems.iter().map(|problem| format!("- [ ] {}", problem.replace('\n', " "))));
        lines.join("\n")
    }
}

impl GateUse {
    pub fn in_words(&self) -> String {
        let files = count(self.files);
        match (self.passed, self.rating) {
            (None, _) => format!("{files}, not checked, as there is no --seat"),
            (_, None) => format!("{files}, and the seat is not rated"),
            (_, Some(rating)) => format!("{files}, and the seat is rated {rating}"),
        }
    }
}

fn count(files: usize) -> String {
    format!("{files} file{}", if files == 1 { "" } else { "s" })
}

/// Inline code that no backtick or line break in the text can end.
pub fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace(['\n', '\r'], " "))
}
