//! Markdown as sections of lines, holding only what a reader would see and take as meant.
//!
//! Comments and struck-out text are dropped. The `_` and `*` of a path are kept, although Markdown
//! takes them for emphasis.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub(super) struct Section {
    /// The level is that of the heading. It is 0 before the first heading, and 7 for a line in bold.
    pub level: usize,
    pub title: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Default)]
pub(super) struct Line {
    /// The text has no bullet and no emphasis. Code is in backticks, and so is the target of each
    /// link, which stands in place of its label.
    pub text: String,
    /// This is the same text, with the labels of links.
    pub shown: String,
    pub kind: Kind,
    /// This many lists are around the line.
    pub depth: usize,
    /// The lines of one paragraph, table or code block have the same number.
    pub block: usize,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Prose,
    /// The first line of a list item.
    Item,
    Code,
    /// A table's cell, in the column with this title.
    Cell(String),
}

pub(super) const BOLD_LEVEL: usize = 7;

/// Returns the text with plain spaces and line ends, whichever editor it came from.
pub(super) fn normalised(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(['\u{a0}', '\u{202f}', '\u{3000}'], " ")
        .replace(['\u{feff}', '\u{200b}'], "")
}

/// Splits the text at its headings.
pub(super) fn sections(text: &str) -> Vec<Section> {
    let mut reader = Reader::default();
    reader.read(&normalised(text));
    reader.sections.push(reader.section);
    reader.sections
}

impl Section {
    /// Returns whether the title starts with one of `titles`, whatever marks or numbers come first.
    pub fn is_among(&self, titles: &[String]) -> bool {
        after_one_of(&self.title, titles).is_some()
    }
}

/// Returns the rest of a title that starts with one of `titles`, in lower case.
pub(super) fn after_one_of(title: &str, titles: &[String]) -> Option<String> {
    let title = title.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    titles.iter().find_map(|wanted| {
        let rest = title.strip_prefix(&wanted.to_lowercase())?;
        (!rest.starts_with(char::is_alphabetic)).then(|| rest.trim().to_owned())
    })
}

impl Line {
    pub fn is_top_item(&self) -> bool {
        self.kind == Kind::Item && self.depth == 1
    }

    /// Splits a line such as `Paths: src/a.py` into its label and the rest.
    pub fn labelled(&self) -> Option<(&str, &str)> {
        let (label, rest) = self.text.split_once(':')?;
        let is_label = !label.contains(['/', '.', '`']) && !rest.starts_with("//");
        (is_label && self.kind != Kind::Code).then(|| (label.trim(), rest.trim()))
    }
}

/// Returns the list, table, code block or paragraph with which `lines` start. They follow a label that
/// is inside `depth` lists.
pub(super) fn introduced(lines: &[Line], depth: usize) -> &[Line] {
    let Some(first) = lines.first() else { return lines };
    let belongs = |line: &&Line| {
        let is_next_label = line.kind == Kind::Prose && line.labelled().is_some();
        let is_in_first_block = line.block == first.block && line.kind != Kind::Item;
        !is_next_label && (line.depth > depth || (is_in_first_block && line.depth == depth))
    };
    &lines[..lines.iter().take_while(belongs).count()]
}

/// Turns the parser's events into sections.
#[derive(Default)]
struct Reader {
    sections: Vec<Section>,
    section: Section,
    line: Line,
    depth: usize,
    block: usize,
    /// This many spans that are struck out, or are images, are open.
    hidden: usize,
    is_in_link: bool,
    is_in_heading: bool,
    /// Each open emphasis has the marks to put back at its end. They are empty if they are only markup.
    emphases: Vec<String>,
    /// The bold text with which the line starts is this long.
    bold_start: Option<usize>,
    columns: Vec<String>,
    /// The index is that of the current cell. It is None in a table's first row.
    column: Option<usize>,
    /// The text of the code block or HTML block that is open.
    raw: Option<String>,
    is_indented_code: bool,
    /// True while a list is read that was indented so far that it passed for code.
    is_rereading: bool,
}

impl Reader {
    fn read(&mut self, source: &str) {
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
            match event {
                Event::Start(tag) => self.start(tag, source, range),
                Event::End(tag) => self.end(tag),
                Event::Text(text) | Event::Html(text) => match &mut self.raw {
                    Some(raw) => raw.push_str(&text),
                    None => self.add(&text, &text),
                },
                Event::Code(code) => {
                    let quoted = format!("`{code}`");
                    self.add(&quoted, &quoted);
                }
                Event::InlineHtml(tag) => self.inline_html(&tag),
                Event::SoftBreak | Event::HardBreak if !self.is_in_heading => self.end_line(),
                Event::SoftBreak | Event::HardBreak => self.add(" ", " "),
                _ => {}
            }
        }
    }

    fn start(&mut self, tag: Tag, source: &str, range: Range<usize>) {
        match tag {
            Tag::Emphasis => self.start_emphasis(source, range, 1),
            Tag::Strong => self.start_emphasis(source, range, 2),
            Tag::Strikethrough | Tag::Image { .. } => self.hidden += 1,
            Tag::Link { dest_url, .. } => {
                self.add(&format!("`{dest_url}`"), "");
                self.is_in_link = true;
            }
            Tag::Heading { .. } => {
                self.start_block();
                self.is_in_heading = true;
            }
            Tag::List(_) => {
                self.start_block();
                self.depth += 1;
            }
            Tag::Item => {
                self.start_block();
                self.line.kind = Kind::Item;
            }
            // An item's first paragraph is the item's own line.
            Tag::Paragraph if self.line.kind == Kind::Item && self.line.text.is_empty() => {}
            Tag::CodeBlock(_) | Tag::HtmlBlock => {
                self.start_block();
                self.is_indented_code = tag == Tag::CodeBlock(CodeBlockKind::Indented);
                self.raw = Some(String::new());
            }
            Tag::TableHead => {
                self.columns.clear();
                self.column = None;
            }
            Tag::TableRow => self.column = Some(0),
            Tag::TableCell => {}
            _ => self.start_block(),
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong => self.end_emphasis(),
            TagEnd::Strikethrough | TagEnd::Image => self.hidden = self.hidden.saturating_sub(1),
            TagEnd::Link => self.is_in_link = false,
            TagEnd::Heading(level) => {
                let title = self.take_line().shown;
                self.is_in_heading = false;
                self.start_section(level as usize, &title);
            }
            TagEnd::List(_) => {
                self.end_line();
                self.depth = self.depth.saturating_sub(1);
            }
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::HtmlBlock => {
                let html = self.raw.take().unwrap_or_default();
                let text = without_spans(&without_spans(&html, "<!--", "-->"), "<", ">");
                self.add_lines(&text, &Kind::Prose);
            }
            TagEnd::TableCell => self.end_cell(),
            _ => self.end_line(),
        }
    }

    fn add(&mut self, text: &str, shown: &str) {
        if self.hidden > 0 {
            return;
        }
        if !self.is_in_link {
            self.line.text += text;
        }
        self.line.shown += shown;
    }

    fn add_lines(&mut self, text: &str, kind: &Kind) {
        for line in text.lines() {
            self.line.kind = kind.clone();
            self.add(line, line);
            self.end_line();
        }
    }

    fn inline_html(&mut self, tag: &str) {
        match tag.trim_matches(['<', '>', ' ']).to_lowercase().as_str() {
            "del" | "s" | "strike" => self.hidden += 1,
            "/del" | "/s" | "/strike" => self.hidden = self.hidden.saturating_sub(1),
            "code" | "/code" => self.add("`", ""),
            "br" | "br/" | "br /" => self.add(", ", " "),
            comment if comment.starts_with("!--") => {}
            // It may be a placeholder, as in `src/<name>/a.py`.
            _ => self.add(tag, tag),
        }
    }

    fn start_emphasis(&mut self, source: &str, range: Range<usize>, width: usize) {
        let mut marks = "";
        if is_part_of_path(source, range.clone()) {
            marks = source.get(range.start..range.start + width).unwrap_or_default();
        } else if width == 2 && self.line.text.is_empty() {
            self.bold_start = Some(0);
        }
        self.add(marks, marks);
        self.emphases.push(marks.to_owned());
    }

    fn end_emphasis(&mut self) {
        let marks = self.emphases.pop().unwrap_or_default();
        self.add(&marks, &marks);
        if self.bold_start == Some(0) && self.emphases.is_empty() {
            self.bold_start = Some(self.line.text.len());
        }
    }

    fn end_code(&mut self) {
        let code = self.raw.take().unwrap_or_default();
        let is_list = ["- ", "* ", "+ ", "1. "].iter().any(|it| code.trim_start().starts_with(it));
        if self.is_indented_code && is_list && !self.is_rereading {
            let indent = &code[..code.len() - code.trim_start().len()];
            let lines = code.lines().map(|line| line.strip_prefix(indent).unwrap_or(line));
            self.is_rereading = true;
            self.read(&Vec::from_iter(lines).join("\n"));
            self.is_rereading = false;
        } else {
            self.add_lines(&code, &Kind::Code);
        }
    }

    fn end_cell(&mut self) {
        let Some(column) = self.column else {
            let title = self.take_line().shown;
            self.columns.push(title);
            return;
        };
        self.line.kind = Kind::Cell(self.columns.get(column).cloned().unwrap_or_default());
        self.end_line();
        self.column = Some(column + 1);
    }

    fn start_block(&mut self) {
        self.end_line();
        self.block += 1;
        // A tag that is never closed hides no more than its own paragraph.
        self.hidden = 0;
    }

    fn start_section(&mut self, level: usize, title: &str) {
        let title = title.trim().trim_end_matches(':').to_owned();
        let next = Section { level, title, lines: Vec::new() };
        self.sections.push(std::mem::replace(&mut self.section, next));
    }

    fn take_line(&mut self) -> Line {
        self.bold_start = None;
        std::mem::take(&mut self.line)
    }

    /// Bold text at the start of a line is a heading if it stands alone, and otherwise a label.
    fn end_line(&mut self) {
        let bold_end = self.bold_start.filter(|_| self.line.kind == Kind::Prose);
        let mut line = self.take_line();
        if let Some((bold, rest)) = bold_end.and_then(|end| line.text.split_at_checked(end))
            && !bold.contains(['/', '`', '#'])
        {
            let rest = rest.trim_start_matches([':', ' ']);
            if rest.is_empty() {
                return self.start_section(BOLD_LEVEL, bold);
            }
            if !bold.trim_end_matches(':').contains(':') {
                line.text = format!("{}: {rest}", bold.trim_end_matches(':'));
            }
            self.start_section(BOLD_LEVEL, "");
        }
        line.text = line.text.trim().to_owned();
        if !line.text.is_empty() {
            self.section.lines.push(Line { depth: self.depth, block: self.block, ..line });
        }
    }
}

/// Returns whether what looks like emphasis is a path's own, as in `**/cart/**` and `api/__init__.py`.
fn is_part_of_path(source: &str, range: Range<usize>) -> bool {
    let before = source.get(..range.start).unwrap_or_default();
    let mut after = source.get(range.end..).unwrap_or_default().chars();
    let span = source.get(range).unwrap_or_default();
    let inner = span.trim_matches(['*', '_']);
    let goes_on = match after.next() {
        Some('.') => after.next().is_some_and(|c| c.is_alphanumeric() || c == '*' || c == '{'),
        Some(next) => next == '/' || (next.is_alphanumeric() && !inner.ends_with(':')),
        None => false,
    };
    goes_on
        || before.ends_with(|c: char| c.is_alphanumeric() || "/\\.".contains(c))
        || inner.starts_with('/')
        || (inner.starts_with('.') && inner.ends_with('.'))
        || (span.starts_with("__") && inner.chars().all(char::is_lowercase))
}

/// Removes each span from `open` to `close`. One that is never closed runs up to the next `open`.
fn without_spans(text: &str, open: &str, close: &str) -> String {
    let mut parts = text.split(open);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept += part.split_once(close).map_or("", |(_, after)| after);
    }
    kept
}
