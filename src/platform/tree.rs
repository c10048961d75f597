//! Runs a program together with everything that it starts, and ends them all.
//!
//! A process runs one tree at a time, and starts nothing beside it. In case it dies first, the tree
//! carries its identity in the environment: see [`OrphanProcesses`].

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use super::clock::Deadline;
use super::os::launch;
use super::os::tree::Hold;
use super::process::{Liveness, Process, Stat};
use super::wakeup::Wakeup;
use super::{child, signals};

const MARK: &str = "LANELOG_TREE";
/// How long a tree gets to obey SIGTERM, and then to vanish after SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(3);
pub(super) const RECHECK: Duration = Duration::from_millis(10);

/// Why the tree's first process is no longer waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
    /// Whoever watched it called it off.
    CalledOff,
}

pub struct Finished {
    pub end: End,
    /// Dead once every process of the tree is known to be gone.
    pub tree: Liveness,
    /// Set if some output could not be stored.
    pub lost_output: Option<String>,
}

pub type Sink = Box<dyn Write + Send>;

/// Why some output could not be stored, as soon as that is so.
pub type LostOutput = Arc<OnceLock<String>>;

/// What becomes of a tree whose owner dies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Orphaned {
    MayEnd,
    CarriesOn,
}

pub struct Tree {
    hold: Hold,
    copies: Vec<mpsc::Receiver<()>>,
    pub lost_output: LostOutput,
    wakeup: Wakeup,
}

impl Tree {
    /// `owner` is this process. Without a sink of its own, stderr is interleaved with stdout.
    pub fn spawn(
        mut command: Command,
        owner: &Process,
        stdout: Sink,
        stderr: Option<Sink>,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let lost_output = LostOutput::default();
        let mut copies = vec![copy(reader, stdout, lost_output.clone())?];
        command.stdout(writer.try_clone()?).stderr(writer);
        if let Some(sink) = stderr {
            let (reader, writer) = io::pipe()?;
            copies.push(copy(reader, sink, lost_output.clone())?);
            command.stderr(Stdio::from(writer));
        }
        Ok(Self { copies, lost_output, ..Self::start(command, owner, Orphaned::MayEnd)? })
    }

    /// With no pipe in between, so that it can go on writing if this process dies.
    pub fn spawn_onto(
        mut command: Command,
        owner: &Process,
        log: std::fs::File,
    ) -> io::Result<Self> {
        command.stdout(log.try_clone()?).stderr(log);
        Self::start(command, owner, Orphaned::CarriesOn)
    }

    fn start(mut command: Command, owner: &Process, orphaned: Orphaned) -> io::Result<Self> {
        let wakeup = Wakeup::for_signals();
        let hold = Hold::start(command.env(MARK, owner.mark()), owner, orphaned)?;
        Ok(Self { hold, copies: Vec::new(), lost_output: LostOutput::default(), wakeup })
    }

    /// Waits for the first process, the deadline or an interrupt, and then ends whatever is left.
    pub fn finish(self, deadline: Deadline) -> Finished {
        self.finish_while(deadline, || Some(Duration::MAX))
    }

    /// Like [`Self::finish`]. `watch` says how soon to ask it again, or None to call the tree off.
    /// It must start no process.
    pub fn finish_while(
        mut self,
        deadline: Deadline,
        mut watch: impl FnMut() -> Option<Duration>,
    ) -> Finished {
        let end = loop {
            match self.hold.root_end() {
                Some(end) => break end,
                None if signals::interrupted() => break End::Interrupted,
                None if deadline.passed() => break End::TimedOut,
                None => match watch() {
                    Some(pause) => self.wakeup.sleep(deadline.left().min(pause)),
                    None => break End::CalledOff,
                },
            }
        };
        let tree = self.hold.end();
        // A pipe that was handed to some daemon outside the tree never closes.
        self.copies.iter().for_each(|copy| copy.recv_timeout(GRACE).unwrap_or_default());
        Finished { end, tree, lost_output: self.lost_output.get().cloned() }
    }
}

/// What is left of the trees of a process that has died.
pub struct OrphanProcesses<'a>(pub &'a Process);

impl OrphanProcesses<'_> {
    pub fn liveness(&self) -> Liveness {
        self.0.out_of_sight().unwrap_or_else(|| match self.members() {
            Some(members) if members.is_empty() => Liveness::Dead,
            Some(_) => Liveness::Alive,
            None => Liveness::Unknown,
        })
    }

    pub fn end(&self) -> Liveness {
        self.0.out_of_sight().unwrap_or_else(|| end_all(|| self.members()))
    }

    /// Lets its [errands](child::as_errand) run to their end, and ends only those that hang.
    pub fn await_helpers(&self) {
        const PATIENCE: Duration = Duration::from_secs(30);
        let assignment = format!("{}={}", child::HELPER, self.0.mark());
        let is_helper = |stat: &Stat| {
            launch::may_be_helper(stat, self.0)
                && stat.start >= self.0.start
                && stat.has_variable(&assignment)
        };
        let (errands, deadline) = (|| with_descendants(is_helper), Deadline::after(PATIENCE));
        while self.0.out_of_sight().is_none() && errands().is_some_and(|left| !left.is_empty()) {
            if deadline.passed() {
                end_all(errands);
                return;
            }
            std::thread::sleep(RECHECK);
        }
    }

    fn members(&self) -> Option<Vec<Process>> {
        with_descendants(self.mark_test())
    }

    pub(super) fn mark_test(&self) -> impl Fn(&Stat) -> bool + use<> {
        let (assignment, since) = (format!("{MARK}={}", self.0.mark()), self.0.start);
        move |stat| stat.start >= since && stat.has_variable(&assignment)
    }
}

/// Asks every member to end, and kills those that will not. `members` is None when it cannot tell.
pub(super) fn end_all(members: impl Fn() -> Option<Vec<Process>>) -> Liveness {
    let (polite, patient) = (Deadline::after(GRACE), Deadline::after(2 * GRACE));
    let mut asked = BTreeSet::new();
    loop {
        let left = members();
        match &left {
            Some(left) if left.is_empty() => return Liveness::Dead,
            Some(_) if patient.passed() => return Liveness::Alive,
            None if patient.passed() => return Liveness::Unknown,
            _ => {}
        }
        for process in left.iter().flatten() {
            if polite.passed() {
                process.kill();
            } else if asked.insert(process.pid) {
                process.terminate();
            }
        }
        std::thread::sleep(RECHECK);
    }
}

pub(super) fn with_descendants(is_root: impl Fn(&Stat) -> bool) -> Option<Vec<Process>> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = Stat::all().ok()?.into_iter().partition(is_root);
    let mut next = 0;
    while let Some((parent, since)) = found.get(next).map(|stat| (stat.pid, stat.start)) {
        // On Windows an older process may still name the pid's last holder as its parent.
        found.extend(rest.extract_if(.., |stat| stat.parent == parent && stat.start >= since));
        next += 1;
    }
    Some(found.iter().map(Stat::process).collect())
}

/// Keeps draining when the sink fails, so that a full disk does not block the program.
fn copy(
    mut source: impl Read + Send + 'static,
    mut sink: Sink,
    lost_output: LostOutput,
) -> io::Result<mpsc::Receiver<()>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        if let Err(why) = io::copy(&mut source, &mut sink).and_then(|_| sink.flush()) {
            lost_output.get_or_init(|| why.to_string());
        }
        let _ = io::copy(&mut source, &mut io::sink());
        sender.send(())
    })?;
    Ok(receiver)
}
