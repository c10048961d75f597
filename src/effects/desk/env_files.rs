//! A desk's `.env` and `.lane`, and telling whether someone has edited an env file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::file_names::{ENV, LANE, is_env_file};
use super::{Provisions, ignored};
use crate::error::{IoContext, Result};
use crate::events::Digest;
use crate::platform::git::{Checkout, RepoPath};
use crate::platform::{files, folders};
use crate::policy::desk::shell_file;
use crate::policy::desk::variables::Variables;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub struct Writer<'a> {
    project: &'a ProjectRepo,
    worktree: &'a Checkout,
    tracked: Vec<&'static str>,
}

impl<'a> Writer<'a> {
    /// Made right after the checkout, when all that is there is tracked.
    pub fn new(project: &'a ProjectRepo, worktree: &'a Checkout) -> Self {
        let is_there = |name: &&str| worktree.path.join(name).symlink_metadata().is_ok();
        Self { project, worktree, tracked: ENV.into_iter().chain(LANE).filter(is_there).collect() }
    }

    /// Picks the name, and hides it from git before anything is written under it.
    fn claim(&self, names: [&'static str; 2]) -> Result<Option<&'static str>> {
        let is_usable = |name: &&str| {
            let there = self.worktree.path.join(name).symlink_metadata();
            !self.tracked.contains(name)
                && there.map_or(true, |meta| meta.is_file())
                && !is_utf16(&self.worktree.path.join(name))
        };
        let Some(name) = names.into_iter().find(is_usable) else { return Ok(None) };
        self.worktree.note_own(&[Path::new(name).into()])?;
        self.project.repo.hide_at_desks(name, &self.project.root).map(|()| Some(name))
    }

    pub fn write_env(&self, variables: &Variables) -> Result<Option<&'static str>> {
        let name = self.claim(ENV)?;
        name.map(|name| write_block(&self.worktree.path.join(name), variables)).transpose()?;
        Ok(name)
    }

    /// Returns the file's name and text.
    pub fn write_lane(
        &self,
        ctx: &Context,
        facts: &[(&str, String)],
    ) -> Result<Option<(String, String)>> {
        let (name, text) = (
            self.claim(LANE)?,
            shell_file::assignments(facts.iter().map(|(name, value)| (*name, &**value))),
        );
        say_where(ctx, self.worktree, LANE[0], name, "its lane is described");
        name.map(|name| files::rewrite(&self.worktree.path.join(name), text.as_bytes()))
            .transpose()?;
        Ok(name.map(|name| (name.to_owned(), text)))
    }
}

pub(super) fn explain(ctx: &Context, worktree: &Checkout, env_file: Option<&str>) {
    say_where(ctx, worktree, ENV[0], env_file, "its variables are");
}

fn say_where(ctx: &Context, worktree: &Checkout, usual: &str, used: Option<&str>, what: &str) {
    if used == Some(usual) {
        return;
    }
    let why = if is_utf16(&worktree.path.join(usual)) {
        "is saved as UTF-16, not as UTF-8"
    } else {
        "is tracked, or is no plain file"
    };
    let used = used.unwrap_or("no file");
    ctx.warn(format!("{usual} {why}, so it is left alone at this desk; {what} in {used}"));
}

/// Lines of UTF-8 cannot be added to such a file. No other text has NUL bytes.
fn is_utf16(path: &Path) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|bytes| bytes.contains(&0))
}

/// Whether the `.env` that the desk got from the user sets the variable.
pub(super) fn user_sets(worktree: &Checkout, name: &str) -> bool {
    let path = worktree.path.join(ENV[0]);
    let file = if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() };
    shell_file::sets(&shell_file::split(&file).0, name)
}

/// Puts the block at the end of the file, and keeps every other line.
pub fn write_block(path: &Path, variables: &Variables) -> Result<()> {
    let before = files::if_present(fs::read(path)).cannot("read", path)?.unwrap_or_default();
    files::rewrite(path, &shell_file::with_block(&shell_file::split(&before).0, variables))
}

pub fn has_block(path: &Path, variables: &Variables) -> bool {
    fs::read(path).is_ok_and(|file| shell_file::holds(&shell_file::split(&file).1, variables))
}

/// The env files that lanelog put there, and with `all`, any other that git ignores.
fn list(worktree: &Checkout, all: bool) -> Result<BTreeSet<RepoPath>> {
    let own = || Ok(worktree.own_files().iter().cloned().collect());
    Ok(under(worktree, &if all { ignored::list(worktree) } else { own() }?))
}

/// Every env file that git does not track, whether or not it ignores it.
pub(super) fn uncommitted(worktree: &Checkout) -> Result<BTreeSet<RepoPath>> {
    Ok(under(worktree, &[ignored::list(worktree)?, worktree.untracked()?].concat()))
}

/// Tells git again which files are lanelog's, once it has forgotten the worktree.
pub(super) fn reclaim(
    project: &ProjectRepo,
    worktree: &Checkout,
    given: &Provisions,
) -> Result<()> {
    let lane_file = given.lane_file.as_ref().map(|(name, _)| name);
    for name in given.env_file.iter().chain(lane_file) {
        worktree.note_own(&[Path::new(name).into()])?;
        project.repo.hide_at_desks(name, &project.root)?;
    }
    Ok(())
}

fn under(worktree: &Checkout, tops: &[RepoPath]) -> BTreeSet<RepoPath> {
    let mut found = BTreeSet::new();
    for top in tops {
        folders::walk(&worktree.path.join(top.as_path()), |path, meta| {
            found.extend(
                RepoPath::within(&worktree.path, path)
                    .filter(|it| meta.is_file() && is_env_file(it)),
            );
            meta.is_dir() && !ignored::is_regenerable(path) && !path.join(".git").exists()
        });
    }
    found
}

fn digest(top: &Path, path: &RepoPath) -> Option<Digest> {
    let (own, _) = shell_file::split(&fs::read(top.join(path.as_path())).ok()?);
    Some(Digest::of(own.trim_ascii_end()))
}

pub(super) fn digests(worktree: &Checkout, all: bool) -> Result<BTreeMap<String, Digest>> {
    let entry = |path: RepoPath| Some((path.to_string(), digest(&worktree.path, &path)?));
    Ok(list(worktree, all)?.into_iter().filter_map(entry).collect())
}

/// The env files that hold something which neither lanelog nor the main checkout has.
pub(super) fn edited(
    project: &ProjectRepo,
    worktree: &Checkout,
    given: &Provisions,
    ignored: &[RepoPath],
) -> Vec<RepoPath> {
    let is_edited = |path: &RepoPath| {
        let (name, now) = (path.to_string(), digest(&worktree.path, path));
        let known = [
            given.env_digests.get(&name).copied(),
            digest(&project.root, path),
            Some(Digest::of(b"")),
        ];
        let block =
            fs::read(worktree.path.join(path.as_path())).map(|file| shell_file::split(&file).1);
        let is_ours =
            |block: Vec<u8>| block.is_empty() || shell_file::holds(&block, &given.variables);
        now.is_none()
            || !known.contains(&now)
            || (given.env_file == Some(name) && !block.is_ok_and(is_ours))
    };
    under(worktree, ignored).into_iter().filter(is_edited).collect()
}
