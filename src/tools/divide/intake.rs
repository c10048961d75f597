//! `intake`: finds out whether the work is written down, and whether it covers the product.

use super::{Workspace, sources};
use crate::error::Result;
use crate::events::Digest;
use crate::policy::backlog::coverage::{self, Feature, Flagged, Verdict};
use crate::policy::backlog::division::Places;
use crate::policy::backlog::{RawTicket, Settings, Ticket, Tracker};
use crate::runtime::home::to_json;

/// This file holds the digest of the backlog that a person last took as it was.
const ACCEPTED: &str = "accepted";

#[derive(Clone, Copy, Default)]
pub struct Answers {
    /// If true, the work goes on even though the backlog is not ready.
    pub take_as_is: bool,
    /// If true, an earlier `take_as_is` is forgotten.
    pub fresh: bool,
}

pub struct Intake {
    pub settings: Settings,
    pub tickets: Vec<Ticket>,
    /// Each entry has the paths of the ticket at the same index.
    pub places: Vec<Vec<String>>,
    /// True if the tracker may have more than the limit let through.
    pub is_cut_off: bool,
    /// This document lists the features.
    pub spec: Option<String>,
    pub features: Vec<Feature>,
    pub flagged: Vec<Flagged>,
    pub verdict: Verdict,
    pub is_taken_as_is: bool,
}

impl Intake {
    pub fn may_go_on(&self) -> bool {
        self.verdict == Verdict::Ready || self.is_taken_as_is
    }
}

/// Examines the backlog anew each time. Only a person's answer is remembered, for as long as the backlog is the same.
pub fn intake(workspace: &Workspace, answers: Answers) -> Result<Intake> {
    let settings = workspace.sources.load()?.backlog;
    sources::check_settings(workspace, &settings)?;
    let tickets = sources::read(workspace, &settings, None)?;
    let files = workspace.tracked_files()?;
    let known = Places::new(&files);
    let places: Vec<Vec<String>> = tickets.iter().map(|ticket| known.of(ticket)).collect();
    let (spec, features) = find_spec(workspace, &settings).unzip();
    let features = features.unwrap_or_default();
    let flagged = coverage::flags(&tickets, &places, &settings);
    let verdict = coverage::verdict(tickets.len(), features.len(), &flagged, &settings);

    let mut is_taken_as_is = false;
    if matches!(verdict, Verdict::CannotTell | Verdict::NeedsTidying) {
        let raw_tickets: Vec<&RawTicket> = tickets.iter().map(|ticket| &ticket.written).collect();
        let digest = Digest::of(to_json(&(raw_tickets, &features)).as_bytes()).to_string();
        let accepted = workspace.scratch(ACCEPTED);
        if answers.take_as_is {
            workspace.write(&accepted, &digest)?;
        }
        is_taken_as_is =
            answers.take_as_is || (!answers.fresh && workspace.read(&accepted) == Some(digest));
    }
    Ok(Intake {
        is_taken_as_is,
        is_cut_off: settings.tracker == Tracker::Forge && tickets.len() >= settings.limit,
        features: coverage::cover(&features, &tickets, &settings),
        settings,
        tickets,
        places,
        spec,
        flagged,
        verdict,
    })
}

/// Returns the path of the first document that lists features, and those features.
fn find_spec(workspace: &Workspace, settings: &Settings) -> Option<(String, Vec<String>)> {
    settings.spec_sources.iter().find_map(|path| {
        let features = coverage::features(&workspace.read(path)?, settings);
        (!features.is_empty()).then(|| (path.clone(), features))
    })
}
