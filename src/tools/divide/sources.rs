//! Reads tickets from the forge or from a folder.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Workspace, github};
use crate::error::{Code, IoContext, Result};
use crate::platform::files;
use crate::platform::forge::{self, Address};
use crate::policy::backlog::{RawTicket, Repository, Settings, Ticket, Tracker};
use crate::policy::config::Config;
use crate::runtime::Home;
use crate::runtime::settings::ConfigFile;

impl From<forge::Ticket> for RawTicket {
    fn from(forge::Ticket { number, title, body, labels, url, author, .. }: forge::Ticket) -> Self {
        Self { number, title, body, labels, source: url, author, ..Self::default() }
    }
}

/// Returns the ticket with this number, unless it is no work to start.
fn open_ticket(workspace: &Workspace, settings: &Settings, number: u64) -> Result<RawTicket> {
    let ticket = workspace.forge(settings)?.ticket(number)?;
    let why = if ticket.is_pull_request {
        format!("{number} is a pull request, and not a ticket")
    } else if !ticket.is_open {
        format!("the ticket {number} is closed")
    } else {
        return Ok(ticket.into());
    };
    Err(Code::NotFound.because(why).hint("`lanelog intake --json` lists the open tickets"))
}

/// Returns every ticket in the order of their numbers, or else the `only` one that is asked for.
pub(super) fn read(
    workspace: &Workspace,
    settings: &Settings,
    only: Option<u64>,
) -> Result<Vec<Ticket>> {
    let mut written: Vec<RawTicket> = match (&settings.tracker, only) {
        (Tracker::None, _) => Vec::new(),
        (Tracker::Folder(folder), _) => in_folder(workspace, folder, only)?,
        (Tracker::Forge, Some(number)) => vec![open_ticket(workspace, settings, number)?],
        (Tracker::Forge, None) => workspace
            .forge(settings)?
            .tickets(settings.state, settings.limit)?
            .into_iter()
            .map(RawTicket::from)
            .collect(),
    };
    written.retain(|raw| only.is_none_or(|number| raw.number == number));
    written.sort_by_key(|raw| raw.number);
    let repository = repository(workspace, &written)?;
    let mut tickets: Vec<Ticket> =
        written.into_iter().map(|raw| Ticket::read(raw, settings, &repository)).collect();
    if settings.reads_board && settings.tracker == Tracker::Forge {
        for card in github::cards(workspace, settings)? {
            let is_on_card = |ticket: &&mut Ticket| {
                Some(ticket.written.number) == card.content.as_ref().and_then(|it| it.number)
            };
            if let Some(ticket) = tickets.iter_mut().find(is_on_card) {
                ticket.follow_card(card.lane.as_deref(), card.seat.as_deref());
            }
        }
    }
    Ok(tickets)
}

/// The repository's addresses are the one that its tickets are at, and those of its remotes.
fn repository(workspace: &Workspace, tickets: &[RawTicket]) -> Result<Repository> {
    let mut urls = Vec::new();
    if let Some((url, _)) = tickets.first().and_then(|ticket| ticket.source.rsplit_once("/issues/"))
    {
        urls.push(url.trim_end_matches("/-").to_owned());
    }
    for remote in workspace.repo.remotes()? {
        urls.extend(workspace.repo.urls_of(&remote)?);
    }
    let addresses = urls.iter().filter_map(|url| Address::of(url));
    Ok(Repository {
        addresses: addresses.map(|it| format!("{}/{}", it.origin, it.path)).collect(),
        files: workspace.tracked_files()?.into_iter().collect(),
    })
}

/// Refuses settings by which the backlog cannot be divided. With no home, only the usual engines are known.
pub(super) fn check_settings(workspace: &Workspace, settings: &Settings) -> Result<()> {
    let root = &workspace.checkout.path;
    let config = match Home::find(workspace.env, root) {
        Ok(home) if settings.advisor.is_some() => {
            ConfigFile::find(workspace.env, root, &home).load()?.1
        }
        _ => Config::default(),
    };
    settings.check(&config.known_engines())
}

/// A file whose name starts with no number, or with one that is taken, gets a number after the highest.
fn in_folder(workspace: &Workspace, folder: &str, only: Option<u64>) -> Result<Vec<RawTicket>> {
    let names = ticket_file_names(&workspace.full_path(folder)?)?;
    let mut highest = names.iter().filter_map(|name| RawTicket::number_in(name)).max().unwrap_or(0);
    let mut taken = BTreeSet::new();
    let mut tickets = Vec::new();
    for name in names {
        let number = match RawTicket::number_in(&name) {
            Some(own) if taken.insert(own) => own,
            _ => {
                highest = highest.saturating_add(1);
                highest
            }
        };
        if only.is_some_and(|wanted| wanted != number) {
            continue;
        }
        let path = format!("{folder}/{name}");
        let Some(text) = workspace.read(&path) else { continue };
        // Such a file, which is most likely UTF-16, would seem to name no paths.
        if text.contains('\0') {
            return Err(Code::BadBrief
                .because(format!("{path} is not UTF-8 text"))
                .hint("save it as UTF-8"));
        }
        tickets.extend(RawTicket::from_file(&path, number, &text));
    }
    Ok(tickets)
}

/// Returns the names in order. A folder that does not exist has no tickets.
fn ticket_file_names(folder: &Path) -> Result<BTreeSet<String>> {
    let entries = files::if_present(std::fs::read_dir(folder)).cannot("list", folder)?;
    let names = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(names
        .filter(|name| name.ends_with(".md") && !name.eq_ignore_ascii_case("readme.md"))
        .collect())
}
