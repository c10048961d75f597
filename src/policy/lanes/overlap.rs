//! Whether any path at all, existing or not, could match some patterns and miss others.
//!
//! Each glob becomes a small automaton over the characters of a path with a `/` added, and the
//! automata are walked together, breadth first.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::Pattern;
use super::pattern::automaton::{Automaton, States};
use super::pattern::{Glob, Reach};
use crate::events::{LaneName, Scope};

/// Past this many states the search gives up, and assumes that there is such a path.
const MOST_STATES: usize = 20_000;

/// Rules out, cheaply, two globs whose literal starts differ.
fn could_meet(one: &Glob, other: &Glob) -> bool {
    let prefix = one.prefix();
    let other_prefix = other.prefix();
    prefix.starts_with(&other_prefix) || other_prefix.starts_with(&prefix)
}

/// Returns a shortest path that matches all of `wanted`, and none of `unwanted`.
pub(super) fn witness(wanted: &[&Glob], unwanted: &[&Glob]) -> Option<String> {
    let could_meet_wanted = |glob: &Glob| wanted.iter().all(|other| could_meet(glob, other));
    if !wanted.iter().all(|glob| could_meet_wanted(glob)) {
        return None;
    }
    // The automata of the wanted globs come first.
    let globs = wanted.iter().chain(unwanted.iter().filter(|glob| could_meet_wanted(glob)));
    let automata: Vec<Automaton> = globs.map(|glob| Automaton::new(glob)).collect();
    let start: Vec<States> = automata.iter().map(Automaton::start).collect();
    let mut queue = VecDeque::from([(String::new(), start)]);
    let mut seen = HashSet::new();
    while let Some((path, states)) = queue.pop_front() {
        let running = || automata.iter().zip(&states);
        let is_witness = path.ends_with('/')
            && running()
                .enumerate()
                .all(|(index, (automaton, at))| automaton.accepts(at) == (index < wanted.len()));
        if is_witness || seen.len() > MOST_STATES {
            return Some(path.trim_end_matches('/').to_owned());
        }
        // All the characters that no automaton names behave alike, so one of them stands for the rest.
        let named: BTreeSet<char> =
            running().flat_map(|(automaton, at)| automaton.wanted(at)).chain(['/']).collect();
        let unnamed = ('x'..).find(|c| !named.contains(c));
        for c in unnamed.into_iter().chain(named) {
            let makes_empty_name = c == '/' && (path.is_empty() || path.ends_with('/'));
            if makes_empty_name {
                continue;
            }
            let next: Vec<States> =
                running().map(|(automaton, at)| automaton.step(at, c)).collect();
            let could_still_match = next[..wanted.len()].iter().all(|at| !at.is_empty());
            if could_still_match && seen.insert((c == '/', next.clone())) {
                queue.push_back((format!("{path}{c}"), next));
            }
        }
    }
    None
}

/// Returns whether one path could match both. Text that is no pattern is taken to overlap everything.
pub fn patterns_overlap(one: &str, other: &str) -> bool {
    let Ok(one) = Pattern::parse(one) else { return true };
    let Ok(other) = Pattern::parse(other) else { return true };
    one.globs
        .iter()
        .any(|one| other.globs.iter().any(|other| witness(&[one, other], &[]).is_some()))
}

/// Names the first of the lanes and patterns that `scope` needs too.
pub fn clash(scope: &Scope, lanes: &[&LaneName], patterns: &[String]) -> Option<String> {
    if let Some(lane) = scope.lanes_to_claim().find(|lane| lanes.contains(lane)) {
        return Some(format!("lane {lane}"));
    }
    let overlaps = |theirs: &&String| scope.allow.iter().any(|ours| patterns_overlap(ours, theirs));
    patterns.iter().find(overlaps).map(|pattern| format!("`{pattern}`"))
}

/// A lane or a zone, as far as ties go.
pub(super) struct Claimant<'a> {
    pub claims: &'a [Pattern],
    pub carves: &'a [Pattern],
}

pub(super) struct Tie<'a> {
    /// Each side is a claimant's index and its pattern.
    pub sides: [(usize, &'a Pattern); 2],
    /// Both patterns match this path.
    pub path: String,
}

/// One glob of one claimant.
struct Claim<'a> {
    claimant: usize,
    pattern: &'a Pattern,
    glob: &'a Glob,
    literal_segments: usize,
    prefix: String,
    /// The name of every matching file starts and ends with these.
    name_start: &'a str,
    name_end: &'a str,
}

impl<'a> Claim<'a> {
    fn new(claimant: usize, pattern: &'a Pattern, glob: &'a Glob) -> Self {
        let (literal_segments, _) = glob.rank;
        let last = glob.segments.last().filter(|_| glob.reach == Reach::Itself);
        let mut literal_parts = last.map_or("", String::as_str).split(['*', '?']);
        Self {
            claimant,
            pattern,
            glob,
            literal_segments,
            prefix: glob.prefix(),
            name_start: literal_parts.next().unwrap_or_default(),
            name_end: literal_parts.next_back().unwrap_or_default(),
        }
    }

    fn place(&self) -> (usize, &str) {
        (self.literal_segments, &self.prefix)
    }

    /// Returns the claims that could tie with this one. `later` holds those that follow it when all are sorted
    /// by place and then by `name_start`, so that most of them need not be looked at.
    fn rivals_among<'b>(&'b self, later: &'b [Self]) -> impl Iterator<Item = &'b Self> {
        let (beside, beyond) =
            later.split_at(later.partition_point(|other| other.place() == self.place()));
        let beside =
            beside.iter().take_while(|other| other.name_start.starts_with(self.name_start));
        let below = beyond.iter().take_while(|other| {
            other.literal_segments == self.literal_segments
                && other.prefix.starts_with(&self.prefix)
        });
        beside.chain(below)
    }

    /// Rules out most pairs such as `**/cart_*` and `**/search_*`, for which a search would be slow.
    fn could_name_one_file(&self, other: &Self) -> bool {
        (self.name_start.starts_with(other.name_start)
            || other.name_start.starts_with(self.name_start))
            && (self.name_end.ends_with(other.name_end) || other.name_end.ends_with(self.name_end))
    }
}

/// Returns the pairs of equally specific patterns that one path could match. A pair is no tie if a
/// carve-out or one of the `outranking` patterns settles every such path.
pub(super) fn ties<'a>(claimants: &[Claimant<'a>], outranking: &[&Pattern]) -> Vec<Tie<'a>> {
    const MOST_TIES: usize = 20;
    let mut claims = Vec::new();
    for (claimant, Claimant { claims: patterns, .. }) in claimants.iter().enumerate() {
        for pattern in *patterns {
            claims.extend(pattern.globs.iter().map(|glob| Claim::new(claimant, pattern, glob)));
        }
    }
    claims.sort_by(|one, other| {
        (one.place(), one.name_start).cmp(&(other.place(), other.name_start))
    });
    let mut ties = Vec::new();
    for (index, one) in claims.iter().enumerate() {
        for other in one.rivals_among(&claims[index + 1..]) {
            if !one.could_name_one_file(other) {
                continue;
            }
            let is_same =
                one.glob.segments == other.glob.segments && one.glob.reach == other.glob.reach;
            if one.claimant == other.claimant || !(is_same || one.glob.rank == other.glob.rank) {
                continue;
            }
            let carves =
                claimants[one.claimant].carves.iter().chain(claimants[other.claimant].carves);
            let settling = carves.chain(outranking.iter().copied());
            let settled: Vec<&Glob> = settling.flat_map(|pattern| &pattern.globs).collect();
            if let Some(path) = witness(&[one.glob, other.glob], &settled) {
                let sides = [(one.claimant, one.pattern), (other.claimant, other.pattern)];
                ties.push(Tie { sides, path });
            }
            if ties.len() == MOST_TIES {
                return ties;
            }
        }
    }
    ties
}
