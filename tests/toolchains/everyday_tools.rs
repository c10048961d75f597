//! Tools that write outside the worktree as a matter of course, and must still work for a worker.

use std::path::{Path, PathBuf};

use crate::cases;
use crate::registry::installed;
use crate::rig::Rig;
use crate::support::*;
use crate::worker::{self, STATUS};

/// A repository in which one worker is to run one line.
struct Task {
    engine: &'static str,
    line: &'static str,
    rig: Rig,
}

impl Task {
    fn new(engine: &'static str, line: &'static str) -> Self {
        Self { engine, line, rig: worker::rig_for(engine, &[line.to_owned()]) }
    }

    /// Runs the worker for a user with the variables `exported`. The line must succeed. Returns the desk.
    #[track_caller]
    fn run(&self, exported: &[(&str, &Path)]) -> PathBuf {
        let world = &self.rig.world;
        let arguments = worker::go_arguments(self.engine, "try", &worker::recorded(self.line));
        world.lanelog(&[]).args(arguments).envs(exported.iter().copied()).ran().ok();
        let desk = world.desk("try");
        assert_eq!(read(desk.join(STATUS)), "0\n", "the worker's `{}` failed", self.line);
        desk
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if std::thread::panicking() {
            worker::show_logs(&self.rig.world);
        }
    }
}

/// zsh keeps the text in a file under /tmp, whatever `TMPDIR` says.
const HERE_DOCUMENT: &str = "cat > note.txt <<EOF\nzsh $ZSH_VERSION\nEOF\n";

cases!(a_here_document_works_in_zsh { command: ("sh"), claude: ("claude"), codex: ("codex") });

fn a_here_document_works_in_zsh(engine: &'static str) {
    // Only Claude takes its shell from SHELL, so the others have to start zsh themselves.
    let line = match engine {
        "claude" => HERE_DOCUMENT,
        _ => "zsh note.zsh",
    };
    let task = Task::new(engine, line);
    task.rig.world.commit("note.zsh", HERE_DOCUMENT);
    let desk = task.run(&[("SHELL", &installed("bin/zsh"))]);
    assert_eq!(read(desk.join("note.txt")), "zsh 5.9\n");
}

cases!(a_fixed_path_in_tmp_works_and_is_private {
    command: ("sh"),
    claude: ("claude"),
    codex: ("codex"),
});

fn a_fixed_path_in_tmp_works_and_is_private(engine: &'static str) {
    let task = Task::new(engine, "sh tool.sh");
    let scratch = format!("/tmp/toolchains-{}-{engine}", std::process::id());
    let tool = format!("echo scratch > {scratch} && cp {scratch} copy.txt\n");
    task.rig.world.commit("tool.sh", &tool);
    let desk = task.run(&[]);
    let was_left = std::fs::remove_file(&scratch).is_ok();
    assert!(!was_left, "{scratch} outlived the worker");
    assert_eq!(read(desk.join("copy.txt")), "scratch\n");
}

cases!(git_status_works_with_lfs { command: ("sh"), claude: ("claude"), codex: ("codex") });

fn git_status_works_with_lfs(engine: &'static str) {
    // A file with a new time goes through the LFS filter, which writes under `.git/lfs`.
    let task =
        Task::new(engine, "touch -d '1 hour ago' photo.bin && git status --short > seen.txt");
    let world = &task.rig.world;
    world.git("lfs install");
    world.commit(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n");
    world.commit("photo.bin", "pixels\n");
    assert!(world.git("show main:photo.bin").contains("oid sha256:"));

    let desk = task.run(&[]);
    assert_eq!(read(desk.join("photo.bin")), "pixels\n");
    assert_eq!(read(desk.join("seen.txt")), "?? seen.txt\n");
}

cases!(git_blame_works_in_a_blobless_clone {
    command: ("sh"),
    claude: ("claude"),
    codex: ("codex"),
});

fn git_blame_works_in_a_blobless_clone(engine: &'static str) {
    let task = Task::new(engine, "git blame menu.txt > blame.txt");
    let world = &task.rig.world;
    world.commit("menu.txt", "tea\n");
    let first = world.tip("main");
    world.commit("menu.txt", "tea\ncoffee\n");
    world.git("config uploadpack.allowFilter true");
    let origin = world.root.join("origin");
    std::fs::rename(&world.repo, &origin).unwrap();
    let clone = format!("clone -q --filter=blob:none 'file://{}' shop", origin.display());
    world.git_in(&world.root, &clone);
    let objects = world.git("rev-list --objects --missing=print main");
    assert!(objects.contains('?'), "blame would have nothing to fetch: {objects}");

    let blame = read(task.run(&[]).join("blame.txt"));
    assert!(blame.starts_with(&first[..7]), "{blame}");
}

const PRE_COMMIT_CONFIG: &str = "repos:
  - repo: local
    hooks:
      - {id: names-the-shop, name: names the shop, language: system, entry: grep -q shop, files: README}
";

#[test]
fn pre_commit_runs_a_local_hook() {
    let task = Task::new("sh", "echo tea >> README.md && pre-commit run --all-files > hooks.txt");
    let world = &task.rig.world;
    world.commit(".pre-commit-config.yaml", PRE_COMMIT_CONFIG);
    world.command("pre-commit").arg("install").ran().ok();

    let hooks = read(task.run(&[]).join("hooks.txt"));
    assert!(hooks.starts_with("names the shop") && hooks.ends_with("Passed\n"), "{hooks}");
}
