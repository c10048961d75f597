//! A glob as a state machine, which can match a path or be run beside other globs.

use super::{Glob, Reach};

#[derive(Clone, Copy)]
pub enum Token {
    Char(char),
    /// `?` matches one character of a name.
    One,
    /// `*` matches any part of a name.
    Star,
    /// `**` is two tokens. This one stands between two names.
    Folders,
    /// This half of `**` stands within a name.
    InFolder,
}

/// An automaton reads the characters of a path, with a `/` added at the end.
pub struct Automaton(Vec<Token>);

impl Automaton {
    pub fn new(glob: &Glob) -> Self {
        let tail: &[&str] = match glob.reach {
            Reach::Itself => &[],
            Reach::ItselfAndBelow => &["**"],
            Reach::Below => &["*", "**"],
        };
        let token = |c| match c {
            '*' => Token::Star,
            '?' => Token::One,
            c => Token::Char(c),
        };
        let tokens = |segment: &str| match segment {
            "**" => vec![Token::Folders, Token::InFolder],
            name => name.chars().chain(['/']).map(token).collect(),
        };
        Self(
            glob.segments
                .iter()
                .map(String::as_str)
                .chain(tail.iter().copied())
                .flat_map(tokens)
                .collect(),
        )
    }

    /// Adds the states that are reached if a wildcard matches nothing.
    fn skip_optional(&self, mut states: States) -> States {
        let mut next = 0;
        while let Some(&state) = states.get(next) {
            match self.0.get(state) {
                Some(Token::Star) => states.push(state + 1),
                Some(Token::Folders) => states.push(state + 2),
                _ => {}
            }
            next += 1;
        }
        states.sort_unstable();
        states.dedup();
        states
    }

    pub fn start(&self) -> States {
        self.skip_optional(vec![0])
    }

    pub fn step(&self, states: &States, c: char) -> States {
        let after = |&state: &usize| match (*self.0.get(state)?, c) {
            (Token::Char(wanted), c) => (wanted == c).then_some(state + 1),
            (Token::InFolder, '/') => Some(state - 1),
            (_, '/') => None,
            (Token::One | Token::Folders, _) => Some(state + 1),
            (Token::Star | Token::InFolder, _) => Some(state),
        };
        self.skip_optional(states.iter().filter_map(after).collect())
    }

    pub fn accepts(&self, states: &States) -> bool {
        states.last() == Some(&self.0.len())
    }

    /// Returns the literal characters that could come next.
    pub fn wanted<'a>(&'a self, states: &'a States) -> impl Iterator<Item = char> {
        states.iter().filter_map(|state| {
            if let Some(Token::Char(c)) = self.0.get(*state) { Some(*c) } else { None }
        })
    }
}

/// The indexes of the tokens that could come next. The index past the last token means a match.
pub type States = Vec<usize>;

pub fn matches(glob: &Glob, path: &str) -> bool {
    let automaton = Automaton::new(glob);
    let mut states = automaton.start();
    for c in path.chars().chain(['/']) {
        states = automaton.step(&states, c);
        if states.is_empty() {
            return false;
        }
    }
    automaton.accepts(&states)
}
