//! The format of `lanes.yaml`, and how it becomes lanes and zones.

use schemars::JsonSchema;
use serde::Deserialize;

use super::claims::{self, Claims, code_owners, lane_name, required_patterns};
use super::{Lane, Mode, Pattern, Unowned, Zone};
use crate::events::LaneName;
use crate::policy::spelling;
use crate::policy::yaml::{Entry, Field, List, Mistakes, Named};

/// This file says which paths each feature owns.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "lanes.yaml", extend("required" = ["lanes"]))]
pub struct LaneFile {
    /// This is the version of the file's format.
    #[schemars(with = "u8", extend("const" = 1))]
    version: Field<String>,
    /// A change to a path in no lane or zone is an `error`, is free to all (`allow`), or belongs to the
    /// lane named here.
    #[schemars(extend("default" = "error"))]
    unowned: Field<String>,
    /// These values hold for each lane that does not give its own.
    defaults: LaneDefaults,
    /// Each entry is a lane, under its name. The name `policy` is reserved.
    lanes: Named<LaneEntry>,
    /// Each entry is a shared zone, under its name. A zone outranks every lane.
    shared: Named<ZoneEntry>,
    /// Any lane may add a file that matches one of these patterns, outside the zones. From then on, the file
    /// has its usual owner.
    anyone_may_add: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LaneDefaults {
    /// Work in a lane needs this role, such as senior.
    owner: Field<String>,
    /// Work in a lane prefers this engine.
    harness: Field<String>,
    /// These GitHub handles, teams or e-mail addresses own a lane in CODEOWNERS.
    codeowners: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("anyOf" = [{"required": ["allow"]}, {"required": ["claims"]}]))]
struct LaneEntry {
    /// This text says what the lane is for.
    description: Field<String>,
    /// Work in the lane needs this role, such as senior.
    owner: Field<String>,
    /// Work in the lane prefers this engine.
    harness: Field<String>,
    /// The lane claims the paths that match these patterns.
    allow: List,
    /// The paths that match these patterns are carved out of the lane's own claim.
    deny: List,
    /// With `unowned`, the lane also holds every path that nothing else claims.
    claims: Field<ExtraClaim>,
    /// These GitHub handles, teams or e-mail addresses own the lane in CODEOWNERS.
    codeowners: List,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ExtraClaim {
    Unowned,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["paths"]))]
struct ZoneEntry {
    /// This text says what the zone is for.
    description: Field<String>,
    /// This lane edits the zone directly, and the other lanes escalate to it.
    steward: Field<String>,
    /// Other lanes must `escalate` a change to the steward, may only add files (`append_only`), or may
    /// change anything (`open`).
    #[schemars(extend("default" = Mode::default()))]
    mode: Field<Mode>,
    /// The zone holds the paths that match these patterns.
    paths: List,
}

impl LaneFile {
    pub(super) fn claims(&self, mistakes: &mut Mistakes) -> Claims {
        claims::check_version(&self.version, mistakes);
        if self.lanes.entries.is_empty() {
            let fix = "declare some under `lanes:`, or delete the file";
            mistakes.add(self.lanes.spot, "there are no lanes", fix);
        }
        let lanes: Vec<Lane> =
            self.lanes.entries.iter().filter_map(|entry| self.lane(entry, mistakes)).collect();
        let zones =
            self.shared.entries.iter().filter_map(|entry| zone(entry, &lanes, mistakes)).collect();
        let anyone_may_add = Pattern::list(&self.anyone_may_add, mistakes);
        let claims =
            Claims { unowned: self.unowned(&lanes, mistakes), lanes, zones, anyone_may_add };
        claims.check(self.lanes.spot, mistakes);
        claims
    }

    fn lane(&self, entry: &Entry<LaneEntry>, mistakes: &mut Mistakes) -> Option<Lane> {
        let written = &entry.value;
        let description = written.description.get(mistakes).cloned();
        let owner = written.owner.or(&self.defaults.owner).get(mistakes).cloned();
        let harness = written.harness.or(&self.defaults.harness).get(mistakes).cloned();
        let codeowners = code_owners(written.codeowners.or(&self.defaults.codeowners), mistakes);
        let allow = if written.claims.get(mistakes).is_some() {
            Pattern::list(&written.allow, mistakes)
        } else {
            let complaint = format!("the lane `{}` has no `allow` patterns", entry.name);
            required_patterns(&written.allow, entry.spot, &complaint, mistakes)
        };
        let deny = Pattern::list(&written.deny, mistakes);
        let name = lane_name(&entry.name, entry.spot, mistakes)?;
        Some(Lane { name, description, owner, harness, retired: false, codeowners, allow, deny })
    }

    /// The top-level `unowned` and each lane's `claims` must agree.
    fn unowned(&self, lanes: &[Lane], mistakes: &mut Mistakes) -> Unowned {
        let mut chosen = self.unowned.text(mistakes).map(|text| match text {
            "error" => Unowned::Error,
            "allow" => Unowned::Allow,
            _ => {
                declared_lane(&self.unowned, lanes, mistakes).map_or(Unowned::Error, Unowned::Lane)
            }
        });
        for entry in self.lanes.entries.iter().filter(|entry| entry.value.claims.is_written) {
            let Ok(claim) = entry.name.parse().map(Unowned::Lane) else { continue };
            if *chosen.get_or_insert_with(|| claim.clone()) != claim {
                let what = format!(
                    "`{}` claims what is unowned, but `unowned:` or another lane says otherwise",
                    entry.name
                );
                mistakes.add(entry.value.claims.spot, what, "keep one of the two");
            }
        }
        chosen.unwrap_or_default()
    }
}

fn zone(entry: &Entry<ZoneEntry>, lanes: &[Lane], mistakes: &mut Mistakes) -> Option<Zone> {
    let written = &entry.value;
    let description = written.description.get(mistakes).cloned();
    let steward = declared_lane(&written.steward, lanes, mistakes);
    let mode = written.mode.get(mistakes).copied().unwrap_or_default();
    let complaint = format!("the zone `{}` has no `paths` patterns", entry.name);
    let paths = required_patterns(&written.paths, entry.spot, &complaint, mistakes);
    let name = lane_name(&entry.name, entry.spot, mistakes)?;
    Some(Zone { name, description, steward, mode, paths, except: Vec::new() })
}

/// Reads a value that must be the name of one of `lanes`.
fn declared_lane(
    field: &Field<String>,
    lanes: &[Lane],
    mistakes: &mut Mistakes,
) -> Option<LaneName> {
    let typed = field.text(mistakes)?;
    if let Some(lane) = lanes.iter().find(|lane| lane.name.as_str() == typed) {
        return Some(lane.name.clone());
    }
    let fix = match spelling::nearest(typed, lanes.iter().map(|lane| lane.name.as_str())) {
        Some(nearest) => format!("declare it, or write `{nearest}`"),
        None => "declare it".to_owned(),
    };
    mistakes.add(field.spot, format!("there is no lane `{typed}`"), fix);
    None
}
