//! Who may change which path: the one engine behind `check`, `validate`, `go` and `land`.
//!
//! `load` turns the policy files into a [`Policy`], with `lane_file`, `project_file` and `seats`.
//! `owners` says whose a path is, by an `index` of `pattern`s; `overlap` reasons about paths that
//! do not exist yet. `judge` gives a change its verdict. `boundary`, `lint` and `codeowners`
//! describe a policy.

pub mod backtest;
pub mod boundary;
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
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use declaration::{Declaration, code};
pub use findings::{Findings, GateUse, QualityRun, Reason, Violation};
pub use judge::{Case, Held, judge};
pub use load::{LANE_FILE, Layout, Sources};
pub use overlap::{clash, patterns_overlap};
pub use owners::{Owner, Ownership};
pub use pattern::Pattern;

use super::desk;
use crate::error::{Code, Result};
use crate::events::{Digest, LaneName, Scope, SeatName};

#[derive(Debug)]
pub struct Policy {
    /// None if the project has no policy file at all.
    pub digest: Option<Digest>,
    /// Sorted by name, as are the zones: the order of declaration never matters.
    pub lanes: Vec<Lane>,
    pub zones: Vec<Zone>,
    pub unowned: Unowned,
    pub gates: Vec<Gate>,
    pub seats: BTreeMap<SeatName, Seat>,
    pub quality: Vec<Quality>,
    pub codeowners: Codeowners,
    pub desks: desk::Settings,
    pub backlog: super::backlog::Settings,
    /// What is worth a warning, and is no mistake.
    pub notes: Vec<String>,
    /// The files that only the lane `policy` may change.
    protected: Vec<Pattern>,
    index: index::Index<owners::Rule>,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub name: LaneName,
    pub description: Option<String>,
    /// A role, not a seat.
    pub owner: Option<String>,
    pub harness: Option<String>,
    /// It still owns its paths, but gets no new desk.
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
    /// Only a Lanekeeper lane with `shared: true` has any.
    pub except: Vec<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Escalate,
    AppendOnly,
    Open,
}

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
    /// In lower case. A lane's `owner` asks for it.
    pub role: String,
    pub harness: Option<String>,
    pub ratings: BTreeMap<String, Rating>,
    /// Empty means every lane.
    pub lanes: Vec<LaneName>,
    pub forbidden: Vec<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rating {
    Native,
    /// Only with a quality command that proves it.
    AuthorRequired,
    Unavailable,
}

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
