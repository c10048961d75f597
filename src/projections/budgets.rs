//! The budgets of open work, and what that work and the whole home have spent.
//!
//! An attempt's spending is added as it is recorded: with each reservation, and when the attempt ends.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Board, Job, Task};
use crate::events::{
    Amount, AttemptEnded, Budget, BudgetOwner, Event, JobId, Members, ProjectId, TaskId, Unit, Usd,
};
use crate::platform::clock::Timestamp;

/// For this many days with any spending, the home's figures are kept.
const DAYS_KEPT: usize = 14;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budgets {
    /// Each is listed under the task, the plan or the contest that owns it.
    pub tabs: BTreeMap<TaskId, Tab>,
    pub of_home: Spending,
    /// The last day on which a job was stopped at the day's budget, with that budget.
    day_reached: Option<(String, Usd)>,
}

/// What some tasks have spent together, and may. It is kept until the last of them has closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    owner: BudgetOwner,
    /// It may have a cap in each unit.
    pub caps: BTreeMap<Unit, Amount>,
    pub spending: Spending,
    /// The open tasks that count against it.
    tasks: BTreeSet<TaskId>,
    /// The projects that those tasks have been in.
    projects: BTreeSet<ProjectId>,
    /// The units in which a job was stopped because too little of the cap was left.
    reached: BTreeSet<Unit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending(BTreeMap<Unit, BTreeMap<String, Amount>>);

impl Spending {
    /// Returns what was spent on each day, oldest first. Days are in UTC.
    pub fn by_day(&self, unit: Unit) -> impl Iterator<Item = (&String, &Amount)> {
        self.0.get(&unit).into_iter().flatten()
    }

    fn total(&self, unit: Unit) -> Amount {
        self.by_day(unit).fold(Amount::zero(unit), |total, (_, amount)| total.plus(*amount))
    }

    fn dollars_on(&self, day: &str) -> Amount {
        let of_day = self.0.get(&Unit::Usd).and_then(|days| days.get(day));
        of_day.copied().unwrap_or(Amount::zero(Unit::Usd))
    }

    fn add(&mut self, amount: Amount, at: Timestamp) {
        if !amount.is_zero() {
            let days = self.0.entry(amount.unit).or_default();
            let of_day = days.entry(at.day()).or_insert(Amount::zero(amount.unit));
            *of_day = of_day.plus(amount);
        }
    }
}

impl Tab {
    fn new(owner: &Task) -> Self {
        let slug = owner.slug.clone();
        Self {
            owner: BudgetOwner::Task(slug),
            caps: BTreeMap::new(),
            spending: Spending::default(),
            tasks: [owner.id.clone()].into(),
            projects: [owner.project.clone()].into(),
            reached: BTreeSet::new(),
        }
    }

    /// With None, the caps stay as they are.
    fn set_cap(&mut self, cap: Option<Amount>) {
        if let Some(cap) = cap
            && self.caps.insert(cap.unit, cap) != Some(cap)
        {
            self.reached.remove(&cap.unit);
        }
    }

    fn counts(&self, job: &Job) -> bool {
        job.queued.task.as_ref().is_some_and(|task| self.tasks.contains(task))
    }

    pub fn budgets(&self, board: &Board) -> Vec<Budget> {
        let budget = |&cap: &Amount| Budget {
            owner: self.owner.clone(),
            cap,
            spent: self.spending.total(cap.unit),
            reserved: reserved_by(board.jobs.values().filter(|job| self.counts(job)), cap.unit),
            is_reached: self.reached.contains(&cap.unit),
        };
        self.caps.values().map(budget).collect()
    }
}

impl Budgets {
    /// Returns the budgets that the job counts against, besides the day's.
    pub(super) fn of_job(&self, board: &Board, job: &Job) -> Vec<Budget> {
        let tabs = self.tabs.values().filter(|tab| tab.counts(job));
        let mut budgets: Vec<Budget> = tabs.flat_map(|tab| tab.budgets(board)).collect();
        budgets.extend(job.queued.budget.map(|cap| Budget {
            spent: job.spent(cap.unit),
            reserved: reserved_by([job].into_iter(), cap.unit),
            ..Budget::new(BudgetOwner::Job, cap)
        }));
        budgets
    }

    /// Returns the task's own budget, as it would be with `new_cap`, and that of its plan or its contest.
    pub fn over_task(&self, board: &Board, task: &Task, new_cap: Option<Amount>) -> Vec<Budget> {
        let mut own = self.tabs.get(&task.id).cloned().unwrap_or_else(|| Tab::new(task));
        own.set_cap(new_cap);
        let others =
            self.tabs.iter().filter(|(id, tab)| **id != task.id && tab.tasks.contains(&task.id));
        let tabs = [&own].into_iter().chain(others.map(|(_, tab)| tab));
        tabs.flat_map(|tab| tab.budgets(board)).collect()
    }

    pub(super) fn of_day(&self, board: &Board, cap: Usd, now: Timestamp) -> Budget {
        let today = now.day();
        Budget {
            owner: BudgetOwner::Day,
            cap: cap.into(),
            spent: self.of_home.dollars_on(&today),
            reserved: reserved_by(board.jobs.values(), Unit::Usd),
            is_reached: self.day_reached == Some((today, cap)),
        }
    }

    /// `board` is as it was before the event.
    pub(super) fn apply(&mut self, board: &Board, event: &Event) {
        match event {
            Event::DriverStarted { task, order, .. } | Event::ContestOpened { task, order } => {
                self.set_cap(board, task, order.budget);
            }
            Event::BudgetSet { task, cap } => self.set_cap(board, task, Some(*cap)),
            Event::PlanFrozen { task, frozen, carried } => {
                self.open_plan(board, task, carried);
                self.set_cap(board, task, frozen.budget);
            }
            Event::PlanEntered { task: owner, member: task, .. }
            | Event::ContestJoined { task, contest: owner } => {
                if let Some(tab) = self.tab(board, owner) {
                    tab.tasks.insert(task.clone());
                    tab.projects.extend(board.tasks.get(task).map(|task| task.project.clone()));
                }
            }
            Event::DeskRequested(requested) if requested.plan.restores.is_some() => {
                self.rejoin_plan(board, &requested.task);
            }
            Event::ContestDecided { task, .. } => self.hand_to_winner(board, task),
            Event::AttemptReserved { job, reserved } => {
                self.charge(board, job, reserved.spent, reserved.at)
            }
            Event::AttemptEnded(ended) => {
                if let Some(cost) = ended.cost {
                    self.charge(board, &ended.job, cost, ended.ended_at);
                    self.note_shortage(board, ended);
                }
            }
            Event::TaskClosed { task } => self.tabs.retain(|_, tab| {
                tab.tasks.remove(task);
                !tab.tasks.is_empty()
            }),
            _ => {}
        }
    }

    /// Returns the tab of an open task, which is opened if there is none.
    fn tab(&mut self, board: &Board, owner: &TaskId) -> Option<&mut Tab> {
        let task = board.tasks.get(owner)?;
        Some(self.tabs.entry(owner.clone()).or_insert_with(|| Tab::new(task)))
    }

    fn set_cap(&mut self, board: &Board, owner: &TaskId, cap: Option<Amount>) {
        if cap.is_some()
            && let Some(tab) = self.tab(board, owner)
        {
            tab.set_cap(cap);
        }
    }

    /// A plan that is run again after it has closed goes on with the tab that its open tasks have kept.
    fn open_plan(&mut self, board: &Board, plan: &TaskId, carried: &Members) {
        let Some(task) = board.tasks.get(plan) else { return };
        let owner = BudgetOwner::Plan(task.slug.clone());
        let is_earlier_run = |_: &TaskId, tab: &mut Tab| {
            tab.owner == owner && carried.values().any(|member| tab.tasks.contains(member))
        };
        let earlier = self.tabs.extract_if(.., is_earlier_run).next();
        let tab = self.tabs.entry(plan.clone()).or_insert_with(|| match earlier {
            Some((_, tab)) => tab,
            None => Tab { owner, ..Tab::new(task) },
        });
        tab.tasks.insert(plan.clone());
    }

    /// A task that is restored has a new id, and its plan knows it by its name.
    fn rejoin_plan(&mut self, board: &Board, id: &TaskId) {
        let Some(task) = board.tasks.get(id) else { return };
        for (owner, tab) in &mut self.tabs {
            let plan = board.tasks.get(owner).filter(|_| tab.projects.contains(&task.project));
            if plan.and_then(Task::plan).is_some_and(|plan| plan.members.contains_key(&task.slug)) {
                tab.tasks.insert(id.clone());
            }
        }
    }

    /// The winner takes over all that its contest has spent, and its budget unless it was given one of its own.
    fn hand_to_winner(&mut self, board: &Board, winner: &TaskId) {
        let Some(mut tab) = board.tasks.get(winner).and_then(|it| self.tabs.remove(it.claims_as()))
        else {
            return;
        };
        for cap in self.tabs.get(winner).into_iter().flat_map(|own| own.caps.values()) {
            tab.set_cap(Some(*cap));
        }
        self.tabs.insert(winner.clone(), tab);
    }

    /// Adds the part of an attempt's spending that was not on record yet.
    fn charge(&mut self, board: &Board, job: &JobId, spent: Amount, at: Timestamp) {
        let Some(job) = board.jobs.get(job) else { return };
        let earlier = job.running().and_then(|attempt| attempt.reserved);
        let more = earlier.map_or(spent, |earlier| spent.minus(earlier.spent));
        // A task may be given a budget later, and what it has spent then counts.
        if let Some(task) = &job.queued.task {
            self.tab(board, task);
        }
        for tab in self.tabs.values_mut().filter(|tab| tab.counts(job)) {
            tab.spending.add(more, at);
        }
        if more.unit == Unit::Usd {
            self.of_home.add(more, at);
        }
        for days in self.of_home.0.values_mut().filter(|days| days.len() > DAYS_KEPT) {
            days.pop_first();
        }
    }

    /// Marks each budget that has less left than the request that an attempt was stopped short of.
    fn note_shortage(&mut self, board: &Board, ended: &AttemptEnded) {
        let Some((needed, job)) = ended.needed.zip(board.jobs.get(&ended.job)) else { return };
        let is_short = |cap: Amount, spent| cap.unit == needed.unit && cap.minus(spent) < needed;
        for tab in self.tabs.values_mut().filter(|tab| tab.counts(job)) {
            let spent = tab.spending.total(needed.unit);
            if tab.caps.values().any(|cap| is_short(*cap, spent)) {
                tab.reached.insert(needed.unit);
            }
        }
        let day = ended.ended_at.day();
        if let Some(cap) = job.running().and_then(|attempt| attempt.reserved?.daily_usd)
            && is_short(cap.into(), self.of_home.dollars_on(&day))
        {
            self.day_reached = Some((day, cap));
        }
    }
}

fn reserved_by<'a>(jobs: impl Iterator<Item = &'a Job>, unit: Unit) -> Amount {
    let unspent = jobs.filter_map(|job| Some(job.running()?.reserved?.unspent()));
    unspent.filter(|amount| amount.unit == unit).fold(Amount::zero(unit), Amount::plus)
}
