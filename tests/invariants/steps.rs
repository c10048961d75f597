//! Random commands. Each picks its subject from the live state, and mostly acts as the process that
//! holds it, so that runs go deep; now and then it acts as a stranger, or with a wrong fact.

use std::path::PathBuf;
use std::time::Duration;

use lanelog::commands::batons::Edit;
use lanelog::commands::landings::{Arrival, Candidate, Objection};
use lanelog::commands::tasks::{Drive, Which};
use lanelog::commands::{
    Decision, batons, contests, desks, gates, integrators, jobs, landings, lanes, projects,
    recovery, requests, reviews, shipments, tasks, usage,
};
use lanelog::events::*;
use lanelog::platform::clock::Timestamp;
use lanelog::platform::git::{Branch, Checkout, Oid, Saved};
use lanelog::platform::process::{Liveness, Process};
use lanelog::policy::capacity::{Capacity, Pressure};
use lanelog::projections::{Job, Project, State, Task};
use proptest::prelude::*;

pub const SLOTS: u32 = 2;
pub const WRITERS: u32 = 3;
pub const NOW: i64 = 1000;
/// Of a reading, in seconds.
pub const LONGEST_AGE: u64 = 120;
/// The most that a project may have.
pub const DESKS: usize = 2;
/// The first overlaps the next two, and no other pair overlaps.
pub const PATTERNS: [Option<&str>; 5] =
    [Some("src/**"), Some("src/a/*"), Some("src/b/*"), None, None];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Register,
    DriveNew,
    DriveOpen,
    HandOver,
    FinishDriving,
    Close,
    RequestDesk,
    FinishOpening,
    StartRemoval,
    FinishRemoval,
    Queue,
    Admit,
    Stop,
    End,
    Collect,
    StartGate,
    FinishGate,
    Adopt,
    Enqueue,
    Dequeue,
    Acquire,
    Rebased,
    StartLanding,
    FinishLanding,
    Skip,
    Bounce,
    Release,
    Validate,
    Permit,
    Advance,
    Spawn,
    Move,
    Save,
    SetCommand,
    RequestDatabase,
    ReleaseDatabase,
    Prune,
    EndAttempt,
    Deny,
    Route,
    Defer,
    Clear,
    Recover,
    Request,
    OpenContest,
    Enter,
    Pick,
    Vouch,
    OpenBaton,
    EditBaton,
    Snap,
    Postpone,
    Deliver,
    Ship,
}

#[derive(Clone, Debug)]
pub struct Step {
    verb: Verb,
    /// Picks the task or job.
    subject: usize,
    /// Picks everything else.
    dice: [usize; 3],
    stranger: bool,
    /// What is known of the process tree that the command would release.
    pub tree: Liveness,
}

pub fn any_step() -> impl Strategy<Value = Step> {
    use Verb::*;
    let rare = vec![
        Register,
        DriveNew,
        HandOver,
        FinishDriving,
        StartRemoval,
        Stop,
        Collect,
        Adopt,
        Dequeue,
        Rebased,
        Skip,
        Bounce,
        Permit,
        Advance,
        Spawn,
        Move,
        Save,
        SetCommand,
        RequestDatabase,
        ReleaseDatabase,
        Prune,
        Defer,
        Clear,
        Recover,
        Request,
        OpenContest,
        Enter,
        Pick,
        Vouch,
        Spawn,
        OpenBaton,
        Snap,
        Postpone,
        Deliver,
        Deliver,
    ];
    let common = vec![
        DriveOpen,
        Close,
        RequestDesk,
        FinishOpening,
        FinishRemoval,
        Queue,
        Admit,
        Admit,
        End,
        End,
        EndAttempt,
        Deny,
        Route,
        StartGate,
        FinishGate,
        FinishGate,
        Enqueue,
        Acquire,
        StartLanding,
        FinishLanding,
        Release,
        Validate,
        EditBaton,
        Ship,
    ];
    let verb = prop_oneof![1 => prop::sample::select(rare), 3 => prop::sample::select(common)];
    let tree = prop_oneof![8 => Just(Liveness::Dead), 1 => Just(Liveness::Alive), 1 => Just(Liveness::Unknown)];
    (verb, 0..60usize, [0..60usize, 0..60, 0..60], prop::bool::weighted(0.15), tree).prop_map(
        |(verb, subject, dice, stranger, tree)| Step { verb, subject, dice, stranger, tree },
    )
}

fn process(n: usize) -> Process {
    Process { pid: u32::try_from(n % 5).unwrap() + 1, start: 1, boot: "boot".into(), namespace: 1 }
}

pub fn second(n: i64) -> Timestamp {
    Timestamp::from_unix_seconds(n).unwrap()
}

fn oid(n: usize) -> Oid {
    format!("{:040x}", n % 2).try_into().unwrap()
}

fn branch() -> Branch {
    "main".to_owned().try_into().unwrap()
}

fn checkout(path: PathBuf) -> Checkout {
    Checkout { git_dir: path.join(".git"), path }
}

fn digest(n: usize) -> Digest {
    Digest::of(&[u8::from(n.is_multiple_of(5))])
}

impl Step {
    fn one_of<T: Clone>(&self, die: usize, options: &[T]) -> T {
        options[self.dice[die] % options.len()].clone()
    }

    fn project(&self) -> ProjectId {
        format!("p{}", self.dice[0] % 2).parse().unwrap()
    }

    fn any_worktree(&self) -> Checkout {
        checkout(format!("/w{}", self.dice[1] % 6).into())
    }

    fn lanes(&self) -> Vec<LaneName> {
        self.one_of(0, &["", "a", "b", "a b"])
            .split_whitespace()
            .map(|lane| lane.parse().unwrap())
            .collect()
    }

    fn opened(&self, serial: usize) -> TaskOpened {
        let (task, slug) = (
            format!("t{serial}").parse().unwrap(),
            format!("s{}", self.subject % 3).parse().unwrap(),
        );
        TaskOpened {
            task,
            project: self.project(),
            slug,
            goal: Text::default(),
            brief: Some(digest(0)),
            target: branch(),
        }
    }

    fn drive(&self, task: Which, process: Process) -> Drive {
        let order = Order { land: self.dice[0] > 20, ..Order::default() };
        Drive {
            task,
            feedback: self.one_of(1, &[None, Some(digest(0))]),
            gate: self.one_of(2, &[None, None, Some(digest(1))]),
            scope: (self.subject > 15).then(|| Scope {
                lanes: self.lanes(),
                allow: self.one_of(2, &PATTERNS).map(str::to_owned).into_iter().collect(),
                ..Scope::default()
            }),
            order,
            process,
        }
    }

    /// `serial` makes new ids unique.
    pub fn decide(&self, state: &State, serial: usize) -> Decision {
        let anyone = process(self.dice[2]);
        let tasks: Vec<&Task> = state.board.tasks.values().collect();
        let tasks = self.likely_subjects(state).unwrap_or(tasks);
        let task = tasks.get(self.subject % tasks.len().max(1)).copied();
        let holder =
            task.and_then(|task| state.actor_for(task).or(task.desk.as_ref()?.stage.process()));
        let by = holder.filter(|_| !self.stranger).unwrap_or(&anyone);
        match (self.verb, task) {
            (Verb::Register, _) => {
                let root = PathBuf::from(format!("/r{}", self.dice[1] % 2));
                projects::register(
                    state,
                    &self.project(),
                    &Project { git_dir: root.join(".git"), root },
                )
            }
            (Verb::DriveNew, _) => {
                tasks::drive(state, self.drive(Which::New(self.opened(serial)), anyone))
            }
            (Verb::Spawn, _) => {
                let scope = self
                    .drive(Which::New(self.opened(serial)), anyone.clone())
                    .scope
                    .unwrap_or_default();
                let (gate, feedback) = Default::default();
                let spawn = desks::Spawn {
                    opened: self.opened(serial),
                    scope,
                    command: Some(digest(0)),
                    gate,
                    feedback,
                    sitter: self.sitter(state),
                };
                desks::spawn(state, spawn, self.desk(self.any_worktree().path), &anyone)
            }
            (Verb::ReleaseDatabase, _) => {
                let desk = state.custody.databases.keys().next().copied();
                desks::release_database(state, desk.unwrap_or(DeskId(0)), true)
            }
            (Verb::OpenBaton, _) => {
                let place = Edit::Place {
                    place: checkout(format!("/b{}", self.dice[1] % 3).into()),
                    takes_slot: true,
                };
                batons::open(
                    state,
                    self.opened(serial),
                    vec![place, Edit::Reopen(self.opened(0).task, 0)],
                    None,
                    &self.facts(),
                )
            }
            (Verb::Ship, _) => self.ship(state),
            (Verb::Request, _) => self.on_request(state, &anyone),
            (Verb::OpenContest, _) => {
                let Drive { scope, order, .. } =
                    self.drive(Which::New(self.opened(serial)), anyone);
                contests::open(state, self.opened(serial), scope.unwrap_or_default(), None, order)
            }
            (Verb::Clear, _) => usage::clear(state, &EngineName::claude()),
            (Verb::Prune, _) => {
                desks::pruned(state, &self.project(), self.any_worktree().path, Vec::new())
            }
            (Verb::Adopt, _) => {
                let opened = self.opened(serial);
                let entry = self.entry(&opened.task, &opened.project, self.any_worktree());
                landings::enqueue(state, Which::New(opened), entry, by)
            }
            (Verb::Queue, _) => {
                let continues =
                    state.board.ended_jobs.iter().next().filter(|_| self.dice[1] > 50).map(Job::id);
                jobs::queue(
                    state,
                    self.job(serial, task.filter(|_| self.dice[0] > 30)),
                    None,
                    continues,
                    by,
                )
            }
            (
                Verb::Admit
                | Verb::Advance
                | Verb::Stop
                | Verb::End
                | Verb::Collect
                | Verb::EndAttempt
                | Verb::Deny
                | Verb::Route
                | Verb::Recover
                | Verb::Defer,
                _,
            ) => self.on_job(state),
            (_, Some(task)) => self.on_task(state, task, by),
            (_, None) => Ok(Vec::new()),
        }
    }

    /// Left to chance, a command would seldom meet the one task that is next or is being landed.
    fn likely_subjects<'a>(&self, state: &'a State) -> Option<Vec<&'a Task>> {
        use Verb::*;
        let ids: Vec<&TaskId> = match self.verb {
            _ if self.stranger => return None,
            Pick => state
                .board
                .tasks
                .values()
                .filter(|it| *it.claims_as() != it.id)
                .map(|it| &it.id)
                .collect(),
            Acquire => state.queues.entries.iter().map(|entry| &entry.task).collect(),
            StartGate | FinishGate if self.dice[2] < 20 => return None,
            StartGate | FinishGate | Rebased | StartLanding | FinishLanding | Skip | Bounce
            | Release | Postpone => state
                .custody
                .integrators
                .values()
                .flat_map(|integrator| &integrator.tasks)
                .collect(),
            _ => return None,
        };
        Some(ids.into_iter().map(|id| &state.board.tasks[id]).collect::<Vec<_>>())
            .filter(|tasks| !tasks.is_empty())
    }

    fn capacity(&self) -> Capacity {
        let pressure = self.is_overloaded().then(|| Pressure { share: 1.0, why: String::new() });
        Capacity { max_writers: WRITERS, min_parallel: 1, pressure, visited: Default::default() }
    }

    pub fn is_overloaded(&self) -> bool {
        self.dice[0] > 50
    }

    pub fn spawns_for_a_person(&self) -> bool {
        self.verb == Verb::Spawn && self.dice[1] < 25
    }

    fn sitter(&self, state: &State) -> desks::Sitter {
        let is_contest = |task: &&Task| task.contest.is_some() && task.project == self.project();
        match state.board.tasks.values().find(is_contest) {
            _ if self.spawns_for_a_person() => {
                desks::Sitter::Person { capacity: self.capacity(), request: digest(0) }
            }
            Some(contest) => desks::Sitter::Contestant(contest.id.clone()),
            None => desks::Sitter::Restorer,
        }
    }

    fn on_request(&self, state: &State, by: &Process) -> Decision {
        let request = digest(self.dice[1]);
        match self.subject % 4 {
            0 => requests::queue(
                state,
                Requested { request, project: self.project(), shown: Text::default() },
            ),
            1 => requests::claim(state, request, by),
            2 => requests::give_back(state, request, None, by),
            _ => requests::close(state, request),
        }
    }

    fn job(&self, serial: usize, task: Option<&Task>) -> JobQueued {
        JobQueued {
            job: format!("j{serial}").parse().unwrap(),
            project: self.project(),
            task: task.map(|task| task.id.clone()),
            baton: None,
            owner: task.filter(|_| self.dice[2] > 30).map(|task| task.id.clone()),
            name: Text::default(),
            slots: SLOTS,
            route: Text::default(),
            engine: self
                .one_of(2, &[EngineName::claude(), EngineName::claude(), EngineName::codex()]),
            kind: self.one_of(0, &[Kind::Code, Kind::Code, Kind::Review]),
            access: if self.subject > 20 { Access::Write } else { Access::Read },
            worktree: task.and_then(Task::checkout).unwrap_or_else(|| self.any_worktree()),
            brief: digest(0),
            request: digest(0),
            supervisor: process(0),
        }
    }

    fn desk(&self, worktree: PathBuf) -> desks::Request {
        let ports = [(PortName::backend(), u16::try_from(self.dice[2] % 5).unwrap())].into();
        let restores = (self.subject > 50).then(|| Restored { desk: DeskId(0), tip: oid(1) });
        let plan = DeskPlan {
            worktree,
            branch: branch(),
            base: oid(0),
            from_target: true,
            ports,
            restores,
        };
        desks::Request { plan, cap: u32::try_from(DESKS).unwrap().try_into().ok() }
    }

    fn entry(&self, task: &TaskId, project: &ProjectId, worktree: Checkout) -> Entry {
        Entry {
            task: task.clone(),
            project: project.clone(),
            worktree,
            branch: branch(),
            commit: oid(self.dice[2]),
            session: None,
        }
    }

    /// Now and then with no reading, a stale one, or no word of a limit.
    fn clearance(&self, state: &State, job: &Job) -> jobs::Clearance {
        let (at, source, spill) =
            (second(self.one_of(0, &[NOW, NOW, NOW - 60, 0])), Source::Job, Spill::Impossible);
        let reading = (self.dice[1] > 5).then(|| Reading {
            at,
            source,
            windows: Vec::new(),
            spill,
            hold: None,
        });
        jobs::Clearance {
            engine: job.engine.clone(),
            basis: Basis {
                money: self.one_of(2, &[Money::Included, Money::Guarded, Money::Unmetered]),
                reading,
                stale_ok: false,
            },
            now: second(NOW),
            longest_age: Duration::from_secs(LONGEST_AGE),
            spent: state
                .board
                .spent
                .iter()
                .filter(|it| !self.stranger && it.engine == job.engine)
                .cloned()
                .collect(),
            capacity: self.capacity(),
        }
    }

    pub fn knows_of_limits(&self) -> bool {
        !self.stranger
    }

    fn attempt(&self, job: &Job) -> (AttemptEnded, Option<Spent>) {
        let (detail, exit_code, resets_at, model, session, tokens, reading) = Default::default();
        let reason = self.one_of(2, &[None, Some(EndReason::Stalled)]);
        let (attempt, engine) = (u8::try_from(job.attempts.len()).unwrap(), job.engine.clone());
        let spent = Spent {
            engine: engine.clone(),
            account: Text::default(),
            until: second(NOW),
            guessed: false,
            by_guard: false,
            window: None,
        };
        let (job, state, ended_at) = (job.id().clone(), EndState::LimitHit, second(NOW));
        let ended = AttemptEnded {
            confinement: None,
            job,
            attempt,
            engine,
            state,
            reason,
            detail,
            exit_code,
            resets_at,
            model,
            session,
            tokens,
            bad_lines: 0,
            reading,
            ended_at,
        };
        (ended, Some(spent).filter(|_| self.dice[1] > 40))
    }

    fn on_job(&self, state: &State) -> Decision {
        let known: Vec<_> =
            state.board.jobs.values().chain(state.board.ended_jobs.iter().take(2)).collect();
        let Some(job) = known.get(self.subject % known.len().max(1)) else { return Ok(Vec::new()) };
        match self.verb {
            Verb::Admit => jobs::admit(state, job.id(), self.clearance(state, job)),
            Verb::Route => jobs::route(
                state,
                job.id(),
                self.one_of(0, &[EngineName::claude(), EngineName::codex()]),
                SLOTS,
                Text::default(),
            ),
            Verb::Defer => {
                jobs::defer(state, job.id(), Deferral { until: None, reason: Text::default() })
            }
            Verb::Deny => {
                let (tool, rule, what) = Default::default();
                jobs::deny(state, &[Denied { job: job.id().clone(), tool, rule, what }])
            }
            Verb::EndAttempt => {
                let (ended, spent) = self.attempt(job);
                jobs::end_attempt(state, ended, spent, self.tree)
            }
            Verb::Recover => match self.dice[0] % 5 {
                0 => recovery::orphaned(state, job.id()),
                1 => recovery::revive(state, job.id(), &process(self.dice[1] % 2), process(0)),
                2 => recovery::unresolved(state, job.id()),
                3 => recovery::vouch(state, job.id()),
                _ => recovery::archive(state, &[(*job).clone()]),
            },
            Verb::Advance => desks::advanced(state, job.id(), oid(0)),
            Verb::Stop => jobs::request_stop(state, job.id()),
            Verb::Collect => jobs::collect(state, job),
            _ => {
                let last = Some(self.attempt(job)).filter(|_| !self.stranger);
                let (job, ending) = (
                    job.id().clone(),
                    self.one_of(0, &[EndState::Done, EndState::Failed, EndState::Lost]),
                );
                let (reason, detail, model, tokens, commit) = Default::default();
                let ended = JobEnded {
                    job,
                    state: ending,
                    reason,
                    detail,
                    model,
                    tokens,
                    files_changed: 0,
                    commit,
                    receipt: digest(0),
                };
                jobs::end(state, ended, last, self.tree)
            }
        }
    }

    fn on_task(&self, state: &State, task: &Task, by: &Process) -> Decision {
        let (id, [a, b, c]) = (&task.id, self.dice);
        let worktree = task.checkout().unwrap_or_else(|| self.any_worktree());
        let obstacle = self.one_of(0, &[None, None, Some(Text::default())]);
        match self.verb {
            Verb::DriveOpen => tasks::drive(state, self.drive(Which::Open(id.clone()), by.clone())),
            Verb::HandOver => tasks::hand_over(state, id, by, &process(a)),
            Verb::FinishDriving => {
                let outcomes = [
                    Outcome::Review,
                    Outcome::Landed,
                    Outcome::Queued,
                    Outcome::GateFailed,
                    Outcome::Lost,
                ];
                tasks::finish_driving(state, id, by, self.one_of(0, &outcomes), None)
            }
            Verb::EditBaton => batons::edit(
                state,
                id,
                vec![self.edit(state, task, a), self.edit(state, task, b)],
                &self.facts(),
            ),
            Verb::Snap => {
                let (branch, head, uncommitted, dirty, meters) = Default::default();
                batons::snap(
                    state,
                    id,
                    Snap { reason: SnapReason::User, branch, head, uncommitted, dirty, meters },
                )
            }
            Verb::Close => tasks::close(state, id, by),
            Verb::Enter => {
                let contestant = Some(id.clone()).filter(|id| id != task.claims_as());
                let entrant =
                    Entrant { label: task.slug.clone(), job: "j".parse().unwrap(), contestant };
                contests::enter(state, task.claims_as(), entrant)
            }
            Verb::Vouch => recovery::vouch_for_holder(state, id, by),
            Verb::Pick => contests::decide(state, id, by),
            Verb::RequestDesk => desks::request(state, id, self.desk(worktree.path), by),
            Verb::FinishOpening => desks::finish_opening(
                state,
                id,
                by,
                task.worktree().filter(|_| a > 10).map(|path| (path.join(".git"), digest(0))),
            ),
            Verb::Move => desks::moved(state, id, self.any_worktree(), by),
            Verb::SetCommand => desks::set_command(state, id, digest(a), by),
            Verb::RequestDatabase => desks::request_database(state, id, "app".into()),
            Verb::Save => {
                let (reference, on, staged, ignored, pending) = Default::default();
                desks::saved(
                    state,
                    id,
                    by,
                    Saved { reference, commit: oid(a), head: oid(b), on, staged, ignored, pending },
                )
            }
            Verb::StartRemoval => desks::start_removal(state, id, None, by),
            Verb::FinishRemoval => desks::finish_removal(state, id, by, obstacle),
            Verb::StartGate => {
                let (gate, commands, shown, process) =
                    (gates::next_id(task), digest(b), Text::default(), by.clone());
                let started = GateStarted {
                    purpose: self
                        .one_of(2, &[Purpose::Gate, Purpose::Gate, Purpose::Gate, Purpose::Target]),
                    confinement: Confinement::none(""),
                    task: id.clone(),
                    gate,
                    commit: oid(a),
                    tree: oid(a),
                    worktree: worktree.path,
                    commands,
                    shown,
                    process,
                };
                gates::start(state, started)
            }
            Verb::FinishGate => {
                let gate = task.running_gate().map_or(GateId(1), |run| run.started.gate);
                let verdict = self.one_of(
                    0,
                    &[Verdict::Passed, Verdict::Passed, Verdict::Failed, Verdict::Interrupted],
                );
                gates::finish(
                    state,
                    GateFinished {
                        task: id.clone(),
                        gate,
                        verdict,
                        passed: 0,
                        detail: None,
                        log: None,
                    },
                    by,
                    self.tree,
                )
            }
            Verb::Enqueue => landings::enqueue(
                state,
                Which::Open(id.clone()),
                self.entry(id, &task.project, worktree),
                by,
            ),
            Verb::Validate => {
                let (policy, detail) = Default::default();
                let verdict = Validation {
                    task: id.clone(),
                    base: oid(c),
                    commit: oid(a),
                    dirty: b < 10,
                    policy,
                    ok: b < 50,
                    detail,
                    findings: digest(0),
                };
                lanes::record_verdict(state, verdict, &self.lanes().into_iter().collect(), by)
            }
            Verb::Permit => lanes::permit(state, id, vec!["x".into()], Text::default(), by),
            Verb::Dequeue if a > 40 => landings::promote(state, id),
            Verb::Dequeue => landings::dequeue(state, id, by),
            Verb::Acquire => integrators::acquire(state, &task.project, 1 + a % 3, None, by),
            Verb::Rebased => landings::rebased(state, id, oid(a), oid(b), by),
            Verb::StartLanding => landings::start(state, self.candidate(state, task), by),
            Verb::FinishLanding => {
                let arrivals = [
                    Arrival::AsIntended,
                    Arrival::AsIntended,
                    Arrival::Other { to: oid(a), tree: oid(b) },
                    Arrival::None(Text::default()),
                ];
                landings::finish(state, &task.project, by, self.one_of(2, &arrivals))
            }
            Verb::Skip => landings::skip(state, id, oid(a), by),
            Verb::Postpone => landings::postpone(state, id, None, Text::default(), by),
            Verb::Bounce => landings::bounce(
                state,
                id,
                Objection {
                    cause: Bounce::Gate,
                    onto: None,
                    detail: Text::default(),
                    evidence: obstacle,
                },
                by,
            ),
            Verb::Release => integrators::release(state, &task.project, by, None),
            Verb::Deliver => self.deliver(state, task, by),
            other => panic!("{other:?} is not about a task"),
        }
    }

    /// Mostly the head of the queue and the entries after it, each on top of the one before.
    fn candidate(&self, state: &State, task: &Task) -> Candidate {
        let [a, _, c] = self.dice;
        let entries = state
            .queues
            .entries_of(&task.project)
            .skip(usize::from(self.subject < 4))
            .take(1 + self.subject % 2);
        let part = |(place, entry): (usize, &Entry)| {
            let from = if place == 0 || self.subject == 5 { oid(c) } else { oid(a) };
            (
                Part { task: entry.task.clone(), slug: task.slug.clone(), from, to: oid(a) },
                self.requires_validation(),
            )
        };
        let via = self.one_of(1, &[Via::FastForward, Via::Command]);
        Candidate {
            parts: entries.enumerate().map(part).collect(),
            tree: oid(a),
            commands: self.required_gate(),
            via,
        }
    }

    fn deliver(&self, state: &State, task: &Task, by: &Process) -> Decision {
        let (id, job) = (
            &task.id,
            task.review
                .as_ref()
                .and_then(|it| state.board.job(&it.job))
                .or(state.board.ended_jobs.front()),
        );
        match (self.dice[0] % 6, job) {
            (0, Some(job)) => reviews::request(state, id, job.id().clone(), oid(0), by),
            (1, Some(job)) => reviews::finish(state, id, job, (Opinion::Pass, None), by),
            (2, _) => reviews::open_conflict(
                state,
                Conflict { task: id.clone(), onto: oid(0), merge: oid(1), paths: Vec::new() },
                by,
            ),
            (3, _) => {
                reviews::request_pr(state, id, "origin".to_owned().try_into().unwrap(), oid(0), by)
            }
            (4, _) => reviews::opened_pr(state, id, Text::default(), oid(0), by),
            _ => reviews::resolve_conflict(state, id, oid(0), by),
        }
    }

    fn ship(&self, state: &State) -> Decision {
        let (project, manifest) = (self.project(), digest(self.dice[1]));
        let started = |mode| ShipStarted {
            project: project.clone(),
            manifest,
            mode,
            commands: digest(self.dice[2]),
            run: String::new(),
            process: process(0),
        };
        let start = |mode| {
            shipments::start(
                state,
                started(mode),
                second(self.ship_time()),
                Duration::from_secs(LONGEST_AGE),
            )
        };
        match self.subject % 7 {
            0 => shipments::plan(
                state,
                ShipPlanned {
                    project,
                    manifest,
                    label: Text::default(),
                    base: oid(0),
                    source: oid(1),
                },
            ),
            1 => start(ShipMode::DryRun),
            2 | 3 => start(ShipMode::Execute),
            _ => {
                let outcome = self.one_of(
                    2,
                    &[ShipOutcome::Succeeded, ShipOutcome::Succeeded, ShipOutcome::Unknown],
                );
                shipments::finish(
                    state,
                    ShipEnded { project, manifest, outcome, detail: None, log: None },
                    &process(0),
                    self.tree,
                )
            }
        }
    }

    /// Every receipt is from second 0.
    pub fn ship_time(&self) -> i64 {
        if self.stranger { NOW } else { 0 }
    }

    fn facts(&self) -> batons::Facts {
        batons::Facts { now: second(NOW), usual_park_end: second(NOW), capacity: self.capacity() }
    }

    fn edit(&self, state: &State, task: &Task, die: usize) -> Edit {
        use BatonState::*;
        let (text, session) = (Text::default, "s".parse().unwrap());
        let (hold, reply) = (HoldId(task.baton.holds_made), Reply { yes: true, words: text() });
        let other = state.board.tasks.keys().cycle().nth(self.dice[2]).cloned();
        match die % 15 {
            0 => Edit::Note(Note::new(Field::Done, text())),
            1 if self.subject > 50 => {
                Edit::Judge { id: "A1".parse().unwrap(), status: Check::Fail, evidence: None }
            }
            1 => Edit::Accept("A1".parse().ok(), text()),
            2 => Edit::Owner(EngineName::codex()),
            3 => Edit::Bind(session),
            4 => Edit::Unbind(session),
            5 => Edit::Raise(Need::Question { text: text(), record: None, count: None }),
            6 => Edit::Raise(Need::Approval { action: text(), text: text() }),
            7 => Edit::Answer(hold, reply),
            8 => Edit::Resolve { which: hold.to_string(), reply },
            9 => Edit::Wait(state.board.jobs.keys().next().cloned().map(Wait::Job)),
            10 => Edit::Retract(text()),
            11..13 => Edit::Wait(other.map(Wait::Task)),
            _ => Edit::State(self.one_of(2, &[Active, Active, Review, Parked, Landed, Closed])),
        }
    }

    /// Whether the command holds an edit that may settle an approval.
    pub fn resolves(&self) -> bool {
        self.verb == Verb::EditBaton && self.dice[..2].iter().any(|die| die % 15 == 8)
    }

    pub fn edits_a_baton(&self) -> bool {
        self.verb == Verb::EditBaton
    }

    pub fn requires_validation(&self) -> bool {
        self.subject > 30
    }

    /// The commands that a landing started by this step must have passed.
    pub fn required_gate(&self) -> Option<Digest> {
        (self.dice[2] > 20).then(|| digest(self.dice[1]))
    }
}
