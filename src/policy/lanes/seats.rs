//! Seat cards: what a seat is competent to do, and where.

use super::{Pattern, Rating, Seat};
use crate::events::SeatName;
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
    Some((mistakes.parsed(root.get("seat"))?, Seat { ratings, lanes, forbidden }))
}
