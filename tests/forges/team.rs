//! A user's clone of a repository on a forge, a worker that answers comments, and a teammate's clone.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::gitea::Gitea;
use crate::server::Server;
use crate::stand_in::{Dialect, StandIn};
use crate::support::*;

/// The first job of a task runs its `do:` line. A job that has comments runs `mend`, and answers each.
const WORKER: &str = r#"brief=$(cat)
case $brief in
*'### Comment'*)
    printf '%s\n=====\n' "$brief" >> "$HOME/out/told"
    . "$HOME/out/mend"
    printf '%s\n' "$brief" | sed -n 's|^ *### Comment \([0-9]*\).*|<reply id="\1">Mended \1.</reply>|p';;
*) eval "$(printf '%s\n' "$brief" | sed -n 's/^do: //p' | tail -n 1)";;
esac"#;

pub struct Team {
    pub world: World,
    pub forge: Box<dyn Server>,
}

impl Deref for Team {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.home.join("follow.log")).unwrap_or_default();
            let shown = [self.run(&["log"]).stdout, self.run(&["board"]).stdout, log].concat();
            eprintln!("{shown}");
        }
        self.signal_follower(Signal::SIGKILL);
    }
}

impl Team {
    pub fn on_gitea() -> Self {
        Self::with_gitea().0
    }

    pub fn with_gitea() -> (Self, Gitea) {
        let world = World::new();
        let forge = Gitea::for_user_of(&world);
        let team = Self::new(world, Box::new(forge.clone()));
        forge.wait_for_first_push();
        (team, forge)
    }

    pub fn on_github() -> (Self, StandIn) {
        Self::on_stand_in(Dialect::GitHub, "gh")
    }

    pub fn on_gitlab() -> (Self, StandIn) {
        Self::on_stand_in(Dialect::GitLab, "glab")
    }

    fn on_stand_in(dialect: Dialect, program: &str) -> (Self, StandIn) {
        let mut world = World::new();
        world.put_first_on_path(&Path::new(&std::env::var_os("FORGES").unwrap()).join(program));
        let forge = StandIn::for_user_of(&world, dialect);
        (Self::new(world, Box::new(forge.clone())), forge)
    }

    fn new(world: World, forge: Box<dyn Server>) -> Self {
        world.git(&format!("remote add origin {}", forge.remote()));
        world.git("push -q origin main");
        world.script("engine", WORKER);
        world.set("forge.poll_s", "1");
        let team = Self { world, forge };
        team.worker_mends_by("echo mended >> mends");
        team
    }

    pub fn worker_mends_by(&self, script: &str) {
        write(&self.out("mend"), script);
    }

    /// Returns the brief of each job that had comments.
    pub fn told(&self) -> Vec<String> {
        let all = std::fs::read_to_string(self.out("told")).unwrap_or_default();
        all.split_terminator("\n=====\n").map(str::to_owned).collect()
    }

    /// Starts the task `menu` in the background, and returns once its pull request, the first, is followed.
    pub fn follow_menu(&self, flag: &str) {
        self.go("menu", r"printf 'tea\nmilk\npie\n' > menu", &["--pr", flag, "--bg"]).ok();
        self.until_events("pr.observed", 1);
    }

    /// Returns each branch on the forge, with its commit.
    pub fn branches(&self) -> Vec<(String, String)> {
        let listed = self.git("ls-remote --heads origin");
        let pairs = listed.lines().map(|line| line.split_once("\trefs/heads/").unwrap());
        pairs.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect()
    }

    pub fn pushed(&self, branch: &str) -> String {
        self.branches().into_iter().find(|(name, _)| name == branch).unwrap().1
    }

    /// Returns the teammate's clone, at the forge's tip of a branch.
    pub fn leads_clone(&self, branch: &str) -> PathBuf {
        let clone = self.root.join("lead");
        self.git_in(&self.root, "init -q -b work lead");
        self.git_in(&clone, &format!("fetch -q {} {branch}", self.forge.leads_remote()));
        self.git_in(&clone, "reset -q --hard FETCH_HEAD");
        clone
    }

    pub fn lead_pushes(&self, branch: &str, file: &str, text: &str) {
        let clone = self.leads_clone(branch);
        self.commit_in(&clone, file, text);
        self.git_in(&clone, &format!("push -q {} HEAD:{branch}", self.forge.leads_remote()));
    }

    /// Waits until there are this many events of a type, and returns them.
    #[track_caller]
    pub fn until_events(&self, r#type: &str, count: usize) -> Vec<Value> {
        patiently(&format!("{count} of {type}"), || self.count_in_ledger(r#type) >= count);
        self.events(r#type)
    }

    #[track_caller]
    pub fn until_it_says(&self, task: &str, words: &str) {
        patiently(words, || self.json(&["status", task]).to_string().contains(words));
    }

    #[track_caller]
    pub fn until_all_is_cleared(&self) {
        patiently("an empty board", || {
            self.count_in_ledger("task.closed") == self.count_in_ledger("task.opened")
        });
    }

    /// This starts no process, so a test that waits leaves the cores to the others.
    fn count_in_ledger(&self, r#type: &str) -> usize {
        let ledger = std::fs::read_to_string(self.home.join("ledger/000000000001.jsonl"))
            .unwrap_or_default();
        ledger.matches(&format!(r#""type":"{type}""#)).count()
    }

    /// Returns these fields of each comment on `menu`.
    pub fn comments(&self, fields: &[&str]) -> Value {
        let all = self.json(&["review", "menu"])["comments"].take();
        let pick = |it: &Value| fields.iter().map(|field| it[field].clone()).collect::<Value>();
        all.as_array().unwrap().iter().map(pick).collect()
    }

    /// Kills the follower, and waits until its lock is free. A dying process loses its command line well before that.
    pub fn kill_follower(&self) {
        let pids = self.processes_running("follow");
        self.signal_follower(Signal::SIGKILL);
        eventually("its end", || pids.iter().all(|pid| has_closed_its_files(*pid)));
    }

    pub fn signal_follower(&self, signal: Signal) {
        for pid in self.processes_running("follow") {
            // It may have ended since it was listed.
            let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
        }
    }
}

/// Whether the process is gone, or is a zombie whose other threads have all exited.
fn has_closed_its_files(pid: u32) -> bool {
    let Ok(status) = std::fs::read_to_string(format!("/proc/{pid}/status")) else { return true };
    status.contains("State:\tZ") && status.contains("Threads:\t1\n")
}

/// Like `eventually`, for a question that takes a process to answer.
#[track_caller]
pub fn patiently(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || {
        let does_hold = holds();
        if !does_hold {
            std::thread::sleep(std::time::Duration::from_millis(400));
        }
        does_hold
    });
}
