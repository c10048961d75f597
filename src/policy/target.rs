//! Which branch work lands on.

use super::argv::quote;
use crate::error::{Code, Error, Result};
use crate::platform::git::{Branch, Branches};

pub const USUAL: [&str; 3] = ["main", "master", "trunk"];

/// Chooses the target. That is `land.target`, else origin's default branch, else `main`, `master` or
/// `trunk`, else the branch that the main checkout is on.
pub fn choose(configured: Option<&Branch>, branches: &Branches) -> Result<Branch> {
    if branches.local.is_empty() {
        return Err(no_commits());
    }
    let chosen = named_or_usual(configured, branches).or(branches.checked_out.as_ref());
    let choose_one = "lanelog config set land.target BRANCH";
    match chosen {
        Some(target) if branches.local.contains_key(target) => Ok(target.clone()),
        Some(target) => Err(Code::BadConfig
            .because(format!("the target branch {target} does not exist here"))
            .hint(format!(
                "make it with `git switch {}`, or name another with `{choose_one}`",
                quote(&target.to_string())
            ))),
        None => {
            Err(Code::BadConfig.because("cannot tell which branch to land on").hint(choose_one))
        }
    }
}

/// Whether [`choose`] would pick one of several branches only because it is checked out.
pub fn is_guess(configured: Option<&Branch>, branches: &Branches) -> bool {
    named_or_usual(configured, branches).is_none() && branches.local.len() > 1
}

fn named_or_usual<'a>(
    configured: Option<&'a Branch>,
    branches: &'a Branches,
) -> Option<&'a Branch> {
    let usual = |name| branches.local.keys().find(|branch| branch.to_string() == name);
    configured.or(branches.origin_default.as_ref()).or_else(|| USUAL.into_iter().find_map(usual))
}

pub fn no_commits() -> Error {
    Code::NoCommits
        .because("this repository has no commits yet, so there is nothing to start from")
        .hint("make the first one: git add -A && git commit --allow-empty -m Start")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(
        configured: Option<&str>,
        local: &[&str],
        origin: Option<&str>,
    ) -> std::result::Result<String, Code> {
        let branch = |name: &str| Branch::try_from(name.to_owned()).unwrap();
        let local: Vec<Branch> = local.iter().map(|name| branch(name)).collect();
        let branches = Branches {
            checked_out: local.first().cloned(),
            local: local
                .into_iter()
                .map(|name| (name, "0".repeat(40).try_into().unwrap()))
                .collect(),
            origin_default: origin.map(branch),
        };
        choose(configured.map(branch).as_ref(), &branches)
            .map(|target| target.to_string())
            .map_err(|error| error.code)
    }

    #[test]
    fn the_most_deliberate_choice_wins() {
        assert_eq!(choice(Some("dev"), &["main", "dev"], Some("main")).unwrap(), "dev");
        assert_eq!(choice(None, &["main", "next"], Some("next")).unwrap(), "next");
        assert_eq!(choice(None, &["topic", "master"], None).unwrap(), "master");
        assert_eq!(choice(None, &["dev"], None).unwrap(), "dev");
    }

    #[test]
    fn a_missing_target_is_never_swapped_for_another() {
        assert_eq!(choice(None, &["main"], Some("next")), Err(Code::BadConfig));
        assert_eq!(choice(None, &[], None), Err(Code::NoCommits));
    }
}
