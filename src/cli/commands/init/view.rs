//! What `init` prints: the lanes, how well they fit history, the files written, and the gate's
//! trial.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, Page, plain, styled};
use crate::cli::ui::views::lanes::{LaneSummary, coverage, draw_backtest};
use crate::cli::ui::words::{count, duration};
use crate::effects::gate::trial::Trial;
use crate::events::LaneName;
use crate::platform::git::Branch;
use crate::policy::lanes::backtest::Backtest;
use crate::policy::lanes::lint;
use crate::tools::divide::init::{Action, Basis, Started, Written};

#[derive(Serialize)]
pub struct InitView {
    dry_run: bool,
    basis: Basis,
    commits: usize,
    lanes: Vec<LaneSummary>,
    zones: Vec<LaneName>,
    coverage: f64,
    backtest: Option<Backtest>,
    files: Vec<Written>,
    lane_file: String,
    trial: Option<TrialView>,
    /// The `config set` commands that the user may want to run.
    suggestions: Vec<String>,
}

#[derive(Serialize)]
struct TrialView {
    gate: String,
    target: Branch,
    passed: bool,
    detail: Option<String>,
    seconds: f64,
    log: PathBuf,
    #[serde(skip)]
    output: String,
}

impl From<Trial> for TrialView {
    fn from(Trial { gate, target, failure, took, log, output }: Trial) -> Self {
        Self {
            gate,
            target,
            passed: failure.is_none(),
            detail: failure,
            seconds: took.as_secs_f64(),
            log,
            output,
        }
    }
}

impl TrialView {
    fn draw(&self, page: &mut Page) {
        page.gap();
        let Some(detail) = &self.detail else {
            let took = duration(Duration::from_secs_f64(self.seconds));
            let passed = format!(
                "`{}` passes on a fresh checkout of {}, in {took}.",
                self.gate, self.target
            );
            return page.line(styled(GOOD, "✓ ").plain(passed));
        };
        page.line(
            styled(BAD, "✗ ")
                .plain(format!("The gate fails on a fresh checkout of {}: {detail}", self.target)),
        );
        page.text("  │ ", &self.output);
        page.line(styled(DIM, format!("  The whole log is {}", self.log.display())));
    }
}

impl InitView {
    pub fn new(
        Started { basis, commits, policy, tracked, lane_file, backtest, files }: Started,
        dry_run: bool,
        trial: Option<Trial>,
        suggestions: Vec<String>,
    ) -> Self {
        Self {
            lanes: LaneSummary::all(&policy),
            zones: policy.zones.iter().map(|it| it.name.clone()).collect(),
            coverage: coverage(&lint::lint(&policy, &tracked)),
            trial: trial.map(TrialView::from),
            suggestions,
            dry_run,
            basis,
            commits,
            backtest,
            files,
            lane_file,
        }
    }

    fn headline(&self) -> String {
        let split = format!(
            "{} and {}",
            count(self.lanes.len(), "lane"),
            count(self.zones.len(), "shared zone")
        );
        match self.basis {
            Basis::History => format!("Learned {split} from {}.", count(self.commits, "commit")),
            Basis::Layout if self.commits == 0 => format!("Made {split} from the layout alone."),
            Basis::Layout => format!(
                "Made {split} mostly from the layout: with {}, there is little history.",
                count(self.commits, "commit")
            ),
            Basis::Generic => format!("{split}, by layer. Edit them to suit your features."),
            Basis::Kept => format!("This repository has {split} already; --force replaces them."),
        }
    }
}

impl Report for InitView {
    fn page(&self) -> Page {
        let mut page = Page::default();
        if self.dry_run && self.basis != Basis::Kept {
            page.text("", &self.lane_file);
            page.gap();
        }
        page.line(plain(self.headline()));
        if !self.dry_run {
            page.table("  ", self.lanes.iter().map(LaneSummary::row).collect());
        }
        if self.basis != Basis::Generic {
            page.gap();
            page.line(plain(format!(
                "{}% of the tracked files are covered",
                (self.coverage * 100.0).floor()
            )));
        }
        if let Some(test) = &self.backtest {
            draw_backtest(&mut page, test, "commits, tried against lanes learned from older ones");
        }
        let file_row = |file: &Written| {
            let action = format!("{:?}", file.action).to_lowercase();
            vec![
                styled(if file.action == Action::Kept { DIM } else { GOOD }, action),
                plain(&file.path),
                plain(
                    file.saved_as.as_ref().map(|copy| format!("was: {copy}")).unwrap_or_default(),
                ),
            ]
        };
        page.section(
            if self.dry_run { "Files that a real run would write" } else { "Files" },
            self.files.iter().map(file_row).collect(),
        );
        if let Some(trial) = &self.trial {
            trial.draw(&mut page);
        }
        page.gap();
        let mut next = Vec::new();
        if self.files.iter().any(|file| file.action != Action::Kept) {
            next.push(if self.dry_run {
                "lanelog init"
            } else {
                "read lanes.yaml, edit it, and commit these files"
            });
        }
        next.extend(self.suggestions.iter().map(String::as_str));
        page.labelled(BUSY, "next", &next.join("\n"));
        page
    }
}
