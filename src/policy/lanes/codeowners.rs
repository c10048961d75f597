//! GitHub's CODEOWNERS, from the policy. There the last matching line wins, so lines go from the
//! least specific to the most, then the zones, and the policy files last.

use super::pattern::{Glob, Reach};
use super::{Lane, Pattern, Policy, Unowned, overlap};
use crate::error::{Code, Result};
use crate::events::LaneName;
use crate::platform::git::RepoPath;

const BEGIN: &str =
    "# BEGIN lanelog: made by `lanelog lanes codeowners`; edit the lanes, not these lines";
const END: &str = "# END lanelog";

pub fn is_handle(text: &str) -> bool {
    text.contains('@')
        && !text.ends_with('@')
        && text.chars().all(|c| c.is_alphanumeric() || "@/._+-".contains(c))
}

/// `fallback` owns whatever names no owners of its own.
pub fn block(policy: &Policy, fallback: &[String]) -> Result<String> {
    let fallback = if fallback.is_empty() { &policy.codeowners.default_owners } else { fallback };
    if fallback.is_empty() && policy.lanes.iter().all(|lane| lane.codeowners.is_empty()) {
        return Err(Code::BadPolicy
            .because("no lane names its code owners")
            .hint("add `codeowners: [\"@user\"]` to a lane, or pass --owner @user"));
    }
    let owners = |lane: Option<&LaneName>| {
        lane.and_then(|lane| policy.lane(lane))
            .map(|lane| lane.codeowners.as_slice())
            .filter(|own| !own.is_empty())
            .unwrap_or(fallback)
    };
    let mut lines = Vec::new();
    for lane in &policy.lanes {
        lines.extend(
            globs(&lane.allow)
                .map(|glob| ((1, glob.rank, 0), path(glob), owners(Some(&lane.name)))),
        );
        for (glob, rank, sample) in carved(lane) {
            lines.push((
                (1, rank, 1),
                path(glob),
                owners(policy.ownership(&RepoPath::new(sample.as_bytes())).owner.lane()),
            ));
        }
    }
    for zone in &policy.zones {
        lines.extend(
            globs(&zone.paths)
                .map(|glob| ((2, glob.rank, 0), path(glob), owners(zone.steward.as_ref()))),
        );
    }
    lines.extend(globs(&policy.protected).map(|glob| ((3, (0, 0), 0), path(glob), fallback)));
    let leftover =
        owners(if let Unowned::Lane(lane) = &policy.unowned { Some(lane) } else { None });
    lines.extend((!leftover.is_empty()).then(|| ((0, (0, 0), 0), "*".to_owned(), leftover)));
    lines.sort();
    let body: String = lines
        .iter()
        .map(|(_, path, owners)| {
            format!("{path} {}", owners.join(" ")).trim_end().to_owned() + "\n"
        })
        .collect();
    Ok(format!("{BEGIN}\n{body}{END}\n"))
}

fn globs(patterns: &[Pattern]) -> impl Iterator<Item = &Glob> {
    patterns.iter().flat_map(|pattern| &pattern.globs)
}

/// The denials that lie wholly inside the lane's own claim, each with the rank that it must
/// follow and a path in it. A wider one cannot be written without taking from other lanes.
fn carved(lane: &Lane) -> Vec<(&Glob, super::pattern::Rank, String)> {
    let claim: Vec<&Glob> = globs(&lane.allow).collect();
    let inside = globs(&lane.deny).filter(|glob| overlap::witness(&[glob], &claim).is_none());
    let carve = |glob| {
        let rank = claim
            .iter()
            .filter(|own| overlap::witness(&[glob, own], &[]).is_some())
            .map(|own| own.rank)
            .max()?;
        Some((glob, rank, overlap::witness(&[glob], &[])?))
    };
    inside.filter_map(carve).collect()
}

/// CODEOWNERS has no way to escape brackets or `#`, so `?` stands in for them.
fn path(glob: &Glob) -> String {
    let below = if glob.reach == Reach::Below { &["**".to_owned()][..] } else { &[] };
    format!("/{}", [&glob.segments, below].concat().join("/"))
        .replace(['[', ']', '#'], "?")
        .replace(' ', "\\ ")
}

/// Puts the block in place of an earlier one, or else first, so that the user's own lines win.
pub fn merge(existing: &str, block: &str) -> Result<String> {
    let Some(start) = existing.find("# BEGIN lanelog") else {
        return Ok(if existing.is_empty() {
            block.to_owned()
        } else {
            format!("{block}\n{existing}")
        });
    };
    let unclosed = || {
        Code::BadPolicy
            .because("lanelog's block in CODEOWNERS has lost its last line")
            .hint(format!("put `{END}` back"))
    };
    let (_, after) = existing[start..].split_once(END).ok_or_else(unclosed)?;
    Ok(format!("{}{}{after}", &existing[..start], block.trim_end()))
}

/// The rules that name a plain path from the root, each with its owners.
pub fn plain_rules(text: &str) -> Vec<(String, Vec<String>)> {
    let rule = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let path = words.next()?.trim_end_matches(['*', '/']).trim_start_matches('/').to_owned();
        let owners: Vec<String> = words.filter(|it| is_handle(it)).map(str::to_owned).collect();
        (!owners.is_empty() && !path.contains(['*', '?'])).then_some((path, owners))
    };
    text.lines().filter_map(rule).collect()
}
