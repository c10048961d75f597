//! Seat cards: what a seat is competent to do, and where.

use super::{Pattern, Policy, Rating, Seat};
use crate::error::{Code, Result};
use crate::events::{LaneName, SeatName};
use crate::policy::schema::Schema;
use crate::policy::yaml::{Mistakes, Node};

pub(super) fn read(root: &Node, mistakes: &mut Mistakes) -> Option<(SeatName, Seat)> {
    Schema::Seat.check_keys(root, mistakes);
    let words = [
        ("native", Rating::Native),
        ("author-required", Rating::AuthorRequired),
        ("unavailable", Rating::Unavailable),
    ];
    let rated = root.get("capabilities").entries().iter();
    let ratings = rated
        .filter_map(|entry| Some((entry.key.clone(), mistakes.choice(&entry.node, &words)?)))
        .collect();
    let lanes = mistakes
        .items(root.get("max_allowed_lane_scope"))
        .iter()
        .filter_map(|lane| mistakes.parsed(lane))
        .collect();
    let forbidden = Pattern::list(root.get("forbidden_paths"), mistakes);
    if mistakes.text(root.get("seat")).is_none() {
        mistakes.add(root.spot, "the card names no seat", "add \"seat\": \"NAME\"");
    }
    let name: SeatName = mistakes.parsed(root.get("seat"))?;
    let role = role_named(mistakes.text(root.get("role")).unwrap_or(name.as_str()));
    let harness = mistakes.text(root.get("vendor_harness")).map(str::to_owned);
    Some((name, Seat { role, harness, ratings, lanes, forbidden }))
}

const JUNIOR: &str = "junior";
const SENIOR: &str = "senior";

/// `SR1` and `Senior` both mean `senior`.
fn role_named(name: &str) -> String {
    match name.to_lowercase().trim_end_matches(|c: char| c.is_ascii_digit() || "-_".contains(c)) {
        "sr" => SENIOR,
        "jr" => JUNIOR,
        other => other,
    }
    .to_owned()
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
    /// The roles that the lanes' `owner`s ask for.
    pub fn roles_of(&self, lanes: &[LaneName]) -> Vec<String> {
        let owners = lanes.iter().filter_map(|lane| self.lane(lane)?.owner.as_deref());
        owners.map(role_named).filter(|role| role != "unsure").collect()
    }

    /// The most modest seat that may work in `lanes`, and among equals the one at the fewest
    /// desks. None if there are no cards.
    pub fn seat_for(&self, lanes: &[LaneName], in_use: &[&SeatName]) -> Result<Option<SeatName>> {
        let roles = self.roles_of(lanes);
        let fits = |(_, seat): &(&SeatName, &Seat)| {
            seat.may_enter(lanes) && roles.iter().all(|role| seat.can_be(role))
        };
        let rank = |(name, seat): &(&SeatName, &Seat)| {
            (seat.role != JUNIOR, in_use.iter().filter(|it| *it == name).count())
        };
        match self.seats.iter().filter(fits).min_by_key(rank) {
            None if !self.seats.is_empty() => {
                let role = roles
                    .first()
                    .map(|role| format!(" has the role {role} and"))
                    .unwrap_or_default();
                let lanes = lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(" and ");
                Err(Code::SeatRefused
                    .because(format!("no seat{role} may work in lane {lanes}"))
                    .hint("name one with --seat, or change a card's `role` or `max_allowed_lane_scope`"))
            }
            found => Ok(found.map(|(name, _)| name.clone())),
        }
    }

    /// A role that the lanes ask for, that another seat has, and that this one lacks.
    pub fn role_lacking(&self, seat: &SeatName, lanes: &[LaneName]) -> Option<String> {
        let (seat, is_known) =
            (self.seats.get(seat)?, |role: &String| self.seats.values().any(|it| it.role == *role));
        self.roles_of(lanes).into_iter().find(|role| is_known(role) && !seat.can_be(role))
    }

    /// Where the cards and the rest of the policy do not fit together.
    pub fn card_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, seat) in &self.seats {
            let unknown =
                seat.lanes.iter().filter(|lane| !lane.is_policy() && self.lane(lane).is_none());
            faults.extend(unknown.map(|lane| {
                format!("the card of {name} names lane {lane}, which is not declared")
            }));
            let unrated =
                self.gates.iter().filter(|gate| !seat.ratings.contains_key(&gate.capability));
            faults.extend(
                unrated.map(|gate| format!("the card of {name} does not rate {}", gate.capability)),
            );
        }
        let active = self.lanes.iter().filter(|lane| !lane.retired);
        let shut =
            active.filter_map(|lane| self.seat_for(std::slice::from_ref(&lane.name), &[]).err());
        faults.into_iter().chain(shut.map(|error| error.to_string())).collect()
    }
}
