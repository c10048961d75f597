//! Rewrites bash into simpler bash that does the same, and that the parser reads rightly and quickly.
//!
//! The inside of each expansion is masked (see `mask`), and a here-document becomes a here-string. The parser
//! also lacks `select`, `for ((;;))` and `for ...; { ...; }`, so those are spelled another way.

use super::heredoc::Tag;
use super::mask;
use crate::limits;
use crate::policy::guard::value::in_list;

pub const SEPARATORS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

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

/// A here-document whose body starts on the next line.
struct HereDocument {
    tag: Tag,
    /// Where in the output its body belongs.
    at: usize,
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
            Within::Word | Within::Quotes | Within::Parameter | Within::OldArithmetic => {
                self.word_part(next)
            }
            Within::DoubleParentheses if !matches!(next, '(' | ')') => {
                self.level.within = Within::Commands;
                self.level.expects = Expects::Argument;
            }
            Within::Commands if next == '\n' => {
                self.separator(next);
                self.read_here_documents()?;
            }
            _ if SEPARATORS.contains(&next) => self.separator(next),
            Within::Commands if !self.level.in_word => self.word_start(next),
            _ => self.word_part(next),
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

    fn separator(&mut self, next: char) {
        let rest = self.rest;
        let expects = self.level.expects;
        let is_arithmetic = self.level.within != Within::Commands;
        self.level.in_word &= matches!(next, '(' | ')') && expects != Expects::PatternEnd;
        self.level.has_index &= self.level.in_word;
        match next {
            '(' if expects == Expects::Pattern => self.expect(1, Expects::PatternEnd),
            ')' if expects == Expects::PatternEnd => self.expect(1, Expects::Command),
            '(' if is_arithmetic => self.open(1, Within::Arithmetic),
            '(' if rest.starts_with("()") => self.expect(2, Expects::Command),
            '(' if rest.starts_with("((") => self.open(1, Within::DoubleParentheses),
            '(' => self.open(1, Within::Commands),
            ')' => self.close(),
            ';' if is_arithmetic => self.replace(1, "; "),
            '<' if is_arithmetic => self.replace(1, "< "),
            _ if is_arithmetic => self.copy(1),
            ';' if rest.starts_with(";;") || rest.starts_with(";&") => {
                self.expect(2, Expects::Pattern)
            }
            '<' if rest.starts_with("<<<") => self.copy(3),
            '<' if rest.starts_with("<<") => self.here_operator(),
            ';' | '&' | '|' | '\n' if expects == Expects::Argument => {
                self.expect(1, Expects::Command)
            }
            _ => self.copy(1),
        }
    }

    fn expect(&mut self, bytes: usize, expects: Expects) {
        self.copy(bytes);
        self.level.expects = expects;
        self.level.in_word = false;
    }

    fn word_start(&mut self, next: char) {
        if next == '#' {
            // A comment is dropped, since the parser would count its brackets and quotes too.
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            return;
        }
        let word = self.rest.split(SEPARATORS).next().unwrap_or_default();
        self.level.in_word = true;
        self.level.expects = match (self.level.expects, word) {
            (Expects::Command, _) | (Expects::Pattern, "esac") => self.keyword(word),
            (Expects::CaseIn, "in") => Expects::Pattern,
            (Expects::Pattern, _) => {
                self.done.push('(');
                Expects::PatternEnd
            }
            (Expects::Argument, "{") => {
                self.level.braces.push(false);
                self.level.awaits_do = false;
                Expects::Command
            }
            (expects, _) => expects,
        };
    }

    /// Respells a command's first word if need be, and returns what must follow it.
    fn keyword(&mut self, word: &str) -> Expects {
        let is_nested = !self.outer.is_empty();
        let awaited_do = std::mem::replace(&mut self.level.awaits_do, in_list("for select", word));
        match word {
            "select" => self.replace(word.len(), "for"),
            // In `esac )` the parser sees one more pattern.
            "case" if is_nested => self.replace(word.len(), "{ case"),
            "esac" if is_nested => self.replace(word.len(), "esac; }"),
            "{" => {
                self.level.braces.push(awaited_do);
                self.replace(1, if awaited_do { "do {" } else { "{" });
            }
            "}" if self.level.braces.pop() == Some(true) => self.replace(1, "}; done"),
            _ => {}
        }
        match word {
            "case" => Expects::CaseIn,
            _ if in_list("{ ! if then elif else while until do time", word) => Expects::Command,
            _ => Expects::Argument,
        }
    }

    fn here_operator(&mut self) {
        let (tag, rest) = Tag::read(&self.rest[2..]);
        self.rest = rest;
        self.done += "<<<";
        self.here_documents.push(HereDocument { tag, at: self.done.len() });
    }

    /// Reads the bodies of the here-documents of the line that has just ended, and puts each after its `<<<`.
    fn read_here_documents(&mut self) -> Result<(), Fault> {
        let waiting = std::mem::take(&mut self.here_documents);
        let Some(start) = waiting.first().map(|first| first.at) else { return Ok(()) };
        let line = self.done.split_off(start);
        let in_substitution = !self.expansions.is_empty();
        let mut copied = 0;
        for HereDocument { tag, at } in waiting {
            let (body, rest) =
                tag.body(self.rest, in_substitution).ok_or(Fault::OpenHereDocument)?;
            self.rest = rest;
            self.done += &line[copied..at - start];
            copied = at - start;
            // What is written inside a substitution is thrown away, so the body is read only once that is unmasked.
            if !in_substitution {
                self.done += &if tag.is_quoted { quote(&body) } else { document(&body)? };
            }
        }
        self.done += &line[copied..];
        Ok(())
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Returns the length of `text` up to and including the first unescaped `closer` after `start`.
fn escaped_length(text: &str, start: usize, closer: u8) -> usize {
    let mut at = start;
    while let Some(byte) = text.as_bytes().get(at).filter(|byte| **byte != closer) {
        at += 1 + usize::from(*byte == b'\\');
    }
    at + 1
}
