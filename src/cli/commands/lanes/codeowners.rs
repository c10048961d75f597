//! The `lanes codeowners` command.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{Page, plain};
use crate::error::{IoContext, Result};
use crate::platform::files;
use crate::platform::git::Located;
use crate::policy::lanes::{Policy, codeowners};

pub fn handle(text: &str) -> std::result::Result<String, &'static str> {
    if !codeowners::is_handle(text) {
        return Err("expected @user, @org/team or an e-mail address");
    }
    Ok(text.to_owned())
}

#[derive(Serialize)]
pub struct Codeowners {
    /// Whether the file is up to date, now that the command has run.
    pub ok: bool,
    path: PathBuf,
    written: bool,
    block: String,
}

/// Brings lanelog's block of CODEOWNERS up to date. With `only_check`, writes nothing.
pub fn update(
    policy: &Policy,
    located: &Located,
    default_owners: &[String],
    only_check: bool,
) -> Result<Codeowners> {
    let path = located.root.join(&policy.codeowners.path);
    let block = codeowners::block(policy, default_owners)?;
    let existing = files::if_present(std::fs::read_to_string(&path))
        .cannot("read", &path)?
        .unwrap_or_default();
    let merged = codeowners::merge(&existing, &block)?;
    let is_current = merged.replace('\r', "") == existing.replace('\r', "");
    let written = !is_current && !only_check;
    if written {
        files::write_shared(&path, merged.as_bytes())?;
    }
    Ok(Codeowners { ok: is_current || written, path, written, block })
}

impl Report for Codeowners {
    fn page(&self) -> Page {
        let path = self.path.display();
        let outcome = if self.written {
            format!("Wrote this block to {path}")
        } else if self.ok {
            format!("{path} is up to date")
        } else {
            format!("{path} is out of date; run `lanelog lanes codeowners`")
        };
        let mut page = Page::default();
        page.text("  ", &self.block);
        page.gap();
        page.line(plain(outcome));
        page
    }
}
