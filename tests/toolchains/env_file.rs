//! A desk's `.env`, as the usual readers of such files see it.

use std::path::Path;

use serde_json::Value;

use crate::registry::installed;
use crate::support::*;
use crate::worker;

const COMPOSE_FILE: &str = "services:\n  app:\n    image: shop\n    env_file: .env\n";

/// Each prints one JSON object, of the variables as that reader sees them.
const COMPOSE: &str = "docker-compose config --format json \
    | node -p 'JSON.stringify(JSON.parse(fs.readFileSync(0)).services.app.environment)'";
const PYTHON_DOTENV: &str =
    "python3 -c 'import dotenv, json; print(json.dumps(dotenv.dotenv_values(\".env\")))'";
const NODE: &str = "node --env-file .env -p 'JSON.stringify(process.env)'";
const SH: &str = "set -ae; . ./.env; node -p 'JSON.stringify(process.env)'";

#[test]
fn every_usual_reader_takes_a_desks_env_file() {
    let rig = worker::rig_for("sh", &[]);
    let world = &rig.world;
    world.commit(".gitignore", ".env\n");
    world.commit(".worktreeinclude", ".env\n");
    world.commit("compose.yaml", COMPOSE_FILE);
    write(&world.repo.join(".env"), "PORT=3000\nURL=http://localhost:${PORT}\n");
    let brief = "Fix the user's \"Save\" button\ndo: echo fixed > button.txt";
    world.run(&["go", brief, "--name", "save", "--engine", "sh"]).ok();

    let desk = world.desk("save");
    let file = read(desk.join(".env"));
    let port = world.run(&["exec", "save", "--", "printenv", "PORT"]).ok().stdout;
    let port = port.trim();
    assert_ne!(port, "3000");

    let task = world.run(&["exec", "save", "--", "printenv", "AGENT_TASK"]).ok().stdout;
    assert!(task.starts_with("Fix the user's \"Save\" button"), "{task}");
    for reader in [SH, COMPOSE, PYTHON_DOTENV, NODE] {
        let variables = read_with(world, &desk, reader);
        assert_eq!(variables["PORT"], port, "{reader}\n{file}");
        // Node expands no variables, and has no way to write both kinds of quote that a shell shares.
        if reader != NODE {
            assert_eq!(variables["AGENT_TASK"], task.trim_end(), "{reader}\n{file}");
            assert_eq!(variables["URL"], format!("http://localhost:{port}"), "{reader}\n{file}");
        }
    }
}

/// python-dotenv only warns of a line that it cannot read, so a warning fails the test too.
fn read_with(world: &World, desk: &Path, reader: &str) -> Value {
    let mut command = world.command("sh");
    command.args(["-c", reader]).current_dir(desk).env("PYTHONPATH", installed("dotenv"));
    // Compose needs no Docker engine for this, and must not find the machine's.
    command.env("DOCKER_HOST", format!("unix://{}/no-docker.sock", world.root.display()));
    let ran = command.ran();
    assert_eq!(ran.stderr, "", "{reader}\n{}", read(desk.join(".env")));
    ran.ok().json()
}
