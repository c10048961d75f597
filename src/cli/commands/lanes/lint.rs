//! The `lanes lint` command.

use serde::Serialize;

use super::NO_LANES;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::views::lanes::{coverage, draw_backtest};
use crate::cli::ui::views::listing::capped;
use crate::cli::ui::words::count;
use crate::error::Result;
use crate::platform::git::{Located, RepoPath};
use crate::policy::lanes::Policy;
use crate::policy::lanes::backtest::{self, Backtest, Crosser};
use crate::policy::lanes::lint::{self, Idle};

/// The most unowned files that the text lists.
const LISTED: usize = 10;

#[derive(Serialize)]
pub struct LintView {
    lanes: usize,
    zones: usize,
    files: usize,
    /// The share of files that a pattern claims, from 0 to 1.
    coverage: f64,
    unowned: Vec<String>,
    unmatched: Vec<Idle>,
    shadowed: Vec<Idle>,
    /// Why some of the unmatched patterns match nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    slips: Vec<String>,
    backtest: Option<Backtest>,
}

pub fn lint(policy: &Policy, located: &Located) -> Result<LintView> {
    let mut files = Vec::new();
    let mut backtest = None;
    if let Some(checkout) = &located.checkout {
        files = checkout.tracked()?;
        // A shallow clone's oldest commit seems to change every file, which would skew the test.
        if !located.repo.is_shallow() && checkout.head().is_ok_and(|head| head.is_some()) {
            backtest = Some(policy.backtest(&checkout.touched(backtest::COMMITS)?));
        }
    }
    let found = lint::lint(policy, &files);
    Ok(LintView {
        lanes: policy.lanes.len(),
        zones: policy.zones.len(),
        files: found.files,
        coverage: coverage(&found),
        unowned: found.unclaimed.iter().map(RepoPath::to_string).collect(),
        unmatched: found.unmatched,
        shadowed: found.shadowed,
        slips: policy.slips(&files),
        backtest,
    })
}

fn crosser_row(crosser: &Crosser) -> Vec<Line> {
    vec![
        plain(count(crosser.commits, "commit")),
        styled(BOLD, crosser.lane.as_ref().map_or("no lane", |lane| lane.as_str())),
        plain(&crosser.path),
    ]
}

fn idle_row(idle: &Idle) -> Vec<Line> {
    vec![
        styled(DIM, format!("line {}", idle.line)),
        plain(&idle.of),
        styled(BOLD, &idle.pattern),
        plain(idle.by.as_ref().map(|owner| format!("by {owner}")).unwrap_or_default()),
        // A table cuts only a row's last cell, so an empty one keeps the others whole.
        plain(""),
    ]
}

impl Report for LintView {
    fn page(&self) -> Page {
        if self.lanes == 0 {
            return plain(NO_LANES).into();
        }
        let style = if self.unowned.is_empty() { GOOD } else { NOTE };
        let percent = (self.coverage * 100.0).floor();
        let mut page = Page::from(
            plain(format!("{} and {}, ", count(self.lanes, "lane"), count(self.zones, "zone")))
                .styled(style, format!("coverage {percent}%"))
                .plain(format!(" of {}", count(self.files, "tracked file"))),
        );
        if let Some(test) = &self.backtest
            && test.commits > 0
        {
            draw_backtest(&mut page, test, "tried");
            let rows = test.crossers.iter().map(crosser_row).collect();
            page.section("Most often outside their commit's lane", rows);
        }
        let unowned = self.unowned.iter().map(|path| vec![plain(path)]).collect();
        page.section("Files that no lane owns", capped(unowned, LISTED));
        page.section("Patterns that match no file", self.unmatched.iter().map(idle_row).collect());
        let shadowed = self.shadowed.iter().map(idle_row).collect();
        page.section("Patterns that another always overrides", shadowed);
        for slip in &self.slips {
            page.labelled(NOTE, "note", slip);
        }
        page
    }
}
