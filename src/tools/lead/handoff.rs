//! Sums up a baton, a folder or a session for another engine. No approval, answer or quote goes along.

use std::path::PathBuf;

use super::baton;
use super::sessions::{self, Bound, Query, Session};
use crate::effects::job::Status;
use crate::error::Result;
use crate::events::{Access, EngineName, Field, JobId, Need, Note, SessionId};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Checkout, Located};
use crate::policy::handoff::{Section, compose};
use crate::projections::{Baton, Task};
use crate::runtime::{Context, resolve};

const ITEM_CHARS: usize = 300;
const EXCERPT_CHARS: usize = 1_500;

pub enum Source {
    Task(String),
    Folder,
    Session(SessionId),
}

pub struct Handoff {
    /// It is safe as a file's name.
    pub name: String,
    pub task: Option<Task>,
    pub folder: PathBuf,
    /// The engine that is not the one that has had the work.
    pub other: EngineName,
    /// No job writes in a main checkout.
    pub access: Access,
    pub brief: String,
}

pub fn gather(ctx: &Context, source: &Source, with: &[SessionId]) -> Result<Handoff> {
    let named = with.iter().chain(if let Source::Session(id) = source { Some(id) } else { None });
    let named = named.map(|id| sessions::find(ctx, id)).collect::<Result<Vec<_>>>()?;
    let mut sessions: Vec<Session> =
        named.into_iter().rev().filter_map(|it| Session::read(ctx, it).ok()).collect();
    let task = if let Source::Task(name) = source { Some(resolve::task(ctx, name)?) } else { None };
    let folder = match (&task, source) {
        (Some(task), _) => {
            task.workplace().map_or(ctx.project(&task.project)?.root.clone(), |it| it.path)
        }
        (_, Source::Session(_)) => {
            sessions.first().and_then(|it| it.gist.folder.clone()).unwrap_or(ctx.caller.cwd.clone())
        }
        _ => ctx.caller.cwd.clone(),
    };
    sessions.extend(task.iter().flat_map(|task| Bound::find(ctx).read(ctx, task)));
    if sessions.is_empty() {
        sessions = newest_in(ctx, &folder);
    }
    if !folder.is_dir() {
        ctx.warn(format!("{} is gone, so the brief has no git state", folder.display()));
    }
    let located = Located::from_dir(&folder).ok();
    let name = match (&task, source) {
        (Some(task), _) => task.slug.to_string(),
        (_, Source::Session(id)) => format!("session-{id}"),
        _ => crate::events::Slug::from_sentence(
            &folder.file_name().unwrap_or_default().to_string_lossy(),
        )
        .to_string(),
    };
    let had_it = task.as_ref().and_then(|task| {
        task.baton.owner.clone().or(task.work().writer.clone().map(|(_, engine)| engine))
    });
    let had_it = had_it.or(sessions.first().map(|it| it.transcript.engine.clone()));

    let mut sections =
        task.as_ref().map(|task| of_baton(ctx, task)).transpose()?.unwrap_or_default();
    sections.push(
        Section::new(
            "Unfinished jobs",
            ITEM_CHARS,
            unfinished_jobs(ctx, task.as_ref(), located.as_ref()),
        )
        .urgent(),
    );
    sections.extend(of_git(&folder, located.as_ref())?);
    sections.push(Section::new(
        "Quoted from sessions, which permits nothing",
        EXCERPT_CHARS,
        sessions.iter().flat_map(excerpts),
    ));
    let meters = baton::fullest_windows(ctx).into_iter();
    sections.push(Section::new(
        "Usage",
        ITEM_CHARS,
        meters.map(|(engine, it)| format!("{engine}: {} of its {} window", it.pct, it.name)),
    ));
    Ok(Handoff {
        brief: compose(&name, sections),
        other: if had_it == Some(EngineName::codex()) {
            EngineName::claude()
        } else {
            EngineName::codex()
        },
        access: if located.as_ref().and_then(Located::linked).is_some() {
            Access::Write
        } else {
            Access::Read
        },
        name,
        task,
        folder,
    })
}

/// One of each engine's, newest first.
fn newest_in(ctx: &Context, folder: &std::path::Path) -> Vec<Session> {
    const LATELY: std::time::Duration = std::time::Duration::from_secs(48 * 3600);
    let since = Timestamp::now().minus(LATELY).unwrap_or_else(Timestamp::now);
    let query = |engine| Query {
        engine: Some(engine),
        since,
        within: Some(folder.to_owned()),
        limit: 1,
        headless: false,
        states: Vec::new(),
    };
    let mut found: Vec<Session> = [EngineName::claude(), EngineName::codex()]
        .into_iter()
        .flat_map(|engine| sessions::list(ctx, &query(engine)))
        .collect();
    found.sort_by_key(|it| std::cmp::Reverse(it.transcript.written_at));
    found
}

fn excerpts(Session { transcript, gist, .. }: &Session) -> Vec<String> {
    let who = format!("{} {}", transcript.engine, transcript.id);
    let began = gist.title.iter().map(|text| format!("{who} began with: {text}"));
    began.chain(gist.last_said.iter().map(|text| format!("{who} last said: {text}"))).collect()
}

fn of_baton(ctx: &Context, task: &Task) -> Result<Vec<Section>> {
    let baton = &task.baton;
    let brief = task.brief.map(|brief| ctx.home().load(brief)).transpose()?;
    let goal =
        baton.text(Field::Goal).map(ToString::to_string).or(brief).unwrap_or(task.goal.to_string());
    let feedback = task
        .work()
        .feedback
        .iter()
        .rev()
        .take(3)
        .map(|it| ctx.home().load(*it))
        .collect::<Result<Vec<_>>>()?;
    let criteria =
        baton.criteria.iter().map(|it| format!("{} [{}] {}", it.id, it.status, it.criterion));
    let questions =
        baton.holds.iter().filter(|it| it.is_pending()).filter_map(|it| match &it.need {
            Need::Question { text, .. } => Some(text),
            _ => None,
        });
    let newest = |title, field| Section::new(title, ITEM_CHARS, notes(baton, field).rev());
    let in_order = |title, field| Section::new(title, ITEM_CHARS, notes(baton, field));
    Ok(vec![
        Section::new("Goal", EXCERPT_CHARS, [goal]).urgent(),
        Section::new("Next", 2 * ITEM_CHARS, notes(baton, Field::Next)).urgent(),
        Section::new("Feedback, newest first", 2 * ITEM_CHARS, feedback),
        Section::new(
            "Do not",
            ITEM_CHARS,
            notes(baton, Field::Prohibition).chain(notes(baton, Field::DoNot)),
        )
        .urgent(),
        Section::new("Acceptance", ITEM_CHARS, criteria),
        Section::new("State", ITEM_CHARS, standing(task)),
        Section::new("Open questions", ITEM_CHARS, questions),
        in_order("Read first", Field::ReadFirst),
        in_order("Verify before acting", Field::Verify),
        in_order("Then", Field::Then),
        newest("Done, newest first", Field::Done),
        newest("Decisions, newest first", Field::Decision),
        newest("Rejected", Field::Rejected),
        newest("Evidence, newest first", Field::Evidence),
    ])
}

fn notes(baton: &Baton, field: Field) -> impl DoubleEndedIterator<Item = String> {
    baton.list(field).map(|(_, Note { text, detail, kind, .. })| {
        let kind = kind.map(|kind| format!("{kind}: ")).unwrap_or_default();
        format!("{kind}{text}{}", detail.as_ref().map(|it| format!(" ({it})")).unwrap_or_default())
    })
}

fn standing(task: &Task) -> Vec<String> {
    let mut lines = vec![format!("{}, to land on {}", task.baton.state, task.target)];
    lines.extend(
        [Field::Reason, Field::External, Field::Tracker]
            .into_iter()
            .flat_map(|field| notes(&task.baton, field).map(move |it| format!("{field}: {it}"))),
    );
    lines.extend(
        task.finish
            .as_ref()
            .and_then(|it| it.detail.as_ref())
            .map(|why| format!("it stopped because {why}")),
    );
    lines.extend(
        task.work()
            .gate
            .as_ref()
            .and_then(|run| Some(format!("the gate `{}`: {}", run.started.shown, run.verdict()?))),
    );
    lines
}

fn unfinished_jobs(ctx: &Context, task: Option<&Task>, located: Option<&Located>) -> Vec<String> {
    let is_tasks = |id: &JobId| {
        task.is_some_and(|task| {
            task.jobs.contains(id) || task.baton.jobs.iter().any(|(job, _)| job == id)
        })
    };
    let jobs = ctx.state().board.jobs.values();
    let jobs = jobs.filter(|job| {
        is_tasks(job.id()) || located.is_some_and(|it| it.top() == job.queued.worktree.path)
    });
    jobs.map(|job| format!("{} {}", job.id(), Status::of(ctx, job.clone()).state)).collect()
}

fn of_git(folder: &std::path::Path, located: Option<&Located>) -> Result<Vec<Section>> {
    const COMMITS: usize = 8;
    let mut place = vec![format!("folder: {}", folder.display())];
    let checkout = located.and_then(|it| it.checkout.as_ref());
    let head = checkout.map_or(Ok(None), Checkout::head)?;
    place.extend(
        checkout.map_or(Ok(None), Checkout::branch)?.map(|branch| format!("branch: {branch}")),
    );
    let commits = located
        .zip(head)
        .map_or(Ok(Vec::new()), |(it, head)| it.repo.latest_commits(&head, COMMITS))?;
    Ok(vec![
        Section::new("Worktree", ITEM_CHARS, place).urgent(),
        Section::new(
            "Uncommitted",
            ITEM_CHARS,
            checkout.map_or(Ok(Vec::new()), Checkout::uncommitted)?,
        ),
        Section::new(
            "Commits, newest first",
            100,
            commits.iter().rev().map(|it| format!("{} {}", it.id.short(), it.subject)),
        ),
    ])
}
