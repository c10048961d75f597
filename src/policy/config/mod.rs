//! The user's config: a JSON document, merged over `defaults.json`.
//!
//! `document` reads and edits the JSON, `keys` says which keys exist, and this file gives the
//! merged result its types.

pub mod defaults;
mod delivery;
mod document;
mod keys;
mod lead;
mod load;
#[cfg(test)]
mod tests;
mod trust;
mod usage;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Component, PathBuf};

use serde::Deserialize;

pub use delivery::{Archive, Land, Ship};
pub use document::Document;
pub use keys::{is_project_key, schema};
pub use lead::{Batons, ContextUse, Inbox, Sessions};
pub use load::{BestOf, HostLoad, Patrol, Resume, Watchdog, Wip};
pub use trust::{Guard, Sandbox, SandboxMode};
pub use usage::{BinarySource, ExtraUsage, Metering, MoneyGuard, Thresholds, Version};

use super::argv::Template;
use crate::error::{Code, Error, Result};
use crate::events::{Access, EngineName, Kind};

pub const GATE_PLACEHOLDERS: [&str; 7] =
    ["repo", "worktree", "branch", "slug", "target", "base", "source_commit"];
const SHIP_PLACEHOLDERS: [&str; 8] =
    ["repo", "worktree", "branch", "slug", "target", "base", "source_commit", "manifest"];
pub const DESK_PLACEHOLDERS: [&str; 6] = ["repo", "worktree", "branch", "slug", "target", "base"];
pub const DATABASE_PLACEHOLDERS: [&str; 2] = ["repo", "database"];
pub const ENGINE_PLACEHOLDERS: [&str; 5] = ["brief", "repo", "worktree", "branch", "slug"];

#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    pub claude: Claude,
    pub codex: Codex,
    pub engines: BTreeMap<EngineName, CommandEngine>,
    pub routing: BTreeMap<Kind, Route>,
    pub thresholds: Thresholds,
    pub money: MoneyGuard,
    pub meter: Metering,
    pub sandbox: Sandbox,
    pub guard: Guard,
    pub jobs: Jobs,
    pub wip: Wip,
    pub hostload: HostLoad,
    pub watchdog: Watchdog,
    pub patrol: Patrol,
    pub resume: Resume,
    pub best_of: BestOf,
    #[serde(rename = "lanes")]
    pub batons: Batons,
    pub inbox: Inbox,
    pub sessions: Sessions,
    pub context: ContextUse,
    /// By the main checkout's path, as the user wrote it. Each is merged over the top-level
    /// `land`, `ship`, `wt`, `database` and `test`, which hold for every project.
    pub projects: BTreeMap<PathBuf, Project>,
    land: Land,
    ship: Ship,
    wt: Worktrees,
    database: Database,
    test: Option<Template>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Claude {
    pub models: ClaudeModels,
    pub fast_kinds: Vec<Kind>,
    pub effort_by_kind: BTreeMap<Kind, String>,
    pub max_turns_by_profile: ByProfile<NonZeroU32>,
    pub timeout_s_by_profile: ByProfile<NonZeroU64>,
    /// Permission rules, as Claude writes them.
    pub deny: Vec<String>,
    pub extra_usage_allowed: ExtraUsage,
    pub unmetered: bool,
    pub stale_reading_max_age_s: u64,
    pub max_parallel: NonZeroU32,
    pub env: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ClaudeModels {
    pub default: String,
    pub fast: String,
}

/// One value for read-only jobs, and one for writing jobs.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ByProfile<T> {
    intel: T,
    code: T,
}

impl<T> ByProfile<T> {
    pub fn get(self, access: Access) -> T {
        match access {
            Access::Read => self.intel,
            Access::Write => self.code,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Codex {
    pub tier_by_kind: BTreeMap<Kind, String>,
    /// By tier. A tier with no model gets the CLI's own default, which never goes stale.
    pub models: BTreeMap<String, String>,
    pub efforts: BTreeMap<String, String>,
    pub network: bool,
    pub allow_credits: bool,
    pub unmetered: bool,
    pub preflight_max_age_s: u64,
    pub stale_reading_max_age_s: u64,
    pub binary_source: BinarySource,
    pub min_cli_version: Option<Version>,
    pub allow_older_env_bin: bool,
    pub exec_config: Vec<String>,
    pub timeout_s: NonZeroU64,
    pub max_parallel: NonZeroU32,
    pub env: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CommandEngine {
    pub command: Template,
    pub env: Vec<String>,
    pub timeout_s: NonZeroU64,
    pub max_parallel: NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Route {
    pub primary: EngineName,
    pub fallback: Option<EngineName>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Jobs {
    pub lock_wait_s: u64,
    pub archive_after_days: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Project {
    pub land: Land,
    pub ship: Ship,
    pub wt: Worktrees,
    pub database: Database,
    /// What `compare --test` runs.
    pub test: Option<Template>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Worktrees {
    pub root: Option<PathBuf>,
    pub install: Installing,
    /// The folders to copy from the main checkout. None means each `node_modules` that no install fills.
    pub deps_dirs: Option<Vec<PathBuf>>,
    pub link_roots: Vec<PathBuf>,
    pub preflight: Preflight,
    pub skip_lfs: bool,
    pub setup_command: Option<Template>,
    pub remove_command: Option<Template>,
    pub command_timeout_s: NonZeroU64,
    pub stale_days: f64,
    pub prune_min_age_s: f64,
    pub merged_min_age_s: f64,
    pub behind_max: usize,
}

/// Whether lanelog installs a worktree's dependencies from its lockfiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Installing {
    Auto,
    Off,
}

/// What to do with a writer whose worktree lacks its dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preflight {
    Refuse,
    Warn,
    Off,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Database {
    pub create_command: Option<Template>,
    pub drop_command: Option<Template>,
}

impl Codex {
    pub fn require_tier(&self, tier: &str) -> Result<()> {
        if self.efforts.contains_key(tier) || self.models.contains_key(tier) {
            return Ok(());
        }
        let tiers = self.efforts.keys().cloned().collect::<Vec<_>>().join(", ");
        Err(Code::Usage
            .because(format!("there is no tier {tier}"))
            .hint(format!("use one of {tiers}")))
    }
}

impl Project {
    fn check(&self) -> Result<()> {
        let Self { land, ship, wt, database, test } = self;
        let commands = [
            ("land.gate", &land.gate, &GATE_PLACEHOLDERS[..]),
            ("land.command", &land.command, &GATE_PLACEHOLDERS),
            ("ship.command", &ship.command, &SHIP_PLACEHOLDERS),
            ("ship.dry_run_command", &ship.dry_run_command, &SHIP_PLACEHOLDERS),
            ("test", test, &GATE_PLACEHOLDERS),
            ("wt.setup_command", &wt.setup_command, &DESK_PLACEHOLDERS),
            ("wt.remove_command", &wt.remove_command, &DESK_PLACEHOLDERS),
            ("database.create_command", &database.create_command, &DATABASE_PLACEHOLDERS),
            ("database.drop_command", &database.drop_command, &DATABASE_PLACEHOLDERS),
        ];
        for (key, command, known) in commands {
            command
                .iter()
                .try_for_each(|it| it.check(known))
                .map_err(|error| at_key(key, error))?;
        }
        if land.push && land.command.is_some() {
            let error =
                Code::BadConfig.because("it cannot be on while `land.command` does the landing");
            return Err(at_key("land.push", error.hint("have that command push, or unset it")));
        }
        let is_inside = |path: &PathBuf| {
            let mut parts =
                path.components().skip_while(|part| *part == Component::CurDir).peekable();
            parts.peek().is_some()
                && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        };
        wt.deps_dirs.iter().flatten().find(|path| !is_inside(path)).map_or(Ok(()), |path| {
            let error = Code::BadConfig
                .because(format!("`{}` is not a folder inside the checkout", path.display()));
            Err(at_key("wt.deps_dirs", error.hint("write it from the top, as in web/node_modules")))
        })
    }
}

impl Config {
    /// The settings of a project that has no entry in `projects`.
    pub fn any_project(&self) -> Project {
        Project {
            land: self.land.clone(),
            ship: self.ship.clone(),
            wt: self.wt.clone(),
            database: self.database.clone(),
            test: self.test.clone(),
        }
    }

    /// What a waiting job follows as it changes.
    pub fn take_limits(&mut self, current: Self) {
        (self.wip, self.hostload) = (current.wip, current.hostload);
        (self.thresholds, self.money) = (current.thresholds, current.money);
        (self.claude.unmetered, self.codex.unmetered) =
            (current.claude.unmetered, current.codex.unmetered);
        self.claude.extra_usage_allowed = current.claude.extra_usage_allowed;
        self.codex.allow_credits = current.codex.allow_credits;
    }

    pub fn is_declared_unmetered(&self, engine: &EngineName) -> bool {
        if *engine == EngineName::claude() { self.claude.unmetered } else { self.codex.unmetered }
    }

    /// The engine that a lane's `harness` or a seat's `vendor_harness` means.
    pub fn engine_for_harness(&self, harness: &str) -> Option<EngineName> {
        let (harness, names) = (harness.to_lowercase(), self.engine_names());
        let is_word =
            |name: &&EngineName| harness.split(['-', '_', ' ']).any(|word| word == name.as_str());
        names
            .iter()
            .find(|name| name.as_str() == harness)
            .or(names[..2].iter().find(is_word))
            .cloned()
    }

    pub fn engine_names(&self) -> Vec<EngineName> {
        [EngineName::claude(), EngineName::codex()]
            .into_iter()
            .chain(self.engines.keys().cloned())
            .collect()
    }

    pub fn slots_of(&self, engine: &EngineName) -> u32 {
        match engine.as_str() {
            EngineName::CLAUDE => self.claude.max_parallel.get(),
            EngineName::CODEX => self.codex.max_parallel.get(),
            _ => self.engines.get(engine).map_or(1, |it| it.max_parallel.get()),
        }
    }

    /// The rules that the types alone do not express.
    fn check(&self) -> Result<()> {
        for (name, engine) in &self.engines {
            if [EngineName::CLAUDE, EngineName::CODEX, EngineName::AUTO, EngineName::SPAWN]
                .contains(&name.as_str())
            {
                let error = Code::BadConfig
                    .because("that name is built in")
                    .hint("give the engine another name");
                return Err(at_key(&format!("engines.{name}"), error));
            }
            engine
                .command
                .check(&ENGINE_PLACEHOLDERS)
                .map_err(|error| at_key(&format!("engines.{name}.command"), error))?;
        }
        self.codex
            .exec_config
            .iter()
            .try_for_each(|it| usage::check_setting(it))
            .map_err(|error| at_key("codex.exec_config", error))?;
        self.check_trust()?;
        self.check_load()?;
        let known = self.engine_names();
        for (kind, route) in &self.routing {
            if let Some(name) =
                route.fallback.iter().chain([&route.primary]).find(|name| !known.contains(name))
            {
                let error = Code::BadConfig.because(format!("there is no engine {name}"));
                return Err(at_key(
                    &format!("routing.{kind}"),
                    error.hint(format!("add `engines.{name}.command` first")),
                ));
            }
        }
        if let Some(path) =
            self.projects.keys().find(|path| !path.has_root() && !path.starts_with("~"))
        {
            let error =
                Code::BadConfig.because(format!("{} is not an absolute path", path.display()));
            return Err(at_key("projects", error.hint("use the full path of the main checkout")));
        }
        self.projects.values().chain([&self.any_project()]).try_for_each(Project::check)
    }
}

fn at_key(key: &str, error: Error) -> Error {
    error.context(key)
}
