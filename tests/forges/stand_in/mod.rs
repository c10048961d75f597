//! Stands in for GitHub Enterprise or GitLab, as their published API descriptions have them.
//!
//! `model` is the repository with its pull requests. `github` and `gitlab` answer requests from it, and `http` serves
//! those. Git reaches the repository by a stand-in for ssh.

mod github;
mod gitlab;
mod graphql;
mod http;
mod model;

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard};

pub use http::{Seen, Trouble};
use model::{Kind, Model, State, Ticket};

use crate::server::{OnLine, Server, Style};
use crate::support::*;

const TOKEN: &str = "made-up-token-5f1d0c9b7a3e";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    GitHub,
    GitLab,
}

impl Dialect {
    pub fn host(self) -> &'static str {
        match self {
            Self::GitHub => "github.example.com",
            Self::GitLab => "gitlab.example.com",
        }
    }
}

#[derive(Clone)]
pub struct StandIn {
    dialect: Dialect,
    model: Arc<Mutex<Model>>,
    pub traffic: Arc<Mutex<http::Traffic>>,
}

impl StandIn {
    /// Makes the repository, and signs the user's `gh` or `glab` in to it.
    pub fn for_user_of(world: &World, dialect: Dialect) -> Self {
        let model = Arc::new(Mutex::new(Model::new(world.root.join("forge"))));
        let forge = Self { dialect, model, traffic: Arc::default() };
        let ssh = world.script("ssh", r#"cd "$HOME/forge" && exec sh -c "$2""#);
        world.git(&format!("config --global core.sshCommand {ssh}"));
        world.git("config --global ssh.variant simple");
        let host = dialect.host();
        let server = forge.clone();
        if dialect == Dialect::GitHub {
            // Whichever host a request is meant for, it arrives at this socket.
            let socket = world.root.join("gh.socket");
            let config = format!("version: '1'\nhttp_unix_socket: {}\n", socket.display());
            write(&world.root.join(".config/gh/config.yml"), &config);
            let login = |host| format!("{host}:\n  user: dev\n  oauth_token: {TOKEN}\n");
            write(&world.root.join(".config/gh/hosts.yml"), &(login("github.com") + &login(host)));
            let listener = UnixListener::bind(socket).unwrap();
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|it| server.serve(it))
            });
        } else {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let address = listener.local_addr().unwrap();
            let config = world.root.join(".config/glab-cli/config.yml");
            let login =
                format!("    token: {TOKEN}\n    api_host: {address}\n    api_protocol: http\n");
            write(&config, &format!("telemetry: false\nhosts:\n  {host}:\n{login}"));
            world.command("chmod").arg("600").arg(config).ran().ok();
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|it| server.serve(it))
            });
        }
        forge
    }

    fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }

    pub fn set_trouble(&self, trouble: Option<Trouble>) {
        self.traffic.lock().unwrap().trouble = trouble;
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.traffic.lock().unwrap().seen.clone()
    }
}

impl Server for StandIn {
    fn remote(&self) -> String {
        format!("git@{}:lead/shop.git", self.dialect.host())
    }

    fn leads_remote(&self) -> String {
        self.model().folder_of("lead").display().to_string()
    }

    fn fork(&self) -> String {
        self.model().fork();
        format!("git@{}:dev/shop.git", self.dialect.host())
    }

    fn token(&self) -> (&'static str, String) {
        match self.dialect {
            Dialect::GitHub => ("GH_ENTERPRISE_TOKEN", TOKEN.to_owned()),
            Dialect::GitLab => ("GITLAB_TOKEN", TOKEN.to_owned()),
        }
    }

    fn protect(&self, approvals: u32) {
        self.model().approvals_needed = Some(approvals);
    }

    fn report(&self, commit: &str, outcome: Result<(), &str>) {
        self.model().report(commit, outcome);
    }

    fn comment(&self, pull: u64, author: &str, text: &str) {
        self.model().add_note(pull, author, text, Kind::General);
    }

    fn review(&self, pull: u64, author: &str, text: &str, comments: &[OnLine]) {
        let mut model = self.model();
        let commit = model.pull(pull).unwrap().head.clone();
        for OnLine { path, line, text } in comments {
            let kind = Kind::Line { commit: commit.clone(), path: path.to_string(), line: *line };
            model.add_note(pull, author, text, kind);
        }
        model.add_note(pull, author, text, Kind::Review);
    }

    fn approve(&self, pull: u64) {
        self.model().add_note(pull, "lead", "Thanks!", Kind::Approval);
    }

    fn merge(&self, pull: u64, style: Style) {
        self.model().merge(pull, style);
    }

    fn close(&self, pull: u64) {
        self.model().change(pull).state = State::Closed;
    }

    fn comments_of_dev(&self, pull: u64) -> Vec<(Option<u32>, String)> {
        let mut model = self.model();
        let notes = model.pull(pull).unwrap().notes.iter().filter(|note| note.author == "dev");
        let line =
            |kind: &Kind| if let Kind::Line { line, .. } = kind { Some(*line) } else { None };
        notes.map(|note| (line(&note.kind), note.text.clone())).collect()
    }

    fn add_ticket(&self, author: &str, title: &str, body: &str, is_open: bool) -> u64 {
        let mut model = self.model();
        let number = model.next_number();
        model.tickets.push(Ticket {
            number,
            author: author.into(),
            title: title.into(),
            body: body.into(),
            is_open,
        });
        number
    }
}
