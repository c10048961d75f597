//! Puts lanelog's hooks, its skill and other names for it in the user's own folders.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{Code, IoContext, Result};
use crate::events::Slug;
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;
use crate::platform::{child, files, paths};
use crate::policy::argv::quote;
use crate::policy::hooks::{Edit, Hook, Settings};

const SKILL: &str = include_str!("SKILL.md");
const ALIAS_MARK: &str = "# Written by `lanelog install --alias`.";

pub struct InstallOptions {
    pub settings: PathBuf,
    /// The hooks run this command.
    pub command: String,
    pub hooks: Vec<Hook>,
    pub status_line: bool,
    pub unhook: bool,
    pub skill: Option<PathBuf>,
    pub aliases: Vec<Slug>,
    pub bin_dir: PathBuf,
    /// If true, an alias may take the place of another program.
    pub replace: bool,
}

/// One file that is to be written.
pub struct Change {
    pub path: PathBuf,
    /// These are the present contents, or None if there is no such file.
    pub before: Option<Vec<u8>>,
    pub after: String,
    is_program: bool,
}

pub fn usual_command() -> String {
    format!("{} hook", program())
}

fn program() -> String {
    quote(&child::installed_program().to_string_lossy())
}

/// Returns the files that need to change, and writes nothing. Fails if any one of them cannot safely be changed.
pub fn plan(options: &InstallOptions, env: &Env) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if options.unhook || options.status_line || !options.hooks.is_empty() {
        changes.extend(settings_change(options)?);
    }
    if let Some(path) = options.skill.as_ref().map(|folder| folder.join("SKILL.md")) {
        changes.push(Change {
            before: read(&path)?,
            after: SKILL.to_owned(),
            path,
            is_program: false,
        });
    }
    for alias in &options.aliases {
        changes.push(alias_change(options, alias, env)?);
    }
    let cannot_run =
        |change: &Change| change.is_program && env.which(&change.path, Path::new("/")).is_none();
    changes.retain(|change| {
        change.before.as_deref() != Some(change.after.as_bytes()) || cannot_run(change)
    });
    Ok(changes)
}

fn settings_change(options: &InstallOptions) -> Result<Option<Change>> {
    let mut edits = Vec::new();
    if options.unhook {
        edits.push(Edit::RemoveAll);
    }
    edits.extend(options.hooks.iter().copied().map(Edit::Add));
    if options.status_line {
        edits.push(Edit::AddStatusLine);
    }
    let path = options.settings.clone();
    let before = read(&path)?;
    let after = Settings::parse(before.as_deref().unwrap_or_default(), &options.command)
        .and_then(|settings| settings.edited(&edits))
        .map_err(|error| error.context(path.display().to_string()))?;
    Ok(after.map(|after| Change { path, before, after, is_program: false }))
}

/// Returns how many entries of lanelog's each hook has, and whether the status line is lanelog's.
pub fn present(options: &InstallOptions) -> Result<(Vec<(Hook, usize)>, bool)> {
    let bytes = read(&options.settings)?.unwrap_or_default();
    let settings = Settings::parse(&bytes, &options.command)
        .map_err(|error| error.context(options.settings.display().to_string()))?;
    let counts = Hook::ALL.map(|hook| (hook, settings.count(hook)));
    Ok((counts.into(), settings.has_status_line()))
}

/// An alias is a script that runs lanelog.
fn alias_change(options: &InstallOptions, alias: &Slug, env: &Env) -> Result<Change> {
    let path = options.bin_dir.join(alias.as_str());
    if paths::real(&path).is_ok_and(|real| real == child::installed_program()) {
        return Err(Code::NotOurs
            .because(format!("{} is lanelog itself", path.display()))
            .hint("choose another name"));
    }
    if let Some(other) = env.which(alias.as_str(), Path::new("/"))
        && other != path
        && !options.replace
    {
        return Err(Code::NotOurs
            .because(format!("an alias named {alias} could hide {}", other.display()))
            .hint("choose another name, or pass --replace"));
    }
    let before = read(&path)?;
    if let Some(bytes) = &before
        && !String::from_utf8_lossy(bytes).contains(ALIAS_MARK)
        && !options.replace
    {
        return Err(Code::NotOurs
            .because(format!("{} is there already, and lanelog did not write it", path.display()))
            .hint("choose another name, or pass --replace, which keeps a backup"));
    }
    let after = format!("#!/bin/sh\n{ALIAS_MARK}\nexec {} \"$@\"\n", program());
    Ok(Change { path, before, after, is_program: true })
}

/// Returns None if there is no such file. Refuses a link, since it may lead into a repository of
/// dotfiles, which lanelog must not change unasked.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let Some(meta) = files::if_present(fs::symlink_metadata(path)).cannot("read", path)? else {
        return Ok(None);
    };
    let refuse = |why: &str, hint: &str| {
        Code::NotOurs.because(format!("{} {why}", path.display())).hint(hint)
    };
    if meta.is_symlink() {
        return Err(refuse(
            "is a symbolic link",
            "name the file that it leads to, with --settings for settings; or remove the link",
        ));
    }
    if !meta.is_file() || meta.len() > limits::CONFIG_BYTES as u64 {
        return Err(refuse("is not a file of at most 4 MiB", "move it aside, or name another"));
    }
    File::open(path)
        .and_then(|file| files::read_capped(file, limits::CONFIG_BYTES))
        .map(Some)
        .cannot("read", path)
}

impl Change {
    /// Writes the file. Returns the path of the backup, if there was a file to keep.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        let folder = files::parent(&self.path);
        fs::create_dir_all(folder).cannot("create", folder)?;
        let backup = if self.before.is_some() { Some(self.back_up()?) } else { None };
        files::rewrite(&self.path, self.after.as_bytes())?;
        if self.is_program {
            files::make_executable(&self.path)?;
        }
        Ok(backup)
    }

    fn back_up(&self) -> Result<PathBuf> {
        let stem = format!("{}.lanelog-{}", self.path.display(), Timestamp::now().compact());
        let mut names = (1..).map(|n| PathBuf::from(format!("{stem}-{n}.bak")));
        let backup = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        fs::copy(&self.path, &backup).cannot("write", &backup)?;
        let copy = File::options().append(true).open(&backup).cannot("write", &backup)?;
        copy.sync_all().cannot("write", &backup)?;
        Ok(backup)
    }
}
