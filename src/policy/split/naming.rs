//! Gives each lane its patterns, and a name from what it mostly holds.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Node, ROOT, Tree};
use super::units::Units;
use super::{DraftLane, LITTLE_HISTORY, Survey, names};

/// The lane that has the root is named so, unless it is mostly one other thing.
const PLATFORM: &str = "platform";
const LONGEST: usize = 40;

struct Namer<'a> {
    tree: &'a Tree<'a>,
    units: &'a Units,
    lane_of: &'a [usize],
    packages: BTreeSet<usize>,
    taken: BTreeSet<String>,
}

/// The busiest first, each with its number.
pub(super) fn lanes(
    tree: &Tree,
    units: &Units,
    lane_of: &[usize],
    survey: &Survey,
) -> Vec<(usize, DraftLane)> {
    let packages = survey.packages.iter().filter_map(|it| tree.find(it)).collect();
    let mut namer = Namer {
        tree,
        units,
        lane_of,
        packages,
        taken: ["policy", "error", "allow"].map(str::to_owned).into(),
    };
    let mut order: Vec<(usize, f64)> = BTreeSet::from_iter(lane_of)
        .into_iter()
        .map(|lane| (*lane, units.load(namer.members(*lane))))
        .collect();
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    let draft = |(lane, share): (usize, f64)| {
        let (tops, claims_unowned) = (namer.tops(lane), lane == lane_of[0]);
        // Of the root's lane only folders are worth a line: `claims: unowned` has the rest.
        let listed = tops.iter().map(|(node, _)| &tree.nodes[*node]).filter(|it| {
            !(claims_unowned && it.parent == ROOT && (it.is_file || it.path.is_empty()))
        });
        let is_own = |id: &usize| {
            tree.nodes[*id].is_file
                && !tree.nodes[*id].is_shared
                && lane_of[units.unit_of[*id]] == lane
        };
        let files: Vec<usize> = (0..tree.nodes.len()).filter(is_own).collect();
        let allow = BTreeSet::from_iter(listed.map(Node::pattern)).into_iter().collect();
        let (name, codeowners) = (namer.name(&tops, claims_unowned), owners(tree, &files, survey));
        let busy = Some(format!(", in {:.0}% of recent changes", (share * 100.0).max(1.0)))
            .filter(|_| survey.commits.len() >= LITTLE_HISTORY);
        let size = match files.len() {
            0 => "What no other lane has".to_owned(),
            1 => "1 file".to_owned(),
            many => format!("{many} files"),
        };
        let description = format!("{size}{}.", busy.unwrap_or_default());
        (lane, DraftLane { name, description, allow, claims_unowned, codeowners, role: None })
    };
    order.into_iter().map(draft).collect()
}

impl Namer<'_> {
    fn members(&self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.lane_of.len()).filter(move |unit| self.lane_of[*unit] == lane)
    }

    /// The nodes that need a pattern, each with the changes that it stands for. The busiest comes first.
    fn tops(&self, lane: usize) -> Vec<(usize, f64)> {
        let all = &self.units.all;
        let is_top =
            |unit: &usize| all[*unit].parent == 0 || self.lane_of[all[*unit].parent] != lane;
        let mut under: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for unit in self.members(lane) {
            let top = std::iter::successors(Some(unit), |it| Some(all[*it].parent))
                .find(is_top)
                .unwrap_or(unit);
            under.entry(all[top].node).or_default().push(unit);
        }
        let mut tops: Vec<(usize, f64)> = under
            .into_iter()
            .map(|(node, units)| (node, self.units.load(units.into_iter())))
            .collect();
        tops.sort_by(|a, b| b.1.total_cmp(&a.1));
        tops
    }

    fn name(&mut self, tops: &[(usize, f64)], has_root: bool) -> String {
        let own = |node: usize| {
            names::subject(self.tree.nodes[node].name()).map(|it| names::singular(&it))
        };
        let mut shares: BTreeMap<String, f64> = BTreeMap::new();
        for (node, share) in tops {
            // A file names a lane only where another place bears its name too, as a feature's do.
            let recurs = own(*node).is_some()
                && tops.iter().any(|(other, _)| other != node && own(*other) == own(*node));
            let subject = if recurs { own(*node).unwrap_or_default() } else { self.area(*node) };
            *shares.entry(subject).or_default() += share;
        }
        let (total, mut ranked) = (shares.values().sum::<f64>(), Vec::from_iter(shares));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (first, most) = ranked.first().cloned().unwrap_or_default();
        // A lane that is two things says so.
        let both = ranked
            .get(1)
            .filter(|(_, share)| *share >= total * 0.25 && most < total * 0.7)
            .map(|(second, _)| format!("{first}-{second}"));
        let platform = (has_root && most < total * 0.6).then(|| PLATFORM.to_owned());
        let part =
            tops.iter().map(|(node, _)| names::words(self.tree.nodes[*node].name()).join("-"));
        let narrower = ranked
            .into_iter()
            .skip(1)
            .map(|(name, _)| name)
            .chain(part)
            .filter(|it| !it.is_empty() && !first.contains(it.as_str()));
        let narrower =
            narrower.map(|it| if it.contains(&first) { it } else { format!("{first}-{it}") });
        let candidates = platform
            .into_iter()
            .chain(both.filter(|it| it.len() <= LONGEST / 2))
            .chain([first.clone()])
            .chain(narrower)
            .filter(|it| (1..=LONGEST).contains(&it.len()));
        let stem: String = first.chars().take(LONGEST / 2).collect();
        candidates
            .chain((2..).map(|n| format!("{stem}-{n}")))
            .find(|name| self.taken.insert(name.clone()))
            .unwrap_or_default()
    }

    /// The name of the nearest folder that is a package or has a telling name, or else of the top one.
    fn area(&self, node: usize) -> String {
        let folders: Vec<usize> = self
            .tree
            .line(node)
            .filter(|it| *it != ROOT && !self.tree.nodes[*it].is_file)
            .collect();
        let name = |id: &usize| self.tree.nodes[*id].name();
        let telling = folders
            .iter()
            .find(|it| self.packages.contains(it) || names::subject(name(it)).is_some());
        match folders.last().map(name) {
            Some(".github" | ".circleci" | ".buildkite" | ".gitlab") => "ci".to_owned(),
            None if name(&node).ends_with(".md") => "docs".to_owned(),
            None if node != ROOT => "tooling".to_owned(),
            _ => telling
                .or(folders.last())
                .map(|it| names::words(name(it)).join("-"))
                .filter(|it| !it.is_empty())
                .unwrap_or(PLATFORM.to_owned()),
        }
    }
}

/// Those that CODEOWNERS gives two thirds of the files to.
fn owners(tree: &Tree, files: &[usize], survey: &Survey) -> Vec<String> {
    let rules: BTreeMap<usize, &Vec<String>> = survey
        .owners
        .iter()
        .filter_map(|(path, owners)| Some((tree.find(path)?, owners)))
        .collect();
    let mut counts: BTreeMap<&Vec<String>, usize> = BTreeMap::new();
    for owners in files.iter().filter_map(|file| tree.line(*file).find_map(|node| rules.get(&node)))
    {
        *counts.entry(owners).or_default() += 1;
    }
    counts
        .into_iter()
        .find(|(_, count)| count * 3 >= files.len() * 2)
        .map(|(owners, _)| owners.clone())
        .unwrap_or_default()
}
