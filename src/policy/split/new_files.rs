//! Foresees the tests and documents that a lane's tasks will add, by where and how the repository names
//! those that it has.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::companions::{SHORTEST_SUBJECT, Subject, Subjects};
use super::names::{self, Purpose};
use super::owners::Owners;
use super::tree::{Node, ROOT, Tree};

/// A lane gets patterns for this many of its subjects.
const SUBJECTS_PER_LANE: usize = 4;
/// New files are expected in this many folders of tests, and in as many of documents.
const FOLDERS_PER_PURPOSE: usize = 3;
const PYTHON_TEST: &str = "test_";

/// A pattern for files that a lane may come to add, in two parts such as `tests/test_` and `cart*`.
pub(super) struct Expected {
    pub lane: usize,
    pub start: String,
    pub ending: String,
}

/// Returns the patterns for the new tests and documents of each lane's main subjects.
pub(super) fn expected(tree: &Tree, owners: &Owners, subjects: &Subjects) -> Vec<Expected> {
    let lane_of = owners.lane_of_each(tree);
    let places = [Purpose::Test, Purpose::Docs].map(|purpose| places(tree, subjects, purpose));
    let mut expected = Vec::new();
    for (lane, name) in owners.names.iter().enumerate() {
        let main = main_subjects(subjects.of_lane(lane, name));
        for place in places.iter().flatten().filter(|place| lane_of[place.node] != lane) {
            for subject in
                main.iter().filter(|subject| subject.could_be_described_by(tree, place.node))
            {
                expected.extend(place.patterns(lane, subject));
            }
        }
    }
    expected
}

/// Takes the first few subjects, but none that the pattern of an earlier one matches too.
fn main_subjects(subjects: Vec<&Subject>) -> Vec<&Subject> {
    let mut main: Vec<&Subject> = Vec::new();
    for subject in subjects.into_iter().filter(|subject| subject.key.len() >= SHORTEST_SUBJECT) {
        let is_matched = main.iter().any(|earlier| subject.key.starts_with(&earlier.key));
        if main.len() < SUBJECTS_PER_LANE && !is_matched {
            main.push(subject);
        }
    }
    main
}

/// How a name of several words is written.
#[derive(Clone, Copy)]
enum Case {
    Kebab,
    Snake,
    Pascal,
}

impl Case {
    fn spell(self, subject: &str) -> String {
        let capitalised = |word: &str| -> String {
            let mut letters = word.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
        };
        match self {
            Self::Kebab => subject.to_owned(),
            Self::Snake => subject.replace('-', "_"),
            Self::Pascal => subject.split('-').map(capitalised).collect(),
        }
    }
}

/// A folder in which tests or documents are kept, and how they are named there.
struct Place {
    /// The folder's path has a slash at its end.
    folder: String,
    /// The folder's node, or that of the nearest folder above it that exists.
    node: usize,
    /// Each file's name starts with this.
    prefix: &'static str,
    case: Case,
    /// Whether subjects have folders of their own there.
    has_folders: bool,
}

impl Place {
    fn existing(tree: &Tree, folder: usize, subjects: &Subjects) -> Self {
        let children = tree[folder].children.iter().map(|child| &tree[*child]);
        let (files, folders): (Vec<&Node>, Vec<&Node>) = children.partition(|child| child.is_file);
        let names: Vec<&str> =
            files.iter().filter(|file| file.key.is_some()).map(|file| file.name()).collect();
        let count = |is_so: fn(&str) -> bool| names.iter().filter(|name| is_so(name)).count();
        let is_python = files.iter().any(|file| is_python_test(file));
        let case =
            if is_python || count(|name| name.contains('_')) > count(|name| name.contains('-')) {
                Case::Snake
            } else if count(|name| name.starts_with(char::is_uppercase)) * 2 > names.len() {
                Case::Pascal
            } else {
                Case::Kebab
            };
        Self {
            folder: tree[folder].pattern(),
            node: folder,
            prefix: if is_python { PYTHON_TEST } else { "" },
            case,
            has_folders: folders.iter().any(|folder| subjects.is_for_one_part(folder)),
        }
    }

    fn yet_to_be_made(tree: &Tree, parent: usize, name: &str, prefix: &'static str) -> Self {
        let above = if parent == ROOT { String::new() } else { tree[parent].pattern() };
        let case = if prefix == PYTHON_TEST { Case::Snake } else { Case::Kebab };
        Self { folder: format!("{above}{name}/"), node: parent, prefix, case, has_folders: false }
    }

    fn patterns(&self, lane: usize, subject: &Subject) -> Vec<Expected> {
        let files_for = |name: &str| Expected {
            lane,
            start: format!("{}{}", self.folder, self.prefix),
            ending: format!("{}*", self.case.spell(name)),
        };
        let mut patterns = vec![files_for(&subject.key)];
        // `categories` does not start with its singular.
        if !subject.spelling.starts_with(&subject.key) {
            patterns.push(files_for(&subject.spelling));
        }
        if self.has_folders {
            let ending = format!("{}/", self.case.spell(&subject.spelling));
            patterns.push(Expected { lane, start: self.folder.clone(), ending });
        }
        patterns
    }
}

fn is_python_test(file: &Node) -> bool {
    file.purpose == Purpose::Test && file.path.ends_with(".py")
}

/// Returns the folders in which a new test, or a new document, is most likely to be put.
fn places(tree: &Tree, subjects: &Subjects, purpose: Purpose) -> Vec<Place> {
    let mut ranked = Vec::new();
    for (id, node) in tree.nodes.iter().enumerate() {
        if node.is_file || node.purpose != purpose || node.is_shared || !node.can_be_named() {
            continue;
        }
        if tree.ancestors(id).any(|above| subjects.is_for_one_part(&tree[above])) {
            continue;
        }
        let children = node.children.iter().map(|child| &tree[*child]);
        let namesakes = children
            .filter(|child| child.purpose == purpose && subjects.is_for_one_part(child))
            .count();
        let is_outermost = tree[node.parent].purpose != purpose;
        let is_main = is_outermost && tree[node.parent].parent == ROOT;
        if is_outermost || namesakes > 0 || node.name() == "features" {
            ranked.push((Reverse((is_main, namesakes, node.files)), id));
        }
    }
    if ranked.is_empty() {
        return usual_places(tree, purpose);
    }
    ranked.sort_unstable();
    let best = ranked.into_iter().take(FOLDERS_PER_PURPOSE);
    best.map(|(_, folder)| Place::existing(tree, folder, subjects)).collect()
}

/// Returns where the first tests or documents of a repository usually go.
fn usual_places(tree: &Tree, purpose: Purpose) -> Vec<Place> {
    if purpose == Purpose::Docs {
        return vec![Place::yet_to_be_made(tree, ROOT, "docs", "")];
    }
    let is_python = |id: &usize| tree[*id].is_code() && tree[*id].path.ends_with(".py");
    let above_python: BTreeSet<usize> =
        (1..tree.nodes.len()).filter(is_python).flat_map(|file| tree.ancestors(file)).collect();
    if above_python.is_empty() {
        return vec![Place::yet_to_be_made(tree, ROOT, "tests", "")];
    }
    let may_get_tests =
        |id: &usize| *id == ROOT || (tree[*id].parent == ROOT && names::is_side(tree[*id].name()));
    let parents = above_python.into_iter().filter(may_get_tests);
    parents.map(|parent| Place::yet_to_be_made(tree, parent, "tests", PYTHON_TEST)).collect()
}

/// Returns the outermost folders of tests and documents that serve several lanes, because the code beside them is
/// in several. A task cannot know what name the patterns expect, so it may add any file there.
pub(super) fn common_folders(tree: &Tree, owners: &Owners) -> Vec<String> {
    let lane_of = owners.lane_of_each(tree);
    let mut lanes_under = vec![BTreeSet::new(); tree.nodes.len()];
    for (id, node) in
        tree.nodes.iter().enumerate().filter(|(_, node)| node.is_file && node.is_code())
    {
        for folder in tree.ancestors(node.parent) {
            lanes_under[folder].insert(lane_of[id]);
        }
    }
    let is_common = |node: &&Node| {
        let beside = &tree[node.parent];
        !node.is_file
            && node.is_test_or_docs()
            && !beside.is_test_or_docs()
            && (node.parent == ROOT || lanes_under[node.parent].len() > 1)
            && !node.is_shared
            && node.can_be_named()
    };
    let mut folders: Vec<String> = tree.nodes.iter().filter(is_common).map(Node::pattern).collect();
    // A young repository may have neither yet.
    for (purpose, usual) in [(Purpose::Test, "tests/"), (Purpose::Docs, "docs/")] {
        if tree.nodes.iter().all(|node| node.is_file || node.purpose != purpose) {
            folders.push(usual.to_owned());
        }
    }
    folders
}
