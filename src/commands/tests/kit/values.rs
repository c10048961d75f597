//! Ids, and ordinary values for events to carry. A test changes only the fields that it is about.

use std::fmt::Debug;
use std::time::Duration;

use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Checkout, Oid};
use crate::platform::process::Process;
use crate::policy::capacity::Capacity;

/// Makes an id or a name of whichever type is wanted.
pub fn id<T: TryFrom<String, Error: Debug>>(name: &str) -> T {
    T::try_from(name.to_owned()).unwrap()
}

pub fn text(words: &str) -> Text {
    Text::new(words)
}

pub fn digest(contents: &str) -> Digest {
    Digest::of(contents.as_bytes())
}

/// The target starts at commit 0, and a task's work is commit 1.
pub fn commit(number: u8) -> Oid {
    id(&format!("{number:040x}"))
}

pub fn tree(number: u8) -> Oid {
    id(&format!("{number:f<40}"))
}

/// Returns the time of every given event.
pub fn now() -> Timestamp {
    Timestamp::from_unix_seconds(1_800_000_000).unwrap()
}

pub fn later(seconds: u64) -> Timestamp {
    now().plus(Duration::from_secs(seconds))
}

pub fn me() -> Process {
    Process { pid: 100, start: 1, boot: "boot".to_owned(), namespace: 1 }
}

pub fn other() -> Process {
    Process { pid: 200, ..me() }
}

pub fn project() -> ProjectId {
    id("shop")
}

pub fn engine() -> EngineName {
    id("echo")
}

pub fn capacity(max_writers: u32) -> Capacity {
    Capacity { max_writers, min_parallel: 1, pressure: None, visited: Default::default() }
}

pub fn checkout(task: &str) -> Checkout {
    Checkout {
        path: format!("/desks/{task}").into(),
        git_dir: format!("/shop/.git/worktrees/{task}").into(),
    }
}

pub fn new_task(name: &str) -> TaskOpened {
    TaskOpened {
        task: id(name),
        project: project(),
        slug: id(name),
        goal: text("Fix the price"),
        brief: Some(digest("brief")),
        target: id("main"),
    }
}

pub fn new_notes(name: &str) -> TaskOpened {
    TaskOpened { brief: None, ..new_task(name) }
}

/// Returns the options of a `go` with no flags.
pub fn plain() -> TaskOptions {
    TaskOptions::default()
}

pub fn landing_options() -> TaskOptions {
    TaskOptions { land: true, ..plain() }
}

pub fn lane_scope(lane: &str) -> Scope {
    Scope { lanes: vec![id(lane)], ..Scope::default() }
}

/// Task `a` has desk 1 and port 3001, task `b` has desk 2 and port 3002, and so on.
pub fn desk_id(task: &str) -> DeskId {
    DeskId(u32::from(task.as_bytes()[0] - b'a') + 1)
}

pub fn desk_plan(task: &str) -> DeskPlan {
    DeskPlan {
        worktree: checkout(task).path,
        branch: id(&format!("work/{task}")),
        base: commit(0),
        from_target: true,
        ports: [(PortName::backend(), 3000 + desk_id(task).0 as u16)].into(),
        restores: None,
    }
}

/// Returns a job that reads the main checkout, on an engine that has two slots.
pub fn reader(job: &str) -> JobQueued {
    JobQueued {
        job: id(job),
        project: project(),
        task: None,
        baton: None,
        owner: None,
        name: text(job),
        engine: engine(),
        slots: 2,
        route: text("asked for"),
        kind: Kind::Code,
        access: Access::Read,
        worktree: Checkout { path: "/shop".into(), git_dir: "/shop/.git".into() },
        brief: digest("brief"),
        request: digest("request"),
        supervisor: me(),
        budget: None,
    }
}

pub fn writer(job: &str, task: &str) -> JobQueued {
    JobQueued {
        task: Some(id(task)),
        access: Access::Write,
        worktree: checkout(task),
        ..reader(job)
    }
}

pub fn unmetered() -> Basis {
    Basis { money: Money::Unmetered, reading: None, stale_ok: false }
}

pub fn attempt_ending(job: &str, state: EndState) -> AttemptEnded {
    AttemptEnded {
        blocked: Vec::new(),
        job: id(job),
        attempt: 1,
        engine: engine(),
        state,
        reason: None,
        detail: None,
        exit_code: None,
        resets_at: None,
        model: None,
        session: None,
        tokens: None,
        cost: None,
        needed: None,
        bad_lines: 0,
        confinement: None,
        reading: None,
        ended_at: now(),
    }
}

pub fn job_ending(job: &str, state: EndState) -> JobEnded {
    JobEnded {
        job: id(job),
        state,
        reason: None,
        detail: None,
        model: None,
        tokens: None,
        files_changed: 0,
        commit: None,
        message: None,
        summary: None,
        replies: Vec::new(),
        receipt: digest("receipt"),
    }
}

pub fn spent_until(until: Timestamp) -> Spent {
    Spent {
        engine: engine(),
        account: text("login"),
        until,
        guessed: false,
        by_guard: false,
        window: None,
    }
}

/// Returns a pass of the changes from commit 0 to commit 1.
pub fn validation(task: &str) -> Validation {
    Validation {
        task: id(task),
        base: commit(0),
        commit: commit(1),
        dirty: false,
        policy: None,
        ok: true,
        detail: None,
        findings: digest("findings"),
    }
}

/// Returns the task's first gate run, which is on tree 1.
pub fn gate_run(task: &str) -> GateStarted {
    GateStarted {
        purpose: Purpose::Gate,
        task: id(task),
        gate: GateId(1),
        confinement: Confinement::none("off"),
        commit: commit(1),
        tree: tree(1),
        worktree: checkout(task).path,
        commands: digest("make test"),
        inputs: Some(digest("inputs")),
        shown: text("make test"),
        process: me(),
    }
}

pub fn gate_result(task: &str, verdict: Verdict) -> GateFinished {
    GateFinished {
        blocked: Vec::new(),
        task: id(task),
        gate: GateId(1),
        verdict,
        passed: usize::from(verdict == Verdict::Passed),
        obstacle: None,
        detail: None,
        log: None,
    }
}

pub fn conflict(task: &str) -> Conflict {
    Conflict {
        task: id(task),
        onto: commit(5),
        merge: commit(6),
        paths: vec!["cart.rs".to_owned()],
    }
}

/// Returns a queue entry for commit 1 that requires nothing.
pub fn entry(task: &str) -> Entry {
    Entry {
        task: id(task),
        project: project(),
        worktree: checkout(task),
        branch: desk_plan(task).branch,
        commit: commit(1),
        session: None,
        requires: Requirements::default(),
    }
}

pub fn part(task: &str, from: u8, to: u8) -> Part {
    Part { task: id(task), slug: id(task), from: commit(from), to: commit(to) }
}

/// Returns an ungated landing of one task, from commit 0 to commit 1.
pub fn landing(task: &str) -> Landing {
    Landing {
        task: id(task),
        target: id("main"),
        from: commit(0),
        to: commit(1),
        tree: tree(1),
        proof: Proof::Ungated,
        passed: None,
        via: Via::FastForward,
        entries: vec![part(task, 0, 1)],
    }
}

/// Returns the task's share of [`landing`].
pub fn delivery(task: &str) -> Delivery {
    Delivery {
        task: id(task),
        target: id("main"),
        from: commit(0),
        to: commit(1),
        tip: commit(1),
        proof: Proof::Ungated,
    }
}

pub fn setback(task: &str) -> FailedLanding {
    FailedLanding { task: id(task), onto: Some(commit(0)), commit: commit(1), detail: text("why") }
}

pub fn plan_file() -> PlanVersion {
    PlanVersion {
        tickets: None,
        file: "plan.yaml".into(),
        digest: digest("plan"),
        tasks: 2,
        max_parallel: None,
        retry: false,
        budget: None,
    }
}

pub fn waiting_request(command: &str) -> Requested {
    Requested { request: digest(command), project: project(), shown: text(command) }
}

pub fn question(words: &str) -> Need {
    Need::Question { text: text(words), record: None, count: None }
}
