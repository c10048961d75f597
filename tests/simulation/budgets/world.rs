//! One home's jobs, with a supervisor's part played as `effects/job/budget_watch.rs` plays it.

use std::collections::BTreeMap;
use std::time::Duration;

use lanelog::commands::budgets::{self, Claim};
use lanelog::commands::invariants::Auditor;
use lanelog::commands::jobs::{self, Clearance};
use lanelog::events::*;
use lanelog::platform::clock::Timestamp;
use lanelog::platform::git::Checkout;
use lanelog::platform::process::Liveness;
use lanelog::policy::capacity::Capacity;
use lanelog::policy::config::{Config, Document};
use lanelog::policy::usage::spending::{Tally, WeekShare};
use lanelog::policy::usage::{self, RouteRequest};
use lanelog::projections::{Job, State};
use serde_json::json;

use super::vendor::{Account, Bill};
use crate::steps::{process, second};

const ENGINES: [&str; 4] = ["claude", "work", "codex", "key"];
const PINS: [(&str, Option<&[&str]>); 3] =
    [("p0", None), ("p1", Some(&["work", "key"])), ("p2", Some(&["key"]))];
const DAILY_USD: f64 = 12.0;
const SLOTS: u32 = 4;

/// How often each thing that the test is about has happened.
#[derive(Debug, Default)]
pub struct Counts {
    pub paid: usize,
    pub pinned: usize,
    pub stopped: usize,
    pub refused: usize,
    pub killed: usize,
    pub late: usize,
}

impl Counts {
    pub fn add(&mut self, more: &Self) {
        self.paid += more.paid;
        self.pinned += more.pinned;
        self.stopped += more.stopped;
        self.refused += more.refused;
        self.killed += more.killed;
        self.late += more.late;
    }
}

struct Worker {
    /// What each of its requests takes, in dollars or in points.
    request: f64,
    answered: u32,
    wanted: u32,
    /// Whether its next request was sent before the supervisor saw the last one.
    is_ahead: bool,
    tally: Tally,
    share: Option<WeekShare>,
}

pub struct World {
    seed: u64,
    dice: fastrand::Rng,
    now: Timestamp,
    config: Config,
    auditor: Auditor,
    records: u64,
    accounts: BTreeMap<EngineName, Account>,
    /// Each task, with the plan that it belongs to.
    tasks: Vec<(TaskId, Option<TaskId>)>,
    workers: BTreeMap<JobId, Worker>,
    bills: BTreeMap<String, Bill>,
    pub counts: Counts,
}

fn name<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let now = second(1_000_000);
        let settings = json!({
            "engines": {"work": {"like": "claude", "home": "/work"}, "key": {"like": "claude", "home": "/key"}},
            "routing": ENGINES,
            "budget": {"daily_usd": DAILY_USD},
        });
        let account = |engine| {
            let resets_at = now.plus(Duration::from_secs(dice.u64(3_600..4 * 86_400)));
            (name(engine), Account::new(engine == "key", dice.f64() * 90.0, resets_at))
        };
        let accounts = ENGINES.map(account).into();
        let mut world = Self {
            config: Document::parse(settings.to_string().as_bytes()).unwrap().config().unwrap(),
            seed,
            dice,
            now,
            accounts,
            auditor: Auditor::default(),
            records: 0,
            tasks: Vec::new(),
            workers: BTreeMap::new(),
            bills: BTreeMap::new(),
            counts: Counts::default(),
        };
        for (project, _) in PINS {
            let root = format!("/{project}").into();
            world.record(vec![Event::ProjectRegistered {
                project: name(project),
                root,
                git_dir: "/git".into(),
            }]);
        }
        world
    }

    fn state(&self) -> &State {
        self.auditor.state()
    }

    fn record(&mut self, events: Vec<Event>) {
        if !events.is_empty() {
            self.records += 1;
            let (record, _) =
                Record::seal(self.records, self.now, crate::BY, Digest::ZERO, events).unwrap();
            assert_eq!(self.auditor.check(&record), None, "SEED={}: {}", self.seed, json!(record));
        }
    }

    pub fn turn(&mut self) {
        self.now = self.now.plus(Duration::from_secs(self.dice.u64(0..400)));
        for account in self.accounts.values_mut() {
            account.pass_time(self.now);
        }
        let jobs: Vec<Job> = self.state().board.jobs.values().cloned().collect();
        match self.dice.choice(&jobs) {
            _ if self.tasks.is_empty() || self.dice.u8(..50) == 0 => self.open_work(),
            Some(job) if jobs.len() > 8 || self.dice.u8(..4) > 0 => match job.running() {
                None => self.try_to_start(job),
                Some(_) if self.dice.u8(..40) == 0 => self.kill(job),
                Some(_) => self.work(job),
            },
            _ => self.queue_job(),
        }
    }

    fn open_task(&mut self, project: &str) -> TaskId {
        let task = format!("t{}", self.records);
        let opened = TaskOpened {
            task: name(&task),
            project: name(project),
            slug: name(&task),
            goal: Text::default(),
            brief: None,
            target: serde_json::from_value(json!("main")).unwrap(),
        };
        self.record(vec![Event::TaskOpened(opened)]);
        name(&task)
    }

    /// Opens a task or a plan of three, most often with a budget.
    fn open_work(&mut self) {
        let (project, _) = PINS[self.dice.usize(..PINS.len())];
        let budget = match self.dice.u8(..4) {
            0 => None,
            1 => Some(Amount::new(Unit::WeekPct, self.dice.u8(2..8).into())),
            _ => Some(Amount::new(Unit::Usd, self.dice.u8(1..8).into())),
        };
        let task = self.open_task(project);
        if self.dice.bool() {
            let order = TaskOptions { budget, ..TaskOptions::default() };
            self.record(vec![Event::DriverStarted {
                task: task.clone(),
                process: process(0),
                order,
            }]);
            return self.tasks.push((task, None));
        }
        let frozen = PlanVersion {
            tickets: None,
            file: "plan".into(),
            digest: Digest::ZERO,
            tasks: 3,
            max_parallel: None,
            retry: false,
            budget,
        };
        self.record(vec![Event::PlanFrozen {
            task: task.clone(),
            frozen,
            carried: Members::new(),
        }]);
        for _ in 0..3 {
            let member = self.open_task(project);
            let key = name(member.as_str());
            self.record(vec![Event::PlanEntered {
                task: task.clone(),
                key,
                member: member.clone(),
            }]);
            self.tasks.push((member, Some(task.clone())));
        }
    }

    fn queue_job(&mut self) {
        let latest = &self.tasks[self.tasks.len().saturating_sub(6)..];
        let (task, _) = self.dice.choice(latest).unwrap();
        let queued = JobQueued {
            job: name(&format!("j{}", self.records)),
            project: self.state().board.tasks[task].project.clone(),
            task: Some(task.clone()),
            baton: None,
            owner: None,
            name: Text::default(),
            engine: name(ENGINES[self.dice.usize(..ENGINES.len())]),
            slots: SLOTS,
            route: Text::default(),
            kind: Kind::Code,
            access: Access::Read,
            worktree: Checkout { path: "/desk".into(), git_dir: "/git".into() },
            brief: Digest::ZERO,
            request: Digest::ZERO,
            supervisor: process(0),
            budget: None,
        };
        self.record(jobs::queue(self.state(), queued, None, None, &process(0)).unwrap());
    }

    fn try_to_start(&mut self, job: &Job) {
        let (_, pin) =
            PINS.into_iter().find(|(project, _)| *project == job.queued.project.as_str()).unwrap();
        let forced = (self.dice.u8(..10) == 0).then(|| job.engine.clone());
        let mut request = RouteRequest::new(Kind::Code, forced);
        request.pinned = pin.map(|engines| engines.iter().map(|engine| name(engine)).collect());
        request.preferred = vec![job.queued.engine.clone()];
        request.budgets = self.state().budgets_of(job);
        let daily_usd = self.config.budget.daily_usd;
        request.budgets.extend(self.state().daily_budget(daily_usd, self.now));
        let meter = |engine| self.accounts[engine].meter(engine, &self.config, self.now);
        let meters: Vec<_> = request.candidates(&self.config).iter().map(meter).collect();
        let route = usage::route(&request, &meters, &self.config, self.now);
        let Some(chosen) = &route.chosen else {
            self.counts.refused += usize::from(route.is_over_budget());
            return self.end(job, None, None);
        };
        assert!(pin.is_none_or(|pin| pin.contains(&chosen.engine.as_str())), "SEED={}", self.seed);
        if chosen.engine != job.engine {
            let routed =
                jobs::route(self.state(), job.id(), chosen.engine.clone(), SLOTS, Text::default());
            return self.record(routed.unwrap());
        }
        let clearance = Clearance {
            engine: job.engine.clone(),
            basis: chosen.basis.clone(),
            now: self.now,
            longest_age: Duration::ZERO,
            spent: Vec::new(),
            capacity: Capacity {
                max_writers: 8,
                min_parallel: 1,
                pressure: None,
                visited: Default::default(),
            },
            daily_usd,
            waited_for: Vec::new(),
        };
        self.record(jobs::admit(self.state(), job.id(), clearance).unwrap());
        if self.state().board.jobs[job.id()].running().is_some() {
            self.counts.pinned += usize::from(pin.is_some());
            self.counts.paid += usize::from(chosen.basis.money == Money::Paid);
            let worker = Worker {
                request: f64::from(self.dice.u8(1..40)) / 100.0,
                answered: 0,
                wanted: self.dice.u32(1..15),
                is_ahead: false,
                tally: Tally::new(chosen.basis.unit().unwrap(), None),
                share: chosen.basis.reading.as_ref().and_then(WeekShare::starting_from),
            };
            self.workers.insert(job.id().clone(), worker);
        }
    }

    /// The vendor bills a request as soon as it is sent.
    fn send_request(&mut self, job: &Job) {
        let size = self.workers[job.id()].request;
        let account = self.accounts.get_mut(&job.engine).unwrap();
        if !account.is_paid {
            return account.take(size);
        }
        for (budget, cap) in self.dollar_budgets(job) {
            let is_under_it = |other: &&Job| {
                self.accounts[&other.engine].is_paid
                    && self.dollar_budgets(other).iter().any(|(name, _)| *name == budget)
            };
            let running = self.state().board.jobs.values().filter(is_under_it);
            let one_each =
                running.filter_map(|job| Some(self.workers.get(job.id())?.request)).sum();
            let bill = self.bills.entry(budget.clone()).or_default();
            bill.add(size, cap, one_each)
                .unwrap_or_else(|why| panic!("SEED={}: {budget}: {why}", self.seed));
        }
    }

    /// Returns the name and the cap of each dollar budget over the job.
    fn dollar_budgets(&self, job: &Job) -> Vec<(String, f64)> {
        let is_its_task = |(task, _): &&(TaskId, _)| Some(task) == job.queued.task.as_ref();
        let (task, plan) = self.tasks.iter().find(is_its_task).unwrap();
        let owner = plan.as_ref().unwrap_or(task);
        let cap =
            self.state().budgets.tabs.get(owner).and_then(|tab| tab.caps.get(&Unit::Usd)?.usd());
        let own = cap.map(|cap| (owner.to_string(), cap.into()));
        own.into_iter().chain([(self.now.day(), DAILY_USD)]).collect()
    }

    /// The worker has one request answered, and the supervisor then looks.
    fn work(&mut self, job: &Job) {
        if !self.workers[job.id()].is_ahead {
            self.send_request(job);
        }
        let reading = self.accounts[&job.engine].reading(self.now);
        let sharers = self.state().custody.running_on(&job.engine).count();
        let worker = self.workers.get_mut(job.id()).unwrap();
        worker.answered += 1;
        let spent = match &mut worker.share {
            Some(share) => {
                share.observe(&reading, sharers);
                share.taken
            }
            None => Amount::new(Unit::Usd, worker.request * f64::from(worker.answered)),
        };
        worker.tally.observe(spent);
        let mut tally = worker.tally;
        let is_done = worker.answered == worker.wanted;
        // A first request has no forecast, and the bound is for an engine that is seen before its second.
        let is_ahead = !is_done && worker.answered > 1 && self.dice.bool();
        worker.is_ahead = is_ahead;
        if is_ahead {
            self.counts.late += 1;
            self.send_request(job);
        }
        if is_done {
            return self.end(job, Some(tally.spent), None);
        }
        if job.running().unwrap().reserved.is_none() {
            return;
        }
        let daily_usd = self.config.budget.daily_usd;
        let claim = Claim { spent: tally.spent, step: tally.step, daily_usd, now: self.now };
        self.record(budgets::reserve(self.state(), job.id(), claim).unwrap());
        if tally.must_stop(self.reserved(job).unwrap()) {
            self.counts.stopped += 1;
            if is_ahead {
                tally.add_unanswered_request();
            }
            self.end(job, Some(tally.spent), Some(tally.step));
        }
    }

    fn reserved(&self, job: &Job) -> Option<Amount> {
        Some(self.state().board.jobs[job.id()].running()?.reserved?.up_to)
    }

    /// Recovery charges an attempt all that it had reserved.
    fn kill(&mut self, job: &Job) {
        self.counts.killed += 1;
        let seen = self.workers[job.id()].tally.spent;
        self.end(job, self.reserved(job).max(Some(seen)), None);
    }

    fn end(&mut self, job: &Job, cost: Option<Amount>, needed: Option<Amount>) {
        let attempt = json!({
            "job": job.id(), "attempt": 1, "engine": job.engine, "state": "done", "bad_lines": 0,
            "ended_at": self.now, "cost": cost, "needed": needed,
        });
        let ended =
            json!({"job": job.id(), "state": "done", "files_changed": 0, "receipt": Digest::ZERO});
        let last = (serde_json::from_value(attempt).unwrap(), None);
        let ended = serde_json::from_value(ended).unwrap();
        self.record(jobs::end(self.state(), ended, Some(last), Liveness::Dead).unwrap());
        self.workers.remove(job.id());
    }
}
