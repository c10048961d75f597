//! Whether any path at all, existing or not, could match some patterns and miss others.
//!
//! Each glob becomes a small automaton over the characters of a path with a `/` added, and the
//! automata are walked together, breadth first.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::Pattern;
use super::pattern::Glob;
use super::pattern::automaton::{Automaton, States};
use crate::events::{LaneName, Scope};

/// Past this many states the search gives up, and assumes that there is such a path.
const MOST_STATES: usize = 20_000;

fn could_meet(one: &Glob, other: &Glob) -> bool {
    let (one, other) = (one.prefix(), other.prefix());
    one.starts_with(&other) || other.starts_with(&one)
}

/// A shortest path that matches all of `all`, and none of `none`.
pub(super) fn witness(all: &[&Glob], none: &[&Glob]) -> Option<String> {
    if !all.iter().all(|one| all.iter().all(|other| could_meet(one, other))) {
        return None;
    }
    let relevant = none.iter().filter(|glob| all.iter().all(|wanted| could_meet(glob, wanted)));
    let automata: Vec<Automaton> =
        all.iter().chain(relevant).map(|glob| Automaton::new(glob)).collect();
    let mut queue = VecDeque::from([(
        String::new(),
        automata.iter().map(Automaton::start).collect::<Vec<_>>(),
    )]);
    let mut seen = HashSet::new();
    while let Some((path, states)) = queue.pop_front() {
        let mut verdicts = automata.iter().zip(&states).enumerate();
        if seen.len() > MOST_STATES
            || (path.ends_with('/')
                && verdicts.all(|(n, (one, at))| one.accepts(at) == (n < all.len())))
        {
            return Some(path.trim_end_matches('/').to_owned());
        }
        // All the characters that no automaton names behave alike, so one of them stands for the rest.
        let named: BTreeSet<char> = automata
            .iter()
            .zip(&states)
            .flat_map(|(one, at)| one.wanted(at))
            .chain(['/'])
            .collect();
        let other = ('x'..).find(|c| !named.contains(c));
        for c in other
            .into_iter()
            .chain(named)
            .filter(|c| *c != '/' || !(path.is_empty() || path.ends_with('/')))
        {
            let next: Vec<States> =
                automata.iter().zip(&states).map(|(one, at)| one.step(at, c)).collect();
            if next[..all.len()].iter().all(|at| !at.is_empty())
                && seen.insert((c == '/', next.clone()))
            {
                queue.push_back((format!("{path}{c}"), next));
            }
        }
    }
    None
}

/// Whether one path could match both. Text that is no pattern is taken to overlap everything.
pub fn patterns_overlap(one: &str, other: &str) -> bool {
    let (Ok(one), Ok(other)) = (Pattern::parse(one), Pattern::parse(other)) else { return true };
    one.globs
        .iter()
        .any(|one| other.globs.iter().any(|other| witness(&[one, other], &[]).is_some()))
}

/// The first of these lanes and patterns that `scope` needs too, in words.
pub fn clash(scope: &Scope, lanes: &[&LaneName], patterns: &[String]) -> Option<String> {
    let lane =
        scope.lanes_to_claim().find(|lane| lanes.contains(lane)).map(|lane| format!("lane {lane}"));
    let overlaps = |theirs: &&String| scope.allow.iter().any(|ours| patterns_overlap(ours, theirs));
    lane.or_else(|| patterns.iter().find(overlaps).map(|pattern| format!("`{pattern}`")))
}

/// A lane or a zone, as far as ties go.
pub(super) struct Claimant<'a> {
    pub claims: &'a [Pattern],
    pub carves: &'a [Pattern],
}

pub(super) struct Tie<'a> {
    /// The two claimants, by index, each with its pattern.
    pub sides: [(usize, &'a Pattern); 2],
    pub path: String,
}

/// Pairs of equally specific patterns that one path could satisfy, unless a carve-out or one of
/// the patterns that `outrank` them all settles every such path.
pub(super) fn ties<'a>(claimants: &[Claimant<'a>], outrank: &[&Pattern]) -> Vec<Tie<'a>> {
    const MOST: usize = 20;
    let claims = claimants
        .iter()
        .enumerate()
        .flat_map(|(who, claimant)| claimant.claims.iter().map(move |pattern| (who, pattern)));
    let mut globs: Vec<_> = claims
        .flat_map(|(who, pattern)| {
            pattern.globs.iter().map(move |glob| (glob.prefix(), glob, who, pattern))
        })
        .collect();
    // Sorted like this, the globs that could meet one all follow it directly.
    globs.sort_by(|one, other| (one.1.rank.0, &one.0).cmp(&(other.1.rank.0, &other.0)));
    let mut ties = Vec::new();
    for (index, (prefix, one, first, pattern)) in globs.iter().enumerate() {
        let near = globs[index + 1..]
            .iter()
            .take_while(|next| next.1.rank.0 == one.rank.0 && next.0.starts_with(prefix));
        for (_, other, second, rival) in near {
            let same = (&one.segments, one.reach) == (&other.segments, other.reach);
            if first != second && (same || one.rank == other.rank) && ties.len() < MOST {
                let carves = [first, second]
                    .into_iter()
                    .flat_map(|who| claimants[*who].carves)
                    .chain(outrank.iter().copied());
                let settled: Vec<&Glob> = carves.flat_map(|pattern| &pattern.globs).collect();
                let sides = [(*first, *pattern), (*second, *rival)];
                ties.extend(witness(&[one, other], &settled).map(|path| Tie { sides, path }));
            }
        }
    }
    ties
}
