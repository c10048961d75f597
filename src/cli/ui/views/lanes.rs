//! What `init`, `divide` and `lanes` all say about lanes: their patterns, and how well they fit.

use serde::Serialize;

use crate::cli::ui::page::{GOOD, NOTE, Page, plain, styled};
use crate::events::LaneName;
use crate::policy::lanes::backtest::Backtest;
use crate::policy::lanes::lint::Lint;
use crate::policy::lanes::{Pattern, Policy};

#[derive(Serialize)]
pub struct LaneSummary {
    pub name: LaneName,
    allow: Vec<String>,
}

impl LaneSummary {
    pub fn all(policy: &Policy) -> Vec<Self> {
        let lanes = policy.lanes.iter();
        lanes.map(|lane| Self { name: lane.name.clone(), allow: texts(&lane.allow) }).collect()
    }
}

pub fn texts(patterns: &[Pattern]) -> Vec<String> {
    patterns.iter().map(Pattern::to_string).collect()
}

/// Returns the share of files that some pattern claims, from 0 to 1.
pub fn coverage(lint: &Lint) -> f64 {
    if lint.files == 0 {
        return 1.0;
    }
    (lint.files - lint.unclaimed.len()) as f64 / lint.files as f64
}

fn percent(part: usize, whole: usize) -> String {
    format!("{}%", part * 100 / whole.max(1))
}

/// Adds how well past commits fit the lanes. `which` follows the number of commits, to say which
/// were tried.
pub fn draw_backtest(page: &mut Page, test: &Backtest, which: &str) {
    let style = if test.fit * 10 >= test.commits * 7 { GOOD } else { NOTE };
    let fit = format!("{} of recent commits fit one lane", percent(test.fit, test.commits));
    page.line(styled(style, fit).plain(format!(" ({} {which})", test.commits)));
    if test.multi_file_commits > 0 {
        let share = percent(test.multi_file_fit, test.multi_file_commits);
        page.line(plain(format!("{share} of the commits that change several files fit one lane")));
    }
    if let Some(lane) = &test.busiest_lane {
        let share = percent(test.busiest_lane_commits, test.commits);
        page.line(plain(format!("{share} need the busiest lane, {lane}")));
    }
}
