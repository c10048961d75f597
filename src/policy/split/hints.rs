//! What the layout, CODEOWNERS and the backlog suggest, as changes that are likely to come.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{ROOT, Tree};
use super::units::Edit;
use super::{Survey, names};

/// Each kind of hint counts as much as this many recent commits.
const AREAS: f64 = 12.0;
const FEATURES: f64 = 12.0;
const OWNERS: f64 = 6.0;
/// And each ticket as this many.
const TICKET: f64 = 4.0;
const MOST_FEATURES: usize = 12;
/// A name that stands in more places is a convention, and no feature.
const MOST_PLACES: usize = 8;

pub(super) fn from(tree: &Tree, survey: &Survey) -> Vec<Edit> {
    let tickets = survey.tickets.iter().filter_map(|paths| {
        Edit::new(
            paths.iter().filter_map(|it| tree.find(it)).filter(|it| !tree.nodes[*it].is_shared),
            TICKET,
        )
    });
    let kinds =
        [(areas(tree, survey), AREAS), (features(tree), FEATURES), (owners(tree, survey), OWNERS)];
    kinds
        .into_iter()
        .flat_map(|(groups, worth)| weighed(tree, groups, worth))
        .chain(tickets)
        .collect()
}

/// A larger group gets more of `worth`, though not in proportion.
fn weighed(tree: &Tree, groups: Vec<Vec<usize>>, worth: f64) -> Vec<Edit> {
    let size = |group: &[usize]| {
        (group.iter().map(|it| tree.nodes[*it].files).sum::<usize>() as f64).sqrt()
    };
    let total: f64 = groups.iter().map(|it| size(it)).sum();
    let edit = |group: &Vec<usize>| {
        Edit::new(
            group.iter().copied().filter(|it| !tree.nodes[*it].is_shared),
            worth * size(group) / total,
        )
    };
    groups.iter().filter_map(edit).collect()
}

/// Each package and top folder changes by itself. One that holds most of the files counts by its parts.
fn areas(tree: &Tree, survey: &Survey) -> Vec<Vec<usize>> {
    let packages: BTreeSet<usize> = survey.packages.iter().filter_map(|it| tree.find(it)).collect();
    let is_large = |node: usize| {
        node == ROOT
            || (tree.nodes[node].files * 5 > tree.nodes[ROOT].files * 2
                && !tree.nodes[node].is_file)
    };
    let is_area = |node: &usize| {
        packages.contains(node)
            || (!tree.nodes[*node].is_file && is_large(tree.nodes[*node].parent))
    };
    (0..tree.nodes.len())
        .filter(|node| *node == ROOT || is_area(node))
        .map(|node| vec![node])
        .collect()
}

/// The places that share a telling name across layers, such as `api/checkout.py` and `web/Checkout/`.
fn features(tree: &Tree) -> Vec<Vec<usize>> {
    let mut named: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (id, node) in tree
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.parent != ROOT && !it.is_shared && !it.name().starts_with('.'))
    {
        let places = names::subject(node.name())
            .map(|subject| named.entry(names::singular(&subject)).or_default());
        places
            .filter(|places| !tree.line(id).any(|above| places.contains(&above)))
            .into_iter()
            .for_each(|places| places.push(id));
    }
    let folders = |places: &[usize]| {
        places.iter().map(|it| tree.nodes[*it].parent).collect::<BTreeSet<_>>().len()
    };
    let spellings = |places: &[usize]| {
        places.iter().map(|it| tree.nodes[*it].name()).collect::<BTreeSet<_>>().len()
    };
    let is_feature = |places: &Vec<usize>| {
        (2..=MOST_PLACES).contains(&folders(places))
            && (spellings(places) > 1 || places.iter().any(|it| !tree.nodes[*it].is_file))
    };
    let mut features: Vec<Vec<usize>> = named.into_values().filter(is_feature).collect();
    features.sort_by_key(|places| {
        std::cmp::Reverse((
            folders(places),
            places.iter().map(|it| tree.nodes[*it].files).sum::<usize>(),
        ))
    });
    features.truncate(MOST_FEATURES);
    features
}

fn owners(tree: &Tree, survey: &Survey) -> Vec<Vec<usize>> {
    let mut owned: BTreeMap<&[String], Vec<usize>> = BTreeMap::new();
    for (path, owners) in survey.owners {
        owned.entry(owners).or_default().extend(tree.find(path).filter(|it| *it != ROOT));
    }
    owned.into_values().collect()
}
