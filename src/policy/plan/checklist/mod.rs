//! Reads a Markdown checklist as a plan.
//!
//! Each unticked item is a task. Its brief is the item and the text under it, up to the next item or heading.
//! A checklist inside an unticked item is part of that brief.

mod structure;

use std::collections::{BTreeMap, BTreeSet};

use structure::{Item, Structure};

use super::file::{Outline, TaskEntry, Ticked, Written};
use crate::policy::text;
use crate::policy::yaml::{Field, Mistakes, Spot, Verbatim};

/// Returns None if the file is not text.
pub(super) fn read(bytes: &[u8], mistakes: &mut Mistakes) -> Option<Outline> {
    let Some(source) = text::decode(bytes) else {
        mistakes.add(Spot::START, "the file is not UTF-8 text", "save it as UTF-8");
        return None;
    };
    let source = source.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let structure = Structure::of(&source);
    let lines = Line::all(&source, &structure);
    let line_at = |offset: usize| lines.partition_point(|line| line.start <= offset) - 1;
    let title = |item: &Item| source[item.brief.start..].lines().next().unwrap_or_default().trim();
    let titles: BTreeSet<&str> = structure.items.iter().map(title).collect();

    let mut outline = Outline::default();
    let mut task_of_item = BTreeMap::new();
    for (index, item) in structure.items.iter().enumerate() {
        let first = line_at(item.brief.start);
        let end = lines.partition_point(|line| line.start < item.brief.end).max(first + 1);
        let mut entry = TaskEntry::default();
        let body = take_settings(&lines[first + 1..end], &titles, &mut entry);
        let brief = brief(title(item), &body, &item.context);
        if item.is_ticked {
            outline.ticked.push(Ticked { brief, tasks_before: outline.tasks.len() });
            continue;
        }
        let spot = lines[first].spot;
        entry.brief = Field::at(spot, Verbatim(brief));
        let follows = item.follows.iter().filter_map(|it| task_of_item.get(it).copied()).collect();
        task_of_item.insert(index, outline.tasks.len());
        outline.tasks.push(Written { spot, entry, follows });
    }

    for line in &lines {
        line.check(mistakes);
    }
    for offset in &structure.half_struck {
        let fix = "tick it, strike all of it out, or delete the struck-out words";
        mistakes.add(lines[line_at(*offset)].spot, "this item is only partly struck out", fix);
    }
    if structure.boxes.is_empty() && mistakes.found.is_empty() {
        let fix = "write each task as `- [ ] What to do`";
        mistakes.add(Spot::START, "the file has no checklist", fix);
    }
    Some(outline)
}

struct Line<'a> {
    start: usize,
    text: &'a str,
    spot: Spot,
    kind: LineKind,
}

#[derive(PartialEq)]
enum LineKind {
    Plain,
    /// Markdown finds a box on the line.
    Item,
    Literal {
        is_doubtful: bool,
    },
}

impl<'a> Line<'a> {
    fn all(source: &'a str, Structure { literal, boxes, .. }: &Structure) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut start = 0;
        for (text, line) in source.split('\n').zip(1..) {
            let end = start + text.len();
            let block = literal.get(literal.partition_point(|block| block.range.end <= start));
            let next_box = boxes.get(boxes.partition_point(|at| *at < start));
            let kind = match block.filter(|block| block.range.start < end) {
                Some(block) => LineKind::Literal { is_doubtful: block.is_doubtful },
                None if next_box.is_some_and(|at| *at < end) => LineKind::Item,
                None => LineKind::Plain,
            };
            lines.push(Self { start, text, spot: Spot { line, column: 1 }, kind });
            start = end + 1;
        }
        lines
    }

    fn indentation(&self) -> usize {
        self.text.len() - self.text.trim_start_matches([' ', '\t']).len()
    }

    /// Reports a line that looks like an unticked item, and is none.
    fn check(&self, mistakes: &mut Mistakes) {
        let is_marker = |c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+.)•#".contains(c);
        let text = self.text.trim_start_matches(is_marker);
        let inside = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let has_box = inside.is_some_and(|(mark, rest)| {
            let is_sign = mark.trim().len() <= 1 && !mark.contains(char::is_alphanumeric);
            is_sign && !rest.starts_with(['(', '['])
        });
        match self.kind {
            _ if !has_box && !text.starts_with('☐') => {}
            LineKind::Plain => {
                let fix = "start a task with `- [ ] `, and one that is done with `- [x] `";
                mistakes.add(self.spot, "this is not quite an item of a checklist", fix);
            }
            LineKind::Literal { is_doubtful: true } => {
                let fix = "indent it less, close the code block above, or leave a blank line after the tag above";
                mistakes.add(self.spot, "Markdown takes this item for code or HTML", fix);
            }
            _ => {}
        }
    }
}

/// Puts an item's settings into `entry`, and returns its other lines. What is indented under an item inside it
/// belongs to that one, and is only text.
fn take_settings<'a>(
    under: &'a [Line<'a>],
    titles: &BTreeSet<&str>,
    entry: &mut TaskEntry,
) -> Vec<&'a Line<'a>> {
    let mut body = Vec::new();
    let mut inner_item = None;
    for line in under {
        if !line.text.trim().is_empty() {
            inner_item = inner_item.filter(|indentation| line.indentation() > *indentation);
        }
        if line.kind == LineKind::Item {
            inner_item.get_or_insert(line.indentation());
        }
        let is_own = line.kind == LineKind::Plain && inner_item.is_none();
        if !(is_own && take_setting(line, titles, entry)) {
            body.push(line);
        }
    }
    body
}

/// Reads a line such as `after: schema`, and returns whether it was one. "After:" and "Allow:" also start
/// sentences, so a key with a capital counts only before an item's title, or before words with commas between them.
fn take_setting(line: &Line, titles: &BTreeSet<&str>, entry: &mut TaskEntry) -> bool {
    let text = line.text.trim_start_matches([' ', '\t', '-', '*', '+']);
    let Some((key, value)) = text.split_once(':') else { return false };
    let unquoted = |value: &str| value.trim().trim_matches(['`', '"']).to_owned();
    let value = value.trim();
    let is_names = value.split(", ").all(|item| !item.contains(' ')) && !value.is_empty();
    if key.contains(char::is_uppercase) && !is_names && !titles.contains(value) {
        return false;
    }
    let list = match key.to_lowercase().as_str() {
        "after" if titles.contains(value) => {
            entry.after.push(line.spot, value.to_owned());
            return true;
        }
        "repo" => {
            entry.repo = Field::at(line.spot, unquoted(value));
            return true;
        }
        "after" => &mut entry.after,
        "lane" => &mut entry.lane,
        "allow" => &mut entry.allow,
        _ => return false,
    };
    let value = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(value);
    for item in value.split(", ") {
        list.push(line.spot, unquoted(item));
    }
    true
}

/// An item such as "Write tests" means little without the headings above it, so they end its brief.
fn brief(title: &str, body: &[&Line], context: &[String]) -> String {
    let written = body.iter().filter(|line| !line.text.trim().is_empty());
    let margin = written.map(|line| line.indentation()).find(|width| *width > 0).unwrap_or(0);
    let mut brief = title.to_owned();
    for line in body {
        brief += "\n";
        brief += &line.text[line.indentation().min(margin)..];
    }
    let brief = brief.trim();
    if context.is_empty() || brief.is_empty() {
        return brief.to_owned();
    }
    format!("{brief}\n\nThis is listed under: {}", context.join(" > "))
}
