//! Finds every pattern that matches a path, at a cost that does not grow with the policy.
//!
//! Patterns hang in a tree, under the literal folders that they start with. A path walks down it,
//! and meets only the wildcards on its way. Those are compiled when a path first gets there.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};

use super::pattern::{Glob, Reach, automaton, is_literal};

/// One node of the tree. A match reports the `T` that its pattern was added with.
#[derive(Debug)]
pub(super) struct Index<T> {
    folders: BTreeMap<String, Self>,
    /// These patterns end here, and so match this path and all below it.
    literal: Vec<T>,
    /// These patterns go on with a wildcard. Each glob is what is left of its pattern.
    wild: Vec<(Glob, T)>,
    /// The set holds the globs of `wild`. It is None if they are too many for one regular expression.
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
        let literal_count = glob.segments.iter().take_while(|name| is_literal(name)).count();
        let (names, rest) = glob.segments.split_at(literal_count);
        let mut node = self;
        for name in names {
            node = node.folders.entry(name.clone()).or_default();
        }
        let remainder = |reach| (Glob { segments: rest.to_vec(), reach, rank: glob.rank }, report);
        if rest.is_empty() {
            node.literal.push(report);
        } else if glob.reach == Reach::ItselfAndBelow {
            // globset has no one pattern for a name and all below it.
            node.wild.extend([Reach::Itself, Reach::Below].map(remainder));
        } else {
            node.wild.push(remainder(glob.reach));
        }
    }

    pub fn matches(&self, path: &str) -> Vec<T> {
        let mut found = Vec::new();
        let mut node = self;
        let mut rest = path;
        loop {
            found.extend(&node.literal);
            if rest.is_empty() {
                return found;
            }
            node.match_wildcards(rest, &mut found);
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            let Some(next) = node.folders.get(name) else { return found };
            node = next;
            rest = below;
        }
    }

    fn match_wildcards(&self, path: &str, found: &mut Vec<T>) {
        if self.wild.is_empty() {
            return;
        }
        let Some(set) = self.compiled.get_or_init(|| self.compile().ok()) else {
            let matching = self.wild.iter().filter(|(glob, _)| automaton::matches(glob, path));
            found.extend(matching.map(|(_, report)| *report));
            return;
        };
        for hit in set.matches(path) {
            let (glob, report) = &self.wild[hit];
            // globset's `?` is one byte and lanelog's is one character, so globset was given `*` instead.
            let was_widened = glob.segments.iter().any(|name| name.contains('?'));
            if !was_widened || automaton::matches(glob, path) {
                found.push(*report);
            }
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
