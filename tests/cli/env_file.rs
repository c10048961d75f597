//! The user's own `.env`, and its copy at a desk.

use std::fs;

use crate::support::*;

fn with_env_file(bytes: &[u8]) -> World {
    let world = World::new();
    world.commit(".gitignore", ".env\n");
    world.commit(".worktreeinclude", ".env\n");
    fs::write(world.repo.join(".env"), bytes).unwrap();
    world
}

#[test]
fn an_env_file_that_desks_do_not_get_is_mentioned_once_with_the_line_that_copies_it() {
    let world = World::new();
    world.commit(".gitignore", ".env\n");
    write(&world.repo.join(".env"), "MINE=1\n");
    let line = "echo /.env >> .worktreeinclude";
    world.go("a", "touch a", &[]).ok().says(line);
    assert!(!world.go("b", "touch b", &[]).ok().stderr.contains(line));
    world.run(&["init", "--dry-run"]).ok().says(line);

    world.command("sh").args(["-c", line]).ran().ok();
    world.spawn("c", &[]);
    assert_eq!(world.sourced(&world.desk("c").join(".env"), "MINE"), "1");
}

#[test]
fn the_users_database_stays_and_a_url_gets_the_desks_port() {
    for newline in ["\n", "\r\n"] {
        let lines = ["DB_NAME=shop_dev", "PORT=3000", "URL=http://localhost:${PORT}", ""];
        let world = with_env_file(lines.join(newline).as_bytes());
        let port = world.spawn("a", &[])["ports"]["backend"].clone();
        let value = |name| world.sourced(&world.desk("a").join(".env"), name).trim_end().to_owned();
        assert_eq!(value("DB_NAME"), "shop_dev");
        assert_eq!(value("URL"), format!("http://localhost:{port}"));
        world.run(&["exec", "a", "--", "printenv", "DB_NAME"]).exits(1);
        world.run(&["cleanup", "a"]).ok();
    }
}

#[test]
fn a_utf_16_file_is_left_whole_and_the_cause_is_named() {
    let bytes: Vec<u8> = "\u{feff}MINE=1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = with_env_file(&bytes);
    world.spawn_command("a", &[]).ran().ok().says("UTF-16");
    assert_eq!(fs::read(world.desk("a").join(".env")).unwrap(), bytes);
}

#[test]
fn the_status_of_the_users_checkout_never_changes() {
    let world = World::new();
    let rules = read(world.repo.join(".git/info/exclude"));
    world.go("a", "touch a", &["--gate", "true", "--land"]).ok();
    assert_eq!(read(world.repo.join(".git/info/exclude")), rules);

    write(&world.repo.join(".env"), "MINE=1\n");
    world.go("b", "touch b", &["--gate", "true"]).ok();
    assert_eq!(world.git("status --porcelain"), "?? .env");
    assert_eq!(world.files_on("lanelog/b"), ["README.md", "a", "b"]);
    world.run(&["land", "run", "b"]).ok();
    world.run(&["cleanup", "b"]).ok();
    assert_eq!(world.git("status --porcelain"), "?? .env");
}
