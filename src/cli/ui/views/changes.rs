//! A list of changed files.

use std::collections::BTreeMap;

use serde::Serialize;

use super::listing::listing;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, PLAIN, Page, plain, styled};
use crate::cli::ui::words;
use crate::platform::git::FileChange;
use crate::policy::lanes::Findings;

#[derive(Clone, Serialize)]
pub struct Changes {
    pub files: Vec<FileView>,
}

/// The counts are null for a binary file.
#[derive(Clone, Serialize)]
pub struct FileView {
    path: String,
    added: Option<u64>,
    removed: Option<u64>,
    /// Null where nothing bounds the work.
    in_lane: Option<bool>,
    /// The rule that it breaks.
    rule: Option<String>,
}

impl From<Vec<FileChange>> for Changes {
    fn from(files: Vec<FileChange>) -> Self {
        let view = |file: FileChange| {
            let (added, removed) = file.lines.unzip();
            FileView { path: file.path.to_string(), added, removed, in_lane: None, rule: None }
        };
        Self { files: files.into_iter().map(view).collect() }
    }
}

fn counts(added: u64, removed: u64) -> Line {
    styled(GOOD, format!(" +{added}")).styled(BAD, format!(" -{removed}"))
}

impl FileView {
    fn line(&self) -> Line {
        let size = self
            .added
            .zip(self.removed)
            .map_or_else(|| styled(DIM, " binary"), |(added, removed)| counts(added, removed));
        let mark = match (self.in_lane, &self.rule) {
            (_, Some(rule)) => styled(BAD, "  out of lane").plain(format!(": {rule}")),
            (Some(true), _) => styled(DIM, "  in lane"),
            _ => Line::default(),
        };
        plain(&self.path).then(size).then(mark)
    }
}

impl Changes {
    pub fn marked(mut self, findings: Option<&Findings>) -> Self {
        let Some(findings) = findings else { return self };
        let rules: BTreeMap<&str, &String> = findings
            .violations
            .iter()
            .map(|violation| (&*violation.path, &violation.rule))
            .collect();
        for file in &mut self.files {
            file.rule = rules.get(&*file.path).map(|rule| (*rule).clone());
            file.in_lane = Some(file.rule.is_none());
        }
        self
    }

    pub fn fields(&self, page: &mut Page) {
        page.field("changes", self.total());
        listing(page, "", self.files.iter().map(FileView::line).collect());
    }

    fn total(&self) -> Line {
        let sum = |lines: fn(&FileView) -> Option<u64>| self.files.iter().filter_map(lines).sum();
        match self.files.len() {
            0 => plain("none"),
            files => plain(words::count(files, "file") + ",")
                .then(counts(sum(|file| file.added), sum(|file| file.removed))),
        }
    }
}

impl Report for Changes {
    fn page(&self) -> Page {
        let mut page =
            Page::from(if self.files.is_empty() { plain("No changes.") } else { self.total() });
        self.files.iter().for_each(|file| page.line(plain("  ").then(file.line())));
        page
    }
}

pub fn patch_line(line: &str) -> Line {
    let styles =
        [("diff ", BOLD), ("+++ ", BOLD), ("--- ", BOLD), ("@@", BUSY), ("+", GOOD), ("-", BAD)];
    let style = styles.iter().find(|(start, _)| line.starts_with(start));
    styled(style.map_or(PLAIN, |(_, style)| *style), line)
}
