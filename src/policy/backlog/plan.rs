//! A plan file, written from tickets.

use std::collections::BTreeSet;

use super::{Ticket, markdown};
use crate::events::Scope;
use crate::policy::split::{list, scalar};

const HEADER: &str = "\
# One task for each ticket. Its text is the worker's brief, so read it before you run this.
# `lanelog plan show FILE` has the order, and `lanelog plan run FILE --land` runs it.
tasks:
";

const DEPENDENCY_PHRASES: [&str; 4] = ["blocked by", "blocked-by", "depends on", "depends-on"];

/// Returns the numbers of the tickets that this ticket says it is "blocked by" or "depends on".
fn dependencies(ticket: &Ticket) -> BTreeSet<u64> {
    let whole = format!("{}\n\n{}", ticket.written.title, ticket.written.body).to_lowercase();
    // A template's examples are in comments.
    let text = markdown::without_comments(&whole);
    let mut dependencies = BTreeSet::new();
    for (start, phrase) in
        DEPENDENCY_PHRASES.into_iter().flat_map(|phrase| text.match_indices(phrase))
    {
        let before = &text[..start];
        let is_negated = ["not ", "no longer ", "n't "].iter().any(|word| before.ends_with(word));
        if !is_negated && !before.ends_with(char::is_alphanumeric) {
            dependencies.extend(tickets_named_next(&text[start + phrase.len()..]));
        }
    }
    dependencies.remove(&ticket.written.number);
    dependencies
}

/// Returns the tickets in the rest of the sentence, or else in the list or the line that follows it.
fn tickets_named_next(text: &str) -> Vec<u64> {
    let mut lines = text.lines().map(str::trim);
    let line = lines.next().unwrap_or_default();
    if line.contains(char::is_alphanumeric) {
        let sentence = line.split(". ").next().unwrap_or(line);
        let clause = sentence.split(';').next().unwrap_or(sentence);
        return ticket_numbers(clause).collect();
    }
    let is_item = |line: &&str| {
        line.starts_with(['-', '*', '+'])
            || line.trim_start_matches('#').starts_with(|c: char| c.is_ascii_digit())
    };
    lines.skip_while(|line| line.is_empty()).take_while(is_item).flat_map(ticket_numbers).collect()
}

/// Finds `#12`, or an address that ends in `/issues/12`. `other/repository#12` does not count.
fn ticket_numbers(text: &str) -> impl Iterator<Item = u64> {
    let marks =
        text.match_indices('#').filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
    let number_after = |(at, mark): (usize, &str)| {
        text[at + mark.len()..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    marks.chain(text.match_indices("/issues/")).filter_map(number_after)
}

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
    for number in dependencies(ticket) {
        if open.contains(&number) {
            after.push(format!("ticket-{number}"));
        } else {
            text += &format!("{INDENT}# It also depends on #{number}, which is not open.\n");
        }
    }
    text += &list(INDENT, "after", &after);
    text += &format!("{INDENT}brief: |\n");
    let is_unfit_for_yaml = |c: char| (c.is_control() && c != '\t') || c == '\u{feff}';
    for line in ticket.brief().trim().lines() {
        text += format!("{INDENT}  {}", line.replace(is_unfit_for_yaml, " ")).trim_end();
        text += "\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::backlog::RawTicket;

    #[test]
    fn every_ticket_in_the_sentence_or_list_is_an_edge() {
        for (body, edges) in [
            ("blocked by #1 (schema), #2 (api). See #3", &[1, 2][..]),
            ("## Blocked by\n\n- #1 Totals\n- [ ] #2 Invoices\n\n## Related\n- #3", &[1, 2]),
            ("Depends on issue #1. Depends on `#2` and #4; unlike #3", &[1, 2, 4]),
            ("**Blocked by:** https://github.com/acme/shop/issues/1", &[1]),
            (
                "<!-- e.g. Depends on #1 --> Not blocked by #2. Unblocked by #3. Depends on acme/api#4",
                &[],
            ),
        ] {
            let written = RawTicket { number: 9, body: body.to_owned(), ..RawTicket::default() };
            let ticket = Ticket { written, ..Ticket::default() };
            assert_eq!(Vec::from_iter(dependencies(&ticket)), edges, "{body}");
        }
    }
}
