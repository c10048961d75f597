//! Lists that are cut short when they are long.

use crate::cli::ui::page::{DIM, Line, Page, styled};

/// How many commits or files a card lists, so that it fits on one screen.
pub const LISTED: usize = 6;

/// Adds a field with a line for each of the first few values, and a count of the rest.
pub(super) fn listing(page: &mut Page, name: &str, lines: Vec<Line>) {
    let more = lines.len().saturating_sub(LISTED);
    for (index, line) in lines.into_iter().take(LISTED).enumerate() {
        page.field(if index == 0 { name } else { "" }, line);
    }
    if more > 0 {
        page.field("", styled(DIM, format!("and {more} more")));
    }
}

/// Keeps the first `limit` rows of a table, and replaces the rest with a count of them.
pub fn capped(mut rows: Vec<Vec<Line>>, limit: usize) -> Vec<Vec<Line>> {
    if rows.len() > limit {
        let more = rows.len() - limit;
        rows.truncate(limit);
        rows.push(vec![styled(DIM, format!("and {more} more; --json lists them all"))]);
    }
    rows
}
