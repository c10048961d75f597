//! `audit report`: one page with no script and nothing to fetch. `axis` places times across it.
//!
//! Whatever comes from the ledger goes through [`Escaped`].

mod axis;

use std::fmt::{self, Display, Write};

use axis::Axis;

use crate::cli::ui::page::defuse;
use crate::cli::ui::views;
use crate::cli::ui::words::{count, duration};
use crate::error::Result;
use crate::events::{Proof, TaskId};
use crate::platform::clock::Timestamp;
use crate::runtime::Context;
use crate::tools::audit::chronicle::{Chronicle, Phase, Place, Span};
use crate::tools::audit::proof::Proven;

/// How every report begins, and nothing else does.
pub const START: &str = "<!doctype html>\n<!-- lanelog audit report -->\n";
/// The most desks, and the most landings. The latest are shown.
const ROWS: usize = 500;
/// How many colours the style sheet has for lines.
const COLOURS: usize = 6;

struct Escaped<T>(T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |c: char| {
            if "&<>\"'".contains(c) { write!(f, "&#{};", u32::from(c)) } else { f.write_char(c) }
        };
        defuse(&self.0.to_string().replace('\n', " ")).chars().try_for_each(escape)
    }
}

pub fn html(ctx: &Context, chronicle: &Chronicle, since: Option<Timestamp>) -> Result<String> {
    let (mut rows, now) = (Vec::from_iter(&chronicle.places), Timestamp::now());
    rows.sort_by_key(|(_, spans)| spans.first().map(|span| span.from));
    let hidden = rows.drain(..rows.len().saturating_sub(ROWS)).count();
    let axis = Axis::over(
        rows.iter().flat_map(|(_, spans)| *spans).map(|span| (span.from, span.to.unwrap_or(now))),
    );
    let head = ctx.store.position().map(|it| {
        format!(
            " Ledger <code>{}</code>, record {}, hash <code>{}</code>.",
            it.ledger, it.seq, it.hash
        )
    });
    let timeline = rows
        .iter()
        .map(|(place, spans)| desk(ctx, &axis, place, spans, now))
        .collect::<Result<String>>()?;
    let landings = chronicle
        .landings
        .iter()
        .rev()
        .take(ROWS)
        .map(|it| landing(ctx, it))
        .collect::<Result<String>>()?;
    Ok(format!(
        include_str!("page.html"),
        start = START,
        style = include_str!("page.css"),
        period =
            since.map_or("All history".to_owned(), |since| format!("From {}", since.readable())),
        now = now.readable(),
        head = head.unwrap_or_default(),
        figures = figures(chronicle),
        timeline = if rows.is_empty() {
            nothing("No job ran.")
        } else {
            format!("<div class=chart>{}{timeline}</div>{}", axis.ruler(), omitted(hidden, "desk"))
        },
        usage = usage(chronicle, &axis),
        landings = match chronicle.landings.len() {
            0 => nothing("Nothing landed."),
            all => format!(
                "<table><tr><th>When<th>Tasks<th>Range<th>Evidence{landings}</table>{}",
                omitted(all.saturating_sub(ROWS), "landing")
            ),
        },
    ))
}

fn nothing(text: &str) -> String {
    format!("<p class=dim>{text}</p>")
}

fn omitted(number: usize, noun: &str) -> String {
    let text = format!(
        "Not shown: {}. Narrow it with <code>--since</code>.",
        count(number, &format!("earlier {noun}"))
    );
    if number == 0 { String::new() } else { nothing(&text) }
}

fn figures(Chronicle { jobs, landings, bounces, denials, .. }: &Chronicle) -> String {
    let tasks = |proof: Option<Proof>| {
        landings
            .iter()
            .filter(|it| proof.is_none_or(|proof| it.landing.proof != proof))
            .map(|it| it.landing.entries.len())
            .sum()
    };
    let figures = [
        (*jobs, "jobs"),
        (tasks(None), "landed"),
        (tasks(Some(Proof::Gated)), "of those not gated"),
        (*bounces, "bounced"),
        (*denials, "refused by the guard"),
    ];
    figures.map(|(number, what)| format!("<div><b>{number}</b>{what}</div>")).concat()
}

fn desk(
    ctx: &Context,
    axis: &Axis,
    place: &Place,
    spans: &[Span],
    now: Timestamp,
) -> Result<String> {
    let (name, detail, goal) = match place {
        Place::Task(id) => {
            let task = ctx.task(id)?;
            let desk = task
                .desk()
                .or(task.work().former_desk.as_ref())
                .map(|desk| format!(" · {}", desk.id));
            (
                task.slug.to_string(),
                views::project_name(ctx, &task.project) + &desk.unwrap_or_default(),
                task.goal,
            )
        }
        Place::Job(id) => ctx.job(id).map(|job| {
            (
                job.queued.name.to_string(),
                views::project_name(ctx, &job.queued.project),
                job.queued.name,
            )
        })?,
    };
    let bar = |Span { phase, from, to, what, has_failed }: &Span| {
        let (class, end) = (format!("{phase:?}").to_lowercase(), to.unwrap_or(now));
        let (left, failed) = (axis.place(*from), if *has_failed { " failed" } else { "" });
        let took = Some(format!(", for {}", duration(end.since(*from))))
            .filter(|_| *phase != Phase::Landed)
            .unwrap_or_default();
        let title =
            format!("{class}{}: {what}; {}{took}", failed.replace(' ', ", "), from.readable());
        format!(
            r#"<i class="{class}{failed}" style="left:{left:.3}%;width:{:.3}%" title="{}"></i>"#,
            (axis.place(end) - left).max(0.0),
            Escaped(title)
        )
    };
    Ok(format!(
        "<div class=row><div class=name title=\"{}\"><b>{}</b> <span class=dim>{}</span></div><div class=track>{}</div></div>\n",
        Escaped(goal),
        Escaped(name),
        Escaped(detail),
        spans.iter().map(bar).collect::<String>()
    ))
}

fn usage(chronicle: &Chronicle, axis: &Axis) -> String {
    if chronicle.usage.is_empty() {
        return nothing("No metered engine ran.");
    }
    let (mut legend, mut lines) = (String::new(), String::new());
    for (index, ((engine, window), readings)) in chronicle.usage.iter().enumerate() {
        let (colour, name) = (index % COLOURS, format!("{engine} {window}"));
        let points: Vec<_> = readings
            .iter()
            .map(|(at, pct)| {
                (
                    axis.place(*at),
                    100.0 - f64::from(*pct),
                    format!("{name}: {pct}, {}", at.readable()),
                )
            })
            .collect();
        let last = readings.values().next_back().map(ToString::to_string).unwrap_or_default();
        legend += &format!(
            "<div class=c{colour}>● <span>{} <span class=dim>{last}</span></span></div>",
            Escaped(&name)
        );
        let segments = points.windows(2).map(|pair| {
            format!(
                r#"<line x1="{:.2}%" y1="{:.1}%" x2="{:.2}%" y2="{:.1}%"/>"#,
                pair[0].0, pair[0].1, pair[1].0, pair[1].1
            )
        });
        let dots = points.iter().map(|(x, y, title)| {
            format!(
                r#"<circle cx="{x:.2}%" cy="{y:.1}%" r="2.5"><title>{}</title></circle>"#,
                Escaped(title)
            )
        });
        lines += &format!("<g class=c{colour}>{}</g>", segments.chain(dots).collect::<String>());
    }
    let rule = |pct: u8| {
        format!(
            r#"<line x2="100%" y1="{0}%" y2="{0}%"/><text x="-6" y="{0}%">{pct}%</text>"#,
            100 - pct
        )
    };
    let grid = [0, 25, 50, 75, 100].map(rule).concat();
    format!(
        "<div class=chart>{}<div class=row><div class=name>{legend}</div><svg role=img aria-label=\"Usage over time\"><g class=grid>{grid}</g>{lines}</svg></div></div>",
        axis.ruler()
    )
}

fn landing(ctx: &Context, Proven { seq, at, by, landing, gate }: &Proven) -> Result<String> {
    let task = |id: &TaskId| {
        ctx.task(id).map(|task| format!("<div><b>{}</b> {}</div>", task.slug, Escaped(task.goal)))
    };
    let evidence = gate.as_ref().map(|gate| {
        let digest = gate.finished.log.map(|it| format!(", BLAKE3 <code>{:.16}</code>", it.to_string())).unwrap_or_default();
        format!(
            " <code>{}</code><div class=dim>Confinement: {}</div><div class=dim><code>{}</code>{digest}</div>",
            Escaped(&gate.started.shown),
            Escaped(&gate.started.confinement),
            Escaped(gate.log.strip_prefix(ctx.home().path()).unwrap_or(&gate.log).display())
        )
    });
    Ok(format!(
        "<tr><td>{}<div class=dim>record {seq}, by the {}</div><td>{}<td><code>{}..{}</code><div class=dim>{} of {}</div><td><b class={proof}>{proof}</b>{}\n",
        at.readable(),
        by.role,
        landing.entries.iter().map(|part| task(&part.task)).collect::<Result<String>>()?,
        landing.from.short(),
        landing.to.short(),
        Escaped(&landing.target),
        Escaped(views::project_name(ctx, &ctx.task(&landing.task)?.project)),
        evidence.unwrap_or_default(),
        proof = landing.proof,
    ))
}
