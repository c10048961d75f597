//! The boundary that a ticket gives its task. A task is never left without one in silence.

use super::Ticket;
use super::division::Placed;
use crate::error::{Code, Error, Result};
use crate::events::{Scope, Text};
use crate::policy::lanes::Policy;
use crate::policy::manifest::sample;

#[derive(Debug)]
pub struct Boundary {
    pub scope: Scope,
    /// The user must be told each of these, since the boundary may not be what the ticket's writer meant.
    pub warnings: Vec<String>,
}

impl Ticket {
    /// Returns the lane that the ticket names, or else the lanes of its paths, or else the paths
    /// themselves. Refuses a ticket that tries to give a boundary, if none of it can be read.
    pub fn boundary(&self, policy: &Policy) -> Result<Boundary> {
        let number = self.written.number;
        let mut scope = Scope { seat: self.seat.clone(), ..Scope::default() };
        let mut warnings = Vec::new();
        if let Some(named) = self.lane.as_ref().filter(|_| !policy.lanes.is_empty()) {
            let mut declared = policy.lanes.iter().map(|lane| &lane.name);
            let same = declared.find(|name| name.as_str().eq_ignore_ascii_case(named.as_str()));
            scope.lanes.push(same.unwrap_or(named).clone());
            return Ok(Boundary { scope, warnings });
        }

        let unread_lane = self.unread_lane.as_ref().map(|text| ("lane", text));
        for (what, text) in self.ignored.iter().map(|text| ("path", text)).chain(unread_lane) {
            let why = format!("in ticket {number}, no {what} can be read in \"{}\"", line(text));
            if self.paths.is_empty() {
                return Err(self.unreadable(&why));
            }
            warnings.push(format!("{why}, so that line is left out"));
        }

        let paths = if self.paths.is_empty() { &self.mentions } else { &self.paths };
        if paths.is_empty() {
            let cause = match &self.lane {
                Some(lane) => format!("lists no paths, and this project has no lane {lane}"),
                None => "names no lane and no paths".to_owned(),
            };
            let reach = if policy.lanes.is_empty() { "any file" } else { "any free lane" };
            warnings.push(format!("ticket {number} {cause}, so its task may change {reach}"));
        } else if self.paths.is_empty() {
            warnings.push(format!(
                "ticket {number} lists no paths, so its boundary comes from those that it mentions: {}",
                sample(paths)
            ));
        }
        scope.lanes = Placed::new(policy, self, paths).lanes;
        if scope.lanes.is_empty() {
            scope.allow = paths.clone();
        }
        Ok(Boundary { scope, warnings })
    }

    fn unreadable(&self, why: &str) -> Error {
        Code::BadBrief.because(format!("{why}, so its task would have no boundary")).hint(format!(
            "edit {}: list each path from the repository's root, in backticks, under `Paths`\n\
             or give the boundary yourself: lanelog go --ticket {} --allow PATH",
            line(&self.written.source),
            self.written.number
        ))
    }
}

fn line(text: &str) -> Text {
    Text::line(text, 120)
}
