//! Random commands. Each picks its subject from the live state, and mostly acts as the process that
//! holds it, so that runs go deep; now and then it acts as a stranger, or with a wrong fact.

mod crash;
mod on_comments;
mod on_jobs;
mod on_plans;
mod on_tasks;

use std::path::PathBuf;
use std::time::Duration;

use lanelog::commands::batons::Edit;
use lanelog::commands::landings::{Arrival, BounceReason, Candidate};
use lanelog::commands::tasks::{Drive, TaskRef};
use lanelog::commands::{
    Decision, batons, contests, desks, gates, integrators, jobs, landings, lanes, messages,
    projects, repairs, requests, reviews, shipments, tasks, usage,
};
use lanelog::events::*;
use lanelog::platform::clock::Timestamp;
use lanelog::platform::git::{Branch, Checkout, Oid, Saved};
use lanelog::platform::process::{Liveness, Process};
use lanelog::policy::capacity::{Capacity, Pressure};
use lanelog::projections::{GateKey, Job, Project, State, Task};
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
    QueueTask,
    ReleaseSlot,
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
    NoteWorkerCode,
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
    Talk,
    Snap,
    Postpone,
    Deliver,
    Comment,
    Follow,
    FinishCi,
    Ship,
    Plan,
    Crash,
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
    /// The clock, in seconds. Now and then it has jumped.
    pub now: i64,
}

pub fn any_step() -> impl Strategy<Value = Step> {
    use Verb::*;
    let rare = vec![
        Register,
        DriveNew,
        HandOver,
        QueueTask,
        ReleaseSlot,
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
        NoteWorkerCode,
        RequestDatabase,
        ReleaseDatabase,
        Prune,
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
        Talk,
        Talk,
        Snap,
        Postpone,
        Deliver,
        Deliver,
        Comment,
        Follow,
        Follow,
        FinishCi,
        Plan,
        OpenContest,
        Request,
        Crash,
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
    let now =
        prop_oneof![12 => Just(NOW), 1 => 0..NOW, 1 => NOW..NOW * 2, 1 => Just(NOW * 100_000)];
    (verb, 0..60usize, [0..60usize, 0..60, 0..60], prop::bool::weighted(0.15), tree, now).prop_map(
        |(verb, subject, dice, stranger, tree, now)| Step {
            verb,
            subject,
            dice,
            stranger,
            tree: if verb == Crash { Liveness::Dead } else { tree },
            now,
        },
    )
}

pub fn process(n: usize) -> Process {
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

fn restored() -> Restored {
    Restored { desk: DeskId(0), tip: oid(1), database: false, beneath: Vec::new() }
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

    fn drive(&self, task: TaskRef, process: Process) -> Drive {
        let order = TaskOptions {
            land: self.dice[0] > 20,
            follow: self.dice[0] < 15,
            fix: 1,
            ..TaskOptions::default()
        };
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
        let holder = task.and_then(|task| state.actor_for(task).or(task.desk()?.stage.process()));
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
                tasks::drive(state, self.drive(TaskRef::New(self.opened(serial)), anyone))
            }
            (Verb::Spawn, _) => {
                let scope = self
                    .drive(TaskRef::New(self.opened(serial)), anyone.clone())
                    .scope
                    .unwrap_or_default();
                let (gate, feedback) = Default::default();
                let spawn = desks::Spawn {
                    budgets: Vec::from_iter(
                        (self.dice[1] > 40).then(|| Amount::new(Unit::Usd, 2.0)),
                    ),
                    opened: self.opened(serial),
                    scope,
                    command: Some(digest(0)),
                    gate,
                    feedback,
                    user: self.user(state),
                };
                let mut desk = self.desk(self.any_worktree().path);
                if matches!(spawn.user, desks::DeskUser::Restorer) {
                    desk.plan.restores = Some(restored());
                }
                desks::spawn(state, spawn, desk, &anyone)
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
            (Verb::Crash, _) => Ok(self.crash(state)),
            (Verb::Plan, _) => self.on_plan(state, serial, &anyone),
            (Verb::Ship, _) => self.ship(state),
            (Verb::Request, _) => self.on_request(state, &anyone),
            (Verb::OpenContest, _) => {
                let Drive { scope, order, .. } =
                    self.drive(TaskRef::New(self.opened(serial)), anyone);
                contests::open(state, self.opened(serial), scope.unwrap_or_default(), None, order)
            }
            (Verb::Clear, _) if self.subject > 50 => {
                usage::refuse_login(&EngineName::claude(), Text::default())
            }
            (Verb::Clear, _) => usage::clear(state, &EngineName::claude()),
            (Verb::Prune, _) if self.dice[0].is_multiple_of(2) => {
                let worktree = self.any_worktree().path;
                let removal = desks::AsideRemoval {
                    worktree,
                    desk: None,
                    paths: Text::new("data"),
                    bytes: 1,
                };
                desks::aside_removed(state, &self.project(), removal)
            }
            (Verb::Prune, _) => {
                desks::pruned(state, &self.project(), self.any_worktree().path, Vec::new())
            }
            (Verb::Adopt, _) => {
                let opened = self.opened(serial);
                let entry = self.entry(&opened.task, &opened.project, self.any_worktree());
                landings::enqueue(state, TaskRef::New(opened), entry, by)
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
            Follow => {
                let is_to_follow = |it: &&Task| it.options.as_ref().is_some_and(|it| it.follow);
                state.board.tasks.values().filter(is_to_follow).map(|it| &it.id).collect()
            }
            Acquire => state.queues.entries.iter().map(|entry| &entry.task).collect(),
            StartGate | FinishGate if self.dice[2] < 20 => return None,
            StartGate | FinishGate | Rebased | StartLanding | FinishLanding | Skip | Bounce
            | Release | Postpone | FinishCi => state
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

    fn user(&self, state: &State) -> desks::DeskUser {
        let is_contest = |task: &&Task| task.contest().is_some() && task.project == self.project();
        match state.board.tasks.values().find(is_contest) {
            _ if self.spawns_for_a_person() => {
                desks::DeskUser::Person { capacity: self.capacity(), request: digest(0) }
            }
            Some(contest) => desks::DeskUser::Contestant(contest.id.clone()),
            None => desks::DeskUser::Restorer,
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

    fn desk(&self, worktree: PathBuf) -> desks::Request {
        let ports = [(PortName::backend(), u16::try_from(self.dice[2] % 5).unwrap())].into();
        let restores = (self.subject > 50).then(restored);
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
            requires: Requirements { gate: self.dice[1] > 45, ..Requirements::default() },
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
                second(self.now),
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

    /// Whether the command holds an edit that may settle an approval.
    pub fn resolves(&self) -> bool {
        self.verb == Verb::EditBaton && self.dice[..2].iter().any(|die| die % 15 == 8)
    }

    pub fn is_crash(&self) -> bool {
        self.verb == Verb::Crash
    }

    pub fn edits_a_baton(&self) -> bool {
        self.verb == Verb::EditBaton
    }

    pub fn requires_validation(&self) -> bool {
        self.subject > 30
    }

    pub fn requires_ci(&self) -> bool {
        self.subject % 10 == 9
    }

    /// The commands that a landing started by this step must have passed.
    pub fn required_gate(&self) -> Option<Digest> {
        (self.dice[2] > 20).then(|| digest(self.dice[1]))
    }
}
