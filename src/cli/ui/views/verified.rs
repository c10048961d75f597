//! What `audit verify` found. The demo prints it too.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::words::{count, list};
use crate::events::{Digest, LedgerId};
use crate::tools::audit::{Audit, Checked, Problem};

#[derive(Serialize)]
pub struct Verified {
    pub ok: bool,
    records: u64,
    /// The hash of the last record of the unbroken chain.
    head: Option<Digest>,
    ledger: Option<LedgerId>,
    problems: Vec<Problem>,
    more_problems: u64,
    notes: Vec<String>,
    checked: Checked,
}

impl From<Audit> for Verified {
    fn from(Audit { last, problems, more_problems, notes, checked, .. }: Audit) -> Self {
        Self {
            ok: problems.is_empty(),
            records: last.as_ref().map_or(0, |last| last.seq),
            head: last.as_ref().map(|last| last.hash),
            ledger: last.map(|last| last.ledger),
            problems,
            more_problems,
            notes,
            checked,
        }
    }
}

impl Verified {
    /// Says what was checked besides the chain of hashes.
    fn extent(&self) -> String {
        let Checked { evidence, snapshot, landings, anchors, checkpoints } = self.checked;
        let mut parts = vec!["every invariant".to_owned()];
        if evidence > 0 {
            parts.push(count(evidence, "evidence digest"));
        }
        if snapshot {
            parts.push("the snapshot".to_owned());
        }
        if anchors > 0 {
            parts.push(format!("{} for {}", count(anchors, "anchor"), count(landings, "landing")));
        }
        if checkpoints > 0 {
            parts.push(count(checkpoints, "checkpoint"));
        }
        format!("checked: {}", list(parts))
    }
}

impl Report for Verified {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let records = count(self.records, "record");
        match (self.problems.first(), self.head) {
            (None, Some(head)) => {
                page.line(
                    styled(GOOD, "ledger verified")
                        .plain(format!(": {records} in one chain, head {:.12}", head.to_string())),
                );
                page.line(styled(DIM, self.extent()));
            }
            (None, None) => page.line(plain("The ledger is empty.")),
            (Some(first), _) => page.line(
                styled(BAD, "ledger does not verify")
                    .plain(format!(": the first bad record is {}", first.seq)),
            ),
        }
        for problem in &self.problems {
            page.labelled(BAD, "problem", &problem.message);
        }
        if self.more_problems > 0 {
            page.labelled(BAD, "problem", &format!("and {} more", self.more_problems));
        }
        for note in &self.notes {
            page.labelled(NOTE, "note", note);
        }
        if let Some(first) = self.problems.first() {
            page.labelled(BUSY, "hint", &first.hint);
        }
        page
    }
}
