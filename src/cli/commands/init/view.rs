//! What `init` prints: the lanes, how well they fit history, the files written, and the gate's
//! trial.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, Page, plain, styled};
use crate::cli::ui::views::lanes::{LaneSummary, coverage};
use crate::cli::ui::words::{self, count, duration};
use crate::effects::gate::trial::Trial;
use crate::events::LaneName;
use crate::platform::git::Branch;
use crate::policy::lanes::backtest::Backtest;
use crate::policy::lanes::{Lane, Mode, Policy, Unowned, lint};
use crate::tools::divide::init::{Action, Basis, Holds, Started, Written};

/// This many of a lane's patterns are shown. The lane file has the rest.
const SHOWN_PATTERNS: usize = 2;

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
    #[serde(skip)]
    policy: Policy,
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
            policy,
        }
    }

    fn headline(&self) -> String {
        let lanes = count(self.lanes.len(), "lane");
        let commits = count(self.commits, "commit");
        match self.basis {
            Basis::History => format!("Learned {lanes} from what changed together in {commits}."),
            Basis::Layout if self.commits == 0 => format!("Made {lanes} from the layout alone."),
            Basis::Layout => {
                format!(
                    "Made {lanes} from the layout alone: with {commits}, there is little history."
                )
            }
            Basis::Generic => format!("Made {lanes}, by layer. Edit them to suit your features."),
            Basis::Kept => format!("This repository has {lanes} already; --force replaces them."),
        }
    }

    fn lane_row(&self, lane: &Lane) -> Vec<Line> {
        let has_the_rest =
            matches!(&self.policy.unowned, Unowned::Lane(name) if *name == lane.name);
        let mut paths = words::join(lane.allow.iter().take(SHOWN_PATTERNS), " ");
        if has_the_rest {
            paths = "whatever no other lane has".to_owned();
        } else if lane.allow.len() > SHOWN_PATTERNS {
            paths += &format!(" and {} more", lane.allow.len() - SHOWN_PATTERNS);
        }
        vec![styled(BOLD, &lane.name), styled(DIM, paths)]
    }

    fn draw_zones(&self, page: &mut Page) {
        for (mode, verb) in [(Mode::Open, "change"), (Mode::AppendOnly, "add to")] {
            let zones = self.policy.zones.iter().filter(|zone| zone.mode == mode);
            let names = words::join(zones.map(|zone| &zone.name), ", ");
            if !names.is_empty() {
                page.line(plain(format!("Every lane may {verb} these shared zones: {names}.")));
            }
        }
    }
}

/// The lanes that were tried are not those that were written, so none of them is named.
fn estimate(test: &Backtest) -> String {
    let percent = |part: usize| part * 100 / test.commits.max(1);
    format!(
        "Expect about {}% of changes to fit one lane, going by a trial on the latest {}.",
        percent(test.fit),
        count(test.commits, "commit")
    )
}

fn file_row(file: &Written) -> Vec<Line> {
    let action = format!("{:?}", file.action).to_lowercase();
    let purpose = match file.holds {
        Holds::Lanes => "who may change what",
        Holds::Config => "each desk's ports and URLs",
        Holds::Seat => "what this seat is trusted with",
        Holds::IgnoreRules => "keeps desks and drafts out of git",
    };
    let note = file.saved_as.as_ref().map_or(purpose.to_owned(), |copy| format!("was: {copy}"));
    vec![
        styled(if file.action == Action::Kept { DIM } else { GOOD }, action),
        plain(&file.path),
        styled(DIM, note),
    ]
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
            page.table("  ", self.policy.lanes.iter().map(|lane| self.lane_row(lane)).collect());
            self.draw_zones(&mut page);
        }
        if let Some(test) = self.backtest.as_ref().filter(|test| test.commits > 0) {
            page.line(plain(estimate(test)));
        }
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
                "read the lane file, edit it, and commit these files"
            });
        }
        next.extend(self.suggestions.iter().map(String::as_str));
        page.labelled(BUSY, "next", &next.join("\n"));
        page
    }
}
