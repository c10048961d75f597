//! Whether the work is written down, and covers what the product is meant to do.

use std::collections::BTreeSet;

use serde::Serialize;

use super::markdown::{self, Section};
use super::{Settings, Ticket};
use crate::events::Text;
use crate::policy::split::names;

const FILLERS: &str = "a an and are as at be by can for from in into is it of on or our that the their to user with you your";
const EXCLUSIONS: [&str; 5] =
    ["out of scope", "out-of-scope", "non-goal", "non goal", "not in scope"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NoWork,
    /// Nothing says what the product is meant to do, so nobody can tell what is missing.
    CannotTell,
    /// There are few tickets, or many have something amiss.
    NeedsTidying,
    Ready,
}

#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub feature: Text,
    pub tickets: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "flag", rename_all = "snake_case")]
pub enum Flag {
    NoPaths,
    Duplicate { of: u64 },
    Broad { areas: usize },
}

#[derive(Clone, Debug, Serialize)]
pub struct Flagged {
    pub ticket: u64,
    pub title: Text,
    #[serde(flatten)]
    pub flag: Flag,
}

/// The top bullets under the headings that list them, without what follows a dash or colon.
pub fn features(text: &str, settings: &Settings) -> Vec<String> {
    let (mut within, mut excluded, mut found) = (None, None, Vec::new());
    for section @ Section { level, title, lines } in &markdown::sections(text) {
        let is_exclusion = EXCLUSIONS.iter().any(|it| title.to_lowercase().contains(it));
        within = within
            .filter(|outer| level > outer)
            .or(section.is_among(&settings.spec_sections).then_some(*level));
        excluded = excluded.filter(|outer| level > outer).or(is_exclusion.then_some(*level));
        let tops = lines.iter().filter(|line| {
            within.is_some()
                && excluded.is_none()
                && !line.is_code
                && !line.text.starts_with([' ', '\t'])
        });
        found.extend(tops.filter_map(|line| line.item()).map(feature));
    }
    found.retain(|it| !terms(it).is_empty());
    found
}

fn feature(item: &str) -> String {
    let unlinked: String = item
        .split("](")
        .enumerate()
        .map(|(n, part)| if n == 0 { part } else { part.split_once(')').map_or("", |it| it.1) })
        .collect();
    let head = [" - ", " – ", " — ", ": "]
        .iter()
        .fold(unlinked.replace(['*', '`', '['], ""), |text, end| {
            text.split(end).next().unwrap_or_default().to_owned()
        });
    head.trim_matches(|c: char| !c.is_alphanumeric() && c != ')').to_owned()
}

pub(super) fn terms(text: &str) -> BTreeSet<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .flat_map(names::words)
        .map(|word| names::singular(&word));
    words
        .filter(|word| word.chars().count() > 1 && !FILLERS.split(' ').any(|it| it == word))
        .collect()
}

pub fn cover(features: &[String], tickets: &[Ticket], settings: &Settings) -> Vec<Feature> {
    let said: Vec<_> = tickets
        .iter()
        .map(|it| &it.written)
        .map(|it| (it.number, terms(&format!("{} {} {}", it.title, it.labels.join(" "), it.body))))
        .collect();
    let cover = |feature: &String| {
        let wanted = terms(feature);
        let covers = |terms: &BTreeSet<String>| {
            wanted.intersection(terms).count() as f64
                >= wanted.len() as f64 * settings.feature_match_score
        };
        Feature {
            feature: Text::line(feature, 100),
            tickets: said
                .iter()
                .filter(|(_, terms)| covers(terms))
                .map(|(number, _)| *number)
                .collect(),
        }
    };
    features.iter().map(cover).collect()
}

/// `places` are each ticket's paths.
pub fn flags(tickets: &[Ticket], places: &[Vec<String>], settings: &Settings) -> Vec<Flagged> {
    let titles: Vec<(String, BTreeSet<String>)> = tickets
        .iter()
        .map(|it| (it.title().as_str().to_lowercase(), terms(&it.written.title)))
        .collect();
    // Comparing letters is slow, so it is kept for titles that share most of their words.
    let is_alike = |(a, ours): &(String, BTreeSet<String>),
                    (b, theirs): &(String, BTreeSet<String>)| {
        ours.intersection(theirs).count() * 2 >= ours.len().max(theirs.len())
            && strsim::normalized_levenshtein(a, b) >= settings.duplicate_title_score
    };
    let flags = |(index, (ticket, paths)): (usize, (&Ticket, &Vec<String>))| {
        let areas = paths
            .iter()
            .filter_map(|path| Some(path.split_once('/')?.0))
            .collect::<BTreeSet<_>>()
            .len();
        let twin = titles[..index].iter().position(|earlier| is_alike(earlier, &titles[index]));
        let flags = [
            paths.is_empty().then_some(Flag::NoPaths),
            twin.map(|at| Flag::Duplicate { of: tickets[at].written.number }),
            (areas > settings.broad_ticket_areas).then_some(Flag::Broad { areas }),
        ];
        flags
            .into_iter()
            .flatten()
            .map(|flag| Flagged { ticket: ticket.written.number, title: ticket.title(), flag })
            .collect::<Vec<_>>()
    };
    tickets.iter().zip(places).enumerate().flat_map(flags).collect()
}

pub fn verdict(
    tickets: usize,
    features: usize,
    flagged: &[Flagged],
    settings: &Settings,
) -> Verdict {
    let flagged = flagged.iter().map(|it| it.ticket).collect::<BTreeSet<_>>().len();
    match (tickets, features) {
        (0, _) => Verdict::NoWork,
        (_, 0) => Verdict::CannotTell,
        _ if tickets < settings.thin_issue_count
            || (flagged > 0 && flagged as f64 >= tickets as f64 * settings.tidy_flag_ratio) =>
        {
            Verdict::NeedsTidying
        }
        _ => Verdict::Ready,
    }
}
