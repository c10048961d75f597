//! Finds the tickets that a ticket says it is "blocked by" or "depends on".

use std::collections::BTreeSet;

use super::Repository;
use super::markdown::{self, Kind, Line, Section};

const PHRASES: [&str; 2] = ["blocked by", "depends on"];
/// These words say the same, but only as a heading or a label.
const TITLES: [&str; 3] = ["dependencies", "blockers", "prerequisites"];

pub(super) fn blockers(sections: &[Section], repository: &Repository) -> BTreeSet<u64> {
    let mut numbers = BTreeSet::new();
    for section in sections {
        let title = Line { text: section.title.clone(), ..Line::default() };
        let all = [&[title], section.lines.as_slice()].concat();
        for (index, line) in all.iter().enumerate().filter(|(_, line)| line.kind != Kind::Code) {
            let mut clauses = clauses_after_phrases(&line.text);
            if let Kind::Cell(column) = &line.kind
                && !clauses_after_phrases(column).is_empty()
            {
                clauses.push(&line.text);
            }
            for clause in clauses {
                numbers.extend(tickets_in(clause, repository));
                if !is_unfinished(clause) {
                    continue;
                }
                let listed = markdown::introduced(&all[index + 1..], line.depth);
                for line in listed.iter().filter(|line| line.kind != Kind::Code) {
                    numbers.extend(tickets_in(first_clause(&line.text), repository));
                }
            }
        }
    }
    numbers
}

/// Returns the rest of the clause after each phrase that is not negated.
fn clauses_after_phrases(text: &str) -> Vec<&str> {
    // Only ASCII is changed, so that each place in `plain` is the same place in `text`.
    let plain = text.to_ascii_lowercase().replace(['-', '_'], " ");
    let (label, rest) = text.split_once(':').unwrap_or((text, ""));
    if TITLES.iter().any(|title| label.trim().eq_ignore_ascii_case(title)) {
        return vec![first_clause(rest)];
    }
    let mut clauses = Vec::new();
    for (start, phrase) in PHRASES.into_iter().flat_map(|phrase| plain.match_indices(phrase)) {
        let before = &plain[..start];
        let words_before = before.trim_end_matches([' ', ':']);
        let is_negated =
            ["not", "no longer", "n't", "n’t"].iter().any(|word| words_before.ends_with(word));
        if !is_negated && !before.ends_with(char::is_alphanumeric) {
            clauses.push(first_clause(&text[start + phrase.len()..]));
        }
    }
    clauses
}

fn first_clause(text: &str) -> &str {
    let sentence = text.split(". ").next().unwrap_or(text);
    sentence.split(';').next().unwrap_or(sentence)
}

/// Returns whether the tickets, or more of them, are on the lines that follow.
fn is_unfinished(clause: &str) -> bool {
    !clause.contains(char::is_alphanumeric)
        || [":", ",", " and"].iter().any(|ending| clause.ends_with(ending))
}

/// Finds `#12`, `ticket 12`, the address or file of a ticket, and a list of nothing but numbers.
fn tickets_in(clause: &str, repository: &Repository) -> Vec<u64> {
    let words = clause.split(|c: char| c.is_whitespace() || ",&`\"'()[]".contains(c));
    let words: Vec<&str> = words
        .map(|word| word.trim_matches([':', '.']))
        .filter(|word| !["", "and"].contains(word))
        .collect();
    let is_only_numbers = words.iter().all(|word| word.parse::<u64>().is_ok());
    let mut numbers = Vec::new();
    let mut previous = String::new();
    for word in words {
        if word.contains("://") {
            let number = repository.page(word).and_then(|page| page.strip_prefix("issues/"));
            numbers.extend(number.and_then(leading_number));
        } else if word.ends_with(".md") {
            numbers.extend(word.rsplit('/').next().and_then(leading_number));
        } else if let Some((name, rest)) = word.split_once('#') {
            if name.is_empty() || repository.is_named(name) {
                numbers.extend(rest.split('#').filter_map(leading_number));
            }
        } else if is_only_numbers || previous == "ticket" || previous == "issue" {
            numbers.extend(word.parse::<u64>());
        }
        previous = word.to_lowercase();
    }
    numbers
}

pub(super) fn leading_number(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
