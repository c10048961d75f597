//! Makes lanes from the layout alone, for a repository that has too little history to learn from.
//!
//! Each feature is a lane. The rest of the code is divided by its packages and large folders, and
//! whatever is left goes to the lane `platform`.

use std::collections::{BTreeMap, BTreeSet};

use super::features::Feature;
use super::names::{self, Purpose};
use super::owners::{Owners, PLATFORM, is_valid_name};
use super::tree::{ROOT, Tree};
use super::{Survey, hints};

/// Where features hold most of the code, an area needs this many other files of code to be a lane too.
const FILES_BESIDE_FEATURES: usize = 20;
/// A feature's folder with this many files of code may hold parts of other features.
const FILES_OF_A_HOST: usize = 40;
const MAX_AREAS: usize = 12;

pub(super) fn divide(tree: &Tree, survey: &Survey, features: &[Feature]) -> Owners {
    let mut owners = Owners::default();
    for feature in features.iter().filter(|feature| is_valid_name(&feature.name)) {
        let lane = owners.lane_named(&feature.name);
        for node in &feature.nodes {
            owners.give(*node, lane);
        }
    }
    give_nested_folders(tree, features, &mut owners);
    add_what_tickets_need(tree, survey, &mut owners);
    for (name, nodes) in areas(tree, survey, &owners) {
        let lane = owners.lane_named(&name);
        for node in nodes {
            owners.give(node, lane);
        }
    }

    let is_one_lane = owners.names.len() == 1;
    for &folder in &tree[ROOT].children {
        let node = &tree[folder];
        if node.is_file || node.purpose != Purpose::Docs || !node.can_be_named() {
            continue;
        }
        // With all the code in one lane, every document is about that lane.
        if is_one_lane {
            owners.give(folder, 0);
        } else if features.is_empty() {
            let docs = owners.lane_named("docs");
            owners.give(folder, docs);
        }
    }
    let platform = owners.lane_named(PLATFORM);
    owners.give(ROOT, platform);
    owners
}

/// Pages are often filed by their address, so a large `websites/` may hold the `sessions/` of another feature.
fn give_nested_folders(tree: &Tree, features: &[Feature], owners: &mut Owners) {
    let all_nodes = features.iter().flat_map(|feature| feature.nodes.iter().copied());
    let hosts: BTreeSet<usize> =
        all_nodes.filter(|node| tree[*node].code_files >= FILES_OF_A_HOST).collect();
    let mut folders =
        Vec::from_iter(hosts.iter().flat_map(|host| tree[*host].children.iter().copied()));
    while let Some(folder) = folders.pop() {
        let node = &tree[folder];
        if node.is_file || !node.is_code() {
            continue;
        }
        let is_namesake = |feature: &&Feature| node.key == Some(names::key(&feature.name));
        match features
            .iter()
            .find(is_namesake)
            .filter(|it| is_valid_name(&it.name) && node.can_be_named())
        {
            Some(feature) => {
                let lane = owners.lane_named(&feature.name);
                owners.give(folder, lane);
            }
            None => folders.extend(&node.children),
        }
    }
}

/// Gives a feature the other files that its tickets name, unless the tickets of another name them too.
fn add_what_tickets_need(tree: &Tree, survey: &Survey, owners: &mut Owners) {
    let lane_of = owners.lane_of_each(tree);
    let mut wanted_by: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for paths in survey.tickets {
        let (in_features, others): (Vec<usize>, Vec<usize>) = paths
            .iter()
            .filter_map(|path| tree.find(path))
            .partition(|node| tree.ancestors(*node).any(|above| owners.is_given(above)));
        for node in others.into_iter().filter(|node| tree[*node].is_file) {
            wanted_by.entry(node).or_default().extend(in_features.iter().map(|it| lane_of[*it]));
        }
    }
    for (node, lanes) in wanted_by {
        if let [lane] = Vec::from_iter(lanes)[..]
            && tree[node].can_be_named()
        {
            owners.give(node, lane);
        }
    }
}

/// Returns the names and folders of the lanes for the code that is in no feature, the largest first.
fn areas(tree: &Tree, survey: &Survey, features: &Owners) -> Vec<(String, Vec<usize>)> {
    let packages: BTreeSet<usize> =
        survey.packages.iter().filter_map(|path| tree.find(path)).collect();
    let teams = hints::owners(tree, survey);
    let mut name_of: BTreeMap<usize, String> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate().skip(1) {
        let is_marked = packages.contains(&id) || teams.iter().any(|team| team.contains(&id));
        let is_folder_of_code = !node.is_file && node.is_code();
        let name = names::words(node.name()).join("-");
        if is_folder_of_code
            && (is_marked || stands_out(tree, id))
            && node.can_be_named()
            && is_valid_name(&name)
        {
            name_of.insert(id, name);
        }
    }
    // The folders of one team share a lane, which is named for the largest of them.
    for team in teams {
        let folders = team.iter().filter(|node| name_of.contains_key(node));
        let folders: Vec<usize> = folders.copied().collect();
        let largest = folders.iter().max_by_key(|node| tree[**node].files);
        if let Some(name) = largest.and_then(|node| name_of.get(node)).cloned() {
            name_of.extend(folders.into_iter().map(|node| (node, name.clone())));
        }
    }

    let mut in_features = 0;
    let mut files_by_area: BTreeMap<usize, usize> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate() {
        if !node.is_file || !node.is_code() {
            continue;
        }
        if tree.ancestors(id).any(|above| features.is_given(above)) {
            in_features += 1;
        } else if let Some(area) = tree.ancestors(id).find(|above| name_of.contains_key(above)) {
            *files_by_area.entry(area).or_default() += 1;
        }
    }
    let mut by_name: BTreeMap<&String, (usize, Vec<usize>)> = BTreeMap::new();
    for (area, files) in files_by_area {
        let (total, folders) = by_name.entry(&name_of[&area]).or_default();
        *total += files;
        folders.push(area);
    }
    let is_mostly_features = in_features * 2 >= tree[ROOT].code_files;
    let least =
        if is_mostly_features { FILES_BESIDE_FEATURES } else { tree[ROOT].code_files / 100 };
    let mut areas = Vec::from_iter(by_name);
    areas.retain(|(_, (files, _))| *files >= least);
    areas.sort_by_key(|(_, (files, _))| std::cmp::Reverse(*files));
    areas.into_iter().take(MAX_AREAS).map(|(name, (_, folders))| (name.clone(), folders)).collect()
}

/// Whether a folder is one of the main parts of the code: it is at the top, or has a telling name and is
/// in a folder with over two fifths of the code.
fn stands_out(tree: &Tree, folder: usize) -> bool {
    let node = &tree[folder];
    let parent = &tree[node.parent];
    let is_side = names::is_side(node.name()) && !names::is_side(parent.name());
    let has_telling_name = node.key.is_some() || (is_side && parent.parent == ROOT);
    node.parent == ROOT || (has_telling_name && parent.code_files * 5 > tree[ROOT].code_files * 2)
}
