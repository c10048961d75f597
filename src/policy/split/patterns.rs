//! Writes the patterns that give each lane its files.

use std::collections::{BTreeMap, BTreeSet};

use super::companions::SHORTEST_SUBJECT;
use super::names::{self, Purpose};
use super::new_files::Expected;
use super::tree::{ROOT, Tree};
use crate::policy::lanes::Pattern;

/// Whether patterns may have wildcards, or must list what exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Wildcards,
    Listed,
}

/// Returns the patterns of each lane that has any. `lane_of` has the lane of each node.
pub(super) fn of_lanes(
    tree: &Tree,
    lane_of: &[usize],
    expected: &[Expected],
    style: Style,
) -> BTreeMap<usize, Vec<String>> {
    let mut lane_by_pattern: BTreeMap<String, usize> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate().skip(1) {
        // The folders at the top are always listed, so that only new ones count as left over.
        let is_top_folder = node.parent == ROOT && !node.is_file;
        let needs_pattern = is_top_folder || lane_of[id] != lane_of[node.parent];
        if needs_pattern && !node.is_shared && node.can_be_named() {
            let wide = if style == Style::Wildcards { widened(tree, lane_of, id) } else { None };
            lane_by_pattern.insert(wide.unwrap_or_else(|| node.pattern()), lane_of[id]);
        }
    }

    // The places for one subject share a pattern, to keep the lane file short.
    let mut starts: BTreeMap<(usize, &str), BTreeSet<String>> = BTreeMap::new();
    let expected = if style == Style::Wildcards { expected } else { &[] };
    for Expected { lane, start, ending } in expected {
        let pattern = format!("{start}{ending}");
        let is_free = lane_by_pattern.get(&pattern).is_none_or(|owner| owner == lane);
        if is_free && tree.find(&pattern).is_none() {
            starts.entry((*lane, ending)).or_default().insert(start.clone());
        }
    }
    for ((lane, ending), starts) in &mut starts {
        let existing =
            starts.iter().filter_map(|start| lane_by_pattern.remove(&format!("{start}{ending}")));
        // `lanes lint` reports a pattern that matches no file, so one for the subject's code joins them.
        if existing.count() == 0
            && let Some(start) = start_of_code(&lane_by_pattern, *lane, ending)
        {
            lane_by_pattern.remove(&format!("{start}{ending}"));
            starts.insert(start);
        }
    }

    let mut patterns: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (pattern, lane) in lane_by_pattern {
        patterns.entry(lane).or_default().push(pattern);
    }
    for ((lane, ending), starts) in starts {
        let pattern = match Vec::from_iter(starts)[..] {
            [ref start] => format!("{start}{ending}"),
            ref several => format!("{{{}}}{ending}", several.join(",")),
        };
        patterns.entry(lane).or_default().push(pattern);
    }
    patterns
}

/// Returns the folder of a lane's first pattern that has this ending for a name.
fn start_of_code(
    lane_by_pattern: &BTreeMap<String, usize>,
    lane: usize,
    ending: &str,
) -> Option<String> {
    let own = lane_by_pattern.iter().filter(|(_, owner)| **owner == lane);
    let mut starts = own.filter_map(|(pattern, _)| pattern.strip_suffix(ending));
    starts.find(|start| start.ends_with('/')).map(str::to_owned)
}

/// Returns a pattern such as `web/Cart*` for the file `web/CartPage.tsx`. It also takes in the tests beside
/// the file, and new files on the same subject. Returns None if it would take in a file of another lane.
fn widened(tree: &Tree, lane_of: &[usize], file: usize) -> Option<String> {
    let node = &tree[file];
    if !node.is_file || node.purpose == Purpose::Other {
        return None;
    }
    let stem = names::stem(node.name());
    let is_harmless = |start: &str, sibling: usize| {
        let other = &tree[sibling];
        if !other.is_file || !other.name().starts_with(start) || lane_of[sibling] == lane_of[file] {
            return true;
        }
        if lane_of[sibling] == lane_of[node.parent] {
            return other.is_shared || (other.purpose == Purpose::Test && node.is_code());
        }
        // A file of a third lane has a pattern of its own, which wins if it is longer.
        start == stem && names::stem(other.name()).len() > stem.len()
    };
    let siblings = &tree[node.parent].children;
    let start = starts_of(stem).find(|start| siblings.iter().all(|it| is_harmless(start, *it)))?;
    let pattern = format!("{}{start}*", node.path.strip_suffix(node.name())?);
    Pattern::parse(&pattern).is_ok().then_some(pattern)
}

/// Yields the starts of a name that say what it is about, the shortest first. `useCartItems` gives `useCart`,
/// `useCartItem` and `useCartItems`.
fn starts_of(stem: &str) -> impl Iterator<Item = &str> {
    let neighbours = stem.chars().zip(stem.char_indices().skip(1));
    let word_ends = neighbours.filter(|(before, (_, after))| {
        !after.is_alphanumeric() || (before.is_lowercase() && after.is_uppercase())
    });
    let with_singular = |start| [without_plural(start), start];
    let starts = word_ends.map(|(_, (at, _))| &stem[..at]).chain([stem]).flat_map(with_singular);
    starts.filter(move |start| {
        let is_telling = names::subject(start).is_some_and(|it| it.len() >= SHORTEST_SUBJECT);
        is_telling || (*start == stem && stem.len() >= SHORTEST_SUBJECT)
    })
}

fn without_plural(start: &str) -> &str {
    match start.strip_suffix('s') {
        Some(shorter) if names::singular(start) == shorter => shorter,
        _ => start,
    }
}
