//! Rewrites bash into simpler bash that does the same, and that the parser reads rightly and quickly.
//!
//! The inside of each expansion is masked (see `mask`), and a here-document becomes a here-string. The parser
//! also lacks `select`, `for ((;;))` and `for ...; { ...; }`, so those are spelled another way.

mod commands;
mod heredoc;

use heredoc::HereDocument;

use super::mask;
use crate::limits;

const SEPARATORS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

/// Why text cannot be respelled.
pub enum Fault {
    TooDeep,
    OpenExpansion,
    OpenHereDocument,
}

/// What kind of text the scanner is in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Commands,
    /// One word, in which a space or a `;` is only text.
    Word,
    /// The body of a here-document, in which quotes are only text.
    Document,
    /// Double quotes.
    Quotes,
    /// Parentheses that are part of a word, in a pattern such as `!(a|b)` or in a regular expression.
    Group,
    /// The outer pair of `((...))`, which is arithmetic only if both pairs close together.
    DoubleParentheses,
    Arithmetic,
    /// A `$[...]` expansion.
    OldArithmetic,
    /// A `${...}` expansion.
    Parameter,
}

/// What the next word of a command must be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expects {
    #[default]
    Command,
    Argument,
    /// The `in` of a `case`.
    CaseIn,
    /// The start of a `case` pattern.
    Pattern,
    /// The `)` that ends a `case` pattern.
    PatternEnd,
}

/// One level of brackets or quotes.
#[derive(Default)]
struct Level {
    within: Within,
    expects: Expects,
    in_word: bool,
    /// Whether the current word has had a `[`.
    has_index: bool,
    /// Whether the text is inside `[[ ... ]]`.
    in_test: bool,
    /// Whether that test has come to a `=~`.
    in_regex: bool,
    /// Whether the last command was the head of a `for` or `select` loop.
    awaits_do: bool,
    /// For each open `{`, whether it is a loop's body.
    braces: Vec<bool>,
}

/// An expansion whose end has not been found yet.
struct Expansion<'a> {
    /// The input from its `$` on.
    source: &'a str,
    /// How much had been written before it.
    written: usize,
    /// How many levels lie outside it.
    outer_levels: usize,
    /// The here-documents of the line that it is in, which wait for that line's end.
    waiting: Vec<HereDocument>,
}

/// Moves text from `rest` to `done`, piece by piece, and changes a piece where the parser needs it.
#[derive(Default)]
struct Scanner<'a> {
    rest: &'a str,
    done: String,
    level: Level,
    outer: Vec<Level>,
    expansions: Vec<Expansion<'a>>,
    here_documents: Vec<HereDocument>,
}

pub fn script(text: &str) -> Result<String, Fault> {
    respell(text, Within::Commands)
}

pub fn word(text: &str) -> Result<String, Fault> {
    respell(text, Within::Word)
}

/// Turns text in which quotes mean nothing, as in a here-document, into one word in double quotes.
pub fn document(text: &str) -> Result<String, Fault> {
    Ok(format!("\"{}\"", respell(text, Within::Document)?))
}

fn respell(text: &str, within: Within) -> Result<String, Fault> {
    let level = Level { within, ..Level::default() };
    let mut scanner = Scanner { rest: text, level, ..Scanner::default() };
    while let Some(next) = scanner.rest.chars().next() {
        scanner.step(next)?;
        if scanner.expansions.len() > limits::GUARD_DEPTH {
            return Err(Fault::TooDeep);
        }
    }
    if !scanner.expansions.is_empty() {
        return Err(Fault::OpenExpansion);
    }
    scanner.read_here_documents()?;
    Ok(scanner.done)
}

impl<'a> Scanner<'a> {
    fn step(&mut self, next: char) -> Result<(), Fault> {
        match self.level.within {
            _ if self.rest.starts_with("\\\n") => self.replace(2, ""),
            Within::Document => self.document_part(next),
            Within::Group => self.group_part(next),
            Within::Word | Within::Quotes | Within::Parameter | Within::OldArithmetic => {
                self.word_part(next)
            }
            Within::DoubleParentheses if !matches!(next, '(' | ')') => {
                self.level.within = Within::Commands;
                self.level.expects = Expects::Argument;
            }
            Within::DoubleParentheses | Within::Arithmetic => self.arithmetic_part(next),
            Within::Commands if next == '(' && self.starts_group() => self.open_group(),
            Within::Commands if next == '\n' => {
                self.separator(next);
                self.read_here_documents()?;
            }
            Within::Commands if SEPARATORS.contains(&next) => self.separator(next),
            Within::Commands if !self.level.in_word => self.word_start(next),
            Within::Commands => self.word_part(next),
        }
        Ok(())
    }

    /// Removes at least `bytes` bytes from the input, up to a character's end, and returns them.
    fn take(&mut self, bytes: usize) -> &'a str {
        let end = (bytes..self.rest.len()).find(|at| self.rest.is_char_boundary(*at));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn copy(&mut self, bytes: usize) {
        let taken = self.take(bytes);
        self.done += taken;
    }

    fn replace(&mut self, bytes: usize, with: &str) {
        self.take(bytes);
        self.done += with;
    }

    fn open(&mut self, bytes: usize, within: Within) {
        self.copy(bytes);
        self.outer.push(std::mem::replace(&mut self.level, Level { within, ..Level::default() }));
    }

    fn open_expansion(&mut self, within: Within) {
        self.expansions.push(Expansion {
            source: self.rest,
            written: self.done.len(),
            outer_levels: self.outer.len(),
            waiting: std::mem::take(&mut self.here_documents),
        });
        self.open(2, within);
    }

    /// Closes a level. If that ends an expansion, what was written of it gives way to its masked source.
    fn close(&mut self) {
        self.copy(1);
        let closed = std::mem::replace(&mut self.level, self.outer.pop().unwrap_or_default());
        let outer_levels = self.outer.len();
        let Some(expansion) = self.expansions.pop_if(|open| open.outer_levels == outer_levels)
        else {
            return;
        };
        self.here_documents = expansion.waiting;
        self.done.truncate(expansion.written);
        if !self.expansions.is_empty() {
            return;
        }
        let source = &expansion.source[..expansion.source.len() - self.rest.len()];
        let inside = &source[2..source.len() - 1];
        self.done += &match closed.within {
            Within::Parameter => format!("${{{}}}", mask::parameter(inside)),
            Within::DoubleParentheses | Within::OldArithmetic => {
                format!("$(({}))", mask::all(inside))
            }
            _ => format!("$({})", mask::all(inside)),
        };
    }

    /// Rewrites a command in backquotes as `$(...)`.
    fn backquotes(&mut self) {
        let length = escaped_length(self.rest, 1, b'`');
        let Some(quoted) = self.rest.get(..length) else {
            // No backquote closes it, so it stays open to the end.
            self.open_expansion(Within::Word);
            self.rest = "";
            return;
        };
        let command = quoted[1..length - 1].replace("\\`", "`").replace("\\$", "$");
        self.replace(length, &format!("$({})", mask::all(&command)));
    }

    fn document_part(&mut self, next: char) {
        match next {
            '"' => self.replace(1, "\\\""),
            '\\' if !self.rest[1..].starts_with(['$', '`', '\\']) => self.replace(1, "\\\\"),
            _ => self.word_part(next),
        }
    }

    fn word_part(&mut self, next: char) {
        let rest = self.rest;
        let within = self.level.within;
        match next {
            '\\' => self.copy(2),
            '"' if within == Within::Quotes => self.close(),
            '}' if within == Within::Parameter => self.close(),
            ']' if within == Within::OldArithmetic => self.close(),
            '"' => self.open(1, Within::Quotes),
            '`' => self.backquotes(),
            '$' if rest.starts_with("$$") => self.copy(2),
            '$' if rest.starts_with("$((") => self.open_expansion(Within::DoubleParentheses),
            '$' if rest.starts_with("$(") => self.open_expansion(Within::Commands),
            '$' if rest.starts_with("${") => self.open_expansion(Within::Parameter),
            '$' if rest.starts_with("$[") => self.open_expansion(Within::OldArithmetic),
            _ if matches!(within, Within::Quotes | Within::Document) => self.copy(1),
            '$' if rest.starts_with("$'") => self.copy(escaped_length(rest, 2, b'\'')),
            '\'' => self.copy(rest[1..].find('\'').map_or(rest.len(), |end| end + 2)),
            '[' => self.square_bracket(),
            _ => self.copy(1),
        }
    }

    /// The parser tries each `name[` of a word as an index, inside each that comes before it. An escape keeps it
    /// from trying any but the first.
    fn square_bracket(&mut self) {
        let follows_name = self.done.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let is_later_index = follows_name && self.level.has_index;
        self.level.has_index = true;
        self.replace(1, if is_later_index { "\\[" } else { "[" });
    }

    fn arithmetic_part(&mut self, next: char) {
        match next {
            '(' => self.open(1, Within::Arithmetic),
            ')' => self.close(),
            // The tokenizer would take `;;` for the end of a case, and `<<` for a here-document.
            ';' => self.replace(1, "; "),
            '<' => self.replace(1, "< "),
            _ => self.word_part(next),
        }
    }

    fn starts_group(&self) -> bool {
        let Level { in_word, in_regex, expects, .. } = self.level;
        let follows_operator = in_word && self.done.ends_with(['@', '!', '?', '+', '*']);
        in_regex || (follows_operator && expects != Expects::Command)
    }

    fn open_group(&mut self) {
        self.level.in_word = true;
        self.done.push('\\');
        self.open(1, Within::Group);
    }

    /// Escapes whatever would end the word, so that the parser takes the whole group for text.
    fn group_part(&mut self, next: char) {
        match next {
            '(' => self.open_group(),
            ')' => {
                self.done.push('\\');
                self.close();
            }
            '\n' => self.replace(1, "\\ "),
            _ if SEPARATORS.contains(&next) => self.replace(1, &format!("\\{next}")),
            _ => self.word_part(next),
        }
    }
}

/// Returns the length of `text` up to and including the first unescaped `closer` after `start`.
fn escaped_length(text: &str, start: usize, closer: u8) -> usize {
    let mut at = start;
    while let Some(byte) = text.as_bytes().get(at).filter(|byte| **byte != closer) {
        at += 1 + usize::from(*byte == b'\\');
    }
    at + 1
}
