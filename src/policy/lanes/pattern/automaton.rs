//! A glob as a state machine, which can match a path or be run beside other globs.

use crate::policy::lanes::pattern::Glob;
use crate::policy::lanes::pattern::Reach;

#[derive(Clone, Copy)]
pub enum Token {
    Char(char),
    One,
    Star,
    /// `**` is two tokens: between names, and within one.
    Folders,
    InFolder,
}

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

    pub fn wanted<'a>(&'a self, states: &'a States) -> impl Iterator<Item = char> {
        states.iter().filter_map(|state| {
            if let Some(Token::Char(c)) = self.0.get(*state) { Some(*c) } else { None }
        })
    }
}

/// The tokens that could come next. The index past the last token means a match.
pub type States = Vec<usize>;

pub fn matches(glob: &Glob, path: &str) -> bool {
    let automaton = Automaton::new(glob);
    let alive =
        |states: States, c| Some(automaton.step(&states, c)).filter(|states| !states.is_empty());
    path.chars()
        .chain(['/'])
        .try_fold(automaton.start(), alive)
        .is_some_and(|states| automaton.accepts(&states))
}
