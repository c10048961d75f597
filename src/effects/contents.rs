//! Commits the work at a desk, and nothing else that lies there.
//!
//! What is left out stays at the desk, uncommitted, so the desk itself is the record of it, and is
//! not cleared while it holds any.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Serialize;

use crate::error::{Code, Result};
use crate::limits;
use crate::platform::git::{Branch, Checkout, Oid, Pending, RepoPath};
use crate::platform::{files, folders, paths};
use crate::policy::contents::{self, Reason};
use crate::policy::toolchain::TOOLCHAINS;

/// A file, or a folder with all that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub path: RepoPath,
    pub reason: Reason,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.path, self.reason)
    }
}

impl Serialize for LeftOut {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serde_json::json!({"path": self.path.to_string(), "reason": self.reason})
            .serialize(serializer)
    }
}

/// Commits all but what is no part of the work. Returns the branch's tip, and what was left out.
pub fn commit_work(
    worktree: &Checkout,
    branch: &Branch,
    message: &str,
) -> Result<(Oid, Vec<LeftOut>)> {
    let pending = worktree.pending()?;
    let left_out = classify(worktree, &pending)?;
    let paths: Vec<RepoPath> = left_out.iter().map(|it| it.path.clone()).collect();
    refuse_nested_repositories(&pending, &paths)?;
    let tip = worktree.commit_all(branch, message, &pending, &paths)?;
    // Nothing is lost with a cache, so it must not keep the desk from being cleared.
    let caches = left_out.iter().filter(|it| it.reason == Reason::Cache);
    let caches: Vec<RepoPath> = caches.map(|it| it.path.clone()).collect();
    if !caches.is_empty() {
        worktree.note_own(&caches)?;
    }
    Ok((tip, left_out))
}

/// Commits those of the uncommitted paths that a person has permitted. Returns whether there were any.
pub fn commit_permitted(
    worktree: &Checkout,
    branch: &Branch,
    message: &str,
    permits: &[String],
) -> Result<bool> {
    // A cache is counted among lanelog's own files, which are never pending.
    worktree.forget_own(|path| {
        contents::is_named(&path.to_string(), permits)
            && belongs_to_a_tool(&worktree.path.join(path.as_path()))
    })?;
    let pending = worktree.pending()?;
    let left_out = classify(worktree, &pending)?;
    // A permit for a folder around what was left out does not count.
    let mut permits = permits.to_vec();
    permits.retain(|permit| {
        left_out.iter().any(|it| Path::new(permit).starts_with(it.path.as_path()))
    });
    let is_wanted = |path: &RepoPath| contents::is_permitted(&path.to_string(), &permits);
    if !pending.iter().any(|it| is_wanted(&it.path)) {
        return Ok(false);
    }
    // A folder stands for its files, unless one of them is wanted.
    let mut others: Vec<RepoPath> = left_out.iter().map(|it| it.path.clone()).collect();
    others.retain(|top| !pending.iter().any(|it| it.path.is_in(top) && is_wanted(&it.path)));
    let is_other = |path: &&RepoPath| !is_wanted(path) && !others.iter().any(|top| path.is_in(top));
    others.extend(pending.iter().map(|it| &it.path).filter(is_other).cloned().collect::<Vec<_>>());
    refuse_nested_repositories(&pending, &others)?;
    worktree.commit_all(branch, message, &pending, &others)?;
    Ok(true)
}

/// Returns what a commit at the worktree would leave out.
pub fn left_out(worktree: &Checkout) -> Result<Vec<LeftOut>> {
    classify(worktree, &worktree.pending()?)
}

/// Refuses a repository inside the work, since git would commit a pointer to it and none of its files.
fn refuse_nested_repositories(pending: &[Pending], left_out: &[RepoPath]) -> Result<()> {
    let is_nested = |path: &RepoPath| path.is_folder() && !left_out.iter().any(|it| path.is_in(it));
    let nested: Vec<RepoPath> =
        pending.iter().map(|it| it.path.clone()).filter(is_nested).collect();
    if nested.is_empty() {
        return Ok(());
    }
    Err(Code::Git.because(format!(
        "{} is a git repository of its own; remove its .git folder, or ignore it",
        RepoPath::sample(&nested)
    )))
}

/// Picks what is no part of the work from the uncommitted changes.
fn classify(worktree: &Checkout, pending: &[Pending]) -> Result<Vec<LeftOut>> {
    let deleted = Deleted::among(worktree, pending);
    let mut is_left_out = BTreeMap::<RepoPath, bool>::new();
    let mut left_out = Vec::new();
    'changes: for change in pending {
        for folder in folders_around_new(change) {
            if !is_left_out.contains_key(&folder) {
                let reason =
                    reason_for_folder(worktree, &folder)?.filter(|_| !deleted.has_name_of(&folder));
                left_out.extend(reason.map(|reason| LeftOut { path: folder.clone(), reason }));
                is_left_out.insert(folder.clone(), reason.is_some());
            }
            if is_left_out[&folder] {
                continue 'changes;
            }
        }
        if !change.is_edited {
            left_out.push(LeftOut { path: change.path.clone(), reason: Reason::NotEdited });
        } else if let Some(reason) = reason_for_file(worktree, change)?
            && !(change.is_new && deleted.has_moved_to(&change.path)?)
        {
            left_out.push(LeftOut { path: change.path.clone(), reason });
        }
    }
    Ok(left_out)
}

/// Returns the folders that hold a new path, outermost first. A change to a tracked file has none.
fn folders_around_new(change: &Pending) -> Vec<RepoPath> {
    if !change.is_new {
        return Vec::new();
    }
    let path = change.path.as_path();
    let is_folder = |outer: &&Path| {
        !outer.as_os_str().is_empty() && (*outer != path || change.path.is_folder())
    };
    let mut folders: Vec<RepoPath> =
        path.ancestors().filter(is_folder).map(RepoPath::from).collect();
    folders.reverse();
    folders
}

/// The tracked files that are gone. What has only moved must be committed, whatever it is, or the
/// commit would delete it.
struct Deleted<'a> {
    worktree: &'a Checkout,
    paths: Vec<&'a RepoPath>,
}

impl<'a> Deleted<'a> {
    fn among(worktree: &'a Checkout, pending: &'a [Pending]) -> Self {
        let tracked = pending.iter().filter(|it| !it.is_new).map(|it| &it.path);
        let is_gone =
            |path: &&RepoPath| worktree.path.join(path.as_path()).symlink_metadata().is_err();
        Self { worktree, paths: tracked.filter(is_gone).collect() }
    }

    fn has_name_of(&self, path: &RepoPath) -> bool {
        let name = path.as_path().file_name().unwrap_or_default();
        self.paths.iter().any(|gone| gone.as_path().iter().any(|part| part == name))
    }

    fn has_moved_to(&self, file: &RepoPath) -> Result<bool> {
        if self.paths.is_empty() {
            return Ok(false);
        }
        Ok(self.has_name_of(file) || self.worktree.is_copy_of_committed(file, &self.paths)?)
    }
}

/// Returns why a folder belongs to a tool, judged by its name and by what is in it and beside it.
fn reason_of_tools(folder: &Path) -> Option<Reason> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_built = TOOLCHAINS.iter().any(|toolchain| {
        toolchain.build_folder == Some(&name)
            && toolchain.manifests.iter().any(|it| folder.with_file_name(it).is_file())
    });
    let is_yarns =
        files::parent(folder).ends_with(".yarn") && ["cache", "unplugged"].contains(&&*name);
    contents::of_new_folder(&name, |it| folder.join(it).exists())
        .or(is_built.then_some(Reason::Cache))
        .or(is_yarns.then_some(Reason::PackageStore))
}

/// Returns whether a file or folder is a tool's cache, or its packages.
pub fn belongs_to_a_tool(path: &Path) -> bool {
    reason_of_tools(path).is_some()
}

/// Returns why a folder is left out. A tool's folder that the project has committed is part of the work.
fn reason_for_folder(worktree: &Checkout, folder: &RepoPath) -> Result<Option<Reason>> {
    let Some(reason) = reason_of_tools(&worktree.path.join(folder.as_path())) else {
        return Ok(None);
    };
    let Some(head) = worktree.head()? else { return Ok(Some(reason)) };
    Ok((!worktree.has_in(&head, folder)?).then_some(reason))
}

fn reason_for_file(worktree: &Checkout, change: &Pending) -> Result<Option<Reason>> {
    let path = worktree.path.join(change.path.as_path());
    let Ok(meta) = fs::symlink_metadata(&path) else { return Ok(None) };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if let Ok(target) = paths::link_target(&path) {
        let leaves =
            !folders::plain(&files::parent(&path).join(&target)).starts_with(&worktree.path);
        let is_machine_only = target.has_root() || (leaves && change.is_new);
        return Ok(is_machine_only.then_some(Reason::MachineOnly));
    }
    let start = files::head(&path, limits::KEY_SEARCH_BYTES);
    if change.is_new
        && let Some(reason) = contents::of_new_file(&name, &start)
    {
        return Ok(Some(reason));
    }
    if meta.len() > limits::FILE_BYTES && !worktree.goes_to_lfs(&change.path)? {
        return Ok(Some(Reason::TooLarge));
    }
    let keys = contents::private_keys(&start);
    if keys == 0 {
        return Ok(None);
    }
    let committed =
        if change.is_new { String::new() } else { worktree.committed_text(&change.path)? };
    Ok((keys > contents::private_keys(&committed)).then_some(Reason::HoldsKey))
}
