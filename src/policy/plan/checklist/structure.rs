//! Finds a checklist's items, and the text and order that belong to each.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// An item that is not part of another. Its offsets are in the file's text.
pub(super) struct Item {
    pub is_ticked: bool,
    /// The brief starts after the box.
    pub brief: Range<usize>,
    /// The headings and list items that it stands under, outermost first.
    pub context: Vec<String>,
    /// The indices of the unticked items that a numbered list puts just before it.
    pub follows: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Structure {
    pub items: Vec<Item>,
    /// Where each box is, in any item.
    pub boxes: Vec<usize>,
    /// The code, quotations and HTML, whose lines are only text.
    pub literal: Vec<Literal>,
    /// Where an item starts with struck-out text, and goes on with other words.
    pub half_struck: Vec<usize>,
}

pub(super) struct Literal {
    pub range: Range<usize>,
    /// Whether the writer may not know that Markdown reads these lines as text: they are only indented, or follow
    /// a tag or a fence that is never closed.
    pub is_doubtful: bool,
}

/// A list that the parser is inside.
#[derive(Default)]
struct OpenList {
    is_numbered: bool,
    /// The tasks of the latest earlier item that had any, and those of the current item.
    previous: Vec<usize>,
    current: Vec<usize>,
    item: Range<usize>,
}

struct Walker<'a> {
    source: &'a str,
    found: Structure,
    lists: Vec<OpenList>,
    /// The numbered list that has ended last. Text between two items ends a list, and the next one goes on counting.
    interrupted: OpenList,
    headings: Vec<(HeadingLevel, String)>,
    /// Until this offset, all is part of an unticked or struck-out item.
    inside_until: usize,
}

impl Structure {
    pub fn of(source: &str) -> Self {
        let mut walker = Walker {
            source,
            found: Self::default(),
            lists: Vec::new(),
            interrupted: OpenList::default(),
            headings: Vec::new(),
            inside_until: 0,
        };
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TASKLISTS).into_offset_iter()
        {
            if walker.found.literal.last().is_none_or(|it| !it.range.contains(&range.start)) {
                walker.take(event, range);
            }
        }
        walker.found
    }
}

impl Walker<'_> {
    fn take(&mut self, event: Event, range: Range<usize>) {
        let is_inside = range.start < self.inside_until;
        let text = self.source[range.clone()].trim();
        match event {
            Event::Start(tag @ (Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::HtmlBlock)) => {
                let is_doubtful = !is_inside && is_doubtful(&tag, text);
                self.found.literal.push(Literal { range, is_doubtful });
            }
            Event::TaskListMarker(is_ticked) => {
                self.found.boxes.push(range.start);
                if !is_inside {
                    self.add_item(is_ticked, range.end);
                }
            }
            Event::End(TagEnd::List(_)) => {
                if let Some(list) = self.lists.pop().filter(|list| list.is_numbered) {
                    self.interrupted = list;
                }
            }
            Event::Start(Tag::List(Some(2..))) if !is_inside => {
                self.lists
                    .push(OpenList { is_numbered: true, ..std::mem::take(&mut self.interrupted) });
            }
            Event::Start(Tag::List(first)) => {
                self.lists.push(OpenList { is_numbered: first.is_some(), ..OpenList::default() });
            }
            _ if is_inside => {}
            Event::Start(Tag::Item) => {
                self.end_brief(range.start);
                if let Some(list) = self.lists.last_mut() {
                    list.item = range;
                    if !list.current.is_empty() {
                        list.previous = std::mem::take(&mut list.current);
                    }
                }
            }
            Event::Start(Tag::Heading { level, .. }) => {
                self.end_brief(range.start);
                self.headings.retain(|(outer, _)| *outer < level);
                self.headings.push((level, first_line(text).trim_matches(['#', ' ']).to_owned()));
            }
            Event::Rule => self.end_brief(range.start),
            _ => {}
        }
    }

    fn add_item(&mut self, is_ticked: bool, start: usize) {
        let Some((own, outer)) = self.lists.split_last() else { return };
        let title = first_line(&self.source[start..]).trim();
        if !is_ticked {
            self.inside_until = own.item.end;
        }
        if let Some((_, rest)) = title.strip_prefix("~~").and_then(|rest| rest.split_once("~~")) {
            if !is_ticked && rest.contains(char::is_alphanumeric) {
                self.found.half_struck.push(start);
            }
            return;
        }
        let headings = self.headings.iter().map(|(_, heading)| heading.clone());
        let parents = outer.iter().map(|list| title_of(&self.source[list.item.clone()]));
        let mut numbered = self.lists.iter().rev().filter(|list| list.is_numbered);
        let before = numbered.find(|list| !list.previous.is_empty());
        self.found.items.push(Item {
            is_ticked,
            brief: start..self.source.len(),
            context: headings.chain(parents).collect(),
            follows: before.map(|list| list.previous.clone()).unwrap_or_default(),
        });
        for list in self.lists.iter_mut().filter(|_| !is_ticked) {
            list.current.push(self.found.items.len() - 1);
        }
    }

    /// Ends the latest brief before the line on which something else starts.
    fn end_brief(&mut self, start: usize) {
        let start = self.source.len() - self.source[start..].trim_start().len();
        let line_start = self.source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        if let Some(item) = self.found.items.last_mut() {
            item.brief.end = item.brief.end.min(line_start);
        }
    }
}

fn is_doubtful(tag: &Tag, text: &str) -> bool {
    match tag {
        Tag::CodeBlock(CodeBlockKind::Indented) => true,
        Tag::CodeBlock(_) => !text.ends_with("```") && !text.ends_with("~~~"),
        Tag::HtmlBlock => !(text.starts_with("<!--") && text.contains("-->")),
        _ => false,
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// Returns an item's first line, without its bullet or number and its box.
fn title_of(item: &str) -> String {
    let (_, line) = first_line(item.trim_start()).split_once([' ', '\t']).unwrap_or_default();
    let line = line.trim();
    line.strip_prefix("[x]").or(line.strip_prefix("[X]")).unwrap_or(line).trim().to_owned()
}
