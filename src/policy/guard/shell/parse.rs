//! Parses within bounds. The parser recurses on `$(`, and backtracks exponentially on open brackets.

use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast};

use super::respell;
use crate::limits;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Verdict, rules};

const MOST_DIGITS: usize = 18;
const MOST_EXPANSIONS: usize = 10_000;

pub fn options() -> ParserOptions {
    ParserOptions { tilde_expansion_after_colon: true, ..ParserOptions::default() }
}

pub fn program(text: &str) -> Verdict<ast::Program> {
    if respell::unmask(text).len() > limits::GUARD_COMMAND_BYTES {
        return rules::TOO_BIG.deny(text);
    }
    // Respelling reads roughly, so it must not spoil what parses without it.
    let respelled = respell::respell(text);
    match commands(&respelled, text) {
        Err(denial) if denial.rule == rules::SYNTAX && respelled != text => {
            commands(text, text).map_err(|_| denial)
        }
        parsed => parsed,
    }
}

fn commands(text: &str, shown: &str) -> Verdict<ast::Program> {
    if is_too_deep(text) {
        return rules::TOO_BIG.deny(shown);
    }
    let syntax = |why: &dyn std::fmt::Display| rules::SYNTAX.denial(format!("{shown:.80}: {why}"));
    let tokens = brush_parser::uncached_tokenize_str(text, &options().tokenizer_options())
        .map_err(|why| syntax(&why))?;
    match nesting(&tokens) {
        (deepest, _) if deepest > limits::GUARD_DEPTH => rules::TOO_BIG.deny(shown),
        (_, 1..) => Err(syntax(&"a bracket is not closed")),
        _ if tokens.windows(2).any(is_huge_descriptor) => {
            Err(syntax(&"no file descriptor has that number"))
        }
        _ => brush_parser::parse_tokens(&tokens, &options()).map_err(|why| syntax(&why)),
    }
}

pub fn word(text: &str) -> Verdict<Vec<WordPieceWithSource>> {
    if has_huge_stack_index(text) {
        return rules::SYNTAX.deny(text);
    }
    word::parse(text, &options()).or_else(|_| rules::SYNTAX.deny(text))
}

// The parser panics on a number that it cannot read. These three find each place where it reads one.

fn is_huge_descriptor(pair: &[Token]) -> bool {
    let [Token::Word(word, here), Token::Operator(next, there)] = pair else { return false };
    here.end.index == there.start.index
        && next.starts_with(['<', '>'])
        && word.bytes().all(|it| it.is_ascii_digit())
        && word.parse::<i32>().is_err()
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// As in `~2`.
fn has_huge_stack_index(word: &str) -> bool {
    word.split('~')
        .skip(1)
        .any(|rest| leading_digits(rest.trim_start_matches(['+', '-'])) > MOST_DIGITS)
}

/// As in `{1..9}`.
pub fn has_huge_number(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > MOST_DIGITS)
}

/// Text in which quotes mean nothing, as in a here-document.
pub fn document(text: &str) -> Verdict<Vec<WordPieceWithSource>> {
    if is_too_deep(text) {
        return rules::TOO_BIG.deny(text);
    }
    word::parse_heredoc(text, &options()).or_else(|_| rules::SYNTAX.deny(text))
}

/// A quoted bracket fools the count of depth, so their number has a bound too.
fn is_too_deep(text: &str) -> bool {
    expansion_depth(text) > limits::GUARD_DEPTH
        || text.matches(['$', '`']).count() > MOST_EXPANSIONS
}

/// Counts only from a `$`, since brackets in quoted prose need not balance.
fn expansion_depth(text: &str) -> usize {
    let (mut depth, mut deepest, mut last) = (0_usize, 0, b' ');
    for byte in text.bytes() {
        match byte {
            b'(' | b'{' | b'[' if last == b'$' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (deepest, last) = (deepest.max(depth), byte);
    }
    deepest
}

/// The deepest nesting of brackets and blocks, and how many parentheses are left open.
fn nesting(tokens: &[Token]) -> (usize, usize) {
    let (mut deepest, mut parentheses, mut blocks, mut starts_command) =
        (0, 0_usize, 0_usize, true);
    for token in tokens {
        match token {
            Token::Operator(text, _) if text == "(" => parentheses += 1,
            Token::Operator(text, _) if text == ")" => parentheses = parentheses.saturating_sub(1),
            Token::Word(text, _) if starts_command && listed("{ if while until for case", text) => {
                blocks += 1
            }
            Token::Word(text, _) if starts_command && listed("} fi done esac", text) => {
                blocks = blocks.saturating_sub(1)
            }
            _ => {}
        }
        starts_command = match token {
            Token::Operator(..) => true,
            Token::Word(text, _) => {
                starts_command && listed("{ } ! if then elif else while until do", text)
            }
        };
        deepest = deepest.max(parentheses + blocks);
    }
    (deepest, parentheses)
}
