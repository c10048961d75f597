//! The `install` command, which edits the settings of the user's own Claude Code.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use similar::TextDiff;

use crate::cli::ui::input::said;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, NOTE, PLAIN, Page, plain, styled};
use crate::engines;
use crate::error::{Code, Exit, Result};
use crate::events::{Slug, Text};
use crate::policy::hooks::Hook;
use crate::runtime::Caller;
use crate::tools::lead::install::{self, Change, InstallOptions};

/// Add lanelog's advisory hooks to Claude Code, and teach an agent to lead
///
/// With no flag it adds the usage hook. It only shows a diff until you pass --yes, and keeps a backup.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog install
  lanelog install --hook --precompact --lane-state --statusline --yes
  lanelog install --skill ~/.claude/skills/lanelog --yes")]
pub struct Args {
    /// Tell a session when a subscription is running out
    #[arg(long)]
    hook: bool,
    /// Checkpoint a session's batons before it is compacted
    #[arg(long)]
    precompact: bool,
    /// Tell `sessions` when one is idle or needs you
    #[arg(long)]
    lane_state: bool,
    /// Feed Claude's meter from its status line; one that you have stays
    #[arg(long)]
    statusline: bool,
    /// Write SKILL.md into this folder
    #[arg(long, value_name = "DIR")]
    skill: Option<PathBuf>,
    /// Make other names for the command
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    alias: Vec<Slug>,
    /// Where those go
    #[arg(long, value_name = "DIR", default_value = "~/.local/bin")]
    bin_dir: PathBuf,
    /// Let an alias take the place of a file that lanelog did not write
    #[arg(long, requires = "alias")]
    replace: bool,
    /// Take lanelog's hooks and status line out again
    #[arg(long, conflicts_with_all = ["hook", "precompact", "lane_state", "statusline"])]
    unhook: bool,
    /// Have the hooks run this, in place of `lanelog hook`
    #[arg(long, value_name = "COMMAND", value_parser = hook_command)]
    hook_command: Option<String>,
    /// Claude's settings [default: LANELOG_SETTINGS_PATH, else its own settings.json]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Only report, and exit 5 unless all that is asked for is in place
    #[arg(long, conflicts_with_all = ["yes", "unhook"])]
    check: bool,
    /// Make the changes
    #[arg(long)]
    yes: bool,
}

fn hook_command(text: &str) -> std::result::Result<String, &'static str> {
    if shlex::split(text).is_none_or(|words| words.is_empty()) {
        return Err("a shell could not read that");
    }
    said(text)
}

impl Args {
    fn options(&self, Caller { env, cwd, .. }: &Caller) -> Result<InstallOptions> {
        let place = |path: &PathBuf| cwd.join(env.expand_tilde(path));
        let named = self.settings.clone().or(env.path("LANELOG_SETTINGS_PATH"));
        let usual = engines::claude::home(env).map(|home| home.join("settings.json"));
        let Some(settings) = named.or(usual) else {
            return Err(Code::Usage
                .because("HOME is not set")
                .hint("name the file with --settings"));
        };
        let asks_for_more = self.precompact
            || self.lane_state
            || self.statusline
            || self.unhook
            || self.skill.is_some()
            || !self.alias.is_empty();
        let is_asked_for = |hook: &Hook| match hook {
            Hook::UserPromptSubmit => self.hook || !asks_for_more,
            Hook::PreCompact => self.precompact,
            Hook::Notification | Hook::Stop => self.lane_state,
        };
        Ok(InstallOptions {
            settings: place(&settings),
            command: self.hook_command.clone().unwrap_or_else(install::usual_command),
            hooks: Hook::ALL.into_iter().filter(is_asked_for).collect(),
            status_line: self.statusline,
            unhook: self.unhook,
            skill: self.skill.as_ref().map(place),
            aliases: self.alias.clone(),
            bin_dir: place(&self.bin_dir),
            replace: self.replace || self.check,
        })
    }
}

#[derive(Serialize)]
struct FileView {
    path: PathBuf,
    diff: String,
    backup: Option<PathBuf>,
}

#[derive(Serialize)]
struct Installed {
    applied: bool,
    changes: Vec<FileView>,
    /// A line for the user to add to Codex's config.toml, which lanelog never edits.
    codex_notify: Option<String>,
}

pub fn install(args: &Args, caller: &Caller, out: &mut Output) -> Result<Exit> {
    let options = args.options(caller)?;
    let changes = install::plan(&options, &caller.env)?;
    if args.check {
        let (hooks, status_line) = install::present(&options)?;
        let outdated: Vec<PathBuf> = changes.into_iter().map(|change| change.path).collect();
        let hooks = hooks.into_iter().map(|(hook, count)| (hook.to_string(), count)).collect();
        let checked = Checked {
            ok: outdated.is_empty(),
            settings: options.settings,
            hooks,
            status_line,
            outdated,
        };
        return out.report(&checked, if checked.ok { Exit::Ok } else { Exit::Failed });
    }
    let mut files = Vec::new();
    for change in changes {
        let backup = if args.yes { change.apply()? } else { None };
        files.push(FileView { diff: diff(&change), path: change.path, backup });
    }
    let mut codex_notify = None;
    if args.lane_state
        && let Some(words) = shlex::split(&options.command)
    {
        codex_notify = Some(format!("notify = {}", serde_json::json!(words)));
    }
    out.report(&Installed { applied: args.yes, changes: files, codex_notify }, Exit::Ok)
}

fn diff(change: &Change) -> String {
    let before = String::from_utf8_lossy(change.before.as_deref().unwrap_or_default());
    let name = change.path.to_string_lossy();
    let old_name = if change.before.is_some() { &*name } else { "/dev/null" };
    let diff = TextDiff::from_lines(&*before, &*change.after);
    Text::whole(&diff.unified_diff().header(old_name, &name).to_string()).to_string()
}

impl Report for Installed {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for FileView { path, diff, backup } in &self.changes {
            if self.applied {
                page.line(styled(GOOD, "wrote ").plain(path.display()));
                if let Some(backup) = backup {
                    page.field("backup", plain(backup.display()));
                }
                continue;
            }
            for line in diff.lines() {
                let style = match line.chars().next() {
                    Some('+') => GOOD,
                    Some('-') => BAD,
                    Some('@') => DIM,
                    _ => PLAIN,
                };
                page.line(styled(style, line));
            }
            page.gap();
        }
        if self.changes.is_empty() {
            page.line(plain("Nothing to change."));
        } else if !self.applied {
            page.labelled(BUSY, "next", "nothing was written; run it again with --yes");
        }
        if let Some(line) = &self.codex_notify {
            let advice = format!("add this to the top of its config.toml yourself:\n{line}");
            page.labelled(NOTE, "codex", &advice);
        }
        page
    }
}

#[derive(Serialize)]
struct Checked {
    ok: bool,
    settings: PathBuf,
    /// How many entries of lanelog's each hook has.
    #[serde(serialize_with = "as_map")]
    hooks: Vec<(String, usize)>,
    status_line: bool,
    /// The files that `--yes` would change.
    outdated: Vec<PathBuf>,
}

fn as_map<S: Serializer>(
    pairs: &[(String, usize)],
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().cloned())
}

impl Report for Checked {
    fn page(&self) -> Page {
        let mut page = Page::from(plain(self.settings.display()));
        let counts = self.hooks.iter().map(|(hook, count)| (hook.as_str(), *count));
        let row = |(name, count)| match count {
            0 => vec![plain(name), styled(DIM, "not installed")],
            1 => vec![plain(name), styled(GOOD, "installed")],
            _ => vec![plain(name), styled(BAD, format!("installed {count} times"))],
        };
        page.table(
            "  ",
            counts.chain([("statusLine", usize::from(self.status_line))]).map(row).collect(),
        );
        for path in &self.outdated {
            page.labelled(
                BAD,
                "problem",
                &format!("{} is not as `install` would leave it", path.display()),
            );
        }
        if !self.ok {
            page.labelled(BUSY, "next", "run it without --check to see the diff");
        }
        page
    }
}
