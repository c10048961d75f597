//! Text for people. Everything that is printed is made here, where control characters are defused.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::words;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();

const WIDTH: usize = 80;

/// Whether a terminal would act on the character, or reorder the text around it.
pub fn is_control(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells control characters out, as `\u{1b}`.
pub fn defuse(text: &str) -> String {
    let mut defused = String::with_capacity(text.len());
    text.chars().for_each(|c| {
        if is_control(c) { defused.extend(c.escape_default()) } else { defused.push(c) }
    });
    defused
}

#[derive(Clone, Debug, Default)]
pub struct Line(Vec<(Style, String)>);

pub fn plain(text: impl Display) -> Line {
    styled(PLAIN, text)
}

pub fn styled(style: Style, text: impl Display) -> Line {
    Line::default().styled(style, text)
}

impl Line {
    pub fn plain(self, text: impl Display) -> Self {
        self.styled(PLAIN, text)
    }

    pub fn styled(mut self, style: Style, text: impl Display) -> Self {
        self.0.push((style, defuse(&text.to_string())));
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn cut_to(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        // Measuring is slow, so most of a long text goes at once.
        for (_, text) in &mut self.0 {
            text.truncate(text.floor_char_boundary(16 * width));
        }
        while self.width() >= width.max(1) {
            if self.0.last_mut().is_some_and(|(_, text)| text.pop().is_none()) {
                self.0.pop();
            }
        }
        self.plain("…")
    }

    /// Broken wherever it reaches `width`, with tabs as spaces.
    pub fn folded(&self, width: usize) -> Vec<Self> {
        let (mut lines, mut line, mut used) = (Vec::new(), Self::default(), 0);
        for (style, text) in &self.0 {
            line.0.push((*style, String::new()));
            for c in text.replace('\t', "    ").chars() {
                let cells = c.width().unwrap_or(0);
                if used + cells > width && used > 0 {
                    lines.push(std::mem::replace(&mut line, styled(*style, "")));
                    used = 0;
                }
                line.0.last_mut().into_iter().for_each(|(_, text)| text.push(c));
                used += cells;
            }
        }
        lines.push(line);
        lines
    }

    pub fn spans(&self) -> &[(Style, String)] {
        &self.0
    }

    /// With ANSI styles, which the output stream drops where they are not wanted.
    pub fn render(&self) -> String {
        self.0.iter().fold(String::new(), |mut line, (style, text)| {
            let _ = write!(line, "{style}{text}{style:#}");
            line
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Page(Vec<Line>);

impl Page {
    pub fn line(&mut self, line: Line) {
        self.0.push(line);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An empty line, unless the page has just begun.
    pub fn gap(&mut self) {
        if self.0.last().is_some_and(|line| line.width() > 0) {
            self.line(Line::default());
        }
    }

    /// Text of several lines, each after `indent`.
    pub fn text(&mut self, indent: &str, text: &str) {
        text.lines().for_each(|line| {
            self.line(if line.is_empty() { Line::default() } else { plain(indent).plain(line) })
        });
    }

    pub fn field(&mut self, name: &str, value: Line) {
        self.line(styled(DIM, format!("  {name:<9}")).then(value));
    }

    /// `label: text`, with further lines set under the first.
    pub fn labelled(&mut self, style: Style, label: &str, text: &str) {
        for (index, line) in text.lines().enumerate() {
            let lead = if index == 0 {
                styled(style, format!("{label}:"))
            } else {
                plain(" ".repeat(label.len() + 1))
            };
            self.line(lead.plain(" ").plain(line));
        }
    }

    /// Text that is broken between words, and set under its own start.
    pub fn wrapped(&mut self, lead: Line, text: &str) {
        let (indent, mut line) = (lead.width(), lead);
        for word in text.split_whitespace().map(plain) {
            if line.width() > indent && line.width() + 1 + word.width() > WIDTH {
                self.line(std::mem::replace(&mut line, plain(" ".repeat(indent))));
            }
            let space = if line.width() > indent { " " } else { "" };
            line = line.plain(space).then(word);
        }
        self.line(line);
    }

    /// Aligned columns. Only the last is ever cut, so that ids stay whole.
    pub fn table(&mut self, indent: &str, rows: Vec<Vec<Line>>) {
        self.table_within(WIDTH, indent, rows);
    }

    pub fn table_within(&mut self, width: usize, indent: &str, rows: Vec<Vec<Line>>) {
        const NARROWEST: usize = 24;
        let width_of = |column: usize| {
            rows.iter()
                .filter(|row| row.len() > column + 1)
                .map(|row| &row[column])
                .map(Line::width)
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> =
            (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width_of).collect();
        for mut row in rows {
            let last = row.pop().unwrap_or_default();
            let pad = |line: Line, (cell, width): (Line, &usize)| {
                let gap = if *width == 0 { 0 } else { width - cell.width() + 2 };
                line.then(cell).plain(" ".repeat(gap))
            };
            let line = row.into_iter().zip(&widths).fold(plain(indent), pad);
            let room = width.saturating_sub(line.width()).max(NARROWEST);
            self.line(line.then(last.cut_to(room)));
        }
    }

    /// A heading and its table, if there are any rows.
    pub fn section(&mut self, title: &str, rows: Vec<Vec<Line>>) {
        if !rows.is_empty() {
            self.gap();
            self.line(styled(BOLD, title));
            self.table("  ", rows);
        }
    }

    /// The same, for lines that are never cut.
    pub fn list(&mut self, title: &str, lines: impl Iterator<Item = Line>) {
        for (index, line) in lines.enumerate() {
            if index == 0 {
                self.gap();
                self.line(styled(BOLD, title));
            }
            self.line(plain("  ").then(line));
        }
    }

    /// The same, with each row as an item of a list.
    pub fn markdown_section(&mut self, title: &str, rows: Vec<Vec<Line>>) {
        if !rows.is_empty() {
            self.gap();
            self.text("", &format!("## {title}\n\n"));
        }
        for row in rows {
            let cells = row
                .iter()
                .filter(|cell| cell.width() > 0)
                .map(|cell| words::markdown(&cell.text()));
            self.line(plain("- ").plain(cells.collect::<Vec<_>>().join(" · ")));
        }
    }

    /// Indented lines become the items of a list.
    pub fn into_markdown(self) -> Self {
        let convert = |line: Line| {
            let (text, bullet) =
                (line.text(), if line.text().starts_with(' ') { "- " } else { "" });
            plain(bullet).plain(words::markdown(text.trim()))
        };
        Self(self.0.into_iter().map(convert).collect())
    }

    /// With no line wider than a terminal usually is.
    pub fn fitted(self) -> Self {
        Self(self.0.into_iter().map(|line| line.cut_to(WIDTH)).collect())
    }

    pub fn into_lines(self) -> Vec<Line> {
        self.0
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn render(&self) -> String {
        self.0.iter().map(|line| line.render().trim_end().to_owned() + "\n").collect()
    }
}

impl From<Line> for Page {
    fn from(line: Line) -> Self {
        Self(vec![line])
    }
}
