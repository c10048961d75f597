//! The `restore` command.

use serde::Serialize;

use super::show;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BOLD, DIM, Page, plain};
use crate::cli::{open, open_for_work};
use crate::error::{Exit, Result};
use crate::events::{DeskId, Slug};
use crate::runtime::Caller;
use crate::workflows::restore;

/// Bring back a desk that was removed, with its commits, edits and env files
///
/// It gets a new id and new ports. With no name, this lists the desks that are saved.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanelog restore\n  lanelog restore coupon")]
pub struct Args {
    /// The task's name, or the desk's old id
    #[arg(value_name = "DESK")]
    desk: Option<String>,
    /// Bring it back under another name
    #[arg(long, value_name = "NAME", requires = "desk")]
    name: Option<Slug>,
}

#[derive(Serialize)]
struct SavedDesks {
    saved: Vec<SavedDesk>,
}

impl Report for SavedDesks {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for desk in &self.saved {
            page.line(
                plain(desk.id)
                    .plain("  ")
                    .styled(BOLD, &desk.name)
                    .styled(DIM, format!("  {}", desk.r#ref)),
            );
        }
        if page.is_empty() { plain("No desk of this repository is saved.").into() } else { page }
    }
}

#[derive(Serialize)]
struct SavedDesk {
    name: Slug,
    id: DeskId,
    r#ref: String,
}

pub fn restore(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let Some(name) = &args.desk else {
        let saved = restore::restorable(&open(caller)?)?.into_iter();
        let saved = saved.map(|(name, id, r#ref)| SavedDesk { name, id, r#ref }).collect();
        return out.report(&SavedDesks { saved }, Exit::Ok);
    };
    let (mut ctx, spinner) = open_for_work(caller)?;
    let id = restore::restore(&mut ctx, name, args.name)?;
    drop(spinner);
    show(&ctx, &id, out)
}
