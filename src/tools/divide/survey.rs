//! Reads what a split is learned from.

use std::collections::{BTreeMap, BTreeSet};

use super::Workspace;
use crate::error::{Code, Result};
use crate::platform::git::Touched;
use crate::policy::lanes::{LANE_FILE, codeowners};
use crate::policy::split::{Survey, names};
use crate::policy::target;

/// Older commits would count for next to nothing.
const COMMITS: usize = 2000;
/// How many of the most changed files are opened, to see whether a tool wrote them.
const OPENED: usize = 40;

pub(super) struct Facts {
    pub files: Vec<String>,
    pub commits: Vec<Touched>,
    packages: Vec<String>,
    generated: Vec<String>,
    owners: Vec<(String, Vec<String>)>,
}

impl Facts {
    /// `from_layout` leaves history out.
    pub fn gather(workspace: &Workspace, from_layout: bool) -> Result<Self> {
        if workspace.checkout.head()?.is_none() {
            return Err(target::no_commits().hint(
                "commit your files first; or start from fixed lanes: lanelog init --generic",
            ));
        } else if workspace.repo.is_shallow() && !from_layout {
            let error = Code::NoCommits
                .because("this clone is shallow, and lanes are learned from history");
            return Err(
                error.hint("git fetch --unshallow; or go by the layout alone, with --from-layout")
            );
        }
        let commits = if from_layout { Vec::new() } else { workspace.checkout.touched(COMMITS)? };
        let (mut files, policy) = (workspace.files()?, format!("{}/", workspace.sources.folder()));
        files.retain(|path| path != LANE_FILE && !path.starts_with(&policy));
        let package = |path: &String| {
            path.rsplit_once('/')
                .filter(|(_, name)| names::is_manifest(name))
                .map(|(folder, _)| folder.to_owned())
        };
        let rules = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"]
            .iter()
            .find_map(|path| workspace.read(path));
        Ok(Self {
            packages: files.iter().filter_map(package).collect(),
            generated: [workspace.checkout.generated()?, self_declared(workspace, &commits)]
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

    /// Of the `package.json` files near the root.
    pub fn dependencies(&self, workspace: &Workspace) -> BTreeSet<String> {
        let is_near = |path: &&String| {
            path.rsplit('/').next() == Some("package.json") && path.matches('/').count() <= 2
        };
        let manifests = self.files.iter().filter(is_near).filter_map(|path| {
            serde_json::from_str::<serde_json::Value>(&workspace.read(path)?).ok()
        });
        let names = |manifest: serde_json::Value| {
            ["dependencies", "devDependencies"].map(|key| {
                manifest[key].as_object().map(|it| it.keys().cloned().collect::<Vec<_>>())
            })
        };
        manifests.flat_map(names).flatten().flatten().collect()
    }
}

fn self_declared(workspace: &Workspace, commits: &[Touched]) -> Vec<String> {
    let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
    commits
        .iter()
        .take(COMMITS / 4)
        .flat_map(|commit| &commit.paths)
        .for_each(|path| *counts.entry(path).or_default() += 1);
    let mut busiest = Vec::from_iter(counts);
    busiest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let says_so =
        |path: &String| workspace.read(path).is_some_and(|text| names::says_generated(&text));
    busiest.into_iter().take(OPENED).map(|(path, _)| path.clone()).filter(says_so).collect()
}
