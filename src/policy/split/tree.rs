//! A repository's folders and files, as a tree whose nodes are named by their index.

use std::collections::HashMap;
use std::ops::Index;

use crate::policy::lanes::Pattern;

pub(super) const ROOT: usize = 0;

pub(super) struct Node<'a> {
    pub path: &'a str,
    /// The folder that holds this node, which always has a lower index. The root is its own parent.
    pub parent: usize,
    pub is_file: bool,
    /// The number of files at or under this node.
    pub files: usize,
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
    pub fn name(&self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the node's path can be written as a pattern that matches just that path.
    pub fn can_be_named(&self) -> bool {
        !self.path.contains(|c: char| c.is_whitespace() || "*?{},!\\\"\u{fffd}".contains(c))
            && Pattern::parse(&self.pattern()).is_ok()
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
    pub fn new(files: &'a [String]) -> Self {
        let root = Node { path: "", parent: ROOT, is_file: false, files: 0, is_shared: false };
        let mut tree = Self {
            nodes: vec![root],
            by_path: HashMap::from([("", ROOT)]),
            by_ending: HashMap::new(),
        };
        for path in files {
            let mut parent = ROOT;
            for end in path.match_indices('/').map(|(at, _)| at).chain([path.len()]) {
                tree.nodes[parent].files += 1;
                parent = *tree.by_path.entry(&path[..end]).or_insert_with(|| {
                    let is_file = end == path.len();
                    tree.nodes.push(Node {
                        path: &path[..end],
                        parent,
                        is_file,
                        files: is_file.into(),
                        is_shared: false,
                    });
                    tree.nodes.len() - 1
                });
            }
            tree.by_ending
                .entry(ending(path))
                .and_modify(|file| *file = None)
                .or_insert(Some(parent));
        }
        tree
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
