//! A plan file, written from tickets.

use std::collections::BTreeSet;

use super::Ticket;
use crate::events::Scope;
use crate::policy::split::{list, scalar};
use crate::policy::yaml::write::block;

const HEADER: &str = "\
# One task for each ticket. Its text is the worker's brief, so read it before you run this.
# `lanelog plan show FILE` has the order, and `lanelog plan run FILE --land` runs it.
tasks:
";

/// Returns a plan file with a task for each ticket.
pub fn yaml(tickets: &[(&Ticket, Scope)]) -> String {
    let open: BTreeSet<u64> = tickets.iter().map(|(ticket, _)| ticket.written.number).collect();
    let tasks: Vec<String> =
        tickets.iter().map(|(ticket, scope)| task(ticket, scope, &open)).collect();
    HEADER.to_owned() + &tasks.join("\n")
}

/// A dependency that is not among the `open` tickets is left as a comment, since it is most likely closed.
fn task(ticket: &Ticket, scope: &Scope, open: &BTreeSet<u64>) -> String {
    const INDENT: &str = "    ";
    let lanes: Vec<String> = scope.lanes.iter().map(ToString::to_string).collect();
    let mut text = format!("  ticket-{}:\n", ticket.written.number);
    text += &list(INDENT, "lane", &lanes);
    text += &list(INDENT, "allow", &scope.allow);
    if let Some(seat) = &scope.seat {
        text += &format!("{INDENT}seat: {}\n", scalar(seat.as_str()));
    }
    let mut after = Vec::new();
    for number in &ticket.blocked_by {
        if open.contains(number) {
            after.push(format!("ticket-{number}"));
        } else {
            text += &format!("{INDENT}# It also depends on #{number}, which is not open.\n");
        }
    }
    text += &list(INDENT, "after", &after);
    text + &block(INDENT, "brief", &ticket.brief())
}
