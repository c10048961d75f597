//! `lanes.yaml`.

use super::overlap::{self, Claimant};
use super::{Lane, Mode, Pattern, Unowned, Zone};
use crate::events::LaneName;
use crate::limits;
use crate::policy::schema::Schema;
use crate::policy::spelling;
use crate::policy::yaml::{Entry, Mistakes, Node, Spot};

/// The lanes and zones, from whichever file declares them.
#[derive(Debug, Default)]
pub(super) struct Split {
    pub lanes: Vec<Lane>,
    pub zones: Vec<Zone>,
    pub unowned: Unowned,
}

pub(super) fn read(root: &Node, mistakes: &mut Mistakes) -> Split {
    Schema::Lanes.check_keys(root, mistakes);
    check_version(root, mistakes);
    let declared = root.get("lanes").entries();
    if declared.is_empty() {
        mistakes.add(
            root.get("lanes").spot,
            "there are no lanes",
            "declare some under `lanes:`, or delete the file",
        );
    }
    let lanes: Vec<Lane> =
        declared.iter().filter_map(|entry| lane(entry, root.get("defaults"), mistakes)).collect();
    let zones = root
        .get("shared")
        .entries()
        .iter()
        .filter_map(|entry| zone(entry, &lanes, mistakes))
        .collect();
    let split = Split { unowned: unowned(root, &lanes, mistakes), lanes, zones };
    split.check(root.get("lanes").spot, mistakes);
    split
}

pub(super) fn check_version(root: &Node, mistakes: &mut Mistakes) {
    let version = root.get("version");
    if let Some(other) = mistakes.text(version).filter(|text| !["1", "1.0"].contains(text)) {
        mistakes.add(
            version.spot,
            format!("version {other} is not one that this lanelog reads"),
            "write `version: 1`, or upgrade lanelog",
        );
    }
}

pub(super) fn lane_name(text: &str, spot: Spot, mistakes: &mut Mistakes) -> Option<LaneName> {
    let name = text
        .parse::<LaneName>()
        .map_err(|fix| mistakes.add(spot, format!("`{text}` cannot be a name"), fix))
        .ok()?;
    if name.is_policy() {
        mistakes.add(
            spot,
            "the name `policy` is reserved for changes to the policy files",
            "choose another",
        );
    }
    Some(name)
}

/// Patterns of which there must be at least one. `what` names their owner.
pub(super) fn required(
    node: &Node,
    key: &str,
    (what, spot): (&str, Spot),
    mistakes: &mut Mistakes,
) -> Vec<Pattern> {
    let list = node.get(key);
    if list.items().is_empty() {
        let spot = if list.is_null() { spot } else { list.spot };
        mistakes.add(
            spot,
            format!("{what} has no `{key}` patterns"),
            "list its paths, or remove it",
        );
    }
    Pattern::list(list, mistakes)
}

pub(super) fn handles(node: &Node, mistakes: &mut Mistakes) -> Vec<String> {
    let mut handles = Vec::new();
    for item in mistakes.items(node) {
        match mistakes.text(item) {
            Some(handle) if super::codeowners::is_handle(handle) => handles.push(handle.to_owned()),
            Some(other) => mistakes.add(
                item.spot,
                format!("`{other}` is no code owner"),
                "write \"@user\", \"@org/team\" or an e-mail address",
            ),
            None => {}
        }
    }
    handles
}

fn lane(entry: &Entry, defaults: &Node, mistakes: &mut Mistakes) -> Option<Lane> {
    let node = &entry.node;
    let or_default =
        |key| Some(node.get(key)).filter(|own| !own.is_null()).unwrap_or(defaults.get(key));
    let mut text = |node| mistakes.text(node).map(str::to_owned);
    let (description, owner, harness) =
        (text(node.get("description")), text(or_default("owner")), text(or_default("harness")));
    let allow = match mistakes.choice(node.get("claims"), &[("unowned", ())]) {
        Some(()) => Pattern::list(node.get("allow"), mistakes),
        None => {
            required(node, "allow", (&format!("the lane `{}`", entry.key), entry.spot), mistakes)
        }
    };
    let (deny, codeowners) =
        (Pattern::list(node.get("deny"), mistakes), handles(or_default("codeowners"), mistakes));
    Some(Lane {
        name: lane_name(&entry.key, entry.spot, mistakes)?,
        description,
        owner,
        harness,
        retired: false,
        codeowners,
        allow,
        deny,
    })
}

fn zone(entry: &Entry, lanes: &[Lane], mistakes: &mut Mistakes) -> Option<Zone> {
    let node = &entry.node;
    let modes =
        [("escalate", Mode::Escalate), ("append_only", Mode::AppendOnly), ("open", Mode::Open)];
    let (steward, mode) =
        (declared(node.get("steward"), lanes, mistakes), mistakes.choice(node.get("mode"), &modes));
    let paths =
        required(node, "paths", (&format!("the zone `{}`", entry.key), entry.spot), mistakes);
    let description = mistakes.text(node.get("description")).map(str::to_owned);
    let name = lane_name(&entry.key, entry.spot, mistakes)?;
    Some(Zone {
        name,
        description,
        steward,
        mode: mode.unwrap_or(Mode::Escalate),
        paths,
        except: Vec::new(),
    })
}

/// A value that must name a lane.
fn declared(node: &Node, lanes: &[Lane], mistakes: &mut Mistakes) -> Option<LaneName> {
    let text = mistakes.text(node)?;
    let found = lanes.iter().find(|lane| lane.name.as_str() == text);
    if found.is_none() {
        let nearest = spelling::nearest(text, lanes.iter().map(|lane| lane.name.as_str()));
        let fix = nearest.map_or_else(
            || "declare it".to_owned(),
            |near| format!("declare it, or write `{near}`"),
        );
        mistakes.add(node.spot, format!("there is no lane `{text}`"), fix);
    }
    found.map(|lane| lane.name.clone())
}

fn unowned(root: &Node, lanes: &[Lane], mistakes: &mut Mistakes) -> Unowned {
    let node = root.get("unowned");
    let mut chosen = mistakes.text(node).map(|text| match text {
        "error" => Unowned::Error,
        "allow" => Unowned::Allow,
        _ => declared(node, lanes, mistakes).map_or(Unowned::Error, Unowned::Lane),
    });
    for entry in
        root.get("lanes").entries().iter().filter(|entry| !entry.node.get("claims").is_null())
    {
        let Ok(claim) = entry.key.parse().map(Unowned::Lane) else { continue };
        if *chosen.get_or_insert_with(|| claim.clone()) != claim {
            let what = format!(
                "`{}` claims what is unowned, but `unowned:` or another lane says otherwise",
                entry.key
            );
            mistakes.add(entry.node.get("claims").spot, what, "keep one of the two");
        }
    }
    chosen.unwrap_or_default()
}

impl Split {
    /// What can be judged only once every lane and zone has been read.
    pub fn check(&self, spot: Spot, mistakes: &mut Mistakes) {
        if self.lanes.len() > limits::LANES {
            return mistakes.add(
                spot,
                format!("there are more lanes than the limit of {}", limits::LANES),
                "merge some",
            );
        }
        let lanes = self
            .lanes
            .iter()
            .map(|lane| (&lane.name, Claimant { claims: &lane.allow, carves: &lane.deny }));
        let zones = self
            .zones
            .iter()
            .map(|zone| (&zone.name, Claimant { claims: &zone.paths, carves: &zone.except }));
        let zoned: Vec<&Pattern> = self
            .zones
            .iter()
            .filter(|zone| zone.except.is_empty())
            .flat_map(|zone| &zone.paths)
            .collect();
        report_ties("lanes", lanes.unzip(), &zoned, mistakes);
        report_ties("zones", zones.unzip(), &[], mistakes);
    }
}

fn report_ties(
    kind: &str,
    (names, claimants): (Vec<&LaneName>, Vec<Claimant>),
    outrank: &[&Pattern],
    mistakes: &mut Mistakes,
) {
    for mut tie in overlap::ties(&claimants, outrank) {
        tie.sides.sort_by_key(|(_, pattern)| pattern.spot);
        let [(first, one), (second, other)] = tie.sides;
        let what = format!(
            "the {kind} `{}` (`{one}`, line {}) and `{}` (`{other}`) tie for paths such as {}",
            names[first], one.spot.line, names[second], tie.path
        );
        mistakes.add(
            other.spot,
            what,
            "make one pattern more specific, or carve the overlap out with `deny` or a shared zone",
        );
    }
}
