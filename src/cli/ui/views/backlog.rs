//! The backlog: whether it is ready, how it divides, and its board on GitHub.

use serde::Serialize;

use super::fit::LaneSummary;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words::count;
use crate::events::{LaneName, Text};
use crate::platform::gh::Card;
use crate::policy::backlog::Tracker;
use crate::policy::backlog::coverage::{Feature, Flag, Flagged, Verdict};
use crate::policy::backlog::division::Placed;
use crate::tools::divide::draft::Division;
use crate::tools::divide::github::Mirrored;
use crate::tools::divide::intake::Intake;

/// Of a list, the most rows that a page shows.
const LISTED: usize = 15;

fn capped(mut rows: Vec<Vec<Line>>) -> Vec<Vec<Line>> {
    let more = rows.drain(rows.len().min(LISTED)..).count();
    rows.extend(
        (more > 0).then(|| vec![styled(DIM, format!("and {more} more; --json lists them all"))]),
    );
    rows
}

#[derive(Serialize)]
struct Listed {
    ticket: u64,
    title: Text,
}

#[derive(Serialize)]
pub struct IntakeView {
    ok: bool,
    verdict: Verdict,
    taken_as_is: bool,
    source: String,
    tickets: Vec<Listed>,
    cut_off: bool,
    spec: Option<String>,
    features: Vec<Feature>,
    flags: Vec<Flagged>,
    #[serde(skip)]
    next: Option<String>,
}

impl IntakeView {
    /// `then` is the step that follows if the backlog is ready.
    pub fn new(intake: &Intake, then: Option<&str>) -> Self {
        let planning = intake.settings.playbook.as_ref().map(|(program, steps)| {
            format!("; in {program}, {} can do that", steps.join(", then "))
        });
        let next = match intake.verdict {
            _ if intake.may_go_on() => then.map(str::to_owned),
            Verdict::NoWork => Some(format!("write the work down as tickets{}\nor learn lanes from history alone: lanelog init", planning.unwrap_or_default())),
            Verdict::CannotTell => Some("list the features under a `Features` heading in PRODUCT.md\nor, if the tickets are the whole job, add --take-as-is".to_owned()),
            _ => Some("tidy the tickets, and run it again; or add --take-as-is".to_owned()),
        };
        Self {
            ok: intake.may_go_on(),
            verdict: intake.verdict,
            taken_as_is: intake.is_taken_as_is,
            source: match &intake.settings.tracker {
                Tracker::GitHub => "GitHub Issues".to_owned(),
                Tracker::Folder(folder) => format!("{folder}/"),
                Tracker::None => "this project, whose `intake.tracker` is none".to_owned(),
            },
            tickets: intake
                .tickets
                .iter()
                .map(|it| Listed { ticket: it.written.number, title: it.title() })
                .collect(),
            cut_off: intake.is_cut_off,
            spec: intake.spec.clone(),
            features: intake.features.clone(),
            flags: intake.flagged.clone(),
            next,
        }
    }
}

impl Report for IntakeView {
    fn page(&self) -> Page {
        let (tickets, gaps) = (
            count(self.tickets.len(), "ticket"),
            Vec::from_iter(self.features.iter().filter(|it| it.tickets.is_empty())),
        );
        let mut page = Page::from(plain(match (&self.spec, self.verdict) {
            (_, Verdict::NoWork) => {
                format!("There are no tickets in {}, so nothing was changed.", self.source)
            }
            (None, _) => format!(
                "{tickets} in {}. No document lists the features, so lanelog cannot tell what is missing.",
                self.source
            ),
            (Some(spec), _) => format!(
                "{tickets} in {}, for {} of the {} in {spec}.",
                self.source,
                self.features.len() - gaps.len(),
                count(self.features.len(), "feature")
            ),
        }));
        let flag = |Flagged { ticket, title, flag }: &Flagged| {
            let what = match flag {
                Flag::NoPaths => "names no path".to_owned(),
                Flag::Duplicate { of } => format!("is like #{of}"),
                Flag::Broad { areas } => format!("spans {areas} areas"),
            };
            vec![styled(BOLD, format!("#{ticket}")), styled(NOTE, what), plain(title)]
        };
        page.section(
            "Features with no ticket",
            capped(
                gaps.iter()
                    .filter(|_| self.verdict != Verdict::NoWork)
                    .map(|it| vec![plain(&it.feature)])
                    .collect(),
            ),
        );
        page.section("Tickets to look at", capped(self.flags.iter().map(flag).collect()));
        let notes = [
            (self.cut_off, "there may be more tickets; raise `intake.github.limit`"),
            (
                self.verdict == Verdict::NeedsTidying && !self.ok,
                "there are too few tickets, or too many to look at, for a split to be trusted",
            ),
            (self.taken_as_is, "they are taken as they are"),
        ];
        page.gap();
        notes
            .iter()
            .filter(|(holds, _)| *holds)
            .for_each(|(_, note)| page.labelled(NOTE, "note", note));
        self.next.iter().for_each(|next| page.labelled(BUSY, "next", next));
        page
    }
}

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
    pub fn new(
        Division { path, is_kept, saved_as, policy, tickets, suggestions }: Division,
        confirmed: bool,
    ) -> Self {
        let (collisions, zones) = (
            tickets.iter().filter(|it| it.collides()).map(|it| it.ticket).collect(),
            policy.zones.iter().map(|it| it.name.clone()).collect(),
        );
        Self {
            confirmed,
            path,
            kept: is_kept,
            saved_as,
            lanes: LaneSummary::all(&policy),
            zones,
            tickets,
            collisions,
            suggestions,
        }
    }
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
        let numbers = |is_meant: &dyn Fn(&Placed) -> bool| {
            self.tickets
                .iter()
                .filter(|it| is_meant(it))
                .map(|it| format!("#{}", it.ticket))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let lane = |it: &LaneSummary| {
            vec![
                styled(BOLD, &it.name),
                plain(numbers(&|ticket| !ticket.collides() && ticket.lanes.contains(&it.name))),
            ]
        };
        page.table("  ", self.lanes.iter().map(lane).collect());
        let collision = |it: &Placed| {
            let lanes = Some(format!(
                "needs {}",
                it.lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(" and ")
            ))
            .filter(|_| it.lanes.len() > 1);
            let blocked = Some(format!("no lane has {}", it.blocked.join(", ")))
                .filter(|_| !it.blocked.is_empty());
            vec![
                styled(BOLD, format!("#{}", it.ticket)),
                styled(NOTE, lanes.into_iter().chain(blocked).collect::<Vec<_>>().join("; ")),
            ]
        };
        page.section(
            "Collisions",
            capped(self.tickets.iter().filter(|it| it.collides()).map(collision).collect()),
        );
        let ignored = self.tickets.iter().flat_map(|it| {
            it.ignored.iter().map(|line| vec![styled(BOLD, format!("#{}", it.ticket)), plain(line)])
        });
        page.section("Lines under `Paths` that are not paths", capped(ignored.collect()));
        let guesses =
            Some(format!("{} switched off in the draft", count(self.suggestions, "guessed lane")))
                .filter(|_| self.suggestions > 0);
        let vague = Some(numbers(&|it| it.paths.is_empty())).filter(|it| !it.is_empty());
        page.section(
            "Tickets with no paths",
            vague.into_iter().chain(guesses).map(|line| vec![plain(line)]).collect(),
        );
        page.gap();
        self.saved_as.iter().for_each(|saved| {
            page.labelled(NOTE, "note", &format!("the old file is kept as {saved}"))
        });
        let next = if self.confirmed {
            "commit lanes.yaml, then: lanelog go --ticket N"
        } else {
            "edit the draft, then: lanelog divide --confirm"
        };
        page.labelled(BUSY, "next", next);
        page
    }
}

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

#[derive(Serialize)]
pub struct MirrorView {
    pub dry_run: bool,
    #[serde(flatten)]
    pub mirrored: Mirrored,
}

impl Report for MirrorView {
    fn page(&self) -> Page {
        let Mirrored {
            title,
            url,
            project_created,
            fields_created,
            labels_created,
            milestones_created,
            options_missing,
        } = &self.mirrored;
        let mut page = Page::from(
            styled(BOLD, title).plain(format!("  {}", url.as_deref().unwrap_or_default())),
        );
        let project = Vec::from_iter(project_created.then(|| title.clone()));
        let made = [
            ("project", &project),
            ("fields", fields_created),
            ("labels", labels_created),
            ("milestones", milestones_created),
        ];
        let rows: Vec<_> = made
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(kind, names)| vec![styled(DIM, kind), plain(names.join(", "))])
            .collect();
        if rows.is_empty() {
            page.line(styled(GOOD, "Nothing needs to be made."));
        }
        page.section(if self.dry_run { "Would be made" } else { "Made" }, rows);
        for (field, options) in options_missing {
            page.labelled(
                NOTE,
                "note",
                &format!("in the project's settings, add these to {field}: {}", options.join(", ")),
            );
        }
        page
    }
}

#[derive(Serialize)]
struct CardView {
    ticket: Option<u64>,
    title: String,
    lane: Option<String>,
    owner: Option<String>,
    seat: Option<String>,
    status: Option<String>,
}

#[derive(Serialize)]
pub struct Cards {
    cards: Vec<CardView>,
}

impl From<Vec<Card>> for Cards {
    fn from(cards: Vec<Card>) -> Self {
        let view = |Card { content, lane, owner, seat, status }| CardView {
            ticket: content.number,
            title: content.title,
            lane,
            owner,
            seat,
            status,
        };
        Self { cards: cards.into_iter().map(view).collect() }
    }
}

impl Report for Cards {
    fn page(&self) -> Page {
        let row = |it: &CardView| {
            let fields = [&it.lane, &it.owner, &it.seat, &it.status]
                .map(|field| plain(field.as_deref().unwrap_or("-")));
            [styled(BOLD, it.ticket.map_or("draft".to_owned(), |n| format!("#{n}")))]
                .into_iter()
                .chain(fields)
                .chain([plain(&it.title)])
                .collect()
        };
        let (mut page, heading) = (
            Page::default(),
            ["ticket", "lane", "owner", "seat", "status", "title"].map(|it| styled(DIM, it)).into(),
        );
        page.table("", [heading].into_iter().chain(self.cards.iter().map(row)).collect());
        if self.cards.is_empty() { plain("The board has no cards.").into() } else { page }
    }
}
