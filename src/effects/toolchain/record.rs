//! What has been installed in a worktree. The record is kept in the worktree's git folder, where no worker can write.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::events::Digest;
use crate::platform::git::Checkout;
use crate::platform::{files, folders};
use crate::runtime::to_json;

/// The scratch folders that tools keep among the dependencies. They are removed before each gate.
const SCRATCH: [&str; 5] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest"];

/// The caches among the dependencies that a tool checks against the real files before it relies on them.
#[rustfmt::skip]
const SELF_CHECKED: &[&str] = &[
    "__pycache__", ".lock", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json", "install-state.gz",
];

/// Each install in a worktree, by [`Install::key`](crate::policy::toolchain::Install::key).
#[derive(Default, Serialize, Deserialize)]
pub struct Record(pub BTreeMap<String, Installed>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Installed {
    /// A digest of what the install was made from.
    pub inputs: Digest,
    /// The files and folders that the install filled.
    pub paths: Vec<PathBuf>,
    /// A digest of `paths` as the install left them. None if they cannot stand in for a new install.
    pub state: Option<Digest>,
}

impl Record {
    fn path(worktree: &Checkout) -> PathBuf {
        worktree.git_dir.join("lanelog-installed")
    }

    pub fn of(worktree: &Checkout) -> Self {
        serde_json::from_slice(&fs::read(Self::path(worktree)).unwrap_or_default())
            .unwrap_or_default()
    }

    pub fn save(&self, worktree: &Checkout) -> Result<()> {
        files::replace(&Self::path(worktree), to_json(self).as_bytes())
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.values().flat_map(|installed| installed.paths.clone()).collect()
    }
}

impl Installed {
    /// Returns whether the installed files are still as the install left them.
    pub fn is_intact(&self, worktree: &Checkout) -> bool {
        self.state.is_some_and(|state| state == state_of(worktree, &self.paths))
    }
}

/// Clears what tools have cached in the folders, and returns a digest of the rest.
pub fn state_of(worktree: &Checkout, paths: &[PathBuf]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for path in paths.iter().map(|path| worktree.path.join(path)) {
        if crate::platform::paths::real(&path).is_ok_and(|real| real == path) {
            for name in SCRATCH {
                let _ = folders::remove_any(&path.join(name));
            }
        }
        folders::add_state(&mut hasher, &path, SELF_CHECKED);
    }
    Digest::of(hasher.finalize().as_bytes())
}
