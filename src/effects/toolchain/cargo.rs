//! Cargo's `target` folder, of which a part can be trusted from one commit to the next.
//!
//! Cargo tells by their times whether a package's own files are newer than its build, so two
//! worktrees must never share that build. A package from a registry never changes, though, and its
//! build can be copied from one to another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::effects::gate::place;
use crate::error::Result;
use crate::platform::env::Env;
use crate::platform::git::Checkout;
use crate::platform::{files, folders};
use crate::policy::toolchain::Install;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

pub const TARGET: &str = "target";

/// The folders of a profile in which cargo keeps track of every file. A build's fingerprint comes
/// first, since cargo writes it last, and so a build that has one is whole.
const TRACKED: [&str; 5] = [".fingerprint", "build", "deps", "examples", "incremental"];

/// Returns the variables that override a `target-dir` or `build-dir` which leads out of the worktree.
pub(super) fn shared_by_config(env: &Env, project: &Path, worktree: &Path) -> Vec<&'static str> {
    let home = env.path("CARGO_HOME").or_else(|| Some(env.home()?.join(".cargo")));
    let folders: Vec<PathBuf> =
        project.ancestors().map(|it| it.join(".cargo")).chain(home).collect();
    let stays_inside = |key: &str| {
        folders.iter().find_map(|folder| {
            let text =
                ["config.toml", "config"].map(|name| files::text_or_empty(&folder.join(name)));
            let config: toml::Table = text.concat().parse().ok()?;
            let value = config.get("build")?.get(key)?.as_str()?;
            // With this template, cargo gives each workspace a folder of its own.
            if value.contains("{workspace-root}") {
                return Some(true);
            }
            let path = folders::plain(&files::parent(folder).join(value));
            Some(path.starts_with(worktree) && !value.contains('{'))
        })
    };
    let keys = [("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")];
    keys.into_iter()
        .filter(|(key, _)| stays_inside(key) == Some(false))
        .map(|(_, name)| name)
        .collect()
}

/// The names of the packages in a project's lockfile.
struct Packages {
    /// Packages from a registry or another repository.
    fetched: BTreeSet<String>,
    own: BTreeSet<String>,
}

fn packages(project: &Path) -> Packages {
    let lockfile: toml::Table =
        files::text_or_empty(&project.join("Cargo.lock")).parse().unwrap_or_default();
    let mut fetched = BTreeSet::new();
    let mut own = BTreeSet::new();
    for package in lockfile.get("package").and_then(toml::Value::as_array).into_iter().flatten() {
        let names = if package.get("source").is_some() { &mut fetched } else { &mut own };
        names.extend(package.get("name").and_then(toml::Value::as_str).map(str::to_owned));
    }
    Packages { fetched, own }
}

/// Returns the package and the hash in a name such as `libitoa-0123456789abcdef.rlib`.
fn name_and_hash(path: &Path) -> Option<(&str, &str)> {
    let (name, hash) = path.file_name()?.to_str()?.split('.').next()?.rsplit_once('-')?;
    (hash.len() == 16 && hash.chars().all(|c| c.is_ascii_hexdigit())).then_some((name, hash))
}

/// Returns whether a build is of a registry's package, although the project has one of the same name.
fn is_from_a_registry(target: &Path, name: &str, hash: &str) -> bool {
    let sources = target.join(format!("debug/deps/{}-{hash}.d", name.replace('-', "_")));
    files::text_or_empty(&sources).replace('\\', "/").contains("/registry/src/")
}

/// Lists all in a `target` folder that belongs to the debug builds of the `fetched` packages, fingerprints first.
fn builds_of(target: &Path, fetched: &BTreeSet<String>, own: &BTreeSet<String>) -> Vec<PathBuf> {
    let names = fetched - own;
    let entries = |folder: &str| folders::entries(&target.join("debug").join(folder));
    let hash_of = |path: PathBuf| {
        name_and_hash(&path)
            .filter(|(name, hash)| {
                names.contains(*name)
                    || (fetched.contains(*name) && is_from_a_registry(target, name, hash))
            })
            .map(|(_, hash)| hash.to_owned())
    };
    let hashes: BTreeSet<String> = entries(".fingerprint").filter_map(hash_of).collect();
    let is_theirs = |path: &PathBuf| match name_and_hash(path) {
        Some((_, hash)) => hashes.contains(hash),
        // Newer versions of cargo keep all of a package's files in `build/NAME`.
        None => path.file_name().is_some_and(|name| names.contains(&*name.to_string_lossy())),
    };
    TRACKED.into_iter().flat_map(entries).filter(is_theirs).collect()
}

/// Starts a new `target` folder with the compiled dependencies of whichever checkout has the most.
/// A gate takes nothing from a desk, where a worker may have changed them.
pub(super) fn copy_dependencies(
    ctx: &Context,
    project: &ProjectRepo,
    worktree: &Checkout,
    install: &Install,
    is_for_gate: bool,
) {
    let package = worktree.path.join(&install.folder);
    let target = package.join(TARGET);
    let Packages { fetched, own } = packages(&package);
    if target.symlink_metadata().is_ok() || fetched.is_empty() {
        return;
    }
    let mut checkouts = place::all(ctx, project);
    if is_for_gate {
        checkouts.retain(|other| worktree.has_had_worker() || !other.has_had_worker());
    } else {
        checkouts.extend(project.repo.linked().into_iter().map(|linked| linked.checkout));
    }
    // Each donor is a `target` folder, with the folder of the project that it was built from.
    let mut donors = Vec::new();
    for root in checkouts.iter().map(|checkout| &checkout.path).chain([&project.root]) {
        let source = root.join(&install.folder);
        donors.push((source.join(TARGET), source));
    }
    if let Some(shared) = ctx.caller.env.path("CARGO_TARGET_DIR") {
        donors.push((shared, project.root.join(&install.folder)));
    }
    let offers = donors.into_iter().map(|(donor, source)| {
        let own_in_either = &own | &packages(&source).own;
        (builds_of(&donor, &fetched, &own_in_either), donor)
    });
    let Some((builds, donor)) = offers.max_by_key(|(builds, _)| builds.len()) else { return };
    let copy = |path: &PathBuf| {
        let to = target.join(path.strip_prefix(&donor).map_err(std::io::Error::other)?);
        std::fs::create_dir_all(files::parent(&to))?;
        folders::copy_with_times(path, &to)
    };
    // Cargo tags the folder only when it makes it itself.
    let tag = Some(donor.join("CACHEDIR.TAG")).filter(|tag| !builds.is_empty() && tag.is_file());
    // The copy only saves time, so half of one is simply thrown away.
    for path in builds.iter().chain(&tag) {
        if copy(path).is_err() {
            let _ = folders::remove(&target);
            break;
        }
    }
    if target.exists() {
        let _ = worktree.note_own(&[Path::new(&install.folder).join(TARGET).as_path().into()]);
    }
}

/// Removes all from a gate's `target` folder that cargo does not keep track of, such as a program
/// whose source is gone. Returns whether anything is left.
pub fn keep_only_tracked(folder: &Path) -> Result<bool> {
    if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        folders::remove_any(folder)?;
        return Ok(false);
    }
    let is_profile = folder.join(".cargo-lock").exists() || folder.join(".fingerprint").exists();
    let mut has_builds = is_profile;
    for entry in folders::entries(folder) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock"].contains(&&*name) {
            continue;
        }
        if !is_profile {
            has_builds |= keep_only_tracked(&entry)?;
        } else if !TRACKED.contains(&&*name) || entry.is_symlink() {
            folders::remove_any(&entry)?;
        } else if name == "examples" {
            for untracked in folders::entries(&entry).filter(|it| name_and_hash(it).is_none()) {
                folders::remove_any(&untracked)?;
            }
        }
    }
    if !has_builds {
        folders::remove(folder)?;
    }
    Ok(has_builds)
}

/// Has cargo run the project's own build scripts afresh, because cargo never removes a file that
/// one of them has stopped writing.
pub fn forget_build_scripts(project: &Path) -> Result<()> {
    let own = packages(project).own;
    for profile in folders::subfolders(&project.join(TARGET)) {
        for build in folders::entries(&profile.join("build")) {
            let whole = build.file_name().unwrap_or_default().to_string_lossy();
            if own.contains(name_and_hash(&build).map_or(&*whole, |(name, _)| name)) {
                folders::remove_any(&build)?;
            }
        }
    }
    Ok(())
}
