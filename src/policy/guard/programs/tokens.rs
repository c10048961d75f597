//! Splits inline code into names, strings and marks, alike for every language.

use crate::policy::guard::value::{self, GAP, in_list};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// A name with its dots, such as `os.path.join`, or `.write_text` after a bracket.
    Name(String),
    /// A string in quotes.
    Text(String),
    /// A string in backticks.
    Quoted(String),
    /// Any other character, a line break included.
    Mark(char),
}

impl Token {
    /// Returns how this token changes the depth of parentheses.
    pub fn parenthesis_step(&self) -> i32 {
        match self {
            Self::Mark('(') => 1,
            Self::Mark(')') => -1,
            _ => 0,
        }
    }
}

/// Splits `code` into tokens. `has_patterns` says whether slashes can quote, as in Perl and Ruby.
pub fn tokens(code: &str, has_patterns: bool) -> Vec<Token> {
    let is_name = |c: char| c.is_alphanumeric() || "_.$".contains(c) || value::is_gap(c);
    let mut tokens = Vec::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        // In Python `//` divides, so it starts a comment only where a statement would start.
        let starts_statement =
            tokens.last().is_none_or(|last| matches!(last, Token::Mark('\n' | ';')));
        if rest.starts_with("# ") || (rest.starts_with("// ") && starts_statement) {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if has_patterns && let Some(pattern) = pattern_length(rest, tokens.last()) {
            tokens.push(Token::Text(GAP.to_owned()));
            length = pattern;
        } else if "'\"`".contains(first) {
            let quote = if rest.starts_with(&first.to_string().repeat(3)) {
                &rest[..3]
            } else {
                &rest[..1]
            };
            let inner = up_to(&rest[quote.len()..], quote);
            let is_template = first == '`' || tokens.last() == Some(&Token::Name("f".to_owned()));
            let text = if is_template { with_gaps(inner) } else { value::unescape(inner) };
            tokens.push(if first == '`' { Token::Quoted(text) } else { Token::Text(text) });
            length = rest.len().min(inner.len() + 2 * quote.len());
        } else if is_name(first) {
            length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
            match tokens.as_mut_slice() {
                // Ruby's `Net::HTTP` becomes `Net.HTTP`.
                [.., Token::Name(module), Token::Mark(':'), Token::Mark(':')]
                    if module == "Net" =>
                {
                    *module = format!("Net.{}", &rest[..length]);
                    tokens.truncate(tokens.len() - 2);
                }
                _ => tokens.push(Token::Name(rest[..length].to_owned())),
            }
        } else if first == '\n' || !first.is_whitespace() {
            tokens.push(Token::Mark(first));
        }
        rest = &rest[length..];
    }
    tokens
}

/// Returns `text` up to the first `quote` that no backslash escapes.
fn up_to<'a>(text: &'a str, quote: &str) -> &'a str {
    let is_unescaped =
        |at: &usize| text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0;
    &text[..text.match_indices(quote).map(|(at, _)| at).find(is_unescaped).unwrap_or(text.len())]
}

/// Replaces each field of a template, such as `{name}` or `${name}`, with a gap.
fn with_gaps(template: &str) -> String {
    let mut parts = template.split('{').map(|part| part.trim_end_matches('$'));
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text += GAP;
        text += part.split_once('}').map_or("", |(_, after)| after);
    }
    text
}

/// Returns the length of Perl's `s/a/b/` or of a `/pattern/`, if `code` starts with one.
fn pattern_length(code: &str, before: Option<&Token>) -> Option<usize> {
    let expects_value = match before {
        Some(Token::Name(name)) => in_list("if unless and or not while split grep", name),
        Some(Token::Mark(mark)) => !")]}".contains(*mark),
        other => other.is_none(),
    };
    // Each form has a prefix, and a number of delimited parts.
    let forms = [("s", 2), ("tr", 2), ("m", 1), ("qr", 1), ("", 1)];
    let (mut rest, closer, parts) = forms.into_iter().find_map(|(name, parts)| {
        let openers = if name.is_empty() { "/" } else { "/|#!{" };
        let (opener, rest) = code.strip_prefix(name)?.split_at_checked(1)?;
        let closer = if opener == "{" { "}" } else { opener };
        (openers.contains(opener) && (expects_value || !name.is_empty()))
            .then_some((rest, closer, parts))
    })?;
    for _ in 0..parts {
        rest = rest.get(up_to(rest, closer).len() + 1..).unwrap_or_default();
    }
    Some(code.len() - rest.len())
}

/// Turns each look-up in the environment into the string that it gives.
pub fn with_variables(tokens: &[Token], variable: &dyn Fn(&str) -> String) -> Vec<Token> {
    let mut done = Vec::new();
    let mut rest = tokens;
    loop {
        let (token, length) = match rest {
            [
                Token::Name(table),
                Token::Mark('[' | '(' | '{'),
                Token::Text(name),
                Token::Mark(']' | ')' | '}'),
                ..,
            ] if in_list("*environ *environ.get *getenv ENV $ENV process.env", table) => {
                (Token::Text(variable(name)), 4)
            }
            [Token::Name(name), ..] if name.starts_with("process.env.") => {
                (Token::Text(variable(name.trim_start_matches("process.env."))), 1)
            }
            [token, ..] => (token.clone(), 1),
            [] => return done,
        };
        done.push(token);
        rest = &rest[length..];
    }
}
