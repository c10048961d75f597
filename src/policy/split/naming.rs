//! Gives each lane its patterns, and a name from what it mostly holds.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Node, ROOT, Tree};
use super::units::{ROOT_UNIT, Units};
use super::{DraftLane, LITTLE_HISTORY, Survey, names};

/// The name of the lane that has the root, unless that lane is mostly one other thing.
const PLATFORM: &str = "platform";
const MAX_NAME_BYTES: usize = 40;
/// Names that mean something else where a lane's name is expected.
const RESERVED: [&str; 3] = ["policy", "error", "allow"];

struct Namer<'a> {
    tree: &'a Tree<'a>,
    units: &'a Units,
    lane_of: &'a [usize],
    packages: BTreeSet<usize>,
    taken: BTreeSet<String>,
}

/// A node that needs a pattern of its own in a lane.
struct Top {
    node: usize,
    /// The share of all changes that the pattern stands for.
    load: f64,
}

/// Drafts every lane, and returns each with its number in `lane_of`. The busiest comes first.
pub(super) fn lanes(
    tree: &Tree,
    units: &Units,
    lane_of: &[usize],
    survey: &Survey,
) -> Vec<(usize, DraftLane)> {
    let packages = survey.packages.iter().filter_map(|path| tree.find(path)).collect();
    let mut namer =
        Namer { tree, units, lane_of, packages, taken: RESERVED.map(str::to_owned).into() };
    let mut loads: Vec<(usize, f64)> = BTreeSet::from_iter(lane_of)
        .into_iter()
        .map(|lane| (*lane, units.load(namer.members(*lane))))
        .collect();
    loads.sort_by(|(_, one), (_, other)| other.total_cmp(one));

    let mut lanes = Vec::new();
    for (lane, load) in loads {
        let tops = namer.tops(lane);
        let claims_unowned = lane == lane_of[ROOT_UNIT];
        // `claims: unowned` covers the root and the files in it, so those need no pattern.
        let is_claimed = |node: &Node| {
            claims_unowned && node.parent == ROOT && (node.is_file || node.path.is_empty())
        };
        let listed = tops.iter().map(|top| &tree[top.node]).filter(|node| !is_claimed(node));
        let is_own_file = |&node: &usize| {
            tree[node].is_file && !tree[node].is_shared && lane_of[units.unit_of[node]] == lane
        };
        let files: Vec<usize> = (0..tree.nodes.len()).filter(is_own_file).collect();
        let draft = DraftLane {
            name: namer.choose_name(&tops, claims_unowned),
            description: describe(files.len(), load, survey),
            allow: BTreeSet::from_iter(listed.map(Node::pattern)).into_iter().collect(),
            claims_unowned,
            codeowners: owners(tree, &files, survey),
            role: None,
        };
        lanes.push((lane, draft));
    }
    lanes
}

fn describe(files: usize, load: f64, survey: &Survey) -> String {
    let size = match files {
        0 => "What no other lane has".to_owned(),
        1 => "1 file".to_owned(),
        many => format!("{many} files"),
    };
    if survey.commits.len() < LITTLE_HISTORY {
        return format!("{size}.");
    }
    format!("{size}, in {:.0}% of recent changes.", (load * 100.0).max(1.0))
}

impl Namer<'_> {
    fn members(&self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.lane_of.len()).filter(move |unit| self.lane_of[*unit] == lane)
    }

    /// Returns the nodes that need a pattern in `lane`, the busiest first.
    fn tops(&self, lane: usize) -> Vec<Top> {
        let all = &self.units.all;
        let mut members_by_top: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for unit in self.members(lane) {
            let mut top = unit;
            while all[top].parent != ROOT_UNIT && self.lane_of[all[top].parent] == lane {
                top = all[top].parent;
            }
            members_by_top.entry(all[top].node).or_default().push(unit);
        }
        let mut tops: Vec<Top> = members_by_top
            .into_iter()
            .map(|(node, members)| Top { node, load: self.units.load(members) })
            .collect();
        tops.sort_by(|one, other| other.load.total_cmp(&one.load));
        tops
    }

    /// Returns what a lane is about, as subjects with their loads.
    fn subjects(&self, tops: &[Top]) -> Vec<(String, f64)> {
        let subject_of = |top: &Top| {
            names::subject(self.tree[top.node].name()).map(|subject| names::singular(&subject))
        };
        let mut loads: BTreeMap<String, f64> = BTreeMap::new();
        for top in tops {
            // A node's own name counts only if another node has it too, as the parts of a feature do.
            let recurs = |subject: &String| {
                tops.iter().any(|other| {
                    other.node != top.node && subject_of(other).as_ref() == Some(subject)
                })
            };
            let subject = subject_of(top).filter(recurs).unwrap_or_else(|| self.area(top.node));
            *loads.entry(subject).or_default() += top.load;
        }
        Vec::from_iter(loads)
    }

    /// Picks the best name for a lane that no other lane has taken.
    fn choose_name(&mut self, tops: &[Top], has_root: bool) -> String {
        let mut subjects = self.subjects(tops);
        let total: f64 = subjects.iter().map(|(_, load)| load).sum();
        subjects.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        let (main, main_load) = subjects.first().cloned().unwrap_or_default();

        let mut candidates = Vec::new();
        if has_root && main_load < total * 0.6 {
            candidates.push(PLATFORM.to_owned());
        }
        // A lane that is two things is named for both.
        if let Some((second, load)) = subjects.get(1)
            && *load >= total * 0.25
            && main_load < total * 0.7
        {
            let both = format!("{main}-{second}");
            if both.len() <= MAX_NAME_BYTES / 2 {
                candidates.push(both);
            }
        }
        candidates.push(main.clone());
        // If that name is taken, another subject or a node's name narrows it down.
        let other_subjects = subjects.into_iter().skip(1).map(|(subject, _)| subject);
        let node_names = tops.iter().map(|top| names::words(self.tree[top.node].name()).join("-"));
        for detail in other_subjects.chain(node_names).filter(|detail| !main.contains(detail)) {
            candidates.push(if detail.contains(&main) {
                detail
            } else {
                format!("{main}-{detail}")
            });
        }
        candidates.retain(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));

        let stem: String = main.chars().take(MAX_NAME_BYTES / 2).collect();
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let name = candidates
            .into_iter()
            .chain(numbered)
            .find(|name| !self.taken.contains(name))
            .unwrap_or_default();
        self.taken.insert(name.clone());
        name
    }

    /// Names the area that a node is in: its nearest folder that is a package or has a subject, or else
    /// its top folder.
    fn area(&self, node: usize) -> String {
        let name = |node: usize| self.tree[node].name();
        let is_folder = |&node: &usize| node != ROOT && !self.tree[node].is_file;
        let folders: Vec<usize> = self.tree.ancestors(node).filter(is_folder).collect();
        let Some(&top) = folders.last() else {
            let area = if node == ROOT {
                PLATFORM
            } else if name(node).ends_with(".md") {
                "docs"
            } else {
                "tooling"
            };
            return area.to_owned();
        };
        if [".github", ".circleci", ".buildkite", ".gitlab"].contains(&name(top)) {
            return "ci".to_owned();
        }
        let is_meaningful = |&folder: &usize| {
            self.packages.contains(&folder) || names::subject(name(folder)).is_some()
        };
        let folder = folders.into_iter().find(is_meaningful).unwrap_or(top);
        let area = names::words(name(folder)).join("-");
        if area.is_empty() { PLATFORM.to_owned() } else { area }
    }
}

/// Returns the owners to whom CODEOWNERS gives at least two thirds of the files, if there are any.
fn owners(tree: &Tree, files: &[usize], survey: &Survey) -> Vec<String> {
    let rules: BTreeMap<usize, &Vec<String>> = survey
        .owners
        .iter()
        .filter_map(|(path, owners)| Some((tree.find(path)?, owners)))
        .collect();
    let mut counts: BTreeMap<&Vec<String>, usize> = BTreeMap::new();
    for file in files {
        if let Some(owners) = tree.ancestors(*file).find_map(|node| rules.get(&node)) {
            *counts.entry(owners).or_default() += 1;
        }
    }
    let majority = counts.into_iter().find(|(_, count)| count * 3 >= files.len() * 2);
    majority.map(|(owners, _)| owners.clone()).unwrap_or_default()
}
