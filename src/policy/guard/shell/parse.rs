//! Parses shell text within bounds.
//!
//! The parser recurses on `$(`, backtracks exponentially on open brackets, and panics on a number that
//! is too large. Most text that would do any of that is refused before the parser sees it. The rest is
//! refused when the guard's time runs out.

use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast};

use super::respell;
use crate::limits;
use crate::policy::guard::value::in_list;
use crate::policy::guard::{GuardResult, rules};

const MAX_DIGITS: usize = 18;
const MAX_EXPANSIONS: usize = 10_000;

pub fn options() -> ParserOptions {
    ParserOptions { tilde_expansion_after_colon: true, ..ParserOptions::default() }
}

pub fn program(text: &str) -> GuardResult<ast::Program> {
    if respell::unmask(text).len() > limits::GUARD_COMMAND_BYTES {
        return rules::TOO_BIG.deny(text);
    }
    // Respelling reads only roughly, so the original is tried too if the respelled text does not parse.
    let respelled = respell::respell(text);
    match commands(&respelled, text) {
        Err(denial) if denial.rule == rules::SYNTAX && respelled != text => {
            commands(text, text).map_err(|_| denial)
        }
        parsed => parsed,
    }
}

/// Parses `text`. A denial quotes `shown`, which is the text as the worker wrote it.
fn commands(text: &str, shown: &str) -> GuardResult<ast::Program> {
    if is_too_deep(text) {
        return rules::TOO_BIG.deny(shown);
    }
    let syntax = |why: &dyn std::fmt::Display| rules::SYNTAX.denial(format!("{shown:.80}: {why}"));
    // The tokenizer never returns if the text ends on the line that opens a here-document with an empty tag. And it
    // panics on some here-documents beside a `$(` that is never closed.
    let text = if may_have_empty_tag(text) { format!("{text}\n\n") } else { text.to_owned() };
    let tokenize = || brush_parser::uncached_tokenize_str(&text, &options().tokenizer_options());
    let tokens = std::panic::catch_unwind(tokenize)
        .map_err(|_| syntax(&"an expansion is not closed"))?
        .map_err(|why| syntax(&why))?;
    let Nesting { deepest, open_parentheses } = nesting(&tokens);
    if deepest > limits::GUARD_DEPTH {
        return rules::TOO_BIG.deny(shown);
    }
    if open_parentheses > 0 {
        return Err(syntax(&"a bracket is not closed"));
    }
    if tokens.windows(2).any(is_huge_descriptor) {
        return Err(syntax(&"no file descriptor has that number"));
    }
    brush_parser::parse_tokens(&tokens, &options()).map_err(|why| syntax(&why))
}

pub fn word(text: &str) -> GuardResult<Vec<WordPieceWithSource>> {
    if has_huge_stack_index(text) {
        return rules::SYNTAX.deny(text);
    }
    word::parse(text, &options()).or_else(|_| rules::SYNTAX.deny(text))
}

/// Whether some `<<` is followed by anything but a plain tag, quoted or not.
fn may_have_empty_tag(text: &str) -> bool {
    text.match_indices("<<").any(|(at, operator)| {
        let tag = text[at + operator.len()..].trim_start_matches(['-', '\\', '\n', '\t', ' ']);
        let after_quotes = tag.trim_start_matches(['\'', '"']);
        !after_quotes.starts_with(char::is_alphanumeric)
    })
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
    word.split('~')
        .skip(1)
        .any(|rest| leading_digits(rest.trim_start_matches(['+', '-'])) > MAX_DIGITS)
}

/// Whether a word has a number that the parser would panic on in a range such as `{1..9}`.
pub fn has_huge_number(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > MAX_DIGITS)
}

/// Parses text in which quotes mean nothing, as in a here-document.
pub fn document(text: &str) -> GuardResult<Vec<WordPieceWithSource>> {
    if is_too_deep(text) {
        return rules::TOO_BIG.deny(text);
    }
    word::parse_heredoc(text, &options()).or_else(|_| rules::SYNTAX.deny(text))
}

/// Whether expansions nest too deeply. A quoted bracket can fool the count, so their number has a bound too.
fn is_too_deep(text: &str) -> bool {
    expansion_depth(text) > limits::GUARD_DEPTH || text.matches(['$', '`']).count() > MAX_EXPANSIONS
}

/// Returns how deeply expansions nest. Only a bracket after `$` counts, since brackets in quoted prose need
/// not balance.
fn expansion_depth(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    let mut last = b' ';
    for byte in text.bytes() {
        match byte {
            b'(' | b'{' | b'[' if last == b'$' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
        last = byte;
    }
    deepest
}

struct Nesting {
    /// The deepest nesting of parentheses and blocks together.
    deepest: usize,
    open_parentheses: usize,
}

fn nesting(tokens: &[Token]) -> Nesting {
    let mut deepest = 0;
    let mut parentheses = 0_usize;
    let mut blocks = 0_usize;
    let mut starts_command = true;
    for token in tokens {
        match token {
            Token::Operator(text, _) if text == "(" => parentheses += 1,
            Token::Operator(text, _) if text == ")" => parentheses = parentheses.saturating_sub(1),
            Token::Word(text, _)
                if starts_command && in_list("{ if while until for case", text) =>
            {
                blocks += 1
            }
            Token::Word(text, _) if starts_command && in_list("} fi done esac", text) => {
                blocks = blocks.saturating_sub(1)
            }
            _ => {}
        }
        starts_command = match token {
            Token::Operator(..) => true,
            Token::Word(text, _) => {
                starts_command && in_list("{ } ! if then elif else while until do", text)
            }
        };
        deepest = deepest.max(parentheses + blocks);
    }
    Nesting { deepest, open_parentheses: parentheses }
}
