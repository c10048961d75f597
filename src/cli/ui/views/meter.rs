//! Meters, and a route that was chosen by them.

use std::io::IsTerminal;

use anstyle::Style;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::engines;
use crate::engines::ModelOptions;
use crate::events::{EngineName, Hold, Kind, Money, Overage, Percent, Reading, Source, Window};
use crate::platform::clock::Timestamp;
use crate::policy::usage::{Blocker, Gauge, Meter, Pace, Route, Status};
use crate::runtime::Context;

fn style(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Caution | Status::Handoff | Status::Unknown => NOTE,
        Status::Stop | Status::Out => BAD,
        Status::Unmetered | Status::Absent => DIM,
    }
}

#[derive(Serialize)]
struct WindowView {
    name: String,
    label: String,
    pct: Percent,
    resets_at: Option<Timestamp>,
    recognised: bool,
    binding: bool,
    #[serde(skip)]
    status: Status,
}

#[derive(Serialize)]
struct MeterView {
    #[serde(skip)]
    engine: EngineName,
    status: Status,
    /// Null while the status is unknown, as is `binding_window`.
    max_pct: Option<Percent>,
    binding_window: Option<String>,
    /// Of the last reading, however old it is.
    windows: Vec<WindowView>,
    source: Option<Source>,
    reading_at: Option<Timestamp>,
    age_s: Option<u64>,
    next_reset: Option<Timestamp>,
    paid_usage: Overage,
    hold: Option<Hold>,
    spent_until: Option<Timestamp>,
    note: Option<String>,
    fix: Option<String>,
    retry_at: Option<Timestamp>,
}

impl MeterView {
    fn new(ctx: &Context, meter: &Meter, now: Timestamp) -> Self {
        let (thresholds, last) = (&ctx.config.thresholds, meter.latest(now));
        let (status, note, fix) = match meter.gauge(&ctx.config, now, false) {
            Gauge::Read { reading, .. } => (thresholds.status_of(&reading), None, None),
            Gauge::Unmetered => (Status::Unmetered, None, None),
            Gauge::Unknown { why, fix, .. } => (Status::Unknown, Some(why), Some(fix)),
            Gauge::Absent(error) => (Status::Absent, Some(error.to_string()), None),
        };
        let binding = last.as_ref().and_then(Reading::binding).filter(|_| status <= Status::Out);
        let window = |it: &Window| WindowView {
            name: it.name.clone(),
            label: it.label(),
            pct: it.pct,
            resets_at: it.resets_at,
            recognised: it.recognised,
            binding: binding == Some(it),
            status: if binding.is_some() { thresholds.status(it.pct) } else { Status::Absent },
        };
        let (windows, spent) =
            (last.iter().flat_map(|reading| &reading.windows), meter.is_spent(now));
        Self {
            engine: meter.engine.clone(),
            status: if spent.is_some() && status != Status::Absent { Status::Out } else { status },
            max_pct: binding.map(|window| window.pct),
            binding_window: binding.map(|window| window.name.clone()),
            next_reset: windows.clone().filter_map(|it| it.resets_at).filter(|at| *at > now).min(),
            windows: windows.map(window).collect(),
            source: last.as_ref().map(|reading| reading.source),
            reading_at: last.as_ref().map(|reading| reading.at),
            age_s: last.as_ref().map(|reading| now.since(reading.at).as_secs()),
            paid_usage: last.as_ref().map_or(Overage::Unknown, |reading| reading.spill),
            hold: last.as_ref().and_then(|reading| reading.hold),
            spent_until: spent.map(|spent| spent.until),
            retry_at: meter.polled.failure.as_ref().map(|failure| failure.retry_at()),
            note,
            fix,
        }
    }

    fn age(&self) -> Option<String> {
        self.age_s.map(|age| format!("{} old", words::span(age)))
    }

    fn facts(&self) -> Vec<String> {
        let paid = match self.paid_usage {
            _ if self.windows.is_empty() => None,
            Overage::Impossible => None,
            Overage::Possible => Some("paid usage is on"),
            Overage::Happening => Some("in paid usage"),
            Overage::Unknown => Some("paid usage may be on"),
        };
        let spent =
            self.spent_until.map(|at| format!("hit its limit, resets {}", words::until(at)));
        spent
            .into_iter()
            .chain(self.hold.map(words::spaced))
            .chain(paid.map(str::to_owned))
            .collect()
    }

    fn draw(&self, page: &mut Page, bars: bool) {
        let from = self.source.zip(self.age()).map(|(source, age)| {
            format!("{}{source}, {age}", if self.max_pct.is_none() { "last reading: " } else { "" })
        });
        let facts = self.facts().into_iter().chain(from).collect::<Vec<_>>().join("; ");
        page.line(
            styled(BOLD, &self.engine)
                .plain("  ")
                .styled(style(self.status), self.status)
                .plain("  ")
                .styled(DIM, facts),
        );
        let row = |window: &WindowView| {
            let resets = window
                .resets_at
                .map(|at| format!("resets {}", words::until(at)))
                .unwrap_or_default();
            vec![
                plain(&window.name).styled(DIM, format!(" ({})", window.label)),
                if bars { bar(window, 20) } else { Line::default() },
                styled(style(window.status), format!("{:>4}", window.pct)),
                styled(DIM, resets),
                plain(if window.binding { "binding" } else { "" }),
            ]
        };
        page.table("  ", self.windows.iter().map(row).collect());
        self.note.iter().for_each(|note| page.text("  ", note));
        self.fix.iter().for_each(|fix| page.labelled(BUSY, "  fix", fix));
    }

    /// The binding window comes first, as a narrow screen may cut the others.
    fn bars(&self) -> Vec<Line> {
        let mut windows: Vec<&WindowView> = self.windows.iter().collect();
        windows.sort_by_key(|it| !it.binding);
        let cell = |it: &WindowView| {
            let resets =
                it.resets_at.map(|at| format!(" {}", words::until(at))).unwrap_or_default();
            plain(format!("{} ", it.name))
                .then(bar(it, 10))
                .styled(style(it.status), format!(" {:>4}", it.pct))
                .styled(DIM, resets)
        };
        let age = self.age().filter(|_| self.max_pct.is_none());
        let note = self.note.clone().filter(|_| windows.is_empty());
        let facts: Vec<String> = age.into_iter().chain(note).chain(self.facts()).collect();
        let head = [styled(BOLD, &self.engine), styled(style(self.status), self.status)];
        let tail = styled(DIM, facts.join("; "));
        head.into_iter().chain(windows.into_iter().map(cell)).chain([tail]).collect()
    }

    fn row(&self) -> Vec<Line> {
        let window = |it: &WindowView| {
            format!(
                "{} {}{}",
                it.name,
                it.pct,
                if it.binding && self.windows.len() > 1 { "*" } else { "" }
            )
        };
        let windows = self.windows.iter().map(window).collect::<Vec<_>>().join(", ");
        let binding = self.windows.iter().find(|it| it.binding && self.spent_until.is_none());
        let resets =
            binding.and_then(|it| it.resets_at).map(|at| format!("resets {}", words::until(at)));
        let why = self.note.clone().filter(|_| self.retry_at.is_some() || self.windows.is_empty());
        let age = self.age().filter(|_| self.max_pct.is_none());
        let facts: Vec<String> =
            age.into_iter().chain(why).chain(resets).chain(self.facts()).collect();
        vec![
            styled(BOLD, &self.engine),
            styled(style(self.status), self.status),
            plain(windows),
            styled(DIM, facts.join("; ")),
        ]
    }
}

fn bar(window: &WindowView, cells: usize) -> Line {
    let full = cells.min((f64::from(window.pct) / 100.0 * cells as f64).round() as usize);
    styled(style(window.status), "█".repeat(full)).styled(DIM, "░".repeat(cells - full))
}

/// In JSON, each meter under its engine's name.
pub struct Meters {
    meters: Vec<MeterView>,
    pub advice: Option<String>,
}

impl Meters {
    pub fn new(ctx: &Context, meters: &[Meter]) -> Self {
        let now = Timestamp::now();
        let views = meters.iter().map(|meter| MeterView::new(ctx, meter, now));
        let is_agent =
            |it: &MeterView| [EngineName::CLAUDE, EngineName::CODEX].contains(&it.engine.as_str());
        Self {
            meters: views.filter(|it| is_agent(it) || it.spent_until.is_some()).collect(),
            advice: advice(ctx, meters, now),
        }
    }

    /// Of each engine that is running low.
    pub fn signals(&self) -> Vec<String> {
        let signal = |it: &MeterView| match it.status {
            Status::Caution | Status::Handoff => {
                Some(format!("{} is running low, so work prefers the other engine", it.engine))
            }
            Status::Stop => Some(format!("{} takes only --urgent work", it.engine)),
            Status::Out => Some(format!("{} is out", it.engine)),
            _ => None,
        };
        self.meters.iter().filter_map(signal).collect()
    }

    /// On the board, an engine that is not installed takes no room.
    fn installed(&self) -> impl Iterator<Item = &MeterView> {
        self.meters.iter().filter(|meter| meter.status != Status::Absent)
    }

    pub fn rows(&self) -> Vec<Vec<Line>> {
        self.installed().map(MeterView::row).collect()
    }

    pub fn bars(&self) -> Vec<Vec<Line>> {
        self.installed().map(MeterView::bars).collect()
    }
}

fn advice(ctx: &Context, meters: &[Meter], now: Timestamp) -> Option<String> {
    Pace::advice(
        &meters.iter().filter_map(|meter| Pace::of(meter, &ctx.config, now)).collect::<Vec<_>>(),
    )
}

impl Serialize for Meters {
    fn serialize<S: serde::Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let mut map = json.serialize_map(None)?;
        self.meters.iter().try_for_each(|meter| map.serialize_entry(&meter.engine, meter))?;
        map.end()
    }
}

impl Report for Meters {
    fn page(&self) -> Page {
        let mut page = Page::default();
        for meter in &self.meters {
            page.gap();
            meter.draw(&mut page, std::io::stdout().is_terminal());
        }
        if let Some(advice) = &self.advice {
            page.gap();
            page.labelled(BUSY, "advice", advice);
        }
        page
    }
}

#[derive(Serialize)]
struct BlockerView {
    engine: EngineName,
    status: Status,
    pct: Option<Percent>,
    window: Option<String>,
    window_label: Option<String>,
    recognised: Option<bool>,
    hold: Option<&'static str>,
    until: Option<Timestamp>,
    message: String,
}

impl From<Blocker> for BlockerView {
    fn from(Blocker { engine, status, window, hold, until, why, .. }: Blocker) -> Self {
        Self {
            engine,
            status,
            pct: window.as_ref().map(|it| it.pct),
            window_label: window.as_ref().map(Window::label),
            recognised: window.as_ref().map(|it| it.recognised),
            window: window.map(|it| it.name),
            hold,
            until,
            message: why,
        }
    }
}

#[derive(Serialize)]
pub struct RouteView {
    engine: Option<EngineName>,
    reason: String,
    blockers: Vec<BlockerView>,
    kind: Kind,
    model: Option<String>,
    effort: Option<String>,
    tier: Option<String>,
    money: Option<Money>,
    stale_ok: bool,
    refused: bool,
    fallback_used: bool,
    wait_until: Option<Timestamp>,
    advice: Option<String>,
    hint: Option<String>,
}

impl RouteView {
    pub fn new(
        ctx: &Context,
        kind: Kind,
        tuning: &ModelOptions,
        route: Route,
        meters: &[Meter],
    ) -> Self {
        let (chosen, refused) = (route.chosen.as_ref(), route.chosen.is_none());
        let setup = chosen
            .map(|chosen| engines::setup(&chosen.engine, kind, tuning, &ctx.config))
            .unwrap_or_default();
        Self {
            engine: chosen.map(|chosen| chosen.engine.clone()),
            kind,
            model: setup.model,
            effort: setup.effort,
            tier: setup.tier,
            money: chosen.map(|chosen| chosen.basis.money),
            stale_ok: chosen.is_some_and(|chosen| chosen.basis.stale_ok),
            refused,
            fallback_used: route.fallback_used,
            wait_until: route.next_reset().filter(|_| refused).map(|(_, at)| at),
            advice: advice(ctx, meters, Timestamp::now()),
            hint: route.refusal().hint.filter(|_| refused),
            reason: route.reason,
            blockers: route.blockers.into_iter().map(Into::into).collect(),
        }
    }
}

impl Report for RouteView {
    fn page(&self) -> Page {
        let mut page = Page::from(match &self.engine {
            Some(engine) => plain(format!("{} goes to ", self.kind)).styled(GOOD.bold(), engine),
            None => styled(BAD.bold(), "no engine").plain(format!(" can take {}", self.kind)),
        });
        page.field("why", plain(&self.reason));
        let guard = (self.money == Some(Money::Guarded))
            .then(|| "it is stopped before it would cost money".to_owned());
        for (name, value) in [
            ("model", &self.model),
            ("effort", &self.effort),
            ("tier", &self.tier),
            ("guard", &guard),
            ("advice", &self.advice),
        ] {
            value.iter().for_each(|value| page.field(name, plain(value)));
        }
        self.hint.iter().for_each(|hint| page.labelled(BUSY, "hint", hint));
        page
    }
}
