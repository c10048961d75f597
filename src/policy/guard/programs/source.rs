//! A rough reading of a few lines of Python, JavaScript, Ruby, Perl, PHP or awk: which functions
//! they call, and with which strings.

use std::collections::BTreeMap;

use super::tokens::{self, Token};
use crate::policy::guard::value::{GAP, in_list};

/// One call of a function.
#[derive(Debug, Default)]
pub struct Invocation {
    /// The function's name, with the module or class that it came from where that is known.
    pub name: String,
    /// What a method is called on.
    pub receiver: String,
    /// The arguments, each of which is one string or the items of a list.
    pub arguments: Vec<Vec<String>>,
    /// Whether the call is given a `body` or `data`, as a request that sends something is.
    pub has_body: bool,
}

/// How far a call's arguments are followed, in tokens.
const REACH: usize = 200;
/// How many calls of `a().b().c()` are followed back.
const CHAIN: usize = 4;
/// Functions and string prefixes that only make one path of their strings.
const PATH_MAKERS: &str = "*Path *.join *.resolve *expanduser *abspath *expand_path str f r b rb";

struct Source {
    tokens: Vec<Token>,
    /// The strings that have been assigned to each variable.
    bound: BTreeMap<String, Vec<String>>,
    /// What a name was imported as, or which function made its value.
    origins: BTreeMap<String, String>,
    home: String,
}

/// Returns the calls of the `wanted` functions in `code`. A command in backticks comes as a call of a
/// function whose name is a backtick. `variable` looks up the environment.
pub fn invocations(
    code: &str,
    has_patterns: bool,
    variable: &dyn Fn(&str) -> String,
    wanted: impl Fn(&str) -> bool,
) -> Vec<Invocation> {
    let tokens = tokens::with_variables(&tokens::tokens(code, has_patterns), variable);
    let mut source =
        Source { tokens, bound: BTreeMap::new(), origins: BTreeMap::new(), home: variable("HOME") };
    let mut found = Vec::new();
    for at in 0..source.tokens.len() {
        source.origins.extend(source.introduced(at));
        match &source.tokens[at..] {
            [Token::Quoted(text), ..] => found.push(Invocation {
                name: "`".to_owned(),
                arguments: vec![vec![text.clone()]],
                ..Invocation::default()
            }),
            [Token::Name(name), Token::Mark('='), next, ..] if *next != Token::Mark('=') => {
                let value = source.arguments(at + 2).into_iter().next().unwrap_or_default();
                source.bound.insert(name.clone(), value);
            }
            [Token::Name(name), Token::Mark('(') | Token::Text(_), ..]
                if wanted(&source.full_name(at, CHAIN)) =>
            {
                found.push(source.invocation(at, name));
            }
            _ => {}
        }
    }
    found
}

impl Invocation {
    /// Returns an argument's string, which is empty if there is no such argument.
    pub fn text(&self, index: usize) -> &str {
        self.arguments.get(index).and_then(|strings| strings.first()).map_or("", String::as_str)
    }
}

impl Source {
    fn invocation(&self, at: usize, name: &str) -> Invocation {
        let start = at + 1 + usize::from(self.tokens[at + 1] == Token::Mark('('));
        let mut depth = 0;
        let mut inside = self.tokens[start..].iter().take(REACH).take_while(|token| {
            depth += token.parenthesis_step();
            depth >= 0
        });
        Invocation {
            name: self.full_name(at, CHAIN),
            receiver: self.receiver(at, name),
            arguments: self.arguments(start),
            has_body: inside
                .any(|token| matches!(token, Token::Name(key) if in_list("body data", key))),
        }
    }

    /// Returns the name at `at`, with its origin in place of its first part, so that `s.get` becomes
    /// `requests.Session.get`. Up to `calls` calls of a chain such as `a().b()` are followed back.
    fn full_name(&self, at: usize, calls: usize) -> String {
        let Some(Token::Name(name)) = self.tokens.get(at) else { return String::new() };
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        let origin = match &self.tokens[at + 1..] {
            [Token::Mark('('), Token::Text(module), ..]
                if in_list("require import __import__", name) =>
            {
                module_name(module)
            }
            _ if first.is_empty() && calls > 0 => {
                self.callee(at).map(|callee| self.full_name(callee, calls - 1)).unwrap_or_default()
            }
            _ => self.origins.get(first).map_or(first, String::as_str).to_owned(),
        };
        // Assigning a name to itself, over and over, must not grow it without end.
        if origin.len() > REACH { name.clone() } else { origin + rest }
    }

    /// Counts the tokens in the parentheses that close just before `at`, the closing one included.
    fn bracketed(&self, at: usize) -> usize {
        let mut depth = 0;
        let is_inside = |token: &&Token| {
            depth -= token.parenthesis_step();
            depth > 0
        };
        self.tokens[..at].iter().rev().take(REACH).take_while(is_inside).count()
    }

    /// Returns the index of the function whose call ends just before `at`.
    fn callee(&self, at: usize) -> Option<usize> {
        match self.bracketed(at) {
            0 => None,
            inside => at.checked_sub(inside + 2),
        }
    }

    /// Returns the names that an import, an assignment or a `with` at `at` brings in, and their origins.
    fn introduced(&self, at: usize) -> Vec<(String, String)> {
        use Token::{Mark, Name, Text};
        let made_by = |at: usize| {
            let is_prefix =
                |token: &&Token| matches!(token, Name(word) if in_list("new await", word));
            self.full_name(at + self.tokens[at..].iter().take(2).take_while(is_prefix).count(), 0)
        };
        // These are the tokens of `{a, b}`, if `at` is the closing brace.
        let in_braces = || {
            let before = self.tokens[..at].iter().rev().take(REACH);
            let count = before.take_while(|token| **token != Mark('{')).count();
            self.tokens[at - count..at].iter()
        };
        match &self.tokens[at..] {
            [Name(from), Name(module), Name(import), rest @ ..]
                if from == "from" && import == "import" =>
            {
                members(
                    module,
                    rest.iter().take(REACH).take_while(|token| !matches!(token, Mark('\n' | ';'))),
                )
            }
            [Mark('}'), Name(from), Text(module), ..] if from == "from" => {
                members(&module_name(module), in_braces())
            }
            [Mark('}'), Mark('='), Name(_), ..] => members(&made_by(at + 2), in_braces()),
            [Name(name), Name(from), Text(module), ..] if from == "from" => {
                vec![(name.clone(), module_name(module))]
            }
            // In a `from` import the alias has its origin already.
            [Name(_), Name(word), Name(name), ..]
                if word == "as" && !self.origins.contains_key(name) =>
            {
                vec![(name.clone(), self.full_name(at, 0))]
            }
            [Mark(')'), Name(word), Name(name), ..] if word == "as" => Vec::from_iter(
                self.callee(at + 1).map(|callee| (name.clone(), self.full_name(callee, 0))),
            ),
            [Name(name), Mark('='), Name(_), ..] => vec![(name.clone(), made_by(at + 2))],
            _ => Vec::new(),
        }
    }

    /// Returns the arguments from `start` to the closing bracket, or to the end of the statement.
    fn arguments(&self, start: usize) -> Vec<Vec<String>> {
        let is_bracketed = self.tokens[start - 1] == Token::Mark('(');
        let mut depth = 0;
        let mut parts = Vec::new();
        let mut part = Vec::new();
        for token in self.tokens.iter().skip(start).take(REACH) {
            match token {
                Token::Mark(')' | ']' | '}' | ';') if depth == 0 => break,
                Token::Mark('\n') if depth == 0 && !is_bracketed => break,
                Token::Mark(',') if depth == 0 => parts.push(std::mem::take(&mut part)),
                Token::Mark('\n') => {}
                _ => part.push(token),
            }
            match token {
                Token::Mark('(' | '[' | '{') => depth += 1,
                Token::Mark(')' | ']' | '}') => depth -= 1,
                _ => {}
            }
        }
        parts.push(part);
        parts.iter().filter(|part| !part.is_empty()).map(|part| self.value(part)).collect()
    }

    /// Returns the strings of one argument. A keyword argument that cannot be a path or a command has none.
    fn value(&self, tokens: &[&Token]) -> Vec<String> {
        match tokens {
            [Token::Name(key), Token::Mark('='), rest @ ..]
                if in_list("args mode file url path", key) =>
            {
                self.value(rest)
            }
            [Token::Name(_), Token::Mark('=' | ':'), ..] => Vec::new(),
            [Token::Mark('{'), fields @ ..] => fields.windows(3).filter_map(host_field).collect(),
            [Token::Name(name)] if self.bound.contains_key(name) => self.bound[name].clone(),
            [Token::Mark('['), items @ ..] => items
                .split(|token| **token == Token::Mark(','))
                .map(|item| self.string(item))
                .collect(),
            _ => vec![self.string(tokens)],
        }
    }

    /// Joins the tokens of an expression into the string that it probably gives.
    fn string(&self, tokens: &[&Token]) -> String {
        let piece = |token: &&Token| match token {
            Token::Text(text) | Token::Quoted(text) => match text.strip_prefix("~/") {
                Some(rest) => format!("{}/{rest}", self.home),
                None => text.clone(),
            },
            Token::Name(name) if in_list("*.home *homedir *.HOME", name) => self.home.clone(),
            Token::Name(name) if in_list(PATH_MAKERS, name) || in_list(".split require", name) => {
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

    /// Returns the value of `path` in `path.unlink()`, or what is in the brackets of `Path("x").unlink()`.
    fn receiver(&self, at: usize, name: &str) -> String {
        match name.rsplit_once('.') {
            Some(("", _)) => {
                self.string(&self.tokens[at - self.bracketed(at)..at].iter().collect::<Vec<_>>())
            }
            Some((variable, _)) => {
                self.bound.get(variable).map_or(GAP.to_owned(), |words| words.concat())
            }
            None => GAP.to_owned(),
        }
    }
}

/// Returns the address in Node's `{host: "example.com"}`.
fn host_field(field: &[&Token]) -> Option<String> {
    match field {
        [Token::Name(key), Token::Mark(':'), Token::Text(host)]
            if in_list("host hostname", key) =>
        {
            Some(format!("tcp://{host}"))
        }
        _ => None,
    }
}

/// Spells a module as the tables do, so that `node:fs/promises` becomes `fs.promises`.
fn module_name(module: &str) -> String {
    module.trim_start_matches("node:").replace('/', ".").replace("node-fetch", "fetch")
}

/// Returns the names that a list such as `a, b as c, d: e` takes from a module, and their origins.
fn members<'a>(module: &str, list: impl Iterator<Item = &'a Token>) -> Vec<(String, String)> {
    let list: Vec<&Token> = list.collect();
    let member = |item: &[&Token]| {
        let mut names = item.iter().filter_map(|token| match token {
            Token::Name(name) => Some(name),
            _ => None,
        });
        let first = names.next()?;
        Some((names.next_back().unwrap_or(first).clone(), format!("{module}.{first}")))
    };
    list.split(|token| **token == Token::Mark(',')).filter_map(member).collect()
}
