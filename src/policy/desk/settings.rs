//! A project's settings for its desks, once they have been checked.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::events::PortName;

/// The keys in [`file`](super::file) say what each of these means.
#[derive(Clone, Debug)]
pub struct Settings {
    pub max_agents: Option<NonZeroU32>,
    pub worktree_dir: Option<PathBuf>,
    pub branch_prefix: String,
    pub protected_branches: Vec<String>,
    pub ports: BTreeMap<PortName, RangeInclusive<u16>>,
    pub host: String,
    pub url_templates: BTreeMap<String, String>,
    pub database: Database,
    /// The editor is a program and its arguments.
    pub editor: (String, Vec<String>),
}

impl Settings {
    /// Returns how many desks the port ranges and `defaults.max_agents` allow, if they set a limit.
    pub fn max_desks(&self) -> Option<usize> {
        let max_agents = self.max_agents.map(|most| most.get() as usize);
        self.ports.values().map(|range| range.len()).chain(max_agents).min()
    }
}

/// Which database a desk gets. The text is the template of the database's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Database {
    PerDesk(String),
    /// Every desk is told this database's name, but lanelog never creates or drops it.
    Shared(String),
    None,
}
