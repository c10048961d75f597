//! How well lanes fit the commits of the past.

use crate::cli::ui::page::{GOOD, NOTE, Page, plain, styled};
use crate::policy::lanes::backtest::Backtest;

fn percent(part: usize, whole: usize) -> String {
    format!("{}%", part * 100 / whole.max(1))
}

/// `which` says what commits those are.
pub(super) fn draw_backtest(page: &mut Page, test: &Backtest, which: &str) {
    let style = if test.fit * 10 >= test.commits * 7 { GOOD } else { NOTE };
    page.line(
        styled(
            style,
            format!("{} of recent commits fit one lane", percent(test.fit, test.commits)),
        )
        .plain(format!(" ({} {which})", test.commits)),
    );
    if test.multi_file_commits > 0 {
        page.line(plain(format!(
            "{} of the commits that change several files fit one lane",
            percent(test.multi_file_fit, test.multi_file_commits)
        )));
    }
    let busiest = test.busiest_lane.as_ref().map(|lane| {
        format!(
            "{} need the busiest lane, {lane}",
            percent(test.busiest_lane_commits, test.commits)
        )
    });
    busiest.into_iter().for_each(|line| page.line(plain(line)));
}
