//! Parses shell text within bounds.
//!
//! The parser backtracks on nested brackets and `case` commands, and panics on a number that is too large. Text
//! that would do much of either is refused before the parser sees it.

use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast};

use super::mask;
use super::respell::{self, Fault};
use crate::limits;
use crate::policy::guard::value::in_list;
use crate::policy::guard::{Denial, GuardResult, rules};

const MAX_DIGITS: usize = 18;

pub fn options() -> ParserOptions {
    ParserOptions { tilde_expansion_after_colon: true, ..ParserOptions::default() }
}

/// Parses a script. The words in the result are respelled already.
pub fn program(text: &str) -> GuardResult<ast::Program> {
    // The tokenizer never returns if it takes the last line to open a here-document, so an empty one is added.
    let respelled = respelled(text, respell::script)? + "\n\n";
    let tokenize =
        || brush_parser::uncached_tokenize_str(&respelled, &options().tokenizer_options());
    let tokens = std::panic::catch_unwind(tokenize)
        .map_err(|_| syntax(text, "an expansion is not closed"))?
        .map_err(|why| syntax(text, why))?;
    let nesting = nesting(&tokens);
    if nesting.deepest > limits::GUARD_DEPTH {
        return rules::TOO_BIG.deny(text);
    }
    if nesting.open_parentheses > 0 {
        return Err(syntax(text, "a bracket is not closed"));
    }
    if nesting.deepest_backtracking > limits::GUARD_BRACKET_DEPTH {
        return rules::TOO_BIG.deny(text);
    }
    if tokens.windows(2).any(is_huge_descriptor) {
        return Err(syntax(text, "no file descriptor has that number"));
    }
    brush_parser::parse_tokens(&tokens, &options()).map_err(|why| syntax(text, why))
}

/// Respells `text` by one of the functions of `respell`, and turns a fault into a denial.
pub fn respelled(text: &str, respell: fn(&str) -> Result<String, Fault>) -> GuardResult<String> {
    if text.len() > limits::GUARD_COMMAND_BYTES {
        return rules::TOO_BIG.deny(text);
    }
    respell(text).map_err(|fault| match fault {
        Fault::TooDeep => rules::TOO_BIG.denial(text),
        Fault::OpenExpansion => syntax(text, "an expansion is not closed"),
        Fault::OpenHereDocument => syntax(text, "a here-document has no last line"),
    })
}

fn syntax(text: &str, why: impl std::fmt::Display) -> Denial {
    rules::SYNTAX.denial(format!("{text:.80}: {why}"))
}

/// Parses a word that has been respelled.
pub fn word(text: &str) -> GuardResult<Vec<WordPieceWithSource>> {
    let refuse = || rules::SYNTAX.deny(mask::unmask(text));
    if has_huge_stack_index(text) {
        return refuse();
    }
    word::parse(text, &options()).or_else(|_| refuse())
}

/// Whether two tokens are a redirection such as `2>`, with a number that the parser would panic on.
fn is_huge_descriptor(pair: &[Token]) -> bool {
    let [Token::Word(word, here), Token::Operator(next, there)] = pair else { return false };
    here.end.index == there.start.index
        && next.starts_with(['<', '>'])
        && word.bytes().all(|byte| byte.is_ascii_digit())
        && word.parse::<i32>().is_err()
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Whether a word has a tilde expansion such as `~2`, with a number that the parser would panic on.
fn has_huge_stack_index(word: &str) -> bool {
    word.split(':')
        .filter_map(|part| part.strip_prefix('~'))
        .any(|rest| leading_digits(rest.trim_start_matches(['+', '-'])) > MAX_DIGITS)
}

/// Whether a word has a number that the parser would panic on in a range such as `{1..9}`.
pub fn has_huge_number(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > MAX_DIGITS)
}

#[derive(Default)]
struct Nesting {
    /// The deepest nesting of parentheses and blocks together.
    deepest: usize,
    /// The deepest nesting of parentheses and `case` commands, each level of which can double the parser's time.
    deepest_backtracking: usize,
    open_parentheses: usize,
}

fn nesting(tokens: &[Token]) -> Nesting {
    let mut nesting = Nesting::default();
    let mut blocks = 0_usize;
    let mut cases = 0_usize;
    let mut starts_command = true;
    for token in tokens {
        match token {
            Token::Operator(text, _) if text == "(" => nesting.open_parentheses += 1,
            Token::Operator(text, _) if text == ")" => {
                nesting.open_parentheses = nesting.open_parentheses.saturating_sub(1)
            }
            Token::Word(text, _) if starts_command => match text.as_str() {
                "case" => cases += 1,
                "esac" => cases = cases.saturating_sub(1),
                "{" | "if" | "while" | "until" | "for" => blocks += 1,
                "}" | "fi" | "done" => blocks = blocks.saturating_sub(1),
                _ => {}
            },
            _ => {}
        }
        starts_command = match token {
            Token::Operator(..) => true,
            Token::Word(text, _) => {
                starts_command && in_list("{ } ! if then elif else while until do", text)
            }
        };
        let backtracking = nesting.open_parentheses + cases;
        nesting.deepest_backtracking = nesting.deepest_backtracking.max(backtracking);
        nesting.deepest = nesting.deepest.max(backtracking + blocks);
    }
    nesting
}
