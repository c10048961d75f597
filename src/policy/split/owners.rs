//! Which lane has each file and folder, while a split is being worked out.

use std::collections::BTreeMap;

use super::tree::Tree;

/// The name of the lane that has whatever no other lane has.
pub(super) const PLATFORM: &str = "platform";
pub(super) const MAX_NAME_BYTES: usize = 40;
/// Names that mean something else where a lane's name is expected.
const RESERVED: [&str; 3] = ["policy", "error", "allow"];

pub(super) fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !RESERVED.contains(&name)
}

/// Lanes are known by their index in `names`. A node that was given to no lane goes with its folder.
#[derive(Default)]
pub(super) struct Owners {
    pub names: Vec<String>,
    given: BTreeMap<usize, usize>,
}

impl Owners {
    /// Returns the lane with this name, which is added if it is new.
    pub fn lane_named(&mut self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    pub fn give(&mut self, node: usize, lane: usize) {
        self.given.insert(node, lane);
    }

    /// Whether the node was placed by itself, and does not just go with its folder.
    pub fn is_given(&self, node: usize) -> bool {
        self.given.contains_key(&node)
    }

    /// Returns the lane of each node of the tree.
    pub fn lane_of_each(&self, tree: &Tree) -> Vec<usize> {
        let mut lane_of = vec![0; tree.nodes.len()];
        for (id, node) in tree.nodes.iter().enumerate() {
            lane_of[id] = self.given.get(&id).copied().unwrap_or(lane_of[node.parent]);
        }
        lane_of
    }
}
