//! A repository's folders and files, as a tree whose nodes are named by their index.

use std::collections::HashMap;
use std::ops::Index;

use super::names::{self, Purpose};
use crate::policy::lanes::Pattern;

pub(super) const ROOT: usize = 0;

pub(super) struct Node<'a> {
    pub path: &'a str,
    /// The folder that holds this node, which always has a lower index. The root is its own parent.
    pub parent: usize,
    pub children: Vec<usize>,
    pub is_file: bool,
    /// The number of files at or under this node.
    pub files: usize,
    /// The number of those files that are the product's code.
    pub code_files: usize,
    /// All that is under a folder of tests, docs or assets has that folder's purpose.
    pub purpose: Purpose,
    /// What the node's name is about, in the singular. It is None for a generic name such as `index.ts`.
    pub key: Option<String>,
    /// Whether any lane may change this node, so that it says nothing of who owns what.
    pub is_shared: bool,
}

pub(super) struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    by_path: HashMap<&'a str, usize>,
    /// Each file by the last two parts of its path, or None where several files share those.
    by_ending: HashMap<&'a str, Option<usize>>,
}

impl<'a> Node<'a> {
    fn new(path: &'a str, parent: usize, is_file: bool, parents_purpose: Purpose) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default();
        let own_purpose = Purpose::of(name, is_file);
        let purpose = match parents_purpose {
            Purpose::Code => own_purpose,
            // The scripts of a documentation site, and the fixtures of tests, are not named for the code.
            Purpose::Docs if is_file && !names::is_document(name) => Purpose::Other,
            _ if !is_file && own_purpose == Purpose::Other => Purpose::Other,
            inherited => inherited,
        };
        Self {
            path,
            parent,
            children: Vec::new(),
            is_file,
            files: is_file.into(),
            code_files: (is_file && purpose == Purpose::Code).into(),
            purpose,
            key: names::subject(name).map(|subject| names::key(&subject)),
            is_shared: false,
        }
    }

    pub fn name(&self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the node's path can be written as a pattern that matches just that path.
    pub fn can_be_named(&self) -> bool {
        !self.path.contains(|c: char| c.is_whitespace() || "*?{},!\\\"\u{fffd}".contains(c))
            && Pattern::parse(&self.pattern()).is_ok()
    }

    /// Whether the node is or holds code that a lane could own.
    pub fn is_code(&self) -> bool {
        self.purpose == Purpose::Code && !self.is_shared && (self.code_files > 0 || self.files == 0)
    }

    pub fn is_test_or_docs(&self) -> bool {
        matches!(self.purpose, Purpose::Test | Purpose::Docs)
    }

    pub fn pattern(&self) -> String {
        format!("{}{}", self.path, if self.is_file { "" } else { "/" })
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns the last two parts of a path.
fn ending(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}

impl<'a> Index<usize> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, node: usize) -> &Node<'a> {
        &self.nodes[node]
    }
}

impl<'a> Tree<'a> {
    /// A path with a slash at its end is a folder, which a ticket may name before it has any files.
    pub fn new(paths: impl IntoIterator<Item = &'a String>) -> Self {
        let mut tree = Self {
            nodes: vec![Node::new("", ROOT, false, Purpose::Code)],
            by_path: HashMap::from([("", ROOT)]),
            by_ending: HashMap::new(),
        };
        for path in paths {
            let mut parent = ROOT;
            for (end, _) in path.match_indices('/') {
                parent = tree.add(&path[..end], parent, false);
            }
            if !path.ends_with('/') && tree.find(path).is_none() {
                let file = tree.add(path, parent, true);
                let namesake = tree.by_ending.entry(ending(path));
                namesake.and_modify(|file| *file = None).or_insert(Some(file));
            }
        }
        for id in (1..tree.nodes.len()).rev() {
            let Node { parent, files, code_files, .. } = tree[id];
            tree.nodes[parent].files += files;
            tree.nodes[parent].code_files += code_files;
        }
        tree
    }

    /// Returns the node at a path, which is added if it is new.
    fn add(&mut self, path: &'a str, parent: usize, is_file: bool) -> usize {
        *self.by_path.entry(path).or_insert_with(|| {
            let id = self.nodes.len();
            self.nodes.push(Node::new(path, parent, is_file, self.nodes[parent].purpose));
            self.nodes[parent].children.push(id);
            id
        })
    }

    /// Whether a test or document could be about this code. It is about the nearest code around it, so a test in
    /// `web/__tests__/` is about something in `web/`.
    pub fn could_describe(&self, test: usize, code: usize) -> bool {
        let scope = self.ancestors(test).find(|above| self[*above].code_files > 0).unwrap_or(ROOT);
        self.ancestors(code).any(|above| above == scope)
    }

    pub fn count_files(&self, nodes: &[usize]) -> usize {
        nodes.iter().map(|node| self[*node].files).sum()
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.by_path.get(path.trim_matches('/')).copied()
    }

    /// Finds where a path from history is today: the path itself, the folder that it was deleted from, or
    /// the place that it has moved to. A shared node is never returned.
    pub fn place_of(&self, path: &str) -> Option<usize> {
        let folder = || self.find(folder_of(path)).filter(|folder| *folder != ROOT);
        self.find(path)
            .or_else(folder)
            .or_else(|| *self.by_ending.get(ending(path))?)
            .filter(|node| !self[*node].is_shared)
    }

    /// Yields the node itself, and then each folder above it up to the root.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node != ROOT).then(|| self[node].parent))
    }
}
