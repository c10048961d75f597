//! Gives a lane the tests and documents that are named for its code.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::features::Feature;
use super::names::{self, Purpose};
use super::owners::Owners;
use super::tree::{Node, ROOT, Tree};

/// A shorter subject would be the start of too many other words.
pub(super) const SHORTEST_SUBJECT: usize = 3;

/// Something that the code of one lane is about.
pub(super) struct Subject {
    pub key: String,
    /// The subject is spelled as in the name of its code.
    pub spelling: String,
    lane: usize,
    /// These are the lane's files of code on the subject.
    files: Vec<usize>,
    /// Whether it has over half of all the code, as a package that is named for the project does.
    is_whole_product: bool,
}

impl Subject {
    pub fn could_be_described_by(&self, tree: &Tree, test: usize) -> bool {
        self.files.iter().any(|code| tree.could_describe(test, *code))
    }
}

/// The subjects of all lanes, by their keys.
pub(super) struct Subjects(BTreeMap<String, Subject>);

impl Subjects {
    /// Takes the features, and the names of the code that was given a lane by itself. A subject belongs to
    /// the lane that has at least two thirds of its files, and is left out if none has.
    pub fn find(tree: &Tree, owners: &Owners, features: &[Feature]) -> Self {
        let placed = (1..tree.nodes.len()).filter(|id| owners.is_given(*id) && tree[*id].is_code());
        let of_placed = placed.filter_map(|id| names::subject(tree[id].name()));
        let mut spellings: BTreeMap<String, String> = BTreeMap::new();
        for spelling in features.iter().map(|feature| feature.name.clone()).chain(of_placed) {
            spellings.entry(names::key(&spelling)).or_insert(spelling);
        }

        let lane_of = owners.lane_of_each(tree);
        let mut files_by_key: BTreeMap<&String, BTreeMap<usize, Vec<usize>>> = BTreeMap::new();
        for (id, node) in tree.nodes.iter().enumerate() {
            if node.is_code() && node.children.is_empty() {
                let keys = tree.ancestors(id).filter_map(|above| tree[above].key.as_ref());
                for key in keys.filter(|key| spellings.contains_key(*key)) {
                    files_by_key.entry(key).or_default().entry(lane_of[id]).or_default().push(id);
                }
            }
        }

        let mut subjects = BTreeMap::new();
        for (key, files_by_lane) in files_by_key {
            let total: usize = files_by_lane.values().map(Vec::len).sum();
            let majority =
                files_by_lane.into_iter().find(|(_, files)| files.len() * 3 >= total * 2);
            let Some((lane, files)) = majority else { continue };
            let subject = Subject {
                key: key.clone(),
                spelling: spellings[key].clone(),
                lane,
                is_whole_product: files.len() * 2 > tree[ROOT].code_files,
                files,
            };
            subjects.insert(key.clone(), subject);
        }
        Self(subjects)
    }

    /// Whether a file or folder is named for one part of the product.
    pub fn is_for_one_part(&self, node: &Node) -> bool {
        let subject = node.key.as_ref().and_then(|key| self.0.get(key));
        subject.is_some_and(|subject| !subject.is_whole_product)
    }

    /// Returns a lane's subjects. The one that it is named for comes first, and then the largest.
    pub fn of_lane(&self, lane: usize, name: &str) -> Vec<&Subject> {
        let own_key = names::key(name);
        let mut own: Vec<&Subject> =
            self.0.values().filter(|subject| subject.lane == lane).collect();
        own.sort_by_key(|subject| Reverse((subject.key == own_key, subject.files.len())));
        own
    }

    /// Gives each test and document whose name starts with a subject to that subject's lane.
    pub fn give_tests_and_docs(&self, tree: &Tree, owners: &mut Owners) {
        let mut folders = vec![ROOT];
        while let Some(folder) = folders.pop() {
            for &id in tree[folder].children.iter().filter(|child| !tree[**child].is_shared) {
                let node = &tree[id];
                // Markdown in a folder of its own, such as a ticket, documents no code.
                let is_in_place = tree[folder].is_test_or_docs() || tree[folder].code_files > 0;
                let key = node.key.as_deref().unwrap_or_default();
                let subject = names::beginnings(key).rev().find_map(|start| self.0.get(start));
                if let Some(subject) = subject
                    && node.is_test_or_docs()
                    && is_in_place
 && subject.could_be_described_by(tree, id)
                    && node.can_be_named()
                    // History knows better than a name that only starts alike.
                    && (subject.key == key || !owners.is_given(id))
                {
                    owners.give(id, subject.lane);
                }
                // All that is in a feature's folder is that feature's, whatever else it is named for.
                if !self.is_for_one_part(node) {
                    folders.push(id);
                }
            }
        }
    }
}

/// Gives each test and document that has the very name of one file of code to that file's lane, as
/// `test_client.py` goes with `client.py`. Such a name need not be a subject.
pub(super) fn give_namesakes(tree: &Tree, owners: &mut Owners) {
    let bare_name = |node: &Node| {
        let mut words = names::words(node.name());
        words.retain(|word| !["test", "spec"].contains(&word.as_str()));
        words
    };
    let mut code_by_name: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate() {
        if node.is_file && node.is_code() && !names::is_index(node.name()) {
            code_by_name.entry(bare_name(node)).or_default().push(id);
        }
    }
    let lane_of = owners.lane_of_each(tree);
    for (id, node) in tree.nodes.iter().enumerate() {
        if node.is_file
            && node.is_test_or_docs()
            && tree[node.parent].is_test_or_docs()
            && Purpose::of(node.name(), true) != Purpose::Other
            && node.can_be_named()
            && let Some([code]) = code_by_name.get(&bare_name(node)).map(Vec::as_slice)
            && tree.could_describe(id, *code)
        {
            owners.give(id, lane_of[*code]);
        }
    }
}

/// Gives the folders of tests at the top to the lane that has over two thirds of the code, if one has. Most
/// new tests are that lane's, whatever they are called.
pub(super) fn give_test_folders(tree: &Tree, owners: &mut Owners) {
    let lane_of = owners.lane_of_each(tree);
    let mut files_by_lane: BTreeMap<usize, usize> = BTreeMap::new();
    for id in (0..tree.nodes.len()).filter(|id| tree[*id].is_file && tree[*id].is_code()) {
        *files_by_lane.entry(lane_of[id]).or_default() += 1;
    }
    let main = files_by_lane.into_iter().find(|(_, files)| files * 3 > tree[ROOT].code_files * 2);
    let Some((lane, _)) = main else { return };
    for &id in &tree[ROOT].children {
        if !tree[id].is_file && tree[id].purpose == Purpose::Test && tree[id].can_be_named() {
            owners.give(id, lane);
        }
    }
}
