//! The `lanes who` command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, Page, plain, styled};
use crate::error::{Code, IoContext, Result};
use crate::events::LaneName;
use crate::platform::git::{Located, RepoPath};
use crate::policy::lanes::{Mode, Owner, Policy};

/// Returns the paths on the command line, followed by those on stdin if `stdin` is set.
pub fn typed_paths(paths: &[OsString], stdin: bool) -> Result<Vec<RepoPath>> {
    let mut typed: Vec<RepoPath> =
        paths.iter().map(|path| RepoPath::new(path.as_encoded_bytes())).collect();
    if stdin {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).cannot("read", "stdin".as_ref())?;
        typed.extend(RepoPath::from_listing(&bytes));
    }
    Ok(typed)
}

#[derive(Serialize)]
pub struct Who {
    owners: BTreeMap<String, OwnerView>,
}

#[derive(Serialize)]
struct OwnerView {
    lane: Option<LaneName>,
    zone: Option<LaneName>,
    mode: Option<Mode>,
    owner: String,
    rule: String,
    gates: Vec<String>,
}

impl OwnerView {
    fn new(policy: &Policy, path: &RepoPath) -> Self {
        let ownership = policy.ownership(path);
        let owner = ownership.owner;
        let zone = owner.zone();
        Self {
            lane: match owner {
                Owner::Policy => Some(LaneName::policy()),
                _ => owner.lane().cloned(),
            },
            zone: zone.map(|zone| zone.name.clone()),
            mode: zone.map(|zone| zone.mode),
            owner: owner.describe(),
            rule: ownership.rule(),
            gates: ownership.gates.iter().map(|gate| gate.capability.clone()).collect(),
        }
    }
}

impl Who {
    /// Looks up each of `paths`, which are relative to `cwd`.
    pub fn new(
        policy: &Policy,
        located: &Located,
        cwd: &Path,
        paths: Vec<RepoPath>,
    ) -> Result<Self> {
        let mut owners = BTreeMap::new();
        for typed in paths {
            let Some(path) = RepoPath::within(located.top(), &cwd.join(typed.as_path())) else {
                return Err(Code::Usage
                    .because(format!("{typed} is not inside the repository"))
                    .hint("give a path from the current folder"));
            };
            owners.insert(typed.to_string(), OwnerView::new(policy, &path));
        }
        Ok(Self { owners })
    }
}

impl Report for Who {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for (path, view) in &self.owners {
            page.line(styled(BOLD, path).plain("  ").plain(&view.owner));
            page.field("rule", plain(&view.rule));
            for gate in &view.gates {
                page.field("needs", plain(gate));
            }
        }
        page
    }
}
