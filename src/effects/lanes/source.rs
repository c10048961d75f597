//! Reads the policy from the main checkout's files or from a commit, and never from a desk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use walkdir::WalkDir;

use crate::error::{Code, IoContext, Result};
use crate::events::{LaneName, Scope};
use crate::limits;
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::git::{Branch, Oid, Repo};
use crate::policy::argv::quote;
use crate::policy::lanes::{Layout, Policy, Sources};
use crate::runtime::project::ProjectRepo;

pub fn layout(env: &Env) -> Result<Layout> {
    // Without Lanekeeper's variable, a policy in a renamed folder would silently stop holding.
    let renamed = env.get(Layout::VARIABLE).or(env.get("LANEKEEPER_HOME"));
    Layout::new(renamed.map(|name| name.to_string_lossy()).as_deref())
}

pub fn at_commit(repo: &Repo, commit: &Oid, layout: &Layout) -> Result<Sources> {
    let named = layout.files();
    let card_folders = layout.card_folders();
    let is_card = |path: &str| {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        path.ends_with(".json") && card_folders.iter().any(|wanted| wanted == folder)
    };
    let is_wanted = |path: &str| named.iter().any(|name| name == path) || is_card(path);
    let files = repo.read_files(commit, &[named.as_slice(), &card_folders].concat(), is_wanted)?;
    Ok(Sources::new(layout, files))
}

/// A branch with no commit has no policy.
fn at_tip(repo: &Repo, tip: Option<Oid>, layout: &Layout) -> Result<Sources> {
    match tip {
        Some(commit) => at_commit(repo, &commit, layout),
        None => Ok(Sources::new(layout, BTreeMap::new())),
    }
}

/// Returns the policy at the main checkout's HEAD.
fn as_committed(repo: &Repo, layout: &Layout) -> Result<Sources> {
    at_tip(repo, repo.resolve("HEAD")?, layout)
}

pub fn on_target(env: &Env, project: &ProjectRepo, target: &Branch) -> Result<Sources> {
    let layout = layout(env)?;
    at_tip(&project.repo, project.repo.tip(target)?, &layout)
}

/// Returns the policy in the main checkout's files. A bare repository has none, so its HEAD is read.
pub fn in_main_checkout(repo: &Repo, root: &Path, layout: &Layout) -> Result<Sources> {
    if repo.is_bare()
        && let Some(head) = repo.resolve("HEAD")?
    {
        return at_commit(repo, &head, layout);
    }
    let mut names = layout.files();
    for folder in layout.card_folders() {
        let entries =
            WalkDir::new(root.join(&folder)).min_depth(1).max_depth(1).into_iter().flatten();
        let paths = entries.map(|entry| format!("{folder}/{}", entry.file_name().display()));
        names.extend(paths.filter(|path| path.ends_with(".json")));
    }
    let mut found = BTreeMap::new();
    for name in names {
        let path = root.join(&name);
        // A link that leads nowhere is an error, and not a missing policy.
        if path.symlink_metadata().is_ok() {
            let bytes =
                File::open(&path).and_then(|file| files::read_capped(file, limits::CONFIG_BYTES));
            found.insert(name, bytes.cannot("read", &path)?);
        }
    }
    Ok(Sources::new(layout, found))
}

/// Loads the policy for one task. A policy with mistakes stops all work, except the work of mending it.
pub fn load_for(sources: &Sources, scope: &Scope) -> Result<Policy> {
    let mends_policy = scope.lanes == [LaneName::policy()] && scope.seat.is_none();
    match sources.load() {
        Err(_) if mends_policy => sources.without_files().load(),
        loaded => loaded,
    }
}

/// Returns the policy for a check that the user runs, and whether it came from the main checkout's files.
///
/// The policy that `landed` on the target is used, so that a branch left checked out cannot judge for
/// it. The files are used if the user is editing them, or if the target has no policy.
pub fn in_force(
    repo: &Repo,
    root: &Path,
    layout: &Layout,
    landed: Sources,
) -> Result<(Sources, bool)> {
    let local = in_main_checkout(repo, root, layout)?;
    let uses_files = local.digest() != landed.digest()
        && (landed.digest().is_none() || as_committed(repo, layout)?.digest() != local.digest());
    Ok(if uses_files { (local, true) } else { (landed, false) })
}

/// Says where the policy that [`in_force`] chose came from.
pub fn describe(target: &str, from_files: bool) -> String {
    if from_files {
        format!("the main checkout's files, which differ from {target}")
    } else {
        target.to_owned()
    }
}

/// Returns what is wrong with the policy that `commit` proposes. Once landed, that would stop all work.
pub fn flaw_in_proposal(repo: &Repo, commit: &Oid, layout: &Layout) -> Option<String> {
    let error = at_commit(repo, commit, layout).and_then(|sources| sources.load()).err()?;
    let message = error.to_string();
    let mistakes = message.split_once('\n').map_or(&*message, |(_headline, mistakes)| mistakes);
    Some(format!("the proposed policy does not load: {mistakes}"))
}

/// Refuses a policy that exists only in the user's checkout. Work is judged by the target's policy, so
/// the user's would be ignored without a word.
pub fn require_committed(
    project: &ProjectRepo,
    target: &Branch,
    landed: &Sources,
    layout: &Layout,
) -> Result<()> {
    let local = in_main_checkout(&project.repo, &project.root, layout)?;
    if local.digest() == landed.digest() {
        return Ok(());
    }
    let committed = as_committed(&project.repo, layout)?;
    if committed.digest() != local.digest() {
        let paths: BTreeSet<String> =
            committed.paths().chain(local.paths()).map(|path| quote(path)).collect();
        let paths = Vec::from_iter(paths).join(" ");
        let why = format!(
            "the lane files have changes that are not committed, and work is judged by those on {target}"
        );
        let hint = format!(
            "on {target}, in {}: git add {paths} && git commit -m \"Update the lanes\"\n\
             or, to work without these changes, undo them",
            project.root.display()
        );
        return Err(Code::BadPolicy.because(why).hint(hint));
    }
    if landed.digest().is_none() {
        let why =
            format!("your branch has a policy, but {target} has none, and work is judged by that");
        return Err(Code::BadPolicy
            .because(why)
            .hint(format!("merge the policy into {target} first")));
    }
    Ok(())
}
