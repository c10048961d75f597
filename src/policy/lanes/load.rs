//! Turns the policy files into a [`Policy`], or into all of their mistakes at once.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use super::claims::Claims;
use super::index::Index;
use super::sources::short_spelling;
use super::{
    LANE_FILE, Lane, LaneFile, Mode, Pattern, Policy, ProjectFile, Seat, SeatCard, Sources,
    Unowned, Zone,
};
use crate::error::{Code, Error, Result};
use crate::events::{LaneName, SeatName};
use crate::policy::yaml::{self, Mistakes, Spot};

impl Sources {
    pub fn load(&self) -> Result<Policy> {
        let mut mistakes = Mistakes::default();
        let mut notes = Vec::new();
        self.refuse_misplaced_files(&mut mistakes);

        let config_path = self.paths().find(|path| is_config(path));
        let config: ProjectFile =
            config_path.and_then(|path| self.read(path, &mut mistakes)).unwrap_or_default();
        config.check_version(&mut mistakes);
        let gates = config.gates(&mut mistakes);
        let quality = config.quality(&mut mistakes);
        let codeowners = config.codeowners(&mut mistakes);
        let generated = config.generated(&mut mistakes);
        let desks = config.desks(&mut mistakes);
        let backlog = config.backlog(&mut mistakes);
        notes.extend(backlog.mistakes.clone());

        let lane_path = self.spelled(LANE_FILE);
        let claims = if self.files.contains_key(&lane_path) {
            let file: Option<LaneFile> = self.read(&lane_path, &mut mistakes);
            let claims = file.map(|file| file.claims(&mut mistakes)).unwrap_or_default();
            notes.extend(config_path.and_then(|path| note_overruled_lanes(&claims, &config, path)));
            claims
        } else {
            config.claims(&mut mistakes)
        };
        let Claims { mut lanes, mut zones, unowned, anyone_may_add } = claims;
        if !generated.is_empty() {
            zones.push(generated_zone(generated));
        }
        lanes.sort_by(|one, other| one.name.cmp(&other.name));
        // Should `generated` tie with a declared zone, the later one wins, and that is the stricter.
        zones.sort_by_key(|zone| (zone.mode != Mode::Open, zone.name.clone()));

        let mut policy = Policy {
            digest: self.digest(),
            unowned: if lanes.is_empty() { Unowned::Allow } else { unowned },
            lanes,
            zones,
            anyone_may_add,
            gates,
            seats: self.seats(&mut mistakes),
            quality,
            codeowners,
            desks,
            backlog,
            notes,
            protected: self.layout.protected(),
            index: Index::default(),
        };
        self.check_shadowed_config(&mut policy, &mut mistakes);
        if !mistakes.found.is_empty() {
            return Err(report(&mistakes));
        }
        policy.index = policy.build_index();
        Ok(policy)
    }

    /// Reads one file, and makes it the one that further mistakes belong to.
    fn read<T: DeserializeOwned + Default>(
        &self,
        path: &str,
        mistakes: &mut Mistakes,
    ) -> Option<T> {
        mistakes.file = path.to_owned();
        yaml::read(self.files.get(path)?, mistakes)
    }

    fn refuse_misplaced_files(&self, mistakes: &mut Mistakes) {
        for path in self.paths() {
            let short = short_spelling(path);
            mistakes.file = path.clone();
            if short.ends_with("/lanes.yml") {
                let fix = "move it to the repository's root";
                mistakes.add(Spot::START, "this file would not be read", fix);
            } else if short != *path && self.files.contains_key(&short) {
                let what = format!("there is a {short} too, and only one can be read");
                mistakes.add(Spot::START, what, "merge the two, and delete the other");
            }
        }
    }

    /// A second policy folder is not read. That is worth a note, and is a mistake if it would switch
    /// lanes or gates off.
    fn check_shadowed_config(&self, policy: &mut Policy, mistakes: &mut Mistakes) {
        let Some((path, bytes)) = self.shadowed.iter().find(|(path, _)| is_config(path)) else {
            return;
        };
        policy.notes.push(format!("{path} is not read, since another policy folder is in use"));
        let config: ProjectFile = yaml::read(bytes, &mut Mistakes::default()).unwrap_or_default();
        mistakes.file = path.clone();
        let mut refuse = |key: &str, spot: Spot| {
            let what =
                format!("its `{key}` would be ignored, since another policy folder is in use");
            mistakes.add(spot, what, "move everything into one of the two folders");
        };
        if let Some(spot) = config.lanes_spot().filter(|_| policy.lanes.is_empty()) {
            refuse("lanes", spot);
        }
        if let Some(spot) = config.gates_spot().filter(|_| policy.gates.is_empty()) {
            refuse("capability_gates", spot);
        }
    }

    fn seats(&self, mistakes: &mut Mistakes) -> BTreeMap<SeatName, Seat> {
        let mut seats = BTreeMap::new();
        for path in self.paths().filter(|path| path.ends_with(".json")) {
            let Some(card) = self.read::<SeatCard>(path, mistakes) else { continue };
            let Some((name, seat)) = card.seat(mistakes) else { continue };
            if seats.insert(name.clone(), seat).is_some() {
                mistakes.add(
                    card.seat.spot,
                    format!("the seat `{name}` has two cards"),
                    "remove one",
                );
            }
        }
        seats
    }
}

fn is_config(path: &str) -> bool {
    short_spelling(path).ends_with("/config.yml")
}

fn generated_zone(paths: Vec<Pattern>) -> Zone {
    Zone {
        name: LaneName::generated(),
        description: None,
        steward: None,
        mode: Mode::Open,
        paths,
        except: Vec::new(),
    }
}

/// `lanes.yaml` wins over the lanes in the config. Returns a note if the two differ.
fn note_overruled_lanes(
    winner: &Claims,
    config: &ProjectFile,
    config_path: &str,
) -> Option<String> {
    let overruled = config.claims(&mut Mistakes::default());
    if overruled.lanes.is_empty() {
        return None;
    }
    let texts = |patterns: &[Pattern]| -> BTreeSet<String> {
        patterns.iter().map(Pattern::to_string).collect()
    };
    let summary = |lane: &Lane| (lane.name.to_string(), texts(&lane.allow), texts(&lane.deny));
    let won: BTreeSet<_> = winner.lanes.iter().map(summary).collect();
    let lost: BTreeSet<_> = overruled.lanes.iter().map(summary).collect();
    let mut differing: Vec<&str> =
        won.symmetric_difference(&lost).map(|(name, ..)| name.as_str()).collect();
    if differing.is_empty() {
        return None;
    }
    differing.dedup();
    let names = differing.join(", ");
    Some(format!("{LANE_FILE} wins over the lanes in {config_path}; they differ in {names}"))
}

fn report(mistakes: &Mistakes) -> Error {
    const MOST_SHOWN: usize = 50;
    let lines: Vec<String> =
        mistakes.found.iter().take(MOST_SHOWN).map(ToString::to_string).collect();
    let count = match mistakes.found.len() {
        1 => "a mistake".to_owned(),
        count => format!("{count} mistakes"),
    };
    Code::BadPolicy
        .because(format!("the policy has {count}, so nothing was checked\n{}", lines.join("\n")))
        .hint("mend it, and run `lanelog lanes lint`")
}
