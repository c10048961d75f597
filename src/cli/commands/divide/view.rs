//! What `divide` prints: the lanes, the tickets in each, and the tickets that fit no single lane.

use serde::Serialize;

use crate::cli::commands::intake::{IntakeView, LISTED};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, Line, NOTE, Page, plain, styled};
use crate::cli::ui::views::lanes::LaneSummary;
use crate::cli::ui::views::listing::capped;
use crate::cli::ui::words::{self, count};
use crate::events::LaneName;
use crate::policy::backlog::division::Placed;
use crate::tools::divide::draft::Division;

#[derive(Serialize)]
pub struct DivisionView {
    confirmed: bool,
    path: String,
    kept: bool,
    saved_as: Option<String>,
    lanes: Vec<LaneSummary>,
    zones: Vec<LaneName>,
    tickets: Vec<Placed>,
    collisions: Vec<u64>,
    suggestions: usize,
}

impl DivisionView {
    pub fn new(division: Division, confirmed: bool) -> Self {
        let Division { path, is_kept, saved_as, policy, tickets, suggestions } = division;
        let colliding = tickets.iter().filter(|ticket| ticket.collides());
        Self {
            confirmed,
            path,
            kept: is_kept,
            saved_as,
            lanes: LaneSummary::all(&policy),
            zones: policy.zones.iter().map(|zone| zone.name.clone()).collect(),
            collisions: colliding.map(|placed| placed.ticket).collect(),
            tickets,
            suggestions,
        }
    }

    /// Lists the tickets that `is_wanted` picks, as in `#1 #4`.
    fn numbers(&self, is_wanted: impl Fn(&Placed) -> bool) -> String {
        words::join(self.tickets.iter().filter(|ticket| is_wanted(ticket)).map(number), " ")
    }
}

fn number(placed: &Placed) -> String {
    format!("#{}", placed.ticket)
}

fn collision_row(ticket: &Placed) -> Vec<Line> {
    let mut reasons = Vec::new();
    if ticket.lanes.len() > 1 {
        reasons.push(format!("needs {}", words::join(&ticket.lanes, " and ")));
    }
    if !ticket.blocked.is_empty() {
        reasons.push(format!("no lane has {}", ticket.blocked.join(", ")));
    }
    vec![styled(BOLD, number(ticket)), styled(NOTE, reasons.join("; "))]
}

impl Report for DivisionView {
    fn page(&self) -> Page {
        let verb = if self.kept { "Kept the draft in" } else { "Wrote" };
        let mut page = Page::from(plain(format!(
            "{verb} {}: {} and {}.",
            self.path,
            count(self.lanes.len(), "lane"),
            count(self.zones.len(), "shared zone")
        )));
        let lane_row = |lane: &LaneSummary| {
            let tickets =
                self.numbers(|ticket| !ticket.collides() && ticket.lanes.contains(&lane.name));
            vec![styled(BOLD, &lane.name), plain(tickets)]
        };
        page.table("  ", self.lanes.iter().map(lane_row).collect());

        let colliding = self.tickets.iter().filter(|ticket| ticket.collides());
        page.section("Collisions", capped(colliding.map(collision_row).collect(), LISTED));

        let mut ignored = Vec::new();
        for ticket in &self.tickets {
            for line in &ticket.ignored {
                ignored.push(vec![styled(BOLD, number(ticket)), plain(line)]);
            }
        }
        page.section("Lines under `Paths` that are not paths", capped(ignored, LISTED));

        let mut vague = Vec::new();
        let without_paths = self.numbers(|ticket| ticket.paths.is_empty());
        if !without_paths.is_empty() {
            vague.push(vec![plain(without_paths)]);
        }
        if self.suggestions > 0 {
            let guesses = count(self.suggestions, "guessed lane");
            vague.push(vec![plain(format!("{guesses} switched off in the draft"))]);
        }
        page.section("Tickets with no paths", vague);

        page.gap();
        if let Some(saved) = &self.saved_as {
            page.labelled(NOTE, "note", &format!("the old file is kept as {saved}"));
        }
        let next = if self.confirmed {
            "commit the lane file, then: lanelog go --ticket N"
        } else {
            "edit the draft, then: lanelog divide --confirm"
        };
        page.labelled(BUSY, "next", next);
        page
    }
}

/// How ready the tickets are and, if they are ready, the draft that was made from them.
#[derive(Serialize)]
pub struct Guided {
    pub intake: IntakeView,
    pub division: Option<DivisionView>,
}

impl Report for Guided {
    fn page(&self) -> Page {
        let mut page = self.intake.page();
        if let Some(division) = &self.division {
            page.gap();
            page.append(division.page());
        }
        page
    }
}
