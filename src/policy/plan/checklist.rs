//! Reads a Markdown checklist as a plan.
//!
//! Each unticked item is a task. Its brief is the item and the text under it, up to the next item or heading.
//! A checklist inside an unticked item is part of that brief.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::file::{Outline, TaskEntry, Written};
use crate::policy::text;
use crate::policy::yaml::{Field, Mistakes, Spot, Verbatim};

/// An unticked item. Its offsets are in the file's text.
struct Item {
    /// The brief starts after the box.
    brief: Range<usize>,
    /// The item's own lines end here. Text that is not indented may follow.
    own_end: usize,
    follows: Option<usize>,
}

/// A list that the parser is inside.
struct OpenList {
    is_numbered: bool,
    /// The index of the list's latest task.
    latest: Option<usize>,
    item_end: usize,
}

#[derive(Default)]
struct Structure {
    items: Vec<Item>,
    /// Where each box is, ticked or not.
    boxes: Vec<usize>,
    /// The code, quotations and HTML, whose lines are only text.
    literal: Vec<Range<usize>>,
}

/// Returns None if the file is not text.
pub(super) fn read(bytes: &[u8], mistakes: &mut Mistakes) -> Option<Outline> {
    let Some(source) = text::decode(bytes) else {
        mistakes.add(Spot::START, "the file is not UTF-8 text", "save it as UTF-8");
        return None;
    };
    let source = source.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let structure = Structure::of(&source);
    let lines = Line::all(&source, &structure.literal);
    let mut outline = Outline::default();
    for item in &structure.items {
        let first = lines.partition_point(|line| line.start <= item.brief.start) - 1;
        let end = lines.partition_point(|line| line.start < item.brief.end).max(first + 1);
        let title = &lines[first].text[item.brief.start - lines[first].start..];
        let entry = entry(title, lines[first].spot, &lines[first + 1..end]);
        outline.tasks.push(Written { spot: lines[first].spot, entry, follows: item.follows });
    }
    for line in lines.iter().filter(|line| structure.is_mistyped_item(line)) {
        let fix = "start a task with `- [ ] `, and one that is done with `- [x] `";
        mistakes.add(line.spot, "this is not quite an item of a checklist", fix);
    }
    if outline.tasks.is_empty() && mistakes.found.is_empty() {
        let fix = "write each task as `- [ ] What to do`";
        mistakes.add(Spot::START, "the checklist has no unticked item", fix);
    }
    Some(outline)
}

impl Structure {
    fn of(source: &str) -> Self {
        let mut found = Self::default();
        let mut lists: Vec<OpenList> = Vec::new();
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TASKLISTS).into_offset_iter()
        {
            let is_in_task = found.items.last().is_some_and(|item| range.start < item.own_end);
            let is_literal = found.literal.last().is_some_and(|it| it.contains(&range.start));
            match event {
                _ if is_literal => {}
                Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::HtmlBlock) => {
                    found.literal.push(range);
                }
                Event::Start(Tag::List(first_number)) => {
                    let is_numbered = first_number.is_some();
                    lists.push(OpenList { is_numbered, latest: None, item_end: 0 });
                }
                Event::End(TagEnd::List(_)) => drop(lists.pop()),
                Event::Start(Tag::Item) if !is_in_task => {
                    found.end_brief(source, range.start);
                    if let Some(list) = lists.last_mut() {
                        list.item_end = range.end;
                    }
                }
                Event::Start(Tag::Heading { .. }) | Event::Rule if !is_in_task => {
                    found.end_brief(source, range.start);
                }
                Event::TaskListMarker(is_ticked) => {
                    found.boxes.push(range.start);
                    let title = source[range.end..].lines().next().unwrap_or_default();
                    if let Some(list) = lists.last_mut()
                        && !(is_ticked || is_in_task || is_struck_out(title))
                    {
                        let follows = list.latest.filter(|_| list.is_numbered);
                        list.latest = Some(found.items.len());
                        let brief = range.end..source.len();
                        found.items.push(Item { brief, own_end: list.item_end, follows });
                    }
                }
                _ => {}
            }
        }
        found
    }

    /// Ends the latest brief before the line that holds the offset `at`.
    fn end_brief(&mut self, source: &str, at: usize) {
        let at = source.len() - source[at..].trim_start().len();
        let line_start = source[..at].rfind('\n').map_or(0, |newline| newline + 1);
        if let Some(item) = self.items.last_mut() {
            item.brief.end = item.brief.end.min(line_start);
        }
    }

    /// Whether a line was meant as an item, as `-[ ] Do it` and `- [] Do it` were, and is none.
    fn is_mistyped_item(&self, line: &Line) -> bool {
        let is_marker = |c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+.)•".contains(c);
        let text = line.text.trim_start_matches(is_marker);
        let inside = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let looks_like_box = inside.is_some_and(|(mark, rest)| {
            ["", "-", "~", "/"].contains(&mark.trim()) && !rest.starts_with(['(', '['])
        });
        let next_box = self.boxes.get(self.boxes.partition_point(|at| *at < line.start));
        let has_box = next_box.is_some_and(|at| *at < line.start + line.text.len());
        (looks_like_box || text.starts_with('☐')) && !has_box && !line.is_literal
    }
}

fn is_struck_out(title: &str) -> bool {
    let struck = title.trim().strip_prefix("~~").and_then(|rest| rest.split_once("~~"));
    // In `~~Use Redis~~ Use Postgres`, the rest is the task.
    struck.is_some_and(|(_, rest)| !rest.trim_start().starts_with(char::is_alphanumeric))
}

struct Line<'a> {
    start: usize,
    text: &'a str,
    spot: Spot,
    is_literal: bool,
}

impl<'a> Line<'a> {
    fn all(source: &'a str, literal: &[Range<usize>]) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut start = 0;
        for (text, line) in source.split('\n').zip(1..) {
            let end = start + text.len();
            let block = literal.get(literal.partition_point(|block| block.end <= start));
            let is_literal = block.is_some_and(|block| block.start < end);
            lines.push(Self { start, text, spot: Spot { line, column: 1 }, is_literal });
            start = end + 1;
        }
        lines
    }

    fn indentation(&self) -> usize {
        self.text.len() - self.text.trim_start_matches([' ', '\t']).len()
    }
}

/// Makes a task of an item's first line and the lines under it.
fn entry(title: &str, spot: Spot, under: &[Line]) -> TaskEntry {
    let mut entry = TaskEntry::default();
    let mut body = Vec::new();
    for line in under {
        if line.is_literal || !take_setting(line, &mut entry) {
            body.push(line);
        }
    }
    let written = body.iter().filter(|line| !line.text.trim().is_empty());
    let margin = written.map(|line| line.indentation()).find(|width| *width > 0).unwrap_or(0);
    let mut brief = title.trim().to_owned();
    for line in body {
        brief += "\n";
        brief += &line.text[line.indentation().min(margin)..];
    }
    entry.brief = Field::at(spot, Verbatim(brief.trim().to_owned()));
    entry
}

/// Reads a line such as `after: schema`, and returns whether it was one. The key must be in lower case, since
/// "After:" and "Allow:" also start sentences.
fn take_setting(line: &Line, entry: &mut TaskEntry) -> bool {
    let text = line.text.trim_start_matches([' ', '\t', '-', '*', '+']);
    let Some((key, value)) = text.split_once(':') else { return false };
    let unquoted = |value: &str| value.trim().trim_matches(['`', '"']).to_owned();
    let list = match key {
        "after" => &mut entry.after,
        "lane" => &mut entry.lane,
        "allow" => &mut entry.allow,
        "repo" => {
            entry.repo = Field::at(line.spot, unquoted(value));
            return true;
        }
        _ => return false,
    };
    let value = value.trim();
    let value = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(value);
    for item in value.split(", ") {
        list.push(line.spot, unquoted(item));
    }
    true
}
