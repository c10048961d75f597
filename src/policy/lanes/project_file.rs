//! `.lanelog/config.yaml`, or Lanekeeper's `.lanekeeper/config.yaml`.

use std::collections::BTreeSet;

use super::lane_file::{self, Split, handles, lane_name, required};
use super::{Codeowners, Gate, Lane, Mode, Pattern, Quality, Zone};
use crate::policy::schema::Schema;
use crate::policy::yaml::{Mistakes, Node, Spot, Value};

pub(super) struct ProjectFile {
    pub gates: Vec<Gate>,
    pub quality: Vec<Quality>,
    pub codeowners: Codeowners,
    pub generated: Vec<Pattern>,
}

pub(super) fn read(root: &Node, mistakes: &mut Mistakes) -> ProjectFile {
    Schema::Project.check_keys(root, mistakes);
    lane_file::check_version(root, mistakes);
    let mut gates = Vec::new();
    for entry in root.get("capability_gates").entries() {
        let paths = required(
            &entry.node,
            "paths",
            (&format!("the gate `{}`", entry.key), entry.spot),
            mistakes,
        );
        gates.push(Gate { capability: entry.key.clone(), paths });
    }
    gates.sort_by(|one, other| one.capability.cmp(&other.capability));
    let commands = mistakes.items(root.get("quality").get("commands"));
    ProjectFile {
        gates,
        quality: commands.iter().filter_map(|node| quality(node, mistakes)).collect(),
        codeowners: codeowners(root.get("codeowners"), mistakes),
        generated: Pattern::list(root.get("generated"), mistakes),
    }
}

fn quality(node: &Node, mistakes: &mut Mistakes) -> Option<Quality> {
    let command = if let Value::Map(_) = node.value { node.get("command") } else { node };
    if matches!(node.value, Value::Map(_)) && mistakes.text(command).is_none() {
        mistakes.add(
            node.spot,
            "this has no `command`",
            "add one, or put quotes around a command that has `: ` in it",
        );
    }
    Some(Quality {
        command: mistakes.text(command)?.to_owned(),
        satisfies: mistakes.text(node.get("satisfies")).map(str::to_owned),
    })
}

fn codeowners(node: &Node, mistakes: &mut Mistakes) -> Codeowners {
    // The places where GitHub looks. Any other would let a repository pick a file for us to write.
    let places = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
    let path =
        mistakes.choice(node.get("path"), &places.map(|place| (place, place))).unwrap_or(places[0]);
    Codeowners {
        path: path.to_owned(),
        default_owners: handles(node.get("default_owner"), mistakes),
    }
}

/// Lanekeeper keeps its lanes here, as a list or a map.
pub(super) fn lanes(root: &Node, mistakes: &mut Mistakes) -> Split {
    let declared = root.get("lanes");
    let mut named: Vec<(&str, Spot, &Node)> = declared
        .entries()
        .iter()
        .map(|entry| (entry.key.as_str(), entry.spot, &entry.node))
        .collect();
    if let Value::List(items) = &declared.value {
        named.extend(
            items
                .iter()
                .map(|item| (mistakes.text(item.get("name")).unwrap_or_default(), item.spot, item)),
        );
    }
    let (mut split, mut seen) = (Split::default(), BTreeSet::new());
    for (name, spot, node) in named {
        if !seen.insert(name) {
            mistakes.add(spot, format!("the lane `{name}` is declared twice"), "merge the two");
        }
        let allow = required(node, "allow", (&format!("the lane `{name}`"), spot), mistakes);
        let (deny, codeowners) =
            (Pattern::list(node.get("deny"), mistakes), handles(node.get("owner"), mistakes));
        let shared = mistakes.choice(node.get("shared"), &[("true", true), ("false", false)]);
        let description = mistakes.text(node.get("description")).map(str::to_owned);
        let Some(name) = lane_name(name, spot, mistakes) else { continue };
        let mut lane = Lane {
            name: name.clone(),
            description,
            owner: None,
            harness: None,
            retired: mistakes.choice(node.get("retired"), &[("true", true), ("false", false)])
                == Some(true),
            codeowners,
            allow,
            deny,
        };
        if shared == Some(true) {
            let (paths, except) = (std::mem::take(&mut lane.allow), lane.deny.clone());
            split.zones.push(Zone {
                steward: Some(name.clone()),
                name,
                description: None,
                mode: Mode::Escalate,
                paths,
                except,
            });
        }
        split.lanes.push(lane);
    }
    split.check(declared.spot, mistakes);
    split
}
