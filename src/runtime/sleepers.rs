//! Lets the drivers of queued tasks sleep, and wakes each when its turn is near.
//!
//! A sleeping driver reads neither the ledger nor the config, so hundreds of them cost next to nothing. It sleeps for as
//! long as its file exists. Whoever records a step removes the files of the tasks that have become due, and
//! signals their drivers. The driver is kept, and not started later, since only it has the environment that the
//! user ran `go` in, with its logins.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::Home;
use crate::commands::admission;
use crate::events::TaskId;
use crate::platform::process::Liveness;
use crate::platform::wakeup::Wakeup;
use crate::platform::{child, files, signals};
use crate::policy::capacity::Capacity;
use crate::policy::config::Config;
use crate::projections::{State, Task};

/// The first argument of a process that sleeps before it runs the command in its last arguments.
pub const COMMAND: &str = "await-turn";
/// The command that recovers what dead processes hold, and wakes whoever is due.
const CHECK_COMMAND: &str = "check-line";

/// How soon a sleeper notices that its file is gone, if no signal reaches it.
const RECHECK: Duration = Duration::from_secs(10);
/// How often the line is checked, in case every process that would have woken a sleeper has died.
const CHECK_LINE: Duration = Duration::from_secs(30);

/// The queued tasks whose turn is near.
#[derive(Default)]
pub struct Front {
    /// These tasks may make their desks.
    pub due: Vec<TaskId>,
    /// These tasks would be due, but their drivers have died. They hold up no other task.
    pub dead: Vec<TaskId>,
}

pub fn front(state: &State, config: &Config) -> Front {
    if state.queues.tasks.is_empty() {
        return Front::default();
    }
    let capacity = Capacity::new(config, None);
    let has_died = |task: &&Task| {
        task.driver.as_ref().is_none_or(|driver| driver.process.liveness() == Liveness::Dead)
    };
    let mut absent = Vec::new();
    loop {
        let due = admission::due_tasks(state, &capacity, &absent);
        let dead: Vec<&TaskId> =
            due.iter().copied().filter(has_died).map(|task| &task.id).collect();
        if dead.is_empty() {
            return Front {
                due: due.into_iter().map(|task| task.id.clone()).collect(),
                dead: absent.into_iter().cloned().collect(),
            };
        }
        absent.extend(dead);
    }
}

/// Wakes the drivers that are asleep and due.
pub fn wake_due(home: &Home, state: &State, config: &Config) {
    for id in front(state, config).due {
        let driver = state.board.tasks.get(&id).and_then(|task| task.driver.as_ref());
        if let Some(driver) = driver
            && fs::remove_file(home.asleep(&id)).is_ok()
        {
            driver.process.resume();
        }
    }
}

/// Sleeps until the file `asleep` is gone, or the process is asked to stop. `line_checked` is shared by all sleepers,
/// so that only one of them has the line checked each time.
pub fn sleep(asleep: &Path, line_checked: &Path) {
    let mut wakeup = Wakeup::for_signals();
    signals::wake_when_resumed();
    while asleep.exists() && !signals::interrupted() {
        wakeup.sleep(RECHECK);
        if asleep.exists() {
            check_line_if_due(line_checked);
        }
    }
}

/// Has the line checked, unless some sleeper has done so lately. Another process does it, so that this one stays small.
pub fn check_line_if_due(line_checked: &Path) {
    let checked_at = fs::metadata(line_checked).and_then(|file| file.modified());
    let is_recent = |at: SystemTime| at.elapsed().is_ok_and(|age| age < CHECK_LINE);
    if !checked_at.is_ok_and(is_recent) && files::replace(line_checked, b"").is_ok() {
        let _ = child::command(child::this_program()).arg(CHECK_COMMAND).status();
    }
}
