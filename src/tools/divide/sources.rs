//! Reads tickets from GitHub or from a folder.

use std::collections::BTreeSet;

use super::{Workspace, github};
use crate::error::{IoContext, Result};
use crate::platform::files;
use crate::platform::gh::Issue;
use crate::policy::backlog::{Settings, Ticket, Tracker, Written};

impl From<Issue> for Written {
    fn from(Issue { number, title, body, labels, url }: Issue) -> Self {
        Self {
            number,
            title,
            body: body.unwrap_or_default(),
            labels: labels.into_iter().map(|it| it.name).collect(),
            source: url,
        }
    }
}

/// All of them, or the one with that number. They come in the order of their numbers.
pub(super) fn read(
    workspace: &Workspace,
    settings: &Settings,
    only: Option<u64>,
) -> Result<Vec<Ticket>> {
    let mut written: Vec<Written> = match (&settings.tracker, only) {
        (Tracker::None, _) => Vec::new(),
        (Tracker::Folder(folder), _) => in_folder(workspace, folder)?,
        (Tracker::GitHub, Some(number)) => vec![workspace.gh(settings)?.issue(number)?.into()],
        (Tracker::GitHub, None) => workspace
            .gh(settings)?
            .issues(settings.state, settings.limit)?
            .into_iter()
            .map(Written::from)
            .collect(),
    };
    written.retain(|it| only.is_none_or(|number| it.number == number));
    written.sort_by_key(|it| it.number);
    let mut tickets: Vec<Ticket> =
        written.into_iter().map(|it| Ticket::read(it, settings)).collect();
    if settings.reads_board && settings.tracker == Tracker::GitHub {
        for card in github::cards(workspace, settings)? {
            let its =
                tickets.iter_mut().filter(|it| Some(it.written.number) == card.content.number);
            its.for_each(|ticket| ticket.follow_card(card.lane.as_deref(), card.seat.as_deref()));
        }
    }
    Ok(tickets)
}

/// A file whose name starts with no number gets one after the highest.
fn in_folder(workspace: &Workspace, folder: &str) -> Result<Vec<Written>> {
    let dir = workspace.place(folder)?;
    let entries = files::if_present(std::fs::read_dir(&dir))
        .cannot("list", &dir)?
        .into_iter()
        .flatten()
        .flatten();
    let is_ticket =
        |name: &String| name.ends_with(".md") && !name.eq_ignore_ascii_case("readme.md");
    let names: BTreeSet<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(is_ticket)
        .collect();
    let (mut spare, mut taken) =
        (names.iter().filter_map(|it| Written::number_in(it)).max().unwrap_or(0), BTreeSet::new());
    let ticket = |name: &String| {
        let (path, own) = (
            format!("{folder}/{name}"),
            Written::number_in(name).filter(|number| taken.insert(*number)),
        );
        spare = spare.saturating_add(own.is_none().into());
        Written::from_file(&path, own.unwrap_or(spare), &workspace.read(&path)?)
    };
    Ok(names.iter().filter_map(ticket).collect())
}
