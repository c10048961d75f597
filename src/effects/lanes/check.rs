//! `check`: judges a range of commits. It needs no home, runs no command and writes nothing.

use super::{LaneReport, slips, source};
use crate::error::{Code, Error, Result};
use crate::events::Scope;
use crate::platform::git::{Branch, Branches, Change, Located, Oid};
use crate::platform::together;
use crate::policy::argv::quote;
use crate::policy::lanes::{self, Case, Held, Layout, Policy, Reason};
use crate::policy::target;

pub struct Check {
    pub scope: Scope,
    pub base: Option<String>,
    pub head: String,
    pub policy_ref: Option<String>,
    pub working_tree: bool,
    /// The user's `land.target`, if there is a config.
    pub target: Option<Branch>,
}

pub fn check(located: &Located, layout: &Layout, check: &Check) -> Result<LaneReport> {
    let repo = &located.repo;
    let against = match &check.base {
        Some(base) => base.clone(),
        None => default_base(located, check.target.as_ref())?,
    };
    let tip = resolve(located, &against)?;
    let commit = resolve(located, &check.head)?;
    // Comparing trees and reading the policy each take a while, and neither needs the other.
    let (compared, chosen) = together::both(
        || compare(located, check, &against, &tip, &commit),
        || choose_policy(located, layout, check, &against, &tip),
    );
    let (base, changes) = compared?;
    let (mut policy, mut policy_from) = chosen?;
    let edits_policy = layout.touches_policy(&changes);
    if edits_policy && check.policy_ref.is_none() {
        // The files in the checkout may be the very ones under review, which never judge themselves.
        let landed = source::at_commit(repo, &tip, layout)?;
        if landed.digest().is_some() {
            policy = source::load_for(&landed, &check.scope);
            policy_from = against.clone();
        }
    }
    let policy = policy?;
    let scope = check.scope.clone();
    let mut notes = slips::notes(&policy, &located.root)?;
    notes.extend(slips::check_allow(&scope.allow, &located.root)?);
    let case = Case {
        scope: &scope,
        changes: &changes,
        held: &Held::default(),
        permits: &[],
        quality: None,
    };
    let mut findings = lanes::judge(&policy, &case)?;
    if edits_policy
        && !findings.violations.iter().any(|violation| violation.reason == Reason::Policy)
    {
        findings.problems.extend(source::flaw_in_proposal(repo, &commit, layout));
    }
    Ok(LaneReport {
        scope,
        against,
        base,
        commit,
        policy: policy.digest,
        policy_from,
        notes,
        findings,
    })
}

/// Returns the merge base of `tip` and `commit`, and the changes since. `against` is the name of `tip`.
fn compare(
    located: &Located,
    check: &Check,
    against: &str,
    tip: &Oid,
    commit: &Oid,
) -> Result<(Oid, Vec<Change>)> {
    let repo = &located.repo;
    let base =
        repo.merge_base(tip, commit)?.ok_or_else(|| unrelated(located, against, &check.head))?;
    let changes = match located.checkout.as_ref().filter(|_| check.working_tree) {
        Some(worktree) => repo.changes_with(worktree.unsaved()?, &base, commit)?,
        None => repo.changes(&base, commit)?,
    };
    Ok((base, changes))
}

/// Returns the policy or its mistakes, and a description of where it was read.
fn choose_policy(
    located: &Located,
    layout: &Layout,
    check: &Check,
    against: &str,
    tip: &Oid,
) -> Result<(Result<Policy>, String)> {
    let repo = &located.repo;
    let (sources, from) = match &check.policy_ref {
        Some(named) => (source::at_commit(repo, &resolve(located, named)?, layout)?, named.clone()),
        None => {
            let (sources, from_files) = source::in_force(
                repo,
                &located.root,
                layout,
                source::at_commit(repo, tip, layout)?,
            )?;
            (sources, source::describe(against, from_files))
        }
    };
    Ok((source::load_for(&sources, &check.scope), from))
}

/// Returns the target branch or, where a CI checkout has no local branches, its copy from `origin`.
fn default_base(located: &Located, configured: Option<&Branch>) -> Result<String> {
    let repo = &located.repo;
    let branches = Branches { checked_out: None, ..repo.branches()? };
    if let Ok(target) = target::choose(configured, &branches) {
        return Ok(target.to_string());
    }
    let names = match configured.or(branches.origin_default.as_ref()) {
        Some(branch) => vec![branch.to_string()],
        None => target::USUAL.map(str::to_owned).to_vec(),
    };
    for name in names {
        if repo.resolve(&format!("refs/remotes/origin/{name}"))?.is_some() {
            return Ok(format!("origin/{name}"));
        }
    }
    Err(Code::NothingChecked
        .because("nothing was checked: cannot tell which branch is the trunk")
        .hint("name it with --base"))
}

fn resolve(located: &Located, revision: &str) -> Result<Oid> {
    located.resolve(revision)?.ok_or_else(|| {
        let name = revision.strip_prefix("origin/").unwrap_or(revision);
        let refspec = if name == revision {
            format!("{name}:{name}")
        } else {
            format!("{name}:refs/remotes/{revision}")
        };
        Code::NothingChecked
            .because(format!("nothing was checked: there is no commit `{revision}` here"))
            .hint(format!("correct the name, or fetch it: git fetch origin {}", quote(&refspec)))
    })
}

fn unrelated(located: &Located, base: &str, head: &str) -> Error {
    let error = Code::NothingChecked
        .because(format!("nothing was checked: {base} and {head} have no commit in common here"));
    error.hint(if located.repo.is_shallow() {
        "this clone is shallow: git fetch --unshallow"
    } else {
        "name another --base"
    })
}
