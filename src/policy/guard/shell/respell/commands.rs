//! Follows the grammar of commands, as far as is needed to tell what each bracket and keyword means.

use super::{Expects, SEPARATORS, Scanner, Within};
use crate::policy::guard::value::in_list;

impl Scanner<'_> {
    fn open_parenthesis(&mut self) {
        let in_test = self.level.in_test;
        if self.rest.starts_with("((") && !in_test {
            self.open(1, Within::DoubleParentheses);
        } else {
            self.open(1, Within::Commands);
            self.level.in_test = in_test;
        }
    }

    fn close_parenthesis(&mut self) {
        // The parser takes `( (...) )` for arithmetic, unless something keeps the last two brackets apart.
        if !self.level.in_test && self.done.trim_end_matches([' ', '\t']).ends_with(')') {
            self.done.push('\n');
        }
        self.close();
    }

    pub(super) fn separator(&mut self, next: char) {
        let rest = self.rest;
        let expects = self.level.expects;
        // A word goes on after the parentheses of an array, but not after any other separator.
        if !matches!(next, '(' | ')') || expects == Expects::PatternEnd {
            self.level.in_word = false;
            self.level.has_index = false;
        }
        match next {
            '(' if expects == Expects::Pattern => self.expect(1, Expects::PatternEnd),
            ')' if expects == Expects::PatternEnd => self.expect(1, Expects::Command),
            '(' if rest.starts_with("()") => self.expect(2, Expects::Command),
            '(' => self.open_parenthesis(),
            ')' => self.close_parenthesis(),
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

    pub(super) fn word_start(&mut self, next: char) {
        if next == '#' {
            // A comment is dropped, since the parser would count its brackets and quotes too.
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            return;
        }
        let word = self.rest.split(SEPARATORS).next().unwrap_or_default();
        self.level.in_word = true;
        match word {
            "[[" if self.level.expects == Expects::Command => self.level.in_test = true,
            "=~" if self.level.in_test => self.level.in_regex = true,
            "]]" => {
                self.level.in_test = false;
                self.level.in_regex = false;
            }
            _ => {}
        }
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
            // In `esac )` the parser sees one more pattern, so the whole command is put in braces.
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
            _ if in_list("{ } ! if then elif else fi while until do done time", word) => {
                Expects::Command
            }
            _ => Expects::Argument,
        }
    }
}
