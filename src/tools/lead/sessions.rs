//! The agent CLIs' own sessions: how each stands, how full its context is, and whose it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::engines;
use crate::engines::Probe;
use crate::engines::sessions::{self, Agent, Gist, Transcript};
use crate::error::{Code, Result};
use crate::events::{EngineName, Event, JobId, Percent, SessionId};
use crate::platform::clock::Timestamp;
use crate::platform::{files, folders};
use crate::projections::Task;
use crate::projections::history::Filter;
use crate::runtime::home::to_json;
use crate::runtime::{Caller, Context};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    // By the CLI's own word, or a hook's.
    Working,
    Idle,
    NeedsYou,
    Parked,
    // By the transcript.
    Active,
    WaitingOnUser,
    MidTurn,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    Agents,
    Hook,
    Transcript,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    Checkpoint,
    Rotate,
}

crate::events::display_as_stored!(State, Flag);

/// An estimate, from the newest request.
#[derive(Clone, Debug, Serialize)]
pub struct Fill {
    pub tokens: u64,
    pub window: Option<NonZeroU64>,
    pub pct: Option<Percent>,
    pub flag: Option<Flag>,
}

#[derive(Clone, Debug)]
pub struct Session {
    pub transcript: Transcript,
    pub gist: Gist,
    pub state: State,
    pub witness: Witness,
    pub waiting_for: Option<String>,
    pub fill: Option<Fill>,
}

/// What hooks have said of a session. It is a cache.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Heard {
    pub state: Option<(State, Timestamp)>,
    pub window: Option<NonZeroU64>,
}

impl Heard {
    fn path(caller: &Caller, id: &SessionId) -> PathBuf {
        caller.home.sessions().join(format!("{id}.json"))
    }

    pub fn of(caller: &Caller, id: &SessionId) -> Self {
        let bytes = fs::read(Self::path(caller, id)).ok();
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Whatever is older than `life_s` is dropped on the way.
    pub fn save(&self, caller: &Caller, id: &SessionId, life_s: u64) -> Result<()> {
        let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let old = folders::entries(&caller.home.sessions())
            .filter(|it| age(it).is_some_and(|age| age.as_secs() > life_s));
        old.for_each(|path| drop(fs::remove_file(path)));
        files::make_private_dir(&caller.home.sessions())?;
        files::replace(&Self::path(caller, id), to_json(self).as_bytes())
    }
}

impl Session {
    /// From files alone.
    pub fn read(ctx: &Context, transcript: Transcript) -> std::io::Result<Self> {
        /// A transcript is written to for a moment after its turn has ended.
        const SLACK_S: u64 = 5;
        const ACTIVE_S: u64 = 120;
        let (gist, heard, now) =
            (transcript.gist()?, Heard::of(&ctx.caller, &transcript.id), Timestamp::now());
        let is_current = |(_, at): &(State, Timestamp)| {
            transcript.written_at.since(*at).as_secs() <= SLACK_S
                && now.since(*at).as_secs() <= ctx.config.batons.state_file_ttl_s
        };
        let (state, witness) = match (heard.state.filter(is_current), gist.is_mid_turn) {
            (Some((state, _)), _) => (state, Witness::Hook),
            _ if now.since(transcript.written_at).as_secs() < ACTIVE_S => {
                (State::Active, Witness::Transcript)
            }
            (_, Some(false)) => (State::WaitingOnUser, Witness::Transcript),
            (_, Some(true)) => (State::MidTurn, Witness::Transcript),
            (_, None) => (State::Unknown, Witness::Transcript),
        };
        let given = ctx.config.context.window(&transcript.engine, gist.model.as_deref());
        let fill = gist
            .tokens
            .map(|tokens| Fill::new(ctx, tokens, given.or(gist.window).or(heard.window)));
        Ok(Self { transcript, gist, state, witness, waiting_for: None, fill })
    }

    fn hear(&mut self, agents: &[Agent]) {
        let Some(agent) = agents.iter().find(|it| it.session_id == self.transcript.id) else {
            return;
        };
        self.state = match agent.status.as_str() {
            "busy" | "working" | "running" => State::Working,
            "idle" => State::Idle,
            "waiting" => State::NeedsYou,
            "parked" => State::Parked,
            _ => return,
        };
        (self.witness, self.waiting_for) = (Witness::Agents, agent.waiting_for.clone());
    }
}

impl Fill {
    fn new(ctx: &Context, tokens: u64, window: Option<NonZeroU64>) -> Self {
        let share = |window: NonZeroU64| {
            Percent::try_from((100.0 * tokens as f64 / window.get() as f64).min(100.0)).ok()
        };
        let (pct, limits) = (window.and_then(share), &ctx.config.context);
        let steps = [(limits.rotate_pct, Flag::Rotate), (limits.checkpoint_pct, Flag::Checkpoint)];
        let flag = steps.into_iter().find(|(from, _)| pct >= Some(*from)).map(|(_, flag)| flag);
        Self { tokens, window, pct, flag }
    }
}

pub struct Query {
    pub engine: Option<EngineName>,
    pub since: Timestamp,
    pub within: Option<PathBuf>,
    pub limit: usize,
    pub headless: bool,
    pub states: Vec<State>,
}

/// Newest first. One that is open counts however old it is.
pub fn list(ctx: &Context, query: &Query) -> Vec<Session> {
    let mut all: Vec<Transcript> = sessions::all(&ctx.caller.env).collect();
    all.retain(|it| query.engine.as_ref().is_none_or(|engine| it.engine == *engine));
    all.sort_by_key(|it| Reverse(it.written_at));
    let has_claude = all.iter().any(|it| it.engine == EngineName::claude());
    let agents = if has_claude { open_agents(ctx) } else { Vec::new() };
    all.retain(|it| {
        it.written_at >= query.since || agents.iter().any(|open| open.session_id == it.id)
    });
    let is_wanted = |it: &Session| {
        let is_there = |within: &PathBuf| {
            it.gist.folder.as_ref().is_some_and(|folder| folder.starts_with(within))
        };
        (query.headless || !it.gist.is_headless)
            && query.within.as_ref().is_none_or(is_there)
            && (query.states.is_empty() || query.states.contains(&it.state))
    };
    let read = |transcript: Transcript| {
        let path = transcript.path.clone();
        let mut session = Session::read(ctx, transcript)
            .inspect_err(|why| ctx.warn(format!("cannot read {}: {why}", path.display())))
            .ok()?;
        session.hear(&agents);
        Some(session)
    };
    all.into_iter().filter_map(read).filter(is_wanted).take(query.limit).collect()
}

fn open_agents(ctx: &Context) -> Vec<Agent> {
    let (config, env) = (&ctx.config, &ctx.caller.env);
    let claude = engines::find(&EngineName::claude(), config, env, &ctx.caller.cwd).ok();
    let Some(claude) = claude.filter(|_| config.batons.claude_agents && !ctx.caller.inside_job())
    else {
        return Vec::new();
    };
    Probe::new(&claude, config, env).and_then(|probe| probe.agents()).unwrap_or_else(|| {
        ctx.warn(
            "`claude agents --json` gave no list, so states come from the transcripts".to_owned(),
        );
        Vec::new()
    })
}

/// By its id, or the start of that.
pub fn find(ctx: &Context, name: &SessionId) -> Result<Transcript> {
    let mut found: Vec<Transcript> = sessions::all(&ctx.caller.env)
        .filter(|it| it.id.as_str().starts_with(name.as_str()))
        .collect();
    found.sort_by_key(|it| (it.id != *name, Reverse(it.written_at)));
    match found.first() {
        Some(first) if first.id == *name || found.iter().all(|it| it.id == first.id) => {
            Ok(first.clone())
        }
        Some(_) => Err(Code::Ambiguous
            .because(format!("`{name}` is the start of several sessions' ids"))
            .hint("lanelog sessions")),
        None => Err(Code::NotFound
            .because(format!("neither CLI has a session {name}"))
            .hint("lanelog sessions")),
    }
}

/// The transcripts of the sessions that are bound to open batons.
pub struct Bound(Vec<Transcript>);

impl Bound {
    pub fn find(ctx: &Context) -> Self {
        let ids: Vec<&SessionId> =
            ctx.state().board.tasks.values().flat_map(|task| &task.baton.sessions).collect();
        let all = (!ids.is_empty()).then(|| sessions::all(&ctx.caller.env));
        Self(all.into_iter().flatten().filter(|it| ids.contains(&&it.id)).collect())
    }

    pub fn to(&self, task: &Task) -> Vec<Transcript> {
        self.0.iter().filter(|it| task.baton.sessions.contains(&it.id)).cloned().collect()
    }

    pub fn read(&self, ctx: &Context, task: &Task) -> Vec<Session> {
        self.to(task).into_iter().filter_map(|it| Session::read(ctx, it).ok()).collect()
    }
}

/// The job that each of lanelog's own sessions was for.
pub fn jobs_by_session(ctx: &Context) -> Result<BTreeMap<String, JobId>> {
    let mut jobs = BTreeMap::new();
    let filter = Filter { types: vec!["attempt.ended".to_owned()], ..Filter::default() };
    ctx.history()?.events(&filter, &mut |logged| {
        if let Some(Event::AttemptEnded(ended)) = logged.event.known() {
            jobs.extend(
                ended.session.as_ref().map(|session| (session.to_string(), ended.job.clone())),
            );
        }
        Ok(())
    })?;
    for job in ctx.state().board.jobs.values() {
        let Some(attempt) = job.running() else { continue };
        let events = ctx.home().job(job.id()).attempt(attempt.number).output().events;
        let session =
            engines::Stream::new(engines::Dialect::of(&attempt.engine), &events).session();
        jobs.extend(session.map(|session| (session, job.id().clone())));
    }
    Ok(jobs)
}
