//! `config show`, `set` and `schema`.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{DIM, Page, plain, styled};
use crate::error::{Code, Error, Exit, Result};
use crate::platform::git::Located;
use crate::policy::config::is_project_key;
use crate::policy::schema::Schema;
use crate::runtime::{Caller, settings};
use crate::tools::set_key;

/// Show or change your settings
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog config set land.gate \"make check\"")]
pub enum Command {
    /// Show the settings in force here: yours, merged over the defaults
    #[command(after_help = "Examples:\n  lanelog config show\n  lanelog config show land")]
    Show {
        /// Only this key or section
        key: Option<String>,
    },
    /// Set one key; `land.*` and `wt.*` are set for the current project
    #[command(after_help = "Examples:
  lanelog config set land.gate \"make check\"
  lanelog config set engines.aider.command \"aider --yes-always --message-file {brief}\"
  lanelog config set land.gate null")]
    Set {
        /// Such as `land.gate` or `claude.max_parallel`
        key: String,
        /// JSON, text or a command line, as the key needs; `null` removes the key
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// Set a project key for every project
        #[arg(long)]
        global: bool,
    },
    /// Print the JSON Schema of a file that you write, or of the ledger's events
    #[command(after_help = "Example:\n  lanelog config schema lanes")]
    Schema {
        #[arg(default_value = "user")]
        file: Schema,
    },
}

pub fn config(command: &Command, caller: &Caller, out: &mut Output) -> Result<Exit> {
    match command {
        Command::Schema { file } => out.report(&SchemaView(file.json()), Exit::Ok),
        Command::Show { key } => out.report(&show(caller, key.as_deref())?, Exit::Ok),
        Command::Set { key, value, global } => {
            out.report(&set(caller, key, value, *global)?, Exit::Ok)
        }
    }
}

#[derive(Serialize)]
struct SchemaView(Value);

impl Report for SchemaView {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.text("", &format!("{:#}", self.0));
        page
    }
}

#[derive(Serialize)]
struct Settings {
    path: PathBuf,
    home: PathBuf,
    project: Option<PathBuf>,
    config: Value,
    /// Keys that are set and have no effect.
    inert: Vec<String>,
    #[serde(skip)]
    key: String,
}

fn show(caller: &Caller, key: Option<&str>) -> Result<Settings> {
    let (document, typed) = caller.config_file.load()?;
    let project = Located::from_dir(&caller.cwd).ok().map(|located| located.root);
    let entry = project
        .as_deref()
        .map_or(Ok(None), |root| settings::entry_for(&typed, root, &caller.env))?;
    let merged = document.in_force(entry.and_then(|(key, _)| key.to_str()));
    let config = key.map_or(Some(&merged), |key| {
        key.split('.').try_fold(&merged, |section, name| section.get(name))
    });
    let key = key.unwrap_or_default().to_owned();
    let config = config.cloned().ok_or_else(|| {
        Code::NotFound.because(format!("there is no key `{key}`")).hint("lanelog config show")
    })?;
    let (path, home) = (caller.config_file.path().to_owned(), caller.home.path().to_owned());
    Ok(Settings { path, home, project, config, inert: document.inert_keys()?, key })
}

impl Report for Settings {
    fn page(&self) -> Page {
        let mut page = Page::default();
        if self.key.is_empty() {
            page.line(styled(DIM, format!("# {}", self.path.display())));
            self.project.iter().for_each(|root| {
                page.line(styled(
                    DIM,
                    format!("# land.* and wt.* as they apply to {}", root.display()),
                ))
            });
        }
        list(&mut page, &self.key, &self.config, &self.inert);
        page
    }
}

/// One line for each value, under the key that `config set` takes.
fn list(page: &mut Page, key: &str, value: &Value, inert: &[String]) {
    let no_effect = inert.iter().any(|inert| inert == key);
    match value.as_object().filter(|section| !section.is_empty() && !no_effect) {
        Some(section) => {
            section.iter().for_each(|(name, value)| {
                list(page, format!("{key}.{name}").trim_start_matches('.'), value, inert)
            });
        }
        None => page.line(
            plain(format!("{key} = {value}"))
                .styled(DIM, if no_effect { "  # has no effect" } else { "" }),
        ),
    }
}

#[derive(Serialize)]
struct Changed {
    path: PathBuf,
    project: Option<PathBuf>,
    key: String,
    value: Value,
}

fn set(caller: &Caller, key: &str, typed: &str, global: bool) -> Result<Changed> {
    let locate = || Located::from_dir(&caller.cwd).map(|located| located.root);
    let or_global = |error: Error| {
        error.hint(format!("`{key}` is set per project: go to one, or pass --global"))
    };
    let project = (is_project_key(key) && !global).then(locate).transpose().map_err(or_global)?;
    let value = set_key::set(caller, project.as_deref(), key, typed)?;
    if caller.config_file.load()?.0.inert_keys()?.iter().any(|inert| key.starts_with(inert)) {
        output::warn(&format!("`{key}` is stored, but has no effect in this lanelog"));
    }
    Ok(Changed { path: caller.config_file.path().to_owned(), project, key: key.to_owned(), value })
}

impl Report for Changed {
    fn page(&self) -> Page {
        let line = if self.value.is_null() {
            plain(format!("{} is unset", self.key))
        } else {
            plain(format!("{} = {}", self.key, self.value))
        };
        line.styled(
            DIM,
            self.project
                .as_ref()
                .map(|root| format!("  # for {}", root.display()))
                .unwrap_or_default(),
        )
        .into()
    }
}
