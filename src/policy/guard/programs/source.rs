//! A rough reading of a few lines of Python, JavaScript, Ruby, Perl, PHP or awk: which functions
//! they call, and with which strings.

use std::collections::BTreeMap;

use crate::policy::guard::value::{self, GAP, listed};

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    /// With its dots: `os.path.join`, or `.write_text` after a bracket.
    Name(String),
    Text(String),
    /// In backticks.
    Quoted(String),
    Mark(char),
}

#[derive(Debug)]
pub struct Invocation {
    pub name: String,
    /// What a method is called on.
    pub receiver: String,
    /// Each is one string, or the items of a list.
    pub arguments: Vec<Vec<String>>,
}

/// How far a call's arguments are followed, in tokens.
const REACH: usize = 200;
/// They make one path of their strings, and change nothing.
const PATH_MAKERS: &str = "*Path *.join *.resolve *expanduser *abspath *expand_path str f r b rb";

pub struct Source<'a> {
    tokens: Vec<Token>,
    bound: BTreeMap<String, Vec<String>>,
    home: &'a str,
}

/// A command in backticks comes as a call of "`".
pub fn invocations(code: &str, home: &str, wanted: impl Fn(&str) -> bool) -> Vec<Invocation> {
    let (mut source, mut found) =
        (Source { tokens: tokens(code), bound: BTreeMap::new(), home }, Vec::new());
    for at in 0..source.tokens.len() {
        match &source.tokens[at..] {
            [Token::Quoted(text), ..] => found.push(Invocation {
                name: "`".to_owned(),
                receiver: String::new(),
                arguments: vec![vec![text.clone()]],
            }),
            [Token::Name(name), Token::Mark('='), next, ..] if *next != Token::Mark('=') => {
                let value = source.arguments(at + 2).into_iter().next().unwrap_or_default();
                source.bound.insert(name.clone(), value);
            }
            [Token::Name(name), next @ (Token::Mark('(') | Token::Text(_)), ..] if wanted(name) => {
                let arguments = source.arguments(at + 1 + usize::from(*next == Token::Mark('(')));
                found.push(Invocation {
                    name: name.clone(),
                    receiver: source.receiver(at, name),
                    arguments,
                });
            }
            _ => {}
        }
    }
    found
}

impl Source<'_> {
    /// From `start` to the closing bracket, or the end of the statement.
    fn arguments(&self, start: usize) -> Vec<Vec<String>> {
        let is_bracketed = self.tokens[start - 1] == Token::Mark('(');
        let (mut depth, mut parts) = (0, vec![Vec::new()]);
        for token in self.tokens.iter().skip(start).take(REACH) {
            match token {
                Token::Mark(')' | ']' | '}' | ';') if depth == 0 => break,
                Token::Mark('\n') if depth == 0 && !is_bracketed => break,
                Token::Mark(',') if depth == 0 => parts.push(Vec::new()),
                Token::Mark('\n') => {}
                _ => parts.last_mut().into_iter().for_each(|part| part.push(token)),
            }
            depth += i32::from(matches!(token, Token::Mark('(' | '[' | '{')))
                - i32::from(matches!(token, Token::Mark(')' | ']' | '}')));
        }
        parts.iter().filter(|part| !part.is_empty()).map(|part| self.value(part)).collect()
    }

    fn value(&self, tokens: &[&Token]) -> Vec<String> {
        match tokens {
            [Token::Name(key), Token::Mark('='), rest @ ..]
                if listed("args mode file url", key) =>
            {
                self.value(rest)
            }
            [Token::Name(_), Token::Mark('=' | ':'), ..] | [Token::Mark('{'), ..] => Vec::new(),
            [Token::Name(name)] if self.bound.contains_key(name) => self.bound[name].clone(),
            [Token::Mark('['), items @ ..] => {
                items.split(|it| **it == Token::Mark(',')).map(|item| self.string(item)).collect()
            }
            _ => vec![self.string(tokens)],
        }
    }

    fn string(&self, tokens: &[&Token]) -> String {
        let piece = |token: &&Token| match token {
            Token::Text(text) | Token::Quoted(text) => {
                text.replacen("~/", &format!("{}/", self.home), usize::from(text.starts_with("~/")))
            }
            Token::Name(name) if listed("*.home *homedir *.HOME", name) => self.home.to_owned(),
            Token::Name(name) if listed(PATH_MAKERS, name) || listed(".split require", name) => {
                String::new()
            }
            Token::Name(name) => {
                self.bound.get(name).map_or(GAP.to_owned(), |words| words.join(" "))
            }
            Token::Mark(',' | '/') => "/".to_owned(),
            Token::Mark(_) => String::new(),
        };
        let text: String = tokens.iter().map(piece).collect();
        if text.len() > 4096 { GAP.to_owned() } else { text }
    }

    /// `path` in `path.unlink()`, or what is in the brackets of `Path("x").unlink()`.
    fn receiver(&self, at: usize, name: &str) -> String {
        match name.rsplit_once('.') {
            Some(("", _)) => {
                let mut depth = 0;
                let is_inside = |token: &&Token| {
                    depth += i32::from(**token == Token::Mark(')'))
                        - i32::from(**token == Token::Mark('('));
                    depth > 0
                };
                let count =
                    self.tokens[..at].iter().rev().take(REACH).take_while(is_inside).count();
                self.string(&self.tokens[at - count..at].iter().collect::<Vec<_>>())
            }
            Some((variable, _)) => {
                self.bound.get(variable).map_or(GAP.to_owned(), |words| words.concat())
            }
            None => GAP.to_owned(),
        }
    }
}

fn tokens(code: &str) -> Vec<Token> {
    let is_name = |c: char| c.is_alphanumeric() || "_.$".contains(c) || value::is_gap(c);
    let (mut tokens, mut rest) = (Vec::new(), code);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if rest.starts_with("# ")
            || rest.starts_with("// ")
                && tokens.last().is_none_or(|it| matches!(it, Token::Mark('\n' | ';')))
        {
            length = rest.find('\n').unwrap_or(rest.len());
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
            tokens.push(Token::Name(rest[..length].to_owned()));
        } else if first == '\n' || !first.is_whitespace() {
            tokens.push(Token::Mark(first));
        }
        rest = &rest[length..];
    }
    tokens
}

fn up_to<'a>(text: &'a str, quote: &str) -> &'a str {
    let is_unescaped =
        |at: &usize| text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0;
    &text[..text.match_indices(quote).map(|(at, _)| at).find(is_unescaped).unwrap_or(text.len())]
}

/// `a/{name}` and `a/${name}` as `a/` and a gap.
fn with_gaps(template: &str) -> String {
    let mut parts = template.split('{').map(|part| part.trim_end_matches('$'));
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + GAP + part.split_once('}').map_or("", |(_, after)| after))
}
