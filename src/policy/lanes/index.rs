//! Finds every pattern that matches a path, at a cost that does not grow with the policy.
//!
//! Patterns hang in a tree, under the literal folders that they start with. A path walks down it,
//! and meets only the wildcards on its way. Those are compiled when a path first gets there.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};

use super::pattern::{Glob, Reach, automaton, is_literal};

/// `T` is what a match reports.
#[derive(Debug)]
pub(super) struct Index<T> {
    folders: BTreeMap<String, Self>,
    /// Patterns that end here, and so match this path and all below it.
    literal: Vec<T>,
    /// What is left of the patterns that go on with a wildcard.
    wild: Vec<(Glob, T)>,
    compiled: OnceLock<Option<GlobSet>>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self {
            folders: BTreeMap::new(),
            literal: Vec::new(),
            wild: Vec::new(),
            compiled: OnceLock::new(),
        }
    }
}

impl<T: Copy> Index<T> {
    pub fn add(&mut self, glob: &Glob, report: T) {
        let (names, rest) = glob
            .segments
            .split_at(glob.segments.iter().take_while(|name| is_literal(name)).count());
        let node =
            names.iter().fold(self, |node, name| node.folders.entry(name.clone()).or_default());
        match (rest, glob.reach) {
            ([], _) => node.literal.push(report),
            // globset has no one pattern for a name and all below it.
            (_, Reach::ItselfAndBelow) => {
                let part =
                    |reach| (Glob { segments: rest.to_vec(), reach, rank: glob.rank }, report);
                node.wild.extend([Reach::Itself, Reach::Below].map(part));
            }
            (_, reach) => {
                node.wild.push((Glob { segments: rest.to_vec(), reach, rank: glob.rank }, report))
            }
        }
    }

    pub fn matches(&self, path: &str) -> Vec<T> {
        let (mut found, mut node, mut rest) = (Vec::new(), self, path);
        loop {
            found.extend(&node.literal);
            if rest.is_empty() {
                return found;
            }
            node.match_wildcards(rest, &mut found);
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            let Some(next) = node.folders.get(name) else { return found };
            (node, rest) = (next, below);
        }
    }

    fn match_wildcards(&self, path: &str, found: &mut Vec<T>) {
        if self.wild.is_empty() {
            return;
        }
        let exact = |(glob, _): &&(Glob, T)| automaton::matches(glob, path);
        match self.compiled.get_or_init(|| self.compile().ok()) {
            // globset's `?` is one byte and ours one character, so it was given `*` in its place.
            Some(set) => {
                let hits = set.matches(path).into_iter().map(|hit| &self.wild[hit]);
                let sure = |hit: &&(Glob, T)| {
                    !hit.0.segments.iter().any(|name| name.contains('?')) || exact(hit)
                };
                found.extend(hits.filter(sure).map(|(_, report)| *report));
            }
            // Too many for one regular expression: slower, and as right.
            None => found.extend(self.wild.iter().filter(exact).map(|(_, report)| *report)),
        }
    }

    fn compile(&self) -> Result<GlobSet, globset::Error> {
        let mut set = GlobSet::builder();
        for (glob, _) in &self.wild {
            set.add(GlobBuilder::new(&in_globset_syntax(glob)).literal_separator(true).build()?);
        }
        set.build()
    }
}

fn in_globset_syntax(glob: &Glob) -> String {
    let segment = |name: &String| {
        let mut chars: Vec<char> = name.replace('?', "*").chars().collect();
        chars.dedup_by(|one, other| (*one, *other) == ('*', '*') && name != "**");
        String::from_iter(chars).split('*').map(globset::escape).collect::<Vec<_>>().join("*")
    };
    let below = (glob.reach == Reach::Below).then(|| "**".to_owned());
    glob.segments.iter().map(segment).chain(below).collect::<Vec<_>>().join("/")
}
