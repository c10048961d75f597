//! The boundary that a ticket gives its task. A task is never left without one in silence.

use super::Ticket;
use super::division::Placed;
use crate::error::{Code, Error, Result};
use crate::events::{Scope, Text};
use crate::policy::lanes::{Policy, patterns_overlap};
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

        let mut unread: Vec<String> =
            self.ignored.iter().map(|text| self.nothing_in("path", text)).collect();
        unread.extend(self.unread_lane.iter().map(|text| self.nothing_in("lane", text)));
        for why in unread {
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
        // A pattern or a folder may span lanes, and then no one lane can stand for it.
        let spans_lanes = |path: &String| {
            (path.contains(['*', '?', '{']) || path.ends_with('/'))
                && policy.lanes_around(std::slice::from_ref(path)).is_empty()
        };
        if !paths.iter().any(spans_lanes) {
            scope.lanes = Placed::new(policy, self, paths).lanes;
        }
        if scope.lanes.is_empty() {
            scope.allow = paths.clone();
        }
        let is_inside = |path: &&String| {
            let lanes = Placed::new(policy, self, std::slice::from_ref(path)).lanes;
            lanes.iter().any(|lane| scope.lanes.contains(lane))
                || scope.allow.iter().any(|pattern| patterns_overlap(pattern, path))
        };
        if let Some(path) = self.ruled_out.iter().find(is_inside) {
            warnings.push(format!(
                "ticket {number} rules out {path}, which its boundary cannot keep the worker from"
            ));
        }
        Ok(Boundary { scope, warnings })
    }

    fn nothing_in(&self, what: &str, text: &str) -> String {
        format!("in ticket {}, no {what} can be read in \"{}\"", self.written.number, line(text))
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
