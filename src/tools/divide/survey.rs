//! Reads the files and the history that lanes are learned from.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Workspace;
use crate::error::{Code, Result};
use crate::platform::git::Touched;
use crate::policy::lanes::{LANE_FILE, codeowners};
use crate::policy::split::{Survey, names};
use crate::policy::target;

/// This many commits are read. Older ones would count for next to nothing.
const COMMITS: usize = 2000;
/// This many of the most changed files are opened, to see whether a tool wrote them.
const OPENED: usize = 40;

pub(super) struct RepoFacts {
    pub files: Vec<String>,
    pub commits: Vec<Touched>,
    packages: Vec<String>,
    generated: Vec<String>,
    owners: Vec<(String, Vec<String>)>,
}

impl RepoFacts {
    /// `from_layout` leaves history out.
    pub fn gather(workspace: &Workspace, from_layout: bool) -> Result<Self> {
        if workspace.checkout.head()?.is_none() {
            return Err(target::no_commits().hint(
                "commit your files first; or start from fixed lanes: lanelog init --generic",
            ));
        }
        if workspace.repo.is_shallow() && !from_layout {
            let error = Code::NoCommits
                .because("this clone is shallow, and lanes are learned from history");
            return Err(
                error.hint("git fetch --unshallow; or go by the layout alone, with --from-layout")
            );
        }
        let commits = if from_layout { Vec::new() } else { workspace.checkout.touched(COMMITS)? };
        let policy_folder = format!("{}/", workspace.sources.folder());
        let mut files = workspace.tracked_files()?;
        files.retain(|path| {
            *path != workspace.sources.spelled(LANE_FILE) && !path.starts_with(&policy_folder)
        });
        let package = |path: &String| {
            path.rsplit_once('/')
                .filter(|(_, name)| names::is_manifest(name))
                .map(|(folder, _)| folder.to_owned())
        };
        let rules = codeowners::PLACES.iter().find_map(|path| workspace.read(path));
        Ok(Self {
            packages: files.iter().filter_map(package).collect(),
            generated: [workspace.checkout.generated()?, marked_as_generated(workspace, &commits)]
                .concat(),
            owners: codeowners::plain_rules(&rules.unwrap_or_default()),
            files,
            commits,
        })
    }

    pub fn survey(&self) -> Survey<'_> {
        let Self { files, commits, packages, generated, owners } = self;
        Survey { files, commits, packages, generated, owners, tickets: &[] }
    }

    /// Returns the names of the packages that the `package.json` files near the root depend on.
    pub fn dependencies(&self, workspace: &Workspace) -> BTreeSet<String> {
        let is_near_root = |path: &&String| {
            path.rsplit('/').next() == Some("package.json") && path.matches('/').count() <= 2
        };
        let mut names = BTreeSet::new();
        for text in self.files.iter().filter(is_near_root).filter_map(|path| workspace.read(path)) {
            let Ok(package) = serde_json::from_str::<PackageJson>(&text) else { continue };
            for section in [package.dependencies, package.dev_dependencies].into_iter().flatten() {
                names.extend(section.into_keys());
            }
        }
        names
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PackageJson {
    dependencies: Option<BTreeMap<String, IgnoredAny>>,
    dev_dependencies: Option<BTreeMap<String, IgnoredAny>>,
}

/// Returns those of the most changed files whose own text says that a tool wrote them.
fn marked_as_generated(workspace: &Workspace, commits: &[Touched]) -> Vec<String> {
    let mut changes: BTreeMap<&String, usize> = BTreeMap::new();
    for path in commits.iter().take(COMMITS / 4).flat_map(|commit| &commit.paths) {
        *changes.entry(path).or_default() += 1;
    }
    let mut busiest = Vec::from_iter(changes);
    busiest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let is_marked =
        |path: &String| workspace.read(path).is_some_and(|text| names::says_generated(&text));
    busiest.into_iter().take(OPENED).map(|(path, _)| path.clone()).filter(is_marked).collect()
}
