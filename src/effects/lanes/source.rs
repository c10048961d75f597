//! Reads the policy: from the main checkout's files, or from a commit. Never from a desk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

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
    let (named, folders) = layout.wanted();
    let is_card = |path: &str| {
        path.ends_with(".json")
            && path
                .rsplit_once('/')
                .is_some_and(|(folder, _)| folders.iter().any(|wanted| wanted == folder))
    };
    let wanted = |path: &str| named.iter().any(|name| name == path) || is_card(path);
    Ok(Sources::new(
        layout,
        repo.read_files(commit, &[named.as_slice(), &folders].concat(), wanted)?,
    ))
}

pub fn on_target(env: &Env, project: &ProjectRepo, target: &Branch) -> Result<Sources> {
    let layout = layout(env)?;
    let none = || Ok(Sources::new(&layout, BTreeMap::new()));
    project.repo.tip(target)?.map_or_else(none, |tip| at_commit(&project.repo, &tip, &layout))
}

/// A bare repository has no files, so there it is the default branch's.
pub fn in_main_checkout(repo: &Repo, root: &Path, layout: &Layout) -> Result<Sources> {
    if repo.is_bare()
        && let Some(head) = repo.resolve("HEAD")?
    {
        return at_commit(repo, &head, layout);
    }
    let (mut named, folders) = layout.wanted();
    for folder in folders {
        let cards = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
        named.extend(
            cards
                .map(|card| format!("{folder}/{}", card.file_name().display()))
                .filter(|path| path.ends_with(".json")),
        );
    }
    let mut found = BTreeMap::new();
    for name in named {
        let path = root.join(&name);
        if path.symlink_metadata().is_ok() {
            let bytes =
                File::open(&path).and_then(|file| files::read_capped(file, limits::CONFIG_BYTES));
            found.insert(name, bytes.cannot("read", &path)?);
        }
    }
    Ok(Sources::new(layout, found))
}

/// A policy with mistakes stops all work, except the work of mending it.
pub fn load_for(sources: &Sources, scope: &Scope) -> Result<Policy> {
    sources.load().or_else(|error| {
        match scope.lanes == [LaneName::policy()] && scope.seat.is_none() {
            true => sources.without_files().load(),
            false => Err(error),
        }
    })
}

/// The policy for a verdict given by hand. It is the one that `landed` on the trunk, so that a
/// branch left checked out cannot judge for it, unless the user is editing the policy just now.
/// The flag says that the main checkout's files were taken.
pub fn in_force(
    repo: &Repo,
    root: &Path,
    layout: &Layout,
    landed: Sources,
) -> Result<(Sources, bool)> {
    let local = in_main_checkout(repo, root, layout)?;
    let taken = local.digest() != landed.digest()
        && (landed.digest().is_none() || as_committed(repo, layout)?.digest() != local.digest());
    Ok(if taken { (local, true) } else { (landed, false) })
}

/// The policy at the main checkout's HEAD.
fn as_committed(repo: &Repo, layout: &Layout) -> Result<Sources> {
    repo.resolve("HEAD")?.map_or_else(
        || Ok(Sources::new(layout, BTreeMap::new())),
        |head| at_commit(repo, &head, layout),
    )
}

pub fn describe(trunk: &str, from_files: bool) -> String {
    if from_files {
        format!("the main checkout's files, which differ from {trunk}")
    } else {
        trunk.to_owned()
    }
}

/// What is wrong with the policy that `commit` proposes. Landed, it would stop everyone.
pub fn flaw_in_proposal(repo: &Repo, commit: &Oid, layout: &Layout) -> Option<String> {
    let error = at_commit(repo, commit, layout).and_then(|sources| sources.load()).err()?;
    let message = error.to_string();
    Some(format!(
        "the proposed policy does not load: {}",
        message.split_once('\n').map_or(&*message, |(_, mistakes)| mistakes)
    ))
}

/// Work is judged by the target's policy, so one that exists only in the user's checkout would be
/// ignored without a word.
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
        let paths: std::collections::BTreeSet<String> =
            committed.paths().chain(local.paths()).map(|path| quote(path)).collect();
        let paths = paths.into_iter().collect::<Vec<_>>().join(" ");
        return Err(Code::BadPolicy
            .because(format!("the lane files have changes that are not committed, and work is judged by those on {target}"))
            .hint(format!("on {target}, in {}: git add {paths} && git commit -m \"Update the lanes\"\nor, to work without these changes, undo them", project.root.display())));
    }
    if landed.digest().is_none() {
        let error = Code::BadPolicy.because(format!(
            "your branch has a policy, but {target} has none, and work is judged by that"
        ));
        return Err(error.hint(format!("merge the policy into {target} first")));
    }
    Ok(())
}
