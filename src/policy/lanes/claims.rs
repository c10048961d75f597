//! The lanes and zones that a file declares, and the checks that both formats of file share.

use super::overlap::{self, Claimant};
use super::{Lane, Pattern, Unowned, Zone, codeowners};
use crate::events::LaneName;
use crate::limits;
use crate::policy::yaml::{Field, List, Mistakes, Spot};

/// The lanes and zones, from whichever file declares them.
#[derive(Debug, Default)]
pub(super) struct Claims {
    pub lanes: Vec<Lane>,
    pub zones: Vec<Zone>,
    pub unowned: Unowned,
    pub anyone_may_add: Vec<Pattern>,
}

impl Claims {
    /// Checks what can be judged only once every lane and zone has been read.
    pub fn check(&self, lanes_spot: Spot, mistakes: &mut Mistakes) {
        if self.lanes.len() > limits::LANES {
            let what = format!("there are more lanes than the limit of {}", limits::LANES);
            mistakes.add(lanes_spot, what, "merge some");
            return;
        }
        // Two lanes cannot tie for a path that a zone takes from both.
        let whole_zones = self.zones.iter().filter(|zone| zone.except.is_empty());
        let zoned: Vec<&Pattern> = whole_zones.flat_map(|zone| &zone.paths).collect();
        let lanes = self
            .lanes
            .iter()
            .map(|lane| (&lane.name, Claimant { claims: &lane.allow, carves: &lane.deny }));
        report_ties("lanes", lanes, &zoned, mistakes);
        let zones = self
            .zones
            .iter()
            .map(|zone| (&zone.name, Claimant { claims: &zone.paths, carves: &zone.except }));
        report_ties("zones", zones, &[], mistakes);
    }
}

fn report_ties<'a>(
    kind: &str,
    claimants: impl Iterator<Item = (&'a LaneName, Claimant<'a>)>,
    outranking: &[&Pattern],
    mistakes: &mut Mistakes,
) {
    let (names, claimants): (Vec<&LaneName>, Vec<Claimant>) = claimants.unzip();
    for mut tie in overlap::ties(&claimants, outranking) {
        tie.sides.sort_by_key(|(_, pattern)| pattern.spot);
        let [(first, earlier), (second, later)] = tie.sides;
        let what = format!(
            "the {kind} `{}` (`{earlier}`, line {}) and `{}` (`{later}`) tie for paths such as {}",
            names[first], earlier.spot.line, names[second], tie.path
        );
        let fix =
            "make one pattern more specific, or carve the overlap out with `deny` or a shared zone";
        mistakes.add(later.spot, what, fix);
    }
}

pub(super) fn check_version(version: &Field<String>, mistakes: &mut Mistakes) {
    if let Some(other) = version.text(mistakes).filter(|text| !["1", "1.0"].contains(text)) {
        let what = format!("version {other} is not one that this lanelog reads");
        mistakes.add(version.spot, what, "write `version: 1`, or upgrade lanelog");
    }
}

pub(super) fn lane_name(text: &str, spot: Spot, mistakes: &mut Mistakes) -> Option<LaneName> {
    let name: LaneName = match text.parse() {
        Ok(name) => name,
        Err(fix) => {
            mistakes.add(spot, format!("`{text}` cannot be a name"), fix);
            return None;
        }
    };
    if name.is_policy() {
        let what = "the name `policy` is reserved for changes to the policy files";
        mistakes.add(spot, what, "choose another");
    }
    Some(name)
}

/// Reads patterns of which there must be at least one. If the list is absent, the complaint is
/// reported at the name of the lane, zone or gate that lacks it.
pub(super) fn required_patterns(
    list: &List,
    name_spot: Spot,
    complaint: &str,
    mistakes: &mut Mistakes,
) -> Vec<Pattern> {
    if list.is_empty() {
        let spot = if list.is_written { list.spot } else { name_spot };
        mistakes.add(spot, complaint, "list its paths, or remove it");
    }
    Pattern::list(list, mistakes)
}

pub(super) fn code_owners(list: &List, mistakes: &mut Mistakes) -> Vec<String> {
    let mut owners = Vec::new();
    for item in list.items(mistakes) {
        let Some(owner) = item.text(mistakes) else { continue };
        if codeowners::is_handle(owner) {
            owners.push(owner.to_owned());
        } else {
            let fix = "write \"@user\", \"@org/team\" or an e-mail address";
            mistakes.add(item.spot, format!("`{owner}` is no code owner"), fix);
        }
    }
    owners
}
