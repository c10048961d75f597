//! Which files hold a repository's policy, and their contents.

use std::collections::BTreeMap;

use super::Pattern;
use super::index::Index;
use super::owners::normalised;
use crate::error::{Code, Result};
use crate::events::Digest;
use crate::platform::git::Change;

pub const LANE_FILE: &str = "lanes.yaml";
const USUAL_FOLDER: &str = ".lanelog";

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
        let is_plain = |part: &str| {
            !["", ".", "..", ".git"].contains(&part)
                && part.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        };
        if let Some(name) = renamed.filter(|name| !name.split('/').all(is_plain)) {
            let error = Code::BadConfig.because(format!(
                "LANELOG_DIR is `{name}`, which is not a folder inside the repository"
            ));
            return Err(error.hint("use a plain relative name, such as .agents"));
        }
        let folders = renamed.into_iter().chain([USUAL_FOLDER, ".lanekeeper"]);
        Ok(Self { folders: folders.map(str::to_owned).collect() })
    }

    pub fn renamed(&self) -> Option<&str> {
        self.folders.first().map(String::as_str).filter(|first| *first != USUAL_FOLDER)
    }

    /// Returns the path of each file to read, apart from the seats' cards.
    pub fn files(&self) -> Vec<String> {
        let mut files = vec![LANE_FILE.to_owned()];
        for folder in &self.folders {
            files.extend(["config.yaml", LANE_FILE].map(|name| format!("{folder}/{name}")));
        }
        files.into_iter().flat_map(|path| [short_spelling(&path), path]).collect()
    }

    /// Returns the folders in which each `.json` file is a seat's card.
    pub fn card_folders(&self) -> Vec<String> {
        self.folders.iter().map(|folder| format!("{folder}/capabilities")).collect()
    }

    pub fn touches_policy(&self, changes: &[Change]) -> bool {
        let protected = self.protected();
        let mut index = Index::default();
        for glob in protected.iter().flat_map(|pattern| &pattern.globs) {
            index.add(glob, ());
        }
        changes.iter().any(|change| !index.matches(&normalised(&change.path)).is_empty())
    }

    /// Returns the paths that only the lane `policy` may change.
    pub(super) fn protected(&self) -> Vec<Pattern> {
        let files = ["lanes.{yaml,yml}", ".github/workflows/{lanelog,lanekeeper}-*.{yml,yaml}"];
        let folders = self.folders.iter().map(String::as_str);
        files.into_iter().chain(folders).filter_map(|text| text.parse().ok()).collect()
    }

    fn folder_in_use(&self, files: &BTreeMap<String, Vec<u8>>) -> Option<&String> {
        self.folders.iter().find(|folder| files.keys().any(|path| is_inside(path, folder)))
    }
}

/// Returns the path with `.yml` in place of `.yaml`.
pub(super) fn short_spelling(path: &str) -> String {
    path.strip_suffix(".yaml").map_or_else(|| path.to_owned(), |stem| format!("{stem}.yml"))
}

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// The policy files that exist, by path.
#[derive(Clone, Debug)]
pub struct Sources {
    pub(super) layout: Layout,
    pub(super) files: BTreeMap<String, Vec<u8>>,
    /// These files are in a second policy folder, which is not in use.
    pub(super) shadowed: BTreeMap<String, Vec<u8>>,
}

impl Sources {
    pub fn new(layout: &Layout, files: BTreeMap<String, Vec<u8>>) -> Self {
        let in_use = layout.folder_in_use(&files);
        let is_read = |path: &str| {
            !path.contains('/') || in_use.is_some_and(|folder| is_inside(path, folder))
        };
        let (files, shadowed) = files.into_iter().partition(|(path, _)| is_read(path));
        Self { layout: layout.clone(), files, shadowed }
    }

    pub fn without_files(&self) -> Self {
        Self::new(&self.layout, BTreeMap::new())
    }

    /// Returns the policy folder that is in use, or else the one to make.
    pub fn folder(&self) -> &str {
        let in_use = self.layout.folder_in_use(&self.files);
        in_use.or(self.layout.folders.first()).map_or(USUAL_FOLDER, String::as_str)
    }

    /// Returns the path of a YAML file as this project spells it, which may end in `.yml`.
    pub fn spelled(&self, path: &str) -> String {
        let short = short_spelling(path);
        if self.files.contains_key(&short) { short } else { path.to_owned() }
    }

    /// Returns the sources as they would be with one more file written.
    pub fn with(mut self, path: &str, text: &str) -> Self {
        self.files.insert(self.spelled(path), text.into());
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

    /// Returns None if there are no files. A checkout with CRLF line ends has the digest of its commit.
    pub fn digest(&self) -> Option<Digest> {
        if self.files.is_empty() {
            return None;
        }
        let mut listing = String::new();
        for (path, bytes) in &self.files {
            let without_cr: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != b'\r').collect();
            listing += &format!("{} {path}\n", Digest::of(&without_cr));
        }
        Some(Digest::of(listing.as_bytes()))
    }
}
