//! Who may change which path: the one engine behind `check`, `validate`, `go` and `land`.
//!
//! A lane is the set of paths that one feature owns, and a zone is a set that lanes share. A seat is a
//! card that says what a worker is competent to do. Together they make a project's [`Policy`].
//!
//! `sources` says which files hold the policy, and `lane_file`, `project_file` and `seats` give their
//! formats. `load` turns the files into a `Policy`, or into all of their mistakes. `owners` says whose a
//! path is, by an `index` of `pattern`s, and `overlap` reasons about paths that do not exist yet.
//! `judge` gives a change its `findings`, and `widening` finds the boundary that it would pass.
//! `boundary`, `lint`, `slips` and `codeowners` describe a policy.

pub mod backtest;
pub mod boundary;
mod claims;
pub mod codeowners;
mod declaration;
mod findings;
mod index;
mod judge;
mod lane_file;
pub mod lint;
mod load;
mod overlap;
mod owners;
mod pattern;
mod project_file;
mod seats;
mod slips;
mod sources;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_as_written;
mod widening;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use declaration::{Declaration, code};
pub use findings::{Findings, GateUse, QualityRun, Reason, Violation, Widening};
pub use judge::{Case, Held, judge};
pub use lane_file::LaneFile;
pub use overlap::{clash, patterns_overlap};
pub use owners::{Owner, Ownership};
pub use pattern::Pattern;
pub use project_file::ProjectFile;
pub use seats::SeatCard;
pub use sources::{LANE_FILE, Layout, Sources};
pub use widening::widening;

use super::desk;
use crate::error::{Code, Result};
use crate::events::{Digest, LaneName, Scope, SeatName};

#[derive(Debug)]
pub struct Policy {
    /// The digest is None if the project has no policy file at all.
    pub digest: Option<Digest>,
    /// Lanes and zones are sorted, so that the order of declaration never matters.
    pub lanes: Vec<Lane>,
    pub zones: Vec<Zone>,
    pub unowned: Unowned,
    /// Any lane may add a file that matches one of these, such as a new test.
    pub anyone_may_add: Vec<Pattern>,
    pub gates: Vec<Gate>,
    pub seats: BTreeMap<SeatName, Seat>,
    pub quality: Vec<Quality>,
    pub codeowners: Codeowners,
    pub desks: desk::Settings,
    pub backlog: super::backlog::Settings,
    /// Each note is worth a warning, and is no mistake.
    pub notes: Vec<String>,
    /// Only the lane `policy` may change these files.
    protected: Vec<Pattern>,
    index: index::Index<owners::Rule>,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub name: LaneName,
    pub description: Option<String>,
    /// The owner is a role, and not a seat.
    pub owner: Option<String>,
    pub harness: Option<String>,
    /// A retired lane still owns its paths, but gets no new desk.
    pub retired: bool,
    pub codeowners: Vec<String>,
    pub allow: Vec<Pattern>,
    pub deny: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub struct Zone {
    pub name: LaneName,
    pub description: Option<String>,
    pub steward: Option<LaneName>,
    pub mode: Mode,
    pub paths: Vec<Pattern>,
    /// These paths are carved out of the zone. Only a Lanekeeper lane with `shared: true` has any.
    pub except: Vec<Pattern>,
}

/// What a lane other than a zone's steward may do in the zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Escalate,
    AppendOnly,
    Open,
}

/// What happens to a change of a path that is in no lane or zone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Unowned {
    #[default]
    Error,
    Allow,
    Lane(LaneName),
}

/// Paths that only a seat with the capability may change.
#[derive(Clone, Debug)]
pub struct Gate {
    pub capability: String,
    pub paths: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub struct Seat {
    /// A lane's `owner` asks for this role. It is in lower case.
    pub role: String,
    pub harness: Option<String>,
    pub ratings: BTreeMap<String, Rating>,
    /// The seat may work in these lanes. An empty list means every lane.
    pub lanes: Vec<LaneName>,
    pub forbidden: Vec<Pattern>,
}

/// A seat has a capability (`native`), has it only if a quality command proves it (`author-required`),
/// or lacks it (`unavailable`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rating {
    Native,
    AuthorRequired,
    Unavailable,
}

/// A command that must pass when work is validated, and the capability that it proves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quality {
    pub command: String,
    pub satisfies: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Codeowners {
    pub path: String,
    pub default_owners: Vec<String>,
}

crate::events::display_as_stored!(Mode, Rating);

/// With no policy file and no boundary of its own, a task may change anything.
pub fn is_unbounded(policy: Option<Digest>, scope: &Scope) -> bool {
    policy.is_none() && *scope == Scope::default()
}

impl Policy {
    pub fn lane(&self, name: &LaneName) -> Option<&Lane> {
        self.lanes.binary_search_by(|lane| lane.name.cmp(name)).ok().map(|index| &self.lanes[index])
    }

    /// An undeclared lane is an error, never a lane that happens to allow everything.
    pub fn require_lanes(&self, names: &[LaneName]) -> Result<()> {
        if names.len() > 1 && names.iter().any(LaneName::is_policy) {
            let error = Code::Usage.because("the lane `policy` cannot be combined with another");
            return Err(error.hint("change the policy in a task of its own"));
        }
        let Some(unknown) =
            names.iter().find(|name| !name.is_policy() && self.lane(name).is_none())
        else {
            return Ok(());
        };
        let declared: Vec<&str> = self.lanes.iter().map(|lane| lane.name.as_str()).collect();
        let hint = match declared.len() {
            0 => "there are no lanes; declare some in lanes.yaml, and commit it".to_owned(),
            1..=30 => format!("the lanes are {}", declared.join(", ")),
            _ => "`lanelog lanes list` shows those that are".to_owned(),
        };
        Err(Code::UnknownLane.because(format!("the lane `{unknown}` is not declared")).hint(hint))
    }
}
