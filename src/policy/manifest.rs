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
    /// The manifest is for this one of the task's landings, counting from 1.
    pub landing: Option<usize>,
    pub files: Vec<Shipped>,
    pub deleted: Vec<String>,
    pub commits: Vec<Included>,
    /// The files' bytes depend on these settings of git's.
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
    /// For a link, the hash and size are those of its target's name. A submodule has neither.
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Included {
    pub sha: Oid,
    pub subject: String,
    /// These tasks landed the commit.
    pub slugs: Vec<Slug>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flags {
    /// The task did not land these commits. In a range that was typed, no task did.
    pub foreign_in_range: Vec<Oid>,
    /// The target has changed these paths again since the source commit.
    pub superseded_paths: Vec<String>,
    /// True if a gate passed on the source commit's own tree. In a batch, that holds only for the last entry.
    pub source_gated: bool,
    pub gitlinks: Vec<String>,
    pub baseline: Option<String>,
    pub allow_foreign: bool,
    pub allow_superseded: bool,
}

impl Manifest {
    /// Returns the only bytes that this manifest is ever written as.
    pub fn canonical(&self) -> String {
        // Only a path that is not UTF-8 could fail, and a repository's never is.
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = serde_json::from_slice(bytes)
            .map_err(|cause| unfit("it cannot be read").caused_by(cause))?;
        if manifest.schema != SCHEMA || manifest.canonical().as_bytes() != bytes {
            return Err(unfit("its bytes are not those that `ship plan` writes"));
        }
        Ok(manifest)
    }

    pub fn sha256(&self) -> String {
        hex(Sha256::new_with_prefix(self.canonical()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|file| &file.path).chain(&self.deleted)
    }

    /// Refuses what is flagged and not allowed.
    pub fn check(&self) -> Result<()> {
        let flags = &self.flags;
        if let [first, others @ ..] = &flags.foreign_in_range[..]
            && !flags.allow_foreign
        {
            let commits = format!("{}{}", first.short(), and_more(others.len()));
            let whose = match &self.slug {
                Some(slug) => format!("{slug} did not land"),
                None => "no task landed".to_owned(),
            };
            return Err(Code::NotShippable
                .because(format!("the range has commits that {whose}: {commits}"))
                .hint("they would ship with it; pass --allow-foreign if that is meant"));
        }
        if !flags.superseded_paths.is_empty() && !flags.allow_superseded {
            let paths = sample(&flags.superseded_paths);
            return Err(Code::NotShippable
                .because(format!("{} has changed these again since: {paths}", self.target))
                .hint(
                    "their older bytes would ship; plan a later range, or pass --allow-superseded",
                ));
        }
        Ok(())
    }
}

/// Lists the first few paths, and says how many more there are.
pub fn sample(paths: &[String]) -> String {
    const MOST_SHOWN: usize = 5;
    let (shown, others) = paths.split_at(paths.len().min(MOST_SHOWN));
    shown.join(", ") + &and_more(others.len())
}

fn and_more(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" and {count} more") }
}

pub fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Makes the error for a manifest that cannot be shipped.
pub fn unfit(why: &str) -> Error {
    Code::BadManifest
        .because(format!("that is no manifest to ship: {why}"))
        .hint("a manifest is never edited; make a new one with `lanelog ship plan`")
}
