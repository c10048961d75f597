//! Finds who owns a path. The policy files belong to no lane. For any other path, four rules decide, in order:
//!
//! 1. A shared zone always wins.
//! 2. Between lanes, the most specific pattern wins.
//! 3. `deny` beats `allow` within a lane, and carves only out of that lane's own claim.
//! 4. What is left goes where `unowned` says.
//!
//! Last, a lane's `deny` that is only a name also holds in each folder of the lane. What it catches
//! there goes to nobody, so that it can never widen another lane.

use std::borrow::Cow;
use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

use super::index::Index;
use super::pattern::{Glob, Rank};
use super::{Gate, Lane, Pattern, Policy, Unowned, Zone, overlap};
use crate::events::LaneName;
use crate::platform::git::RepoPath;

/// The owner of a path, with the pattern that decided.
#[derive(Clone, Copy, Debug)]
pub enum Owner<'a> {
    Policy,
    Zone(&'a Zone, &'a Pattern),
    /// With no pattern, the lane has the path through `unowned`.
    Lane(&'a Lane, Option<&'a Pattern>),
    Anyone,
    Nobody,
}

#[derive(Debug)]
pub struct Ownership<'a> {
    pub owner: Owner<'a>,
    pub denials: Vec<(&'a Lane, &'a Pattern)>,
    pub gates: Vec<&'a Gate>,
    /// These patterns matched, whether or not they decided.
    pub(super) matched: Vec<Rule>,
}

/// One of the policy's lists of patterns. The number is the index of its zone, lane or gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum List {
    Protected,
    Zone(usize),
    Except(usize),
    Allow(usize),
    Deny(usize),
    Gate(usize),
}

/// One pattern of the policy, known by its list and its index there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub list: List,
    pub pattern: usize,
    rank: Rank,
}

/// macOS spells `é` as two characters, and patterns spell it as one.
pub(super) fn normalised(path: &RepoPath) -> Cow<'_, str> {
    match path.as_path().to_string_lossy() {
        text if text.is_ascii() => text,
        text => text.nfc().collect(),
    }
}

impl Policy {
    pub(super) fn lists(&self) -> impl Iterator<Item = List> + use<> {
        let zones = (0..self.zones.len()).flat_map(|zone| [List::Zone(zone), List::Except(zone)]);
        let lanes = (0..self.lanes.len()).flat_map(|lane| [List::Allow(lane), List::Deny(lane)]);
        [List::Protected]
            .into_iter()
            .chain(zones)
            .chain(lanes)
            .chain((0..self.gates.len()).map(List::Gate))
    }

    pub(super) fn patterns(&self, list: List) -> &[Pattern] {
        match list {
            List::Protected => &self.protected,
            List::Zone(zone) => &self.zones[zone].paths,
            List::Except(zone) => &self.zones[zone].except,
            List::Allow(lane) => &self.lanes[lane].allow,
            List::Deny(lane) => &self.lanes[lane].deny,
            List::Gate(gate) => &self.gates[gate].paths,
        }
    }

    pub(super) fn build_index(&self) -> Index<Rule> {
        let mut index = Index::default();
        for list in self.lists() {
            for (position, pattern) in self.patterns(list).iter().enumerate() {
                for glob in &pattern.globs {
                    index.add(glob, Rule { list, pattern: position, rank: glob.rank });
                }
            }
        }
        index
    }

    pub(super) fn pattern(&self, rule: &Rule) -> &Pattern {
        &self.patterns(rule.list)[rule.pattern]
    }

    pub fn ownership(&self, path: &RepoPath) -> Ownership<'_> {
        let path = normalised(path);
        let mut matched = self.index.matches(&path);
        matched.sort_by_key(|rule| (rule.list, rule.pattern));
        let mut denials = Vec::new();
        let mut gates: Vec<&Gate> = Vec::new();
        for rule in &matched {
            match rule.list {
                List::Deny(lane) => denials.push((&self.lanes[lane], self.pattern(rule))),
                List::Gate(gate) => gates.push(&self.gates[gate]),
                _ => {}
            }
        }
        gates.dedup_by_key(|gate| &gate.capability);
        let mut owner = self.owner(&matched, &denials);
        if let Owner::Lane(lane, claim) = owner
            && let Some(rule) = self.denial_by_name(lane, claim, &path)
        {
            denials.push((lane, self.pattern(&rule)));
            matched.push(rule);
            owner = Owner::Nobody;
        }
        Ownership { owner, denials, gates, matched }
    }

    /// Finds a `deny` that names a part of a path which the lane has by `claim`. The folders that the
    /// claim spells out do not count, or `allow: web/docs/` with `deny: docs/` would leave nothing.
    fn denial_by_name(&self, lane: &Lane, claim: Option<&Pattern>, path: &str) -> Option<Rule> {
        let mut names = lane.deny.iter().enumerate().filter(|(_, deny)| deny.is_only_name());
        let (pattern, _) = names.find(|(_, deny)| {
            let rest = claim.map_or(path, |claim| claim.rest_of(path));
            !rest.is_empty() && deny.matches_in_any_folder(rest)
        })?;
        let index = self.lanes.iter().position(|other| other.name == lane.name)?;
        Some(Rule { list: List::Deny(index), pattern, rank: Rank::default() })
    }

    fn owner(&self, matched: &[Rule], denials: &[(&Lane, &Pattern)]) -> Owner<'_> {
        let has = |list: List| matched.iter().any(|rule| rule.list == list);
        // A claim of a higher tier wins whatever its rank: the policy, then zones, then lanes.
        let claims = matched.iter().filter_map(|rule| match rule.list {
            List::Protected => Some((2, rule.rank, Owner::Policy)),
            List::Zone(zone) if !has(List::Except(zone)) => {
                Some((1, rule.rank, Owner::Zone(&self.zones[zone], self.pattern(rule))))
            }
            List::Allow(lane) if !has(List::Deny(lane)) => {
                Some((0, rule.rank, Owner::Lane(&self.lanes[lane], Some(self.pattern(rule)))))
            }
            _ => None,
        });
        match (claims.max_by_key(|(tier, rank, _)| (*tier, *rank)), &self.unowned) {
            (Some((.., owner)), _) => owner,
            (None, Unowned::Lane(name)) if !denials.iter().any(|(lane, _)| lane.name == *name) => {
                self.lane(name).map_or(Owner::Nobody, |lane| Owner::Lane(lane, None))
            }
            (None, Unowned::Allow) => Owner::Anyone,
            (None, _) => Owner::Nobody,
        }
    }

    /// Returns each lane that one of the patterns lies wholly inside. Work on the patterns is sure to need it.
    pub fn lanes_around(&self, patterns: &[String]) -> Vec<LaneName> {
        let patterns = patterns.iter().filter_map(|text| Pattern::parse(text).ok());
        let globs = patterns.flat_map(|pattern| pattern.globs);
        let lanes: BTreeSet<LaneName> = globs.filter_map(|glob| self.lane_around(&glob)).collect();
        lanes.into_iter().collect()
    }

    fn lane_around(&self, glob: &Glob) -> Option<LaneName> {
        let sample = RepoPath::new(overlap::witness(&[glob], &[])?.as_bytes());
        let Owner::Lane(lane, Some(_)) = self.ownership(&sample).owner else { return None };
        let claim: Vec<&Glob> = lane.allow.iter().flat_map(|pattern| &pattern.globs).collect();
        let reaches_outside = overlap::witness(&[glob], &claim).is_some();
        (!reaches_outside).then(|| lane.name.clone())
    }
}

impl<'a> Owner<'a> {
    /// Returns the lane that owns the path, which in a zone is the steward.
    pub fn lane(self) -> Option<&'a LaneName> {
        match self {
            Self::Zone(zone, _) => zone.steward.as_ref(),
            Self::Lane(lane, _) => Some(&lane.name),
            _ => None,
        }
    }

    pub fn zone(self) -> Option<&'a Zone> {
        if let Self::Zone(zone, _) = self { Some(zone) } else { None }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Policy => "the reserved lane policy".to_owned(),
            Self::Zone(Zone { name, steward: Some(steward), mode, .. }, _) => {
                format!("shared zone {name} ({mode}, steward {steward})")
            }
            Self::Zone(Zone { name, mode, .. }, _) => {
                format!("shared zone {name} ({mode}, no steward)")
            }
            Self::Lane(lane, _) => format!("lane {}", lane.name),
            Self::Anyone => "any lane".to_owned(),
            Self::Nobody => "no lane".to_owned(),
        }
    }
}

impl Ownership<'_> {
    /// Says in words which rule decided.
    pub fn rule(&self) -> String {
        let rule = match self.owner {
            Owner::Policy => return "it is a policy file".to_owned(),
            Owner::Zone(_, pattern) => return format!("`{pattern}`, and a zone always wins"),
            Owner::Lane(_, Some(pattern)) => format!("`{pattern}` is the most specific match"),
            Owner::Lane(lane, None) => format!("nothing claims it, and `unowned` is {}", lane.name),
            Owner::Anyone => "nothing claims it, and `unowned` is allow".to_owned(),
            Owner::Nobody => "nothing claims it".to_owned(),
        };
        let denied = self
            .denials
            .iter()
            .take(3)
            .map(|(lane, pattern)| format!("; {} denies `{pattern}`", lane.name));
        rule + &denied.collect::<String>()
    }
}
