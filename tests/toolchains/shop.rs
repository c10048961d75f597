//! A user with one row's project, installed in their main checkout.

use std::path::Path;
use std::process::Command;

use crate::registry::{Registry, installed};
use crate::rig::Rig;
use crate::rows::Row;
use crate::support::*;
use crate::worker::{self, STATUS};

pub struct Shop {
    pub row: &'static Row,
    pub registry: Registry,
    /// What the user has exported in their shell.
    pub exported: Vec<(&'static str, String)>,
    engine: &'static str,
    rig: Rig,
}

impl Shop {
    pub fn new(row: &'static Row) -> Self {
        Self::with_engine(row, "sh", &[])
    }

    /// `lines` are for a real CLI's jobs, as in [`worker::rig_for`].
    pub fn with_engine(row: &'static Row, engine: &'static str, lines: &[String]) -> Self {
        let rig = worker::rig_for(engine, lines);
        let registry = Registry::start(&rig.world);
        let shop = Self { row, registry, exported: Vec::new(), engine, rig };
        let repo = &shop.world().repo;
        for (path, text) in row.files {
            write(&repo.join(path), &shop.registry.fill_in(text));
        }
        write(&repo.join(row.source.path), row.source.plain);
        if repo.join("go.mod").exists() {
            let cache = installed("go-build");
            shop.user_runs(&format!("mkdir -p ~/.cache && cp -a '{}' ~/.cache", cache.display()));
        }
        shop.user_commits(row.first_install);
        shop
    }

    pub fn world(&self) -> &World {
        &self.rig.world
    }

    /// Gives `command` the environment of a user who works in `checkout`.
    fn enter(&self, checkout: &Path, command: &mut Command) {
        let mut path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
        if let Some(bin) = self.row.bin {
            path.insert(0, installed(bin));
        }
        let venv = self.row.venv.map(|venv| checkout.join(venv));
        if let Some(venv) = venv.filter(|venv| venv.exists()) {
            path.insert(0, venv.join("bin"));
            command.env("VIRTUAL_ENV", venv);
        }
        command.env("PATH", std::env::join_paths(path).unwrap()).current_dir(checkout);
    }

    fn shell_in(&self, checkout: &Path, line: &str) -> Ran {
        let mut command = self.world().command("sh");
        self.enter(checkout, &mut command);
        command.args(["-c", line]).ran()
    }

    /// Runs a line that must succeed in the main checkout, and returns what it printed.
    #[track_caller]
    pub fn user_runs(&self, line: &str) -> String {
        self.shell_in(&self.world().repo, line).ok().stdout
    }

    /// The user changes the project by `line`, runs the tests, and commits.
    #[track_caller]
    pub fn user_commits(&self, line: &str) {
        self.user_runs(line);
        self.user_runs(self.row.gate);
        // A virtualenv that .gitignore does not name is still not committed.
        self.user_runs("git ls-files -mo --exclude-standard --exclude .venv | xargs git add");
        self.world().git("commit -q -m 'Work by hand'");
    }

    pub fn lanelog(&self, args: &[&str]) -> Ran {
        let mut command = self.world().lanelog(args);
        self.enter(&self.world().repo, &mut command);
        command.envs(self.exported.iter().cloned()).ran()
    }

    /// `lanelog go` with the row's gate, for a worker that runs `line`.
    pub fn go(&self, name: &str, line: &str, flags: &[&str]) -> Ran {
        let arguments = worker::go_arguments(self.engine, name, line);
        let mut args: Vec<&str> = arguments.iter().map(String::as_str).collect();
        args.extend(["--gate", self.row.gate]);
        args.extend(flags);
        self.lanelog(&args)
    }

    /// The worker runs `line` and then the tests. Its work must land, and change exactly `files`.
    #[track_caller]
    pub fn assert_lands(&self, name: &str, line: &str, files: &[&str]) {
        let line = format!("{line} && {}", self.row.gate);
        self.assert_landed(self.go(name, &line, &["--land"]), files);
        self.assert_a_fresh_clone_passes();
    }

    /// `go` has landed one gated commit that changes exactly `files`, at the cost of one job.
    #[track_caller]
    pub fn assert_landed(&self, go: Ran, files: &[&str]) {
        let go = go.ok().json();
        assert_eq!(go["landing"]["proof"], "gated", "{go}");
        assert_eq!(go["commit"], self.world().tip("main"), "{go}");
        assert_eq!(go["jobs"].as_array().unwrap().len(), 1, "{go}");
        let changed = self.world().git("diff --name-only main^ main");
        let mut files = files.to_vec();
        files.sort_unstable();
        assert_eq!(changed.lines().collect::<Vec<_>>(), files);
    }

    #[track_caller]
    pub fn assert_a_fresh_clone_passes(&self) {
        self.test_a_fresh_clone(&self.world().tip("main")).ok();
    }

    /// Installs a clone of the commit, and runs the gate. The clone lies beside the main checkout,
    /// and has none of the user's exported variables.
    pub fn test_a_fresh_clone(&self, commit: &str) -> Ran {
        let world = self.world();
        let name = format!("clone-{commit}");
        world.git_in(&world.root, &format!("clone -q --no-checkout shop {name}"));
        let clone = world.root.join(name);
        world.git_in(&clone, &format!("checkout -q --detach {commit}"));
        let install = self.shell_in(&clone, self.row.install);
        if install.code != 0 {
            return install;
        }
        self.shell_in(&clone, self.row.gate)
    }

    /// `go` must fail for what the gate found, and leave the target where it was.
    #[track_caller]
    pub fn assert_refused(&self, go: impl FnOnce() -> Ran) {
        let before = self.world().tip("main");
        let go = go().exits(5).json();
        assert!(["gate_failed", "not_landed"].contains(&text(&go["outcome"])), "{go}");
        assert_eq!(self.world().tip("main"), before);
    }

    /// Work by [`break_and_test`] is refused, and the worker's own test run saw the broken code.
    #[track_caller]
    pub fn assert_bad_work_is_refused(&self) {
        let line = worker::recorded(&break_and_test(self.row));
        self.assert_refused(|| self.go("bad", &line, LAND_OR_GIVE_UP));
        let desk = self.world().desk("bad");
        let log = read(desk.join("worker.log"));
        assert_ne!(read(desk.join(STATUS)), "0\n", "the worker's tests passed: {log}");
        assert!(log.contains("goodbye"), "the worker's tests failed for another reason: {log}");
    }

    /// The files that change when a package is added and used.
    pub fn manifests_and_source(&self) -> Vec<&'static str> {
        [self.row.manifests, &[self.row.source.path]].concat()
    }
}

/// The flags for work that is meant to be refused. A fix job would only run the same line again.
pub const LAND_OR_GIVE_UP: &[&str] = &["--land", "--fix", "0"];

/// A line that breaks the source, and runs the tests with their output in `worker.log`.
pub fn break_and_test(row: &Row) -> String {
    format!("{} && {} > worker.log 2>&1", row.say("goodbye"), row.gate)
}

impl Drop for Shop {
    fn drop(&mut self) {
        if std::thread::panicking() {
            worker::show_logs(self.world());
        }
        if let Some(shutdown) = self.row.shutdown {
            self.shell_in(&self.world().repo, shutdown);
        }
    }
}
