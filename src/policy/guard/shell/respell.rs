//! Rewrites the bash that the parser misreads into bash that does the same.
//!
//! The parser finds the end of `$(...)` by counting brackets and quotes, even those in a
//! here-document or a `case` pattern. It also lacks `select`, `for ((;;))` and `for ...; { ...; }`.

use crate::policy::guard::value::in_list;

/// In a here-document each of these characters is swapped for a Unicode noncharacter, until [`unmask`].
const MASKED: [(char, char); 9] = [
    ('$', '\u{fde0}'),
    ('`', '\u{fde1}'),
    ('(', '\u{fde2}'),
    (')', '\u{fde3}'),
    ('"', '\u{fde4}'),
    ('\'', '\u{fde5}'),
    ('#', '\u{fde6}'),
    ('{', '\u{fde7}'),
    ('}', '\u{fde8}'),
];
const SEPARATORS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

fn mask(c: char) -> char {
    MASKED.iter().find(|(plain, _)| *plain == c).map_or(c, |(_, masked)| *masked)
}

pub fn unmask(text: &str) -> String {
    let plain = |c| MASKED.iter().find(|(_, masked)| *masked == c).map_or(c, |(plain, _)| *plain);
    text.chars().map(plain).collect()
}

/// What kind of text the scanner is in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Commands,
    Arithmetic,
    /// Double quotes.
    Quotes,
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
    /// Whether the last command was the head of a `for` or `select` loop.
    awaits_do: bool,
    /// For each open `{`, whether it is a loop's body.
    braces: Vec<bool>,
}

/// Moves text from `rest` to `done`, piece by piece, and changes a piece where the parser needs it.
#[derive(Default)]
struct Scanner<'a> {
    rest: &'a str,
    done: String,
    level: Level,
    outer: Vec<Level>,
    /// The delimiter of each here-document that starts after this line, and whether tabs may come before it.
    delimiters: Vec<(String, bool)>,
}

pub fn respell(text: &str) -> String {
    let mut scanner = Scanner { rest: text, ..Scanner::default() };
    while let Some(next) = scanner.rest.chars().next() {
        match scanner.level.within {
            Within::Quotes | Within::Parameter => scanner.word_part(next),
            _ if scanner.rest.starts_with("\\\n") => scanner.copy(2),
            _ if SEPARATORS.contains(&next) => scanner.separator(next),
            Within::Commands if !scanner.level.in_word => scanner.word_start(next),
            _ => scanner.word_part(next),
        }
    }
    scanner.done
}

impl<'a> Scanner<'a> {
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

    fn close(&mut self) {
        self.copy(1);
        self.level = self.outer.pop().unwrap_or_default();
    }

    fn word_part(&mut self, next: char) {
        let rest = self.rest;
        let within = self.level.within;
        match next {
            '\\' => self.copy(2),
            '"' if within == Within::Quotes => self.close(),
            '}' if within == Within::Parameter => self.close(),
            '"' => self.open(1, Within::Quotes),
            '`' => self.copy(escaped_length(rest, 1, b'`')),
            '$' if rest.starts_with("$((") => self.open(2, Within::Arithmetic),
            '$' if rest.starts_with("$(") => self.open(2, Within::Commands),
            '$' if rest.starts_with("${") => self.open(2, Within::Parameter),
            _ if within == Within::Quotes => self.copy(1),
            '$' if rest.starts_with("$'") => self.copy(escaped_length(rest, 2, b'\'')),
            '\'' => self.copy(rest[1..].find('\'').map_or(rest.len(), |end| end + 2)),
            _ => self.copy(1),
        }
    }

    fn separator(&mut self, next: char) {
        let rest = self.rest;
        let expects = self.level.expects;
        let is_arithmetic = self.level.within == Within::Arithmetic;
        self.level.in_word &= matches!(next, '(' | ')') && expects != Expects::PatternEnd;
        match next {
            '(' if expects == Expects::Pattern => self.expect(1, Expects::PatternEnd),
            ')' if expects == Expects::PatternEnd => self.expect(1, Expects::Command),
            '(' if rest.starts_with("()") => self.expect(2, Expects::Command),
            '(' if is_arithmetic || rest.starts_with("((") => self.open(1, Within::Arithmetic),
            '(' => self.open(1, Within::Commands),
            ')' => self.close(),
            ';' if is_arithmetic => self.replace(1, "; "),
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
        if next == '\n' {
            self.here_documents();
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
        let strips_tabs = self.rest.starts_with("<<-");
        self.copy(2 + usize::from(strips_tabs));
        let after = self.rest.trim_start_matches([' ', '\t']);
        let word = match after.strip_prefix(['\'', '"']) {
            Some(quoted) => quoted.split(['\'', '"']).next(),
            None => after.split(SEPARATORS).next(),
        };
        let delimiter = word.unwrap_or_default().replace(['\'', '"', '\\'], "");
        self.delimiters.push((delimiter, strips_tabs));
    }

    /// Masks the body of each here-document that starts here. One that never ends is left for the
    /// parser to judge.
    fn here_documents(&mut self) {
        for (delimiter, strips_tabs) in std::mem::take(&mut self.delimiters) {
            let is_body = |line: &&str| {
                let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
                line.trim_end_matches('\n') != delimiter
            };
            let length = self.rest.split_inclusive('\n').take_while(is_body).map(str::len).sum();
            if length == self.rest.len() {
                return self.copy(length);
            }
            let body = self.take(length);
            self.done.extend(body.chars().map(mask));
            self.copy(self.rest.find('\n').map_or(self.rest.len(), |end| end + 1));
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
