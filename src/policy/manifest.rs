//! A ship manifest: exactly what a range of the target holds. One plan always has the same bytes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Code, Error, Result};
use crate::events::Slug;
use crate::platform::git::{Branch, Oid};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub schema: u32,
    pub label: String,
    pub slug: Option<Slug>,
    pub repo: PathBuf,
    pub target: Branch,
    pub target_head: Oid,
    pub base_commit: Oid,
    pub source_commit: Oid,
    /// Which of the slug's landings it is, from 1.
    pub landing: Option<usize>,
    pub files: Vec<Shipped>,
    pub deleted: Vec<String>,
    pub commits: Vec<Included>,
    /// The settings of git's that the files' bytes depend on.
    pub filters: BTreeMap<String, Option<String>>,
    pub flags: Flags,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shipped {
    pub path: String,
    pub status: String,
    pub mode: String,
    pub blob: Oid,
    /// Of a link, they are of its target's name. A submodule has neither.
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Included {
    pub sha: Oid,
    pub subject: String,
    /// The tasks that landed it.
    pub slugs: Vec<Slug>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flags {
    /// The commits that the slug did not land.
    pub foreign_in_range: Vec<Oid>,
    /// The paths that the target has changed again since.
    pub superseded_paths: Vec<String>,
    /// Whether a gate passed on the source commit's own tree. In a batch, only the last entry's has.
    pub source_gated: bool,
    pub gitlinks: Vec<String>,
    pub baseline: Option<String>,
    pub allow_foreign: bool,
    pub allow_superseded: bool,
}

impl Manifest {
    pub fn canonical(&self) -> String {
        // Only a path that is not UTF-8 could fail, and a repository's never is.
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self =
            serde_json::from_slice(bytes).map_err(|why| unfit(&why.to_string()))?;
        let is_canonical = manifest.schema == SCHEMA && manifest.canonical().as_bytes() == bytes;
        is_canonical
            .then_some(manifest)
            .ok_or_else(|| unfit("its bytes are not those that `ship plan` writes"))
    }

    pub fn sha256(&self) -> String {
        hex(Sha256::new_with_prefix(self.canonical()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|file| &file.path).chain(&self.deleted)
    }

    /// Refuses what is flagged and not allowed.
    pub fn check(&self) -> Result<()> {
        let (flags, refuse) = (&self.flags, |why: String, hint: &str| {
            Err(Code::NotShippable.because(why).hint(hint))
        });
        if let Some(first) = flags.foreign_in_range.first().filter(|_| !flags.allow_foreign) {
            let why = format!(
                "the range has commits that {} did not land: {} and {} more",
                self.label,
                first.short(),
                flags.foreign_in_range.len() - 1
            );
            return refuse(
                why.replace(" and 0 more", ""),
                "they would ship with it; pass --allow-foreign if that is meant",
            );
        } else if !flags.superseded_paths.is_empty() && !flags.allow_superseded {
            let why = format!(
                "{} has changed these again since: {}",
                self.target,
                sample(&flags.superseded_paths)
            );
            return refuse(
                why,
                "their older bytes would ship; plan a later range, or pass --allow-superseded",
            );
        }
        Ok(())
    }
}

pub fn sample(paths: &[String]) -> String {
    const SHOWN: usize = 5;
    let more = paths
        .len()
        .checked_sub(SHOWN)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    paths[..paths.len().min(SHOWN)].join(", ") + &more.unwrap_or_default()
}

pub fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn unfit(why: &str) -> Error {
    Code::BadManifest
        .because(format!("that is no manifest to ship: {why}"))
        .hint("a manifest is never edited; make a new one with `lanelog ship plan`")
}
