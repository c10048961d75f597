//! Names each lane that was learned from history.
//!
//! Every word on a unit's path could name its lane. The best is the one that covers most of the lane's
//! changes, and fewest of the other lanes'.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{self, Purpose};
use super::owners::{MAX_NAME_BYTES, Owners, PLATFORM, is_valid_name};
use super::tree::{Node, ROOT, Tree};
use super::units::{ROOT_UNIT, Units};

/// A name such as `src` is worth this much of one that says what the code is about.
const GENERIC_WORTH: f64 = 0.3;
/// A name that covers this share of a lane's changes is enough by itself.
const ENOUGH: f64 = 0.6;
/// A second name is added if it covers this share of the changes, beyond what the first does.
const SECOND_SHARE: f64 = 0.25;
/// A lane whose best name covers less than this share is a mixture, and is called [`CORE`].
const TOO_LITTLE: f64 = 0.4;
const CORE: &str = "core";
const CI: &str = "ci";
const TOOLING: &str = "tooling";
const DOCS: &str = "docs";
const CI_FOLDERS: [&str; 4] = [".github", ".circleci", ".buildkite", ".gitlab"];

/// A possible name, and the units that have it on their path.
struct Label {
    name: String,
    worth: f64,
    units: BTreeSet<usize>,
}

/// Names every lane, and gives it its units. `lane_of` has the lane of each unit. The busiest lane has the
/// first choice of a name.
pub(super) fn name_lanes(tree: &Tree, units: &Units, lane_of: &[usize]) -> Owners {
    let labels = labels(tree, units);
    let mut members_by_lane: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (unit, lane) in lane_of.iter().enumerate() {
        members_by_lane.entry(*lane).or_default().insert(unit);
    }
    let mut lanes: Vec<(f64, BTreeSet<usize>)> =
        members_by_lane.into_values().map(|members| (load(units, &members), members)).collect();
    lanes.sort_by(|(one, _), (other, _)| other.total_cmp(one));

    let mut owners = Owners::default();
    for (_, members) in lanes {
        let candidates = candidates(units, &labels, &members);
        let is_free =
            |name: &&String| owners.names.iter().all(|taken| names::key(taken) != names::key(name));
        // A lane that no name tells apart from another becomes part of that one.
        let name = candidates.iter().find(is_free).or(candidates.first());
        let lane = owners.lane_named(name.map_or(PLATFORM, String::as_str));
        for unit in members {
            owners.give(units.all[unit].node, lane);
        }
    }
    owners
}

/// Returns the share of all changes that touch these units. It is above zero, so that it can divide.
fn load<'a>(units: &Units, members: impl IntoIterator<Item = &'a usize>) -> f64 {
    units.load(members.into_iter().copied()) + 1e-9
}

fn labels(tree: &Tree, units: &Units) -> Vec<Label> {
    let mut by_key: BTreeMap<String, Label> = BTreeMap::new();
    for (id, unit) in units.all.iter().enumerate() {
        for node in tree.ancestors(unit.node).filter(|node| *node != ROOT) {
            let Some((name, worth)) = label_of(tree, &tree[node]) else { continue };
            let label = Label { name, worth, units: BTreeSet::new() };
            by_key.entry(names::key(&label.name)).or_insert(label).units.insert(id);
        }
    }
    by_key.into_values().filter(|label| is_valid_name(&label.name)).collect()
}

/// Returns the name that a file or folder suggests, and its worth.
fn label_of(tree: &Tree, node: &Node) -> Option<(String, f64)> {
    let is_at_top = node.parent == ROOT;
    let whole_name = names::words(node.name()).join("-");
    let name = match node.purpose {
        Purpose::Other if is_at_top && CI_FOLDERS.contains(&node.name()) => CI.to_owned(),
        Purpose::Other if is_at_top && (node.is_file || node.name().starts_with('.')) => {
            TOOLING.to_owned()
        }
        Purpose::Docs if is_at_top => DOCS.to_owned(),
        // A part of the docs or of the CI would be taken for a part of the product.
        Purpose::Docs => return None,
        Purpose::Other if tree[node.parent].purpose != Purpose::Code => return None,
        _ if node.is_file => names::subject(node.name())?,
        _ if node.key.is_some() || names::is_side(node.name()) => whole_name,
        _ => return is_at_top.then_some((whole_name, GENERIC_WORTH)),
    };
    Some((name, 1.0))
}

/// Returns the names that the lane with these units could have, the best first.
fn candidates(units: &Units, labels: &[Label], members: &BTreeSet<usize>) -> Vec<String> {
    let total = load(units, members);
    let ranked = rank(units, labels, members);
    let mut candidates: Vec<String> = ranked.iter().map(|label| label.name.clone()).collect();
    let Some(best) = ranked.first() else { return candidates };
    let share = |part: &BTreeSet<usize>, label: &Label| {
        load(units, part.intersection(&label.units)) / total
    };
    let first_share = share(members, best);
    if members.contains(&ROOT_UNIT) {
        let is_about_code = best.worth >= 1.0 && ![CI, TOOLING, DOCS].contains(&best.name.as_str());
        if first_share < ENOUGH || !is_about_code {
            candidates.insert(0, PLATFORM.to_owned());
        }
    } else if first_share < ENOUGH {
        let others: BTreeSet<usize> = members.difference(&best.units).copied().collect();
        let second = rank(units, labels, &others).into_iter().next().filter(|second| {
            let is_short = best.name.len() + second.name.len() <= MAX_NAME_BYTES / 2;
            second.worth >= 1.0 && is_short && share(&others, second) >= SECOND_SHARE
        });
        match second {
            Some(second) => candidates.insert(0, format!("{}-and-{}", best.name, second.name)),
            None if first_share < TOO_LITTLE => candidates.insert(0, CORE.to_owned()),
            None => {}
        }
    }
    candidates
}

/// Returns the labels that any of these units have, with the one that describes them best first.
fn rank<'a>(units: &Units, labels: &'a [Label], members: &BTreeSet<usize>) -> Vec<&'a Label> {
    let total = load(units, members);
    let mut scored = Vec::new();
    for label in labels.iter().filter(|label| !label.units.is_disjoint(members)) {
        let covered = load(units, members.intersection(&label.units));
        let score = label.worth * covered / (total + load(units, &label.units));
        scored.push((score, label));
    }
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, label)| label).collect()
}
