//! Finds the boundaries of a draft that cannot work: paths that no commit could hold, and tasks that would collide.

use super::Project;
use crate::platform::git::RepoPath;
use crate::policy::lanes::{Owner, Policy, Unowned, patterns_overlap};
use crate::policy::plan::file::Outline;
use crate::policy::plan::{Graph, Plan};
use crate::policy::yaml::Mistakes;

pub(super) fn check(plan: &Plan, outline: &Outline, project: &Project, mistakes: &mut Mistakes) {
    let graph = Graph::of(plan);
    let beneath: Vec<_> = (0..plan.tasks.len()).map(|index| graph.beneath(index)).collect();
    for (index, (task, written)) in plan.tasks.iter().zip(&outline.tasks).enumerate() {
        let allow = written.entry.allow.or(&outline.defaults.allow);
        let is_checked = task.repo.is_none() && !task.scope.lanes.iter().any(|it| it.is_policy());
        for pattern in task.scope.allow.iter().filter(|_| is_checked) {
            if let Some(why) = why_impossible(pattern, project) {
                let what = format!("no work on `{pattern}` could land, since {why}");
                mistakes.add(allow.spot, what, "give a path that this repository can have");
            }
        }
        for (other_index, other) in plan.tasks[..index].iter().enumerate() {
            let is_ordered =
                beneath[index].contains(&other_index) || beneath[other_index].contains(&index);
            if !is_ordered && let Some(needed) = task.clash(other) {
                let what = format!(
                    "`{}` and `{}` would collide if they ran together, since both need {needed}",
                    other.key, task.key
                );
                mistakes.add(written.spot, what, "put one `after` the other, or merge them");
            }
        }
    }
}

fn why_impossible(pattern: &str, project: &Project) -> Option<String> {
    let names: Vec<&str> = pattern.split('/').filter(|name| !["", "."].contains(name)).collect();
    let literal = names.iter().take_while(|name| !name.contains(['*', '?', '{'])).count();
    if names.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
        return Some("that is git's own folder".to_owned());
    }
    let mut is_new = false;
    for depth in 1..=literal {
        let path = names[..depth].join("/");
        let is_folder = depth < names.len() || pattern.ends_with('/');
        match find(project.files, &path) {
            Some(Found::File) if is_folder => return Some(format!("{path} is a file")),
            Some(Found::OtherCase(real)) => {
                return Some(format!("the repository spells {path} as {real}"));
            }
            None if depth == 1 && pattern.starts_with('/') => {
                return Some("it is outside the repository".to_owned());
            }
            found => is_new = found.is_none(),
        }
    }
    let mut start = names[..literal].join("/");
    let policy = project.surroundings.policy;
    if matches!(policy.ownership(&RepoPath::new(start.as_bytes())).owner, Owner::Policy) {
        return Some("it is a policy file".to_owned());
    }
    if literal < names.len() || pattern.ends_with('/') {
        start += "/";
    }
    if is_new && (project.is_ignored)(&RepoPath::new(start.as_bytes())) {
        return Some("git ignores it".to_owned());
    }
    if !has_owner(policy, pattern) {
        return Some("no lane owns it".to_owned());
    }
    None
}

enum Found {
    File,
    Folder,
    /// The repository has this path, which differs only in its capitals.
    OtherCase(String),
}

fn find(files: &[RepoPath], path: &str) -> Option<Found> {
    let mut other_case = None;
    for file in files.iter().map(RepoPath::as_bytes) {
        let Some((start, rest)) = file.split_at_checked(path.len()) else { continue };
        if !rest.is_empty() && !rest.starts_with(b"/") {
            continue;
        }
        if start == path.as_bytes() {
            return Some(if rest.is_empty() { Found::File } else { Found::Folder });
        }
        if start.eq_ignore_ascii_case(path.as_bytes()) {
            other_case = Some(Found::OtherCase(String::from_utf8_lossy(start).into_owned()));
        }
    }
    other_case
}

/// Whether some path that matches the pattern is open to some task.
fn has_owner(policy: &Policy, pattern: &str) -> bool {
    let of_lanes = policy.lanes.iter().flat_map(|lane| &lane.allow).chain(&policy.anyone_may_add);
    let mut claimed = of_lanes.chain(policy.zones.iter().flat_map(|zone| &zone.paths));
    policy.lanes.is_empty()
        || policy.unowned != Unowned::Error
        || claimed.any(|claim| patterns_overlap(&claim.text, pattern))
}
