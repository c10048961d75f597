//! Whether the work is written down, and covers what the product is meant to do.

use std::collections::BTreeSet;

use serde::Serialize;

use super::markdown;
use super::{Settings, Ticket};
use crate::events::Text;
use crate::policy::split::names;

/// These words say nothing about what a feature is.
const FILLERS: &str = "a an and are as at be by can for from in into is it of on or our that the their to user with you your";
/// What stands under a heading with one of these phrases is no feature.
const EXCLUSIONS: [&str; 5] =
    ["out of scope", "out-of-scope", "non-goal", "non goal", "not in scope"];

/// Whether the backlog is ready to be divided into lanes.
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

/// A feature of the product, and the numbers of the tickets that cover it.
#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub feature: Text,
    pub tickets: Vec<u64>,
}

/// What is amiss with a ticket.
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

/// Returns the features that a product's description lists. Each is a top-level bullet under one of
/// the `spec_sections` headings.
pub fn features(text: &str, settings: &Settings) -> Vec<String> {
    // Each holds the level of the enclosing heading that lists features, or that excludes them.
    let mut listing = None;
    let mut excluding = None;
    let mut features = Vec::new();
    for section in markdown::sections(text) {
        let level = section.level;
        listing = listing.filter(|outer| level > *outer);
        excluding = excluding.filter(|outer| level > *outer);
        if section.is_among(&settings.spec_sections) {
            listing.get_or_insert(level);
        }
        if EXCLUSIONS.iter().any(|phrase| section.title.to_lowercase().contains(phrase)) {
            excluding.get_or_insert(level);
        }
        if listing.is_some() && excluding.is_none() {
            let items = section.lines.iter().filter(|line| line.is_top_item());
            features.extend(items.map(|item| feature_name(&item.shown)));
        }
    }
    features.retain(|feature| !terms(feature).is_empty());
    features
}

/// Returns a bullet's text without what follows a dash or a colon.
fn feature_name(item: &str) -> String {
    let mut name = item.trim().replace('`', "");
    for separator in [" - ", " – ", " — ", ": "] {
        if let Some(end) = name.find(separator) {
            name.truncate(end);
        }
    }
    name.trim_matches(|c: char| !c.is_alphanumeric() && c != ')').to_owned()
}

/// Returns the words that carry the text's meaning, in the singular.
pub(super) fn terms(text: &str) -> BTreeSet<String> {
    let is_filler = |word: &str| FILLERS.split(' ').any(|filler| filler == word);
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(names::words)
        .map(|word| names::singular(&word))
        .filter(|word| word.chars().count() > 1 && !is_filler(word))
        .collect()
}

/// Finds the tickets that cover each feature.
pub fn cover(features: &[String], tickets: &[Ticket], settings: &Settings) -> Vec<Feature> {
    let mut terms_by_ticket = Vec::new();
    for Ticket { written, .. } in tickets {
        let text = format!("{} {} {}", written.title, written.labels.join(" "), written.body);
        terms_by_ticket.push((written.number, terms(&text)));
    }
    let mut covered = Vec::new();
    for feature in features {
        let wanted = terms(feature);
        let enough = wanted.len() as f64 * settings.feature_match_score;
        let covering = terms_by_ticket
            .iter()
            .filter(|(_, terms)| wanted.intersection(terms).count() as f64 >= enough);
        let tickets = covering.map(|(number, _)| *number).collect();
        covered.push(Feature { feature: Text::line(feature, 100), tickets });
    }
    covered
}

struct Title {
    lowercase: String,
    terms: BTreeSet<String>,
}

impl Title {
    fn of(ticket: &Ticket) -> Self {
        Self {
            lowercase: ticket.title().as_str().to_lowercase(),
            terms: terms(&ticket.written.title),
        }
    }

    /// Comparing letters is slow, so it is kept for titles that share most of their words.
    fn is_like(&self, other: &Self, least_score: f64) -> bool {
        let shared = self.terms.intersection(&other.terms).count();
        shared * 2 >= self.terms.len().max(other.terms.len())
            && strsim::normalized_levenshtein(&self.lowercase, &other.lowercase) >= least_score
    }
}

/// Finds what is amiss with each ticket. `places` has each ticket's paths.
pub fn flags(tickets: &[Ticket], places: &[Vec<String>], settings: &Settings) -> Vec<Flagged> {
    let titles: Vec<Title> = tickets.iter().map(Title::of).collect();
    let mut flagged = Vec::new();
    for (index, (ticket, paths)) in tickets.iter().zip(places).enumerate() {
        let mut add = |flag| {
            flagged.push(Flagged { ticket: ticket.written.number, title: ticket.title(), flag });
        };
        if paths.is_empty() {
            add(Flag::NoPaths);
        }
        let is_twin =
            |earlier: &Title| earlier.is_like(&titles[index], settings.duplicate_title_score);
        if let Some(twin) = titles[..index].iter().position(is_twin) {
            add(Flag::Duplicate { of: tickets[twin].written.number });
        }
        let top_folders: BTreeSet<&str> =
            paths.iter().filter_map(|path| Some(path.split_once('/')?.0)).collect();
        if top_folders.len() > settings.broad_ticket_areas {
            add(Flag::Broad { areas: top_folders.len() });
        }
    }
    flagged
}

pub fn verdict(
    tickets: usize,
    features: usize,
    flagged: &[Flagged],
    settings: &Settings,
) -> Verdict {
    let flagged = flagged.iter().map(|flagged| flagged.ticket).collect::<BTreeSet<_>>().len();
    let many_are_flagged =
        flagged > 0 && flagged as f64 >= tickets as f64 * settings.tidy_flag_ratio;
    if tickets == 0 {
        Verdict::NoWork
    } else if features == 0 {
        Verdict::CannotTell
    } else if tickets < settings.thin_issue_count || many_are_flagged {
        Verdict::NeedsTidying
    } else {
        Verdict::Ready
    }
}
