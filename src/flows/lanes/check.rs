//! `check`: judges a range of commits. It needs no home, runs no command and writes nothing.

use std::collections::BTreeMap;

use super::{Judged, source};
use crate::error::{Code, Error, Result};
use crate::events::Scope;
use crate::platform::git::{Branch, Change, Located, Oid};
use crate::policy::argv::quote;
use crate::policy::lanes::{self, Case, Layout, Reason, Sources};
use crate::policy::target::{self, Branches};

pub struct Check {
    pub scope: Scope,
    pub base: Option<String>,
    pub head: String,
    pub policy_ref: Option<String>,
    pub working_tree: bool,
    /// The user's `land.target`, if there is a config.
    pub target: Option<Branch>,
}

pub fn check(located: &Located, layout: &Layout, check: &Check) -> Result<Judged> {
    let repo = &located.repo;
    let against =
        check.base.clone().map_or_else(|| default_base(located, check.target.as_ref()), Ok)?;
    let (tip, commit) = (resolve(located, &against)?, resolve(located, &check.head)?);
    let base =
        repo.merge_base(&tip, &commit)?.ok_or_else(|| unrelated(located, &against, &check.head))?;
    let changes = match located.checkout.as_ref().filter(|_| check.working_tree) {
        Some(worktree) => repo.changes_in(worktree, &base, &commit)?,
        None => repo.changes(&base, &commit)?,
    };
    let judge = |sources: Sources, policy_from: String| {
        judge(check, &sources, &changes).map(|(findings, notes)| {
            let (scope, against, base, commit) =
                (check.scope.clone(), against.clone(), base.clone(), commit.clone());
            Judged {
                scope,
                against,
                base,
                commit,
                policy: sources.digest(),
                policy_from,
                notes,
                findings,
            }
        })
    };
    let edits_policy =
        source::touches_policy(&Sources::new(layout, BTreeMap::new()).load()?, &changes);
    let mut judged = match &check.policy_ref {
        Some(named) => {
            judge(source::at_commit(repo, &resolve(located, named)?, layout)?, named.clone())
        }
        // The files in the checkout may be the very ones under review, which never judge themselves.
        None => match edits_policy.then(|| source::at_commit(repo, &tip, layout)).transpose()? {
            Some(landed) if landed.digest().is_some() => judge(landed, against.clone()),
            _ => judge(
                source::in_main_checkout(repo, &located.root, layout)?,
                "the main checkout".to_owned(),
            ),
        },
    }?;
    if edits_policy
        && !judged.findings.violations.iter().any(|violation| violation.reason == Reason::Policy)
    {
        judged.findings.problems.extend(source::flaw_in_proposal(repo, &commit, layout));
    }
    Ok(judged)
}

fn judge(
    check: &Check,
    sources: &Sources,
    changes: &[Change],
) -> Result<(lanes::Findings, Vec<String>)> {
    let policy = source::load_for(sources, &check.scope)?;
    let case =
        Case { scope: &check.scope, changes, held: &BTreeMap::new(), permits: &[], quality: None };
    Ok((lanes::judge(&policy, &case)?, policy.notes))
}

/// The target branch or, where a CI checkout has no local branches, its copy from `origin`.
fn default_base(located: &Located, configured: Option<&Branch>) -> Result<String> {
    let repo = &located.repo;
    let branches = Branches {
        local: repo.branches()?,
        origin_default: repo.origin_default()?,
        checked_out: None,
    };
    if let Ok(target) = target::choose(configured, &branches) {
        return Ok(target.to_string());
    }
    let named = configured.or(branches.origin_default.as_ref()).map(Branch::to_string);
    for name in named.map_or_else(|| target::USUAL.map(str::to_owned).to_vec(), |name| vec![name]) {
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
