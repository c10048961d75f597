//! From the policy files to a [`Policy`], or to all of their mistakes at once.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use super::lane_file::{self, Split};
use super::owners::normalised;
use super::{Mode, Pattern, Policy, Unowned, Zone, project_file, seats};
use crate::error::{Code, Error, Result};
use crate::events::{Digest, LaneName};
use crate::platform::git::Change;
use crate::policy::yaml::{self, Mistakes, Node, Spot};
use crate::policy::{backlog, desk};

pub const LANE_FILE: &str = "lanes.yaml";
/// Read as no policy at all, this near miss would leave everything open.
const MISNAMED: &str = "lanes.yml";

/// Where a repository keeps its policy.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The first of these that holds any policy file is the one in use.
    folders: Vec<String>,
}

impl Layout {
    pub const VARIABLE: &str = "LANELOG_DIR";

    /// `renamed` is another name for `.lanelog`.
    pub fn new(renamed: Option<&str>) -> Result<Self> {
        let renamed = renamed.map(|name| name.trim_start_matches("./").trim_end_matches('/'));
        let plain = |part: &str| {
            !["", ".", "..", ".git"].contains(&part)
                && part.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        };
        if let Some(name) = renamed.filter(|name| !name.split('/').all(plain)) {
            let error = Code::BadConfig.because(format!(
                "LANELOG_DIR is `{name}`, which is not a folder inside the repository"
            ));
            return Err(error.hint("use a plain relative name, such as .agents"));
        }
        Ok(Self {
            folders: renamed
                .into_iter()
                .chain([".lanelog", ".lanekeeper"])
                .map(str::to_owned)
                .collect(),
        })
    }

    pub fn renamed(&self) -> Option<&str> {
        self.folders.first().map(String::as_str).filter(|first| *first != ".lanelog")
    }

    /// The files to read, and the folders whose `.json` files to read.
    pub fn wanted(&self) -> (Vec<String>, Vec<String>) {
        let configs = self.folders.iter().flat_map(|folder| {
            ["config.yaml", "config.yml", LANE_FILE].map(|name| format!("{folder}/{name}"))
        });
        let files = [LANE_FILE, MISNAMED].map(str::to_owned).into_iter().chain(configs).collect();
        (files, self.folders.iter().map(|folder| format!("{folder}/capabilities")).collect())
    }

    pub fn touches_policy(&self, changes: &[Change]) -> bool {
        let mut index = Index::default();
        self.protected()
            .iter()
            .flat_map(|pattern| &pattern.globs)
            .for_each(|glob| index.add(glob, ()));
        changes.iter().any(|change| !index.matches(&normalised(&change.path)).is_empty())
    }

    fn protected(&self) -> Vec<Pattern> {
        let fixed = ["lanes.{yaml,yml}", ".github/workflows/{lanelog,lanekeeper}-*.{yml,yaml}"];
        fixed
            .into_iter()
            .chain(self.folders.iter().map(String::as_str))
            .filter_map(|text| text.parse().ok())
            .collect()
    }
}

/// The policy files that exist, by path.
#[derive(Clone, Debug)]
pub struct Sources {
    layout: Layout,
    files: BTreeMap<String, Vec<u8>>,
    /// Those of a second policy folder, which is not in use.
    shadowed: BTreeMap<String, Vec<u8>>,
}

impl Sources {
    pub fn new(layout: &Layout, files: BTreeMap<String, Vec<u8>>) -> Self {
        let inside = |path: &str, folder: &str| {
            path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
        };
        let in_use =
            layout.folders.iter().find(|folder| files.keys().any(|path| inside(path, folder)));
        let is_read = |(path, _): &(String, Vec<u8>)| {
            !path.contains('/') || in_use.is_some_and(|folder| inside(path, folder))
        };
        let (files, shadowed) = files.into_iter().partition(is_read);
        Self { layout: layout.clone(), files, shadowed }
    }

    pub fn without_files(&self) -> Self {
        Self::new(&self.layout, BTreeMap::new())
    }

    /// The policy folder that is in use, or else the one to make.
    pub fn folder(&self) -> &str {
        let in_use = self
            .layout
            .folders
            .iter()
            .find(|folder| self.paths().any(|path| path.starts_with(&format!("{folder}/"))));
        in_use.or(self.layout.folders.first()).map_or(".lanelog", String::as_str)
    }

    /// As it would be with that file written.
    pub fn with(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.into());
        self
    }

    pub fn texts(&self) -> BTreeMap<String, String> {
        self.files
            .iter()
            .map(|(path, bytes)| (path.clone(), String::from_utf8_lossy(bytes).into_owned()))
            .collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    /// The same for a checkout with CRLF line ends as for its commit. None if there are no files.
    pub fn digest(&self) -> Option<Digest> {
        let file = |(path, bytes): (&String, &Vec<u8>)| {
            let bytes: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != b'\r').collect();
            format!("{} {path}\n", Digest::of(&bytes))
        };
        (!self.files.is_empty())
            .then(|| Digest::of(self.files.iter().map(file).collect::<String>().as_bytes()))
    }

    fn parse(&self, path: &str, mistakes: &mut Mistakes) -> Option<Node> {
        mistakes.file = path.to_owned();
        yaml::parse(self.files.get(path)?, mistakes)
    }

    pub fn load(&self) -> Result<Policy> {
        let mut mistakes = Mistakes::default();
        for (ending, fix) in [
            (".yml", "rename it to end in .yaml"),
            ("/lanes.yaml", "move it to the repository's root"),
        ] {
            for path in self.paths().filter(|path| path.ends_with(ending)) {
                mistakes.file = path.clone();
                mistakes.add(Spot::START, "this file would not be read", fix);
            }
        }
        let config_path = self.paths().find(|path| path.ends_with("/config.yaml"));
        let config =
            config_path.and_then(|path| self.parse(path, &mut mistakes)).unwrap_or_default();
        let project = project_file::read(&config, &mut mistakes);
        let desks = desk::Settings::read(&config, &mut mistakes);
        let backlog = backlog::Settings::read(&config, &mut mistakes);
        let (mut split, note) = self.split(&config, &mut mistakes);
        let seats = self.seats(&mut mistakes);
        let unused =
            self.check_shadowed(!split.lanes.is_empty(), !project.gates.is_empty(), &mut mistakes);
        if !mistakes.found.is_empty() {
            return Err(report(&mistakes));
        }
        if !project.generated.is_empty() {
            let (name, paths) = (LaneName::generated(), project.generated);
            split.zones.push(Zone {
                name,
                description: None,
                steward: None,
                mode: Mode::Open,
                paths,
                except: Vec::new(),
            });
        }
        split.lanes.sort_by(|one, other| one.name.cmp(&other.name));
        // Should `generated` tie with a declared zone, the later one wins, and that is the stricter.
        split.zones.sort_by(|one, other| {
            (one.mode != Mode::Open, &one.name).cmp(&(other.mode != Mode::Open, &other.name))
        });
        let mut policy = Policy {
            digest: self.digest(),
            unowned: if split.lanes.is_empty() { Unowned::Allow } else { split.unowned },
            lanes: split.lanes,
            zones: split.zones,
            gates: project.gates,
            seats,
            quality: project.quality,
            codeowners: project.codeowners,
            desks,
            backlog,
            notes: note.into_iter().chain(unused).collect(),
            protected: self.layout.protected(),
            index: Index::default(),
        };
        policy.index = policy.build_index();
        Ok(policy)
    }

    /// A second policy folder is not read. That is a mistake if it would switch lanes or gates off.
    fn check_shadowed(
        &self,
        has_lanes: bool,
        has_gates: bool,
        mistakes: &mut Mistakes,
    ) -> Option<String> {
        let (path, bytes) =
            self.shadowed.iter().find(|(path, _)| path.ends_with("/config.yaml"))?;
        let config = yaml::parse(bytes, &mut Mistakes::default()).unwrap_or_default();
        mistakes.file = path.clone();
        for (key, _) in [("lanes", has_lanes), ("capability_gates", has_gates)]
            .into_iter()
            .filter(|(_, kept)| !kept)
        {
            if let Some(first) = config.get(key).items().first() {
                let what =
                    format!("its `{key}` would be ignored, since another policy folder is in use");
                mistakes.add(first.spot, what, "move everything into one of the two folders");
            }
        }
        Some(format!("{path} is not read, since another policy folder is in use"))
    }

    /// `lanes.yaml` wins over lanes in the config, and a difference between them is noted.
    fn split(&self, config: &Node, mistakes: &mut Mistakes) -> (Split, Option<String>) {
        if !self.files.contains_key(LANE_FILE) {
            return (project_file::lanes(config, mistakes), None);
        }
        let (config_path, overruled) =
            (mistakes.file.clone(), project_file::lanes(config, &mut Mistakes::default()));
        let split = self
            .parse(LANE_FILE, mistakes)
            .map(|root| lane_file::read(&root, mistakes))
            .unwrap_or_default();
        let summary = |split: &Split| -> BTreeSet<_> {
            let texts = |patterns: &[Pattern]| {
                patterns.iter().map(Pattern::to_string).collect::<BTreeSet<_>>()
            };
            split
                .lanes
                .iter()
                .map(|lane| (lane.name.to_string(), texts(&lane.allow), texts(&lane.deny)))
                .collect()
        };
        let differing: BTreeSet<String> =
            (&summary(&split) ^ &summary(&overruled)).into_iter().map(|lane| lane.0).collect();
        let names = differing.into_iter().collect::<Vec<_>>().join(", ");
        let differs = !overruled.lanes.is_empty() && !names.is_empty();
        (
            split,
            differs.then(|| {
                format!("{LANE_FILE} wins over the lanes in {config_path}; they differ in {names}")
            }),
        )
    }

    fn seats(&self, mistakes: &mut Mistakes) -> BTreeMap<crate::events::SeatName, super::Seat> {
        let mut all = BTreeMap::new();
        for path in self.paths().filter(|path| path.ends_with(".json")) {
            let Some(root) = self.parse(path, mistakes) else { continue };
            if let Some((name, seat)) = seats::read(&root, mistakes)
                && all.insert(name.clone(), seat).is_some()
            {
                mistakes.add(
                    root.get("seat").spot,
                    format!("the seat `{name}` has two cards"),
                    "remove one",
                );
            }
        }
        all
    }
}

fn report(mistakes: &Mistakes) -> Error {
    const SHOWN: usize = 50;
    let lines: Vec<String> = mistakes.found.iter().take(SHOWN).map(ToString::to_string).collect();
    let count = match mistakes.found.len() {
        1 => "a mistake".to_owned(),
        count => format!("{count} mistakes"),
    };
    Code::BadPolicy
        .because(format!("the policy has {count}, so nothing was checked\n{}", lines.join("\n")))
        .hint("mend it, and run `lanelog lanes lint`")
}
