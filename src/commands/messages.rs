//! Messages to a task's worker, and the worker's questions.
//!
//! A message is sent once, and stays due until an engine acknowledges it. A worker's question is a hold on the
//! task's baton, and its answer is a message. An answer is never an approval.

use super::{
    Decision, checks, ensure, jobs, only_a_draft, open_task, outdated, plans, questions, tasks,
};
use crate::error::{Code, Result};
use crate::events::{
    Answered, BatonState, Digest, Event, HoldId, JobId, MessageId, MessageSent, Need, Reply,
    TaskId, TaskOptions, Text,
};
use crate::limits;
use crate::platform::process::Process;
use crate::projections::{Held, State, Task};

/// Sends a message. The task leaves the land queue, since what was checked is no longer what is wanted.
/// If it has no driver, `by` becomes that.
pub fn send(state: &State, id: &TaskId, text: Digest, by: &Process) -> Decision {
    let task = open_task(state, id)?;
    if task.is_draft() {
        return Err(only_a_draft(task));
    }
    let mut events = sending(state, task, text, None)?;
    // If the worker has finished with a question, this is the reply. One that stopped to ask still needs its answer.
    if !task.work().job_due && !checks::has_writer(state, task) {
        events.extend(questions::withdraw(task));
    }
    events.extend(driver_if_none(task, by));
    Ok(events)
}

/// Answers a question of the task's worker. `text` is what the worker is sent. If the task has no driver, whoever
/// answers its last question becomes that.
pub fn answer(
    state: &State,
    id: &TaskId,
    hold: HoldId,
    reply: Reply,
    text: Digest,
    by: &Process,
) -> Decision {
    let task = open_task(state, id)?;
    let question = task.open_questions().find(|held| held.id == hold).and_then(Held::question);
    let Some(question) = question else { return Err(questions::not_open(task, hold)) };
    let answered = Answered { hold, question: question.clone() };
    let mut events = vec![Event::HoldAnswered { task: id.clone(), hold, reply }];
    events.extend(sending(state, task, text, Some(answered))?);
    if task.open_questions().count() == 1 && !task.is_draft() {
        events.extend(driver_if_none(task, by));
    }
    Ok(events)
}

fn driver_if_none(task: &Task, by: &Process) -> Option<Event> {
    let order = options_to_go_on(task);
    task.driver.is_none().then(|| Event::DriverStarted {
        task: task.id.clone(),
        process: by.clone(),
        order,
    })
}

/// Returns the options under which a task goes on when the user talks to its worker: those of its last `go`.
pub fn options_to_go_on(task: &Task) -> TaskOptions {
    // A contestant, or a desk that `spawn` made, has had no `go`, and stays with the engine that has worked there.
    let usual = || TaskOptions {
        engine: task
            .work()
            .writer
            .as_ref()
            .map(|(_, it)| it.clone())
            .filter(|it| !it.is_user_command()),
        failover: true,
        fix: 1,
        ..TaskOptions::default()
    };
    let options = task.options.clone().unwrap_or_else(usual);
    // Nobody is at hand to start a followed pull request's job again after a usage limit.
    TaskOptions {
        no_worker: false,
        wait_for_reset: options.wait_for_reset || options.follow,
        ..options
    }
}

fn sending(state: &State, task: &Task, text: Digest, answers: Option<Answered>) -> Decision {
    require_worker(state, task)?;
    let sent = task.work().dialogue.messages.len();
    if sent >= limits::MESSAGES {
        return Err(Code::TooMany
            .because(format!("{} has had {sent} messages, which is the limit", task.slug))
            .hint("land it, and start a new task for the rest"));
    }
    let mut events = Vec::from_iter(tasks::dequeued(state, task));
    if matches!(task.baton.state, BatonState::Review | BatonState::Landed | BatonState::Parked) {
        events.extend(tasks::set_baton(task, BatonState::Active));
    }
    let message = MessageId(sent as u32 + 1);
    events.push(Event::MessageSent(MessageSent { task: task.id.clone(), message, text, answers }));
    Ok(events)
}

/// Refuses a task that has no worker to talk to, and to which none can be sent just now.
pub fn require_worker(state: &State, task: &Task) -> Result<()> {
    let slug = &task.slug;
    if task.plan().is_some() {
        return Err(plans::not_a_task(task));
    }
    if task.contest().is_some() {
        return Err(checks::undecided(task));
    }
    if task.is_only_notes() {
        return Err(Code::Usage
            .because(format!("{slug} is only notes, and has had no worker"))
            .hint(format!("lanelog go --name {slug}   # sends one")));
    }
    let integrator = state.custody.integrator_of(&task.id);
    let is_moving = integrator.is_some_and(|it| it.is_moving(&task.id) || task.driver.is_none());
    let has_just_landed = task.baton.state == BatonState::Landed && state.holder_of(task).is_some();
    let is_being_offered =
        task.driver.is_some() && task.options.as_ref().is_some_and(|options| options.no_worker);
    let why = if is_moving || has_just_landed {
        "is landing at this moment"
    } else if is_being_offered {
        "is on its way to a pull request"
    } else if task.driver.is_none() && checks::is_desk_changing(task) {
        "is having its desk made or removed"
    } else if state.board.jobs_of(task).any(|job| job.queued.is_user_command()) {
        "runs a command of your own, and no worker"
    } else {
        return Ok(());
    };
    Err(Code::TaskBusy.because(format!("{slug} {why}")).hint(format!("lanelog wait {slug}")))
}

/// Records that the job's engine has acknowledged these messages. One that is on record already is skipped.
pub fn deliver(state: &State, job: &JobId, messages: &[MessageId]) -> Decision {
    let task = task_of(state, job)?;
    let due = task.work().dialogue.undelivered().filter(|sent| messages.contains(&sent.id));
    let delivered =
        |message| Event::MessageDelivered { task: task.id.clone(), message, job_id: job.clone() };
    Ok(due.map(|sent| delivered(sent.id)).collect())
}

/// Puts a question of the job's worker in the inbox. The same question is not put there twice.
pub fn ask(state: &State, job: &JobId, text: Text, options: Vec<Text>) -> Decision {
    let task = task_of(state, job)?;
    if task.open_questions().any(|held| held.question() == Some(&text)) {
        return Ok(Vec::new());
    }
    let most = limits::OPEN_QUESTIONS;
    ensure(task.open_questions().count() < most, "too many questions are open")?;
    Ok(vec![Event::HoldRaised {
        task: task.id.clone(),
        hold: HoldId(task.baton.holds_made + 1),
        need: Need::WorkerQuestion { text, options, job_id: job.clone() },
    }])
}

/// Puts the question that a worker has ended with in the inbox, unless one of its questions is there already.
pub fn ask_at_the_end(state: &State, job: &JobId, question: Option<Text>) -> Decision {
    match question {
        Some(text) if task_of(state, job)?.open_questions().next().is_none() => {
            ask(state, job, text, Vec::new())
        }
        _ => Ok(Vec::new()),
    }
}

pub(super) fn task_of<'a>(state: &'a State, job: &JobId) -> Result<&'a Task> {
    let task = jobs::unfinished(state, job)?.queued.task.as_ref();
    open_task(state, task.ok_or_else(|| outdated("the job belongs to no task"))?)
}
