//! A repository on a forge, with its pull requests, checks and tickets. The repository itself is real.

use std::path::PathBuf;
use std::process::Command;

use crate::server::Style;
use crate::support::Runs;

pub struct Model {
    root: PathBuf,
    pulls: Vec<Pull>,
    pub tickets: Vec<Ticket>,
    pub runs: Vec<Run>,
    pub labels: Vec<String>,
    /// There is a number once `main` is protected.
    pub approvals_needed: Option<u32>,
    /// Counts changes, and so gives ids and times.
    clock: u64,
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    /// Whose repository has the branch.
    pub owner: String,
    pub branch: String,
    pub head: String,
    pub state: State,
    pub notes: Vec<Note>,
    pub changed_at: u64,
}

#[derive(Clone, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    Merged(String),
}

#[derive(Clone)]
pub struct Note {
    pub id: u64,
    /// The id of the first note in its thread.
    pub thread: u64,
    pub author: String,
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    General,
    Review,
    Approval,
    Line { commit: String, path: String, line: u32 },
}

/// A run of the check `test`. Only one that has failed has a log.
pub struct Run {
    pub id: u64,
    pub commit: String,
    pub log: Option<String>,
}

pub struct Ticket {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub is_open: bool,
}

pub const USERS: [&str; 4] = ["lead", "dev", "stranger", "robot"];

pub fn may_push(user: &str) -> bool {
    USERS[..2].contains(&user)
}

impl Model {
    pub fn new(root: PathBuf) -> Self {
        std::fs::create_dir_all(root.join("lead/shop.git")).unwrap();
        let (pulls, tickets, runs, labels) = Default::default();
        let model = Self { root, pulls, tickets, runs, labels, approvals_needed: None, clock: 0 };
        model.git("lead/shop.git", "init -q --bare -b main");
        model
    }

    pub fn folder_of(&self, owner: &str) -> PathBuf {
        self.root.join(owner).join("shop.git")
    }

    fn git(&self, folder: &str, args: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.root.join(folder)).env("HOME", self.root.parent().unwrap());
        git.args(args.split(' ')).ran().ok().stdout.trim().to_owned()
    }

    pub fn fork(&self) {
        self.git("", "clone -q --bare lead/shop.git dev/shop.git");
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.tickets.len() + 1) as u64
    }

    /// Returns the pull requests, each with whatever has been pushed to it meanwhile.
    pub fn pulls(&mut self) -> &[Pull] {
        for index in 0..self.pulls.len() {
            let Pull { number, owner, branch, head, state, .. } = &self.pulls[index];
            let file = self.folder_of(owner).join("refs/heads").join(branch);
            let tip = std::fs::read_to_string(file).unwrap_or_default();
            if *state == State::Open && !tip.is_empty() && tip.trim() != head {
                self.change(*number).head = tip.trim().to_owned();
            }
        }
        &self.pulls
    }

    pub fn pull(&mut self, number: u64) -> Option<&Pull> {
        self.pulls().iter().find(|pull| pull.number == number)
    }

    pub fn change(&mut self, number: u64) -> &mut Pull {
        let now = self.tick();
        let pull = self.pulls.iter_mut().find(|pull| pull.number == number).unwrap();
        pull.changed_at = now;
        pull
    }

    /// Returns None if the owner's repository has no such branch.
    pub fn open(&mut self, owner: &str, branch: &str) -> Option<Pull> {
        let number = self.next_number();
        self.pulls.push(Pull {
            number,
            owner: owner.to_owned(),
            branch: branch.to_owned(),
            head: String::new(),
            state: State::Open,
            notes: Vec::new(),
            changed_at: 0,
        });
        self.pull(number).filter(|pull| !pull.head.is_empty()).cloned()
    }

    pub fn add_note(&mut self, pull: u64, author: &str, text: &str, kind: Kind) -> &mut Note {
        let id = self.tick();
        let notes = &mut self.change(pull).notes;
        notes.push(Note { id, thread: id, author: author.into(), text: text.into(), kind });
        notes.last_mut().unwrap()
    }

    pub fn reply(&mut self, pull: u64, thread: u64, text: &str) -> Option<Note> {
        let kind = self.pull(pull)?.notes.iter().find(|note| note.id == thread)?.kind.clone();
        let note = self.add_note(pull, "dev", text, kind);
        note.thread = thread;
        Some(note.clone())
    }

    pub fn report(&mut self, commit: &str, outcome: Result<(), &str>) {
        let id = self.tick();
        let setup = "Fetching the dependencies\n".repeat(2_000);
        let log = outcome.err().map(|why| format!("{setup}{why}\n{setup}"));
        self.runs.retain(|run| run.commit != commit);
        self.runs.push(Run { id, commit: commit.to_owned(), log });
    }

    /// Whether the rules of `main` allow the merge.
    pub fn is_allowed(&self, pull: &Pull) -> bool {
        let approvals = pull.notes.iter().filter(|note| note.kind == Kind::Approval).count();
        let has_passed = self.runs.iter().any(|run| run.commit == pull.head && run.log.is_none());
        self.approvals_needed.is_none_or(|needed| has_passed && approvals >= needed as usize)
    }

    /// Merges whatever the rules say, as an administrator can, and deletes the branch.
    pub fn merge(&mut self, number: u64, style: Style) -> String {
        let Pull { owner, branch, head, .. } = self.pull(number).unwrap().clone();
        self.git("", "clone -q lead/shop.git merging");
        self.git("merging", &format!("fetch -q ../{owner}/shop.git {branch}"));
        let steps = match style {
            Style::Merge => vec![format!("merge -q --no-ff -m Merged {head}")],
            Style::Squash => {
                vec![format!("merge -q --squash {head}"), "commit -qm Squashed".into()]
            }
            Style::Rebase => vec![format!("rebase -q --force-rebase main {head}")],
        };
        for step in steps {
            self.git("merging", &step);
        }
        self.git("merging", "push -q origin HEAD:main");
        self.git(&format!("{owner}/shop.git"), &format!("branch -D {branch}"));
        let commit = self.git("merging", "rev-parse HEAD");
        std::fs::remove_dir_all(self.root.join("merging")).unwrap();
        self.change(number).state = State::Merged(commit.clone());
        commit
    }
}
