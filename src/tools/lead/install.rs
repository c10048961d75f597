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
use crate::policy::hooks::{Hook, Settings};

const SKILL: &str = include_str!("SKILL.md");
const SHIM_MARK: &str = "# Written by `lanelog install --alias`.";

pub struct InstallOptions {
    pub settings: PathBuf,
    /// What the hooks run.
    pub command: String,
    pub hooks: Vec<Hook>,
    pub status_line: bool,
    pub unhook: bool,
    pub skill: Option<PathBuf>,
    pub aliases: Vec<Slug>,
    pub bin_dir: PathBuf,
    /// Whether an alias may take the place of another program.
    pub replace: bool,
}

/// One file that is not as it should be.
pub struct Change {
    pub path: PathBuf,
    /// None if there is no such file.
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

/// Writes nothing, and refuses all if any one file is unfit.
pub fn plan(options: &InstallOptions, env: &Env) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if options.unhook || options.status_line || !options.hooks.is_empty() {
        changes.extend(settings(options)?);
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
        changes.push(shim(options, alias, env)?);
    }
    let cannot_run =
        |change: &Change| change.is_program && env.which(&change.path, Path::new("/")).is_none();
    changes.retain(|change| {
        change.before.as_deref() != Some(change.after.as_bytes()) || cannot_run(change)
    });
    Ok(changes)
}

fn with_settings<T>(
    options: &InstallOptions,
    bytes: Option<&[u8]>,
    act: impl FnOnce(&mut Settings) -> Result<T>,
) -> Result<T> {
    let text = str::from_utf8(bytes.unwrap_or_default())
        .map_err(|_| Code::NotOurs.because("it is not UTF-8 text").hint("save it as UTF-8"));
    let done = text.and_then(|text| act(&mut Settings::parse(text, &options.command)?));
    done.map_err(|error| error.context(options.settings.display().to_string()))
}

fn settings(options: &InstallOptions) -> Result<Option<Change>> {
    let before = read(&options.settings)?;
    let after = with_settings(options, before.as_deref(), |settings| {
        if options.unhook {
            Hook::ALL.into_iter().for_each(|hook| settings.remove(hook));
            settings.remove_status_line();
        }
        options.hooks.iter().for_each(|hook| settings.add(*hook));
        if options.status_line {
            settings.add_status_line()?;
        }
        settings.render()
    })?;
    Ok(after.map(|after| Change {
        path: options.settings.clone(),
        before,
        after,
        is_program: false,
    }))
}

/// How many entries of ours each hook has, and whether the status line is ours.
pub fn present(options: &InstallOptions) -> Result<(Vec<(Hook, usize)>, bool)> {
    with_settings(options, read(&options.settings)?.as_deref(), |settings| {
        Ok((Hook::ALL.map(|hook| (hook, settings.count(hook))).into(), settings.has_status_line()))
    })
}

fn shim(options: &InstallOptions, alias: &Slug, env: &Env) -> Result<Change> {
    let path = options.bin_dir.join(alias.as_str());
    if paths::real(&path).is_ok_and(|it| it == child::installed_program()) {
        return Err(Code::NotOurs
            .because(format!("{} is lanelog itself", path.display()))
            .hint("choose another name"));
    }
    if let Some(other) =
        env.which(alias.as_str(), Path::new("/")).filter(|it| *it != path && !options.replace)
    {
        let error =
            Code::NotOurs.because(format!("an alias named {alias} could hide {}", other.display()));
        return Err(error.hint("choose another name, or pass --replace"));
    }
    let before = read(&path)?;
    if before.as_ref().is_some_and(|bytes| !String::from_utf8_lossy(bytes).contains(SHIM_MARK))
        && !options.replace
    {
        let error = Code::NotOurs
            .because(format!("{} is there already, and lanelog did not write it", path.display()));
        return Err(error.hint("choose another name, or pass --replace, which keeps a backup"));
    }
    Ok(Change {
        path,
        before,
        after: format!("#!/bin/sh\n{SHIM_MARK}\nexec {} \"$@\"\n", program()),
        is_program: true,
    })
}

/// A link may lead into a repository of dotfiles, which is not ours to change unasked.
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
    } else if !meta.is_file() || meta.len() > limits::CONFIG_BYTES as u64 {
        return Err(refuse("is not a file of at most 4 MiB", "move it aside, or name another"));
    }
    File::open(path)
        .and_then(|file| files::read_capped(file, limits::CONFIG_BYTES))
        .map(Some)
        .cannot("read", path)
}

impl Change {
    /// Returns the backup, if there was a file to keep.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        let folder = files::parent(&self.path);
        fs::create_dir_all(folder).cannot("create", folder)?;
        let backup = self.before.as_ref().map(|_| self.back_up()).transpose()?;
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
        fs::copy(&self.path, &backup)
            .and_then(|_| File::options().append(true).open(&backup)?.sync_all())
            .cannot("write", &backup)?;
        Ok(backup)
    }
}
