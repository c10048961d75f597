//! Seat cards: what a seat is competent to do, and where.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Pattern, Policy, Rating, Seat};
use crate::error::{Code, Result};
use crate::events::{LaneName, SeatName};
use crate::policy::yaml::{Field, List, Mistakes, Named};

const JUNIOR: &str = "junior";
const SENIOR: &str = "senior";

/// This file says what one seat is competent to do, and where.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "A seat's card", extend("required" = ["seat"]))]
pub struct SeatCard {
    /// This is the seat's name. The file's name does not count.
    pub(super) seat: Field<String>,
    /// A lane's `owner` asks for this role. Without one, the role comes from the seat's name.
    role: Field<String>,
    /// The seat prefers this engine.
    vendor_harness: Field<String>,
    /// Each entry rates the seat for one capability.
    capabilities: Named<Field<Rating>>,
    /// The seat may work in these lanes. An empty list means every lane.
    max_allowed_lane_scope: List,
    /// The seat may never change the paths that match these patterns.
    forbidden_paths: List,
}

impl SeatCard {
    pub(super) fn seat(&self, mistakes: &mut Mistakes) -> Option<(SeatName, Seat)> {
        let mut ratings = BTreeMap::new();
        for entry in &self.capabilities.entries {
            if let Some(rating) = entry.value.get(mistakes) {
                ratings.insert(entry.name.clone(), *rating);
            }
        }
        let lanes = self.max_allowed_lane_scope.parse(mistakes);
        let forbidden = Pattern::list(&self.forbidden_paths, mistakes);
        if self.seat.is_blank() {
            mistakes.add(self.seat.spot, "the card names no seat", "add \"seat\": \"NAME\"");
        }
        let name: SeatName = self.seat.parse(mistakes)?;
        let role = role_named(self.role.text(mistakes).unwrap_or(name.as_str()));
        let harness = self.vendor_harness.get(mistakes).cloned();
        Some((name, Seat { role, harness, ratings, lanes, forbidden }))
    }
}

/// Returns the role that a name means. `SR1` and `Senior` both mean `senior`.
fn role_named(name: &str) -> String {
    let name = name.to_lowercase();
    let role = match name.trim_end_matches(|c: char| c.is_ascii_digit() || "-_".contains(c)) {
        "sr" => SENIOR,
        "jr" => JUNIOR,
        other => other,
    };
    role.to_owned()
}

impl Seat {
    fn may_enter(&self, lanes: &[LaneName]) -> bool {
        self.lanes.is_empty() || lanes.iter().all(|lane| self.lanes.contains(lane))
    }

    fn can_be(&self, role: &str) -> bool {
        self.role == role || (self.role == SENIOR && role == JUNIOR)
    }
}

impl Policy {
    /// Returns the roles that the lanes' `owner`s ask for.
    pub fn roles_of(&self, lanes: &[LaneName]) -> Vec<String> {
        let owners = lanes.iter().filter_map(|lane| self.lane(lane)?.owner.as_deref());
        owners.map(role_named).filter(|role| role != "unsure").collect()
    }

    /// Chooses a seat that may work in `lanes`: a junior one if possible, and among equals the one at
    /// the fewest desks. Returns None if there are no cards.
    pub fn seat_for(&self, lanes: &[LaneName], in_use: &[&SeatName]) -> Result<Option<SeatName>> {
        if self.seats.is_empty() {
            return Ok(None);
        }
        let roles = self.roles_of(lanes);
        let fits =
            |seat: &Seat| seat.may_enter(lanes) && roles.iter().all(|role| seat.can_be(role));
        let desks_of = |name: &SeatName| in_use.iter().filter(|used| **used == name).count();
        let fitting = self.seats.iter().filter(|(_, seat)| fits(seat));
        let best = fitting.min_by_key(|(name, seat)| (seat.role != JUNIOR, desks_of(name)));
        if let Some((name, _)) = best {
            return Ok(Some(name.clone()));
        }
        let role =
            roles.first().map(|role| format!(" has the role {role} and")).unwrap_or_default();
        let lanes = lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(" and ");
        Err(Code::SeatRefused
            .because(format!("no seat{role} may work in lane {lanes}"))
            .hint("name one with --seat, or change a card's `role` or `max_allowed_lane_scope`"))
    }

    /// Returns a role that the lanes ask for, that another seat has, and that this seat lacks.
    pub fn role_lacking(&self, seat: &SeatName, lanes: &[LaneName]) -> Option<String> {
        let seat = self.seats.get(seat)?;
        let is_held = |role: &String| self.seats.values().any(|other| other.role == *role);
        self.roles_of(lanes).into_iter().find(|role| is_held(role) && !seat.can_be(role))
    }

    /// Lists the ways in which the cards and the rest of the policy do not fit together.
    pub fn card_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, seat) in &self.seats {
            for lane in &seat.lanes {
                if !lane.is_policy() && self.lane(lane).is_none() {
                    faults.push(format!(
                        "the card of {name} names lane {lane}, which is not declared"
                    ));
                }
            }
            for gate in &self.gates {
                if !seat.ratings.contains_key(&gate.capability) {
                    faults.push(format!("the card of {name} does not rate {}", gate.capability));
                }
            }
        }
        for lane in self.lanes.iter().filter(|lane| !lane.retired) {
            if let Err(error) = self.seat_for(std::slice::from_ref(&lane.name), &[]) {
                faults.push(error.to_string());
            }
        }
        faults
    }
}
