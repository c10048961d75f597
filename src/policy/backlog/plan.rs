//! A plan file, written from tickets.

use std::collections::BTreeSet;

use super::Ticket;
use crate::events::Scope;
use crate::policy::split::{list, scalar};

const HEADER: &str = "\
# One task for each ticket. Its text is the worker's brief, so read it before you run this.
# `lanelog plan show FILE` has the order, and `lanelog plan run FILE --land` runs it.
tasks:
";

const PHRASES: [&str; 4] = ["blocked by", "blocked-by", "depends on", "depends-on"];

/// The tickets that it says it is "blocked by" or "depends on".
fn dependencies(ticket: &Ticket) -> BTreeSet<u64> {
    let whole = format!("{}\n\n{}", ticket.written.title, ticket.written.body).to_lowercase();
    // A template's examples are in comments.
    let visible = whole
        .split("<!--")
        .enumerate()
        .map(|(n, part)| if n == 0 { part } else { part.split_once("-->").map_or("", |it| it.1) });
    let text: String = visible.collect();
    let is_meant = |(at, _): &(usize, &str)| {
        let before = &text[..*at];
        !before.ends_with(char::is_alphanumeric)
            && !["not ", "no longer ", "n't "].iter().any(|it| before.ends_with(it))
    };
    let starts = PHRASES.into_iter().flat_map(|phrase| text.match_indices(phrase)).filter(is_meant);
    starts
        .flat_map(|(at, phrase)| named(&text[at + phrase.len()..]))
        .filter(|it| *it != ticket.written.number)
        .collect()
}

/// Those in the rest of the sentence, or else in the list or the line that follows it.
fn named(text: &str) -> Vec<u64> {
    let mut lines = text.lines().map(str::trim);
    let line = lines.next().unwrap_or_default();
    if line.contains(char::is_alphanumeric) {
        return numbers(line.split(". ").next().unwrap_or(line).split(';').next().unwrap_or(line))
            .collect();
    }
    let is_item = |line: &&str| {
        line.starts_with(['-', '*', '+'])
            || line.trim_start_matches('#').starts_with(|c: char| c.is_ascii_digit())
    };
    lines.skip_while(|it| it.is_empty()).take_while(is_item).flat_map(numbers).collect()
}

/// As in `#12`, or an address that ends in `/issues/12`. `other/repository#12` is none of ours.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let marks =
        text.match_indices('#').filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
    let digits = |(at, mark): (usize, &str)| {
        text[at + mark.len()..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    marks.chain(text.match_indices("/issues/")).filter_map(digits)
}

/// An edge to a ticket that is not among these is left as a comment: most likely it is closed.
pub fn yaml(tickets: &[(&Ticket, Scope)]) -> String {
    let open: BTreeSet<u64> = tickets.iter().map(|(it, _)| it.written.number).collect();
    let task = |(ticket, scope): &(&Ticket, Scope)| {
        let (after, gone): (Vec<u64>, _) =
            dependencies(ticket).into_iter().partition(|it| open.contains(it));
        let keys =
            |numbers: &[u64]| Vec::from_iter(numbers.iter().map(|it| format!("ticket-{it}")));
        let lanes = Vec::from_iter(scope.lanes.iter().map(ToString::to_string));
        let line = |line: &str| match line
            .replace(|c: char| (c.is_control() && c != '\t') || c == '\u{feff}', " ")
            .trim_end()
        {
            "" => "\n".to_owned(),
            line => format!("      {line}\n"),
        };
        [
            format!("  ticket-{}:\n", ticket.written.number),
            list("    ", "lane", &lanes),
            list("    ", "allow", &scope.allow),
            scope.seat.iter().map(|it| format!("    seat: {}\n", scalar(it.as_str()))).collect(),
            gone.iter()
                .map(|it| format!("    # It also depends on #{it}, which is not open.\n"))
                .collect(),
            list("    ", "after", &keys(&after)),
            format!(
                "    brief: |\n{}",
                ticket.brief().trim().lines().map(line).collect::<String>()
            ),
        ]
        .concat()
    };
    HEADER.to_owned() + &tickets.iter().map(task).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::backlog::Written;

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
            let written = Written { number: 9, body: body.to_owned(), ..Written::default() };
            let (lane, seat, paths, mentions, ignored) = Default::default();
            assert_eq!(
                Vec::from_iter(dependencies(&Ticket {
                    written,
                    lane,
                    seat,
                    paths,
                    mentions,
                    ignored
                })),
                edges,
                "{body}"
            );
        }
    }
}
