//! Fills a new home with finished and collected jobs, to see how lanelog fares with a long history.
//!
//! `cargo run --release --example fill_home -- HOME JOBS`
//!
//! The real handlers decide every record, and the home passes `audit verify`. To be quick, it syncs only at
//! the end. No engine ran, so a job has its brief and receipt, but no output, and cannot be continued.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use lanelog::commands::jobs::{self, Clearance};
use lanelog::commands::{Decision, Store, projects};
use lanelog::effects::job::{AttemptReceipt, Receipt};
use lanelog::events::*;
use lanelog::limits::SEGMENT_BYTES;
use lanelog::platform::clock::Timestamp;
use lanelog::platform::env::Env;
use lanelog::platform::files;
use lanelog::platform::git::Checkout;
use lanelog::platform::process::{Liveness, Process};
use lanelog::policy::capacity::Capacity;
use lanelog::policy::config::Document;
use lanelog::projections::history::History;
use lanelog::projections::{Project, State};
use lanelog::runtime::{Home, to_json};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const PROJECTS: [&str; 3] = ["shop", "warehouse", "website"];
const SUBJECTS: [&str; 4] =
    ["coupon prices", "the search index", "delivery dates", "the login page"];
/// From one job to the next.
const PACE: Duration = Duration::from_secs(300);

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, jobs] = args.as_slice() else { return Err("usage: fill_home HOME JOBS".into()) };
    fill(&std::path::absolute(home)?, jobs.parse()?, Extent::Home).map(drop)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Home,
    /// With no evidence and no caches.
    Ledger,
}

/// Returns the jobs, oldest first.
pub fn fill(path: &Path, count: u32, extent: Extent) -> Result<Vec<JobId>> {
    let mut env = Env::default();
    env.set(Home::VARIABLE, path);
    let home = Home::find(&env, path)?;
    if home.ledger().exists() {
        return Err("that home has a ledger already".into());
    }
    let mut scribe =
        Scribe::begin(home, extent, Timestamp::now().minus(PACE * count).ok_or("too many jobs")?)?;
    let projects = PROJECTS.map(|name| (ProjectId::random(), path.join("absent").join(name)));
    for (id, root) in &projects {
        let place = Project { root: root.clone(), git_dir: root.join(".git") };
        scribe.record(Role::Lead, |state| projects::register(state, id, &place))?;
    }
    let jobs = projects.iter().cycle().take(count as usize).map(|(id, root)| scribe.job(id, root));
    let jobs = jobs.collect::<Result<_>>()?;
    scribe.finish().map(|()| jobs)
}

/// The write path without its lock and its syncs.
struct Scribe {
    home: Home,
    extent: Extent,
    state: State,
    now: Timestamp,
    last: (u64, Digest),
    /// With the room that is left in it.
    segment: Option<(BufWriter<File>, u64)>,
    me: Process,
    capacity: Capacity,
    random: fastrand::Rng,
}

impl Scribe {
    fn begin(home: Home, extent: Extent, now: Timestamp) -> Result<Self> {
        files::make_private_dir(home.ledger().dir())?;
        let (me, capacity) =
            (Process::current()?, Capacity::new(&Document::default().config()?, None));
        let (state, last, random) =
            (State::default(), (0, Digest::ZERO), fastrand::Rng::with_seed(1));
        let mut scribe =
            Self { home, extent, state, now, last, segment: None, me, capacity, random };
        scribe.record(Role::Lead, |_| {
            Ok(vec![Event::LedgerCreated { ledger: LedgerId::random() }])
        })?;
        Ok(scribe)
    }

    fn record(&mut self, role: Role, decide: impl FnOnce(&State) -> Decision) -> Result {
        let (seq, by) = (self.last.0 + 1, Actor { role, pid: self.me.pid });
        let (record, line) = Record::seal(seq, self.now, by, self.last.1, decide(&self.state)?)?;
        let (mut file, room) = match self.segment.take() {
            Some(open) => open,
            None => {
                (BufWriter::new(File::create(self.home.ledger().segment_path(seq))?), SEGMENT_BYTES)
            }
        };
        file.write_all(&line)?;
        match room.saturating_sub(line.len() as u64) {
            0 => file.into_inner()?.sync_all()?,
            room => self.segment = Some((file, room)),
        }
        self.state.apply_record(&record);
        self.last = (seq, record.hash);
        Ok(())
    }

    fn keep(&self, path: &Path, text: &str) -> Result {
        if self.extent == Extent::Home {
            fs::create_dir_all(files::parent(path))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    /// One job from the queue to its collection.
    fn job(&mut self, project: &ProjectId, root: &Path) -> Result<JobId> {
        let (queued, queued_at, me) = (self.ask(project, root)?, self.now, self.me.clone());
        self.record(Role::Lead, |state| jobs::queue(state, queued.clone(), None, None, &me))?;
        let clearance = self.clear(&queued.engine)?;
        self.record(Role::Supervisor, |state| jobs::admit(state, &queued.job, clearance.clone()))?;

        self.now = self.now.plus(Duration::from_secs(self.random.u64(20..PACE.as_secs())));
        let receipt = self.receipt(&queued, queued_at, clearance.basis);
        self.keep(&self.home.job(&queued.job).receipt(), &to_json(&receipt))?;
        let last = receipt.attempts.last().map(|it| (it.ended.clone(), None));
        self.record(Role::Supervisor, |state| {
            jobs::end(state, receipt.event(), last, Liveness::Dead)
        })?;
        let ended = self.state.board.job(&queued.job).ok_or("the job has left the board")?.clone();
        self.record(Role::Lead, |state| jobs::collect(state, &ended))?;
        self.now = queued_at.plus(PACE);
        Ok(queued.job)
    }

    fn ask(&mut self, project: &ProjectId, root: &Path) -> Result<JobQueued> {
        let engine = if self.random.bool() { EngineName::claude() } else { EngineName::codex() };
        let (verb, kind, access) = match self.random.u8(..4) {
            0 => ("Review", Kind::Review, Access::Read),
            1 => ("Explain", Kind::Intel, Access::Read),
            _ => ("Fix", Kind::Code, Access::Write),
        };
        let brief = format!("{verb} {}", SUBJECTS[self.random.usize(..SUBJECTS.len())]);
        let job = JobId::random(self.now, &engine);
        let folder = self.home.job(&job);
        self.keep(&folder.brief(), &brief)?;
        self.keep(&folder.request(), "")?;
        Ok(JobQueued {
            budget: None,
            job,
            project: project.clone(),
            task: None,
            baton: None,
            owner: None,
            name: Text::new(&brief),
            route: Text::new(&format!("{engine} has room")),
            engine,
            slots: 4,
            kind,
            access,
            worktree: Checkout {
                path: root.with_extension("fix"),
                git_dir: root.join(".git/worktrees/fix"),
            },
            brief: Digest::of(brief.as_bytes()),
            request: Digest::of(b""),
            supervisor: self.me.clone(),
        })
    }

    fn clear(&mut self, engine: &EngineName) -> Result<Clearance> {
        let mut window = |name: &str, hours| -> Result<Window> {
            let (pct, resets_at) = (
                f64::from(self.random.u8(..70)).try_into()?,
                self.now.plus(Duration::from_hours(hours)),
            );
            Ok(Window { name: name.to_owned(), pct, resets_at: Some(resets_at), recognised: true })
        };
        let windows = vec![window("5h", 2)?, window("7d", 90)?];
        let reading = Reading {
            at: self.now,
            source: Source::Job,
            windows,
            spill: Overage::Impossible,
            hold: None,
        };
        Ok(Clearance {
            daily_usd: None,
            engine: engine.clone(),
            basis: Basis { money: Money::Included, reading: Some(reading), stale_ok: false },
            now: self.now,
            longest_age: Duration::from_secs(120),
            spent: Vec::new(),
            capacity: self.capacity.clone(),
            waited_for: Vec::new(),
        })
    }

    /// One in twenty fails.
    fn receipt(&mut self, job: &JobQueued, started_at: Timestamp, basis: Basis) -> Receipt {
        let reason = (self.random.u8(..20) == 0).then_some(EndReason::EngineError);
        let state = if reason.is_some() { EndState::Failed } else { EndState::Done };
        let input = self.random.u64(2_000..90_000);
        let ended = AttemptEnded {
            cost: None,
            needed: None,
            job: job.job.clone(),
            attempt: 1,
            engine: job.engine.clone(),
            state,
            reason,
            detail: None,
            exit_code: Some(reason.is_some().into()),
            resets_at: None,
            model: None,
            session: Some(Text::new(&format!("{:032x}", self.random.u128(..)))),
            tokens: Some(Tokens { input, cached: 4 * input, output: input / 10 }),
            bad_lines: 0,
            confinement: Some(Confinement {
                by: Confiner::Landlock,
                signals: true,
                reads_and_network: true,
                gap: None,
            }),
            blocked: Vec::new(),
            reading: basis.reading.clone(),
            ended_at: self.now,
        };
        let files = if job.access == Access::Write { self.random.usize(1..6) } else { 0 };
        Receipt {
            message: None,
            summary: None,
            replies: Vec::new(),
            follow_ups: Vec::new(),
            question: None,
            left_out: Vec::new(),
            job: job.job.clone(),
            task: None,
            engine: job.engine.clone(),
            kind: job.kind,
            access: job.access,
            worktree: job.worktree.path.clone(),
            state,
            reason,
            detail: None,
            exit_code: state.exit() as u8,
            engine_exit_code: ended.exit_code,
            resets_at: None,
            requested_model: None,
            effort: None,
            model: None,
            session_id: ended.session.clone(),
            tokens: ended.tokens,
            bad_lines: 0,
            files_changed: (0..files).map(|n| format!("src/part{n}.py")).collect(),
            commit: None,
            env_stripped: Vec::new(),
            confinement: ended.confinement.clone(),
            guard_denials: 0,
            queued_at: started_at,
            started_at: Some(started_at),
            ended_at: self.now,
            attempts: vec![AttemptReceipt {
                ended,
                started_at,
                basis,
                requested_model: None,
                effort: None,
            }],
            spent: None,
        }
    }

    /// The real write path then checks the chain and makes HEAD, and the caches are as use would leave them.
    fn finish(self) -> Result {
        self.segment.map(|(file, _)| file.into_inner()).transpose()?;
        let writer = (Actor { role: Role::Lead, pid: self.me.pid }, Duration::from_secs(1));
        let mut store = Store::open(self.home.ledger(), self.home.snapshot(), Some(writer))?;
        store.transact(|_| Ok(Vec::new()))?;
        if self.extent == Extent::Home {
            History::open(Some(&self.home.history()), store.ledger())?;
        }
        Ok(())
    }
}
