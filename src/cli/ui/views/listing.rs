//! A labelled list that is cut short when it is long.

use crate::cli::ui::page::{DIM, Line, Page, styled};

/// How many commits or files a card lists, so that it fits on one screen.
pub const LISTED: usize = 6;

pub(super) fn listing(page: &mut Page, name: &str, lines: Vec<Line>) {
    let more = lines.len().saturating_sub(LISTED);
    for (index, line) in lines.into_iter().take(LISTED).enumerate() {
        page.field(if index == 0 { name } else { "" }, line);
    }
    if more > 0 {
        page.field("", styled(DIM, format!("and {more} more")));
    }
}
