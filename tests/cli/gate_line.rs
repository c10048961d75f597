//! A gate as the user typed it, and failures that are not the worker's.

use serde_json::json;

use crate::support::*;

fn jobs(world: &World) -> usize {
    world.events("job.queued").len()
}

#[test]
fn a_typed_line_runs_as_a_shell_would_run_it() {
    let world = World::new();
    world.commit("src/a.py", "");
    world.script("x.sh", "true");
    let lines = [
        "true && test -f src/a.py",
        "CI=1 sh -c 'test $CI = 1'",
        "~/x.sh",
        "ls src/*.py > /dev/null",
    ];
    for (number, line) in lines.into_iter().enumerate() {
        let name = format!("task{number}");
        world.go(&name, &format!("touch {name}"), &["--gate", line, "--land"]).ok();
    }
    assert_eq!(jobs(&world), lines.len());
    world.go("red", "touch red", &["--gate", "true && test ! -f red", "--fix", "0"]).exits(5);

    world.set("land.gate", "true && test ! -f {slug}");
    world.go("green", "touch other", &["--land"]).ok();
    world.go("tea", "touch tea", &["--land", "--fix", "0"]).exits(5);
}

#[test]
fn a_gate_whose_pipe_would_hide_a_failure_is_refused_before_any_work() {
    let world = World::new();
    world.go("tea", "touch tea", &["--land", "--gate", "false | tail -3"]).exits(2).says("| tail");
    assert_eq!(jobs(&world), 0);
}

#[test]
fn a_gate_that_would_test_the_users_own_checkout_is_refused_before_any_work() {
    let world = World::new();
    world.commit("web/page", "Tea\n");
    let by_whole_path = format!("make -C {} test", world.repo.display());
    for gate in [&by_whole_path, "cd ~/shop && true", "ls $HOME/shop/web; true"] {
        world.go("tea", "touch tea", &["--gate", gate]).exits(2).says("your own checkout");
    }
    assert_eq!(jobs(&world), 0);
    world.go("tea", "touch tea", &["--gate", "cd web && test -f ../tea"]).ok();
}

#[test]
fn a_list_with_a_shell_operator_is_refused_before_any_work() {
    let world = World::new();
    let engines = json!({"sh": {"command": ["sh", world.root.join("engine")]}});
    world.configure(json!({"engines": engines, "land": {"gate": ["true", "&&", "false"]}}));
    world.go("tea", "touch tea", &["--land"]).exits(2).says("&&");
    assert_eq!(jobs(&world), 0);
    world.set("land.gate", "true && true");
    world.go("tea", "touch tea", &["--land"]).ok();
}

#[test]
fn the_flag_runs_where_it_was_typed_and_the_projects_gate_at_the_root() {
    let world = World::new();
    world.commit("apps/web/check.sh", "test -f page\n");
    world.set_gate("test -d apps");
    world.script("engine", r#"cat > "$HOME/out/brief"; touch apps/web/page"#);
    let mut go = world.go_command("page", "", &["--gate", "sh check.sh", "--land"]);
    go.current_dir(world.repo.join("apps/web")).ran().ok();
    assert!(read(world.out("brief")).contains("`sh check.sh`, which runs in `apps/web`"));
}

#[test]
fn a_missing_program_costs_no_fix_job() {
    let world = World::new();
    world.commit("check.sh", "no-such-linter .\n");
    let go = world.go("tea", "touch tea", &["--gate", "sh check.sh", "--land"]).exits(5);
    assert_eq!(
        go.says("`no-such-linter` is not installed").json()["outcome"],
        "gate_could_not_run"
    );
    assert_eq!(jobs(&world), 1);
}

#[test]
fn a_missing_program_that_the_work_brought_in_is_the_workers_to_fix() {
    let world = World::new();
    world.commit("app.sh", "true\n");
    world.go("tea", "echo no-such-tool > app.sh", &["--gate", "cat app.sh | sh"]).exits(5);
    assert_eq!(jobs(&world), 2);
}

#[test]
fn a_write_that_the_sandbox_refuses_costs_no_fix_job_and_the_advice_works() {
    let world = World::new();
    write(&world.root.join("reports/last"), "");
    world.set_gate(r#"echo done > "$HOME/reports/last""#);
    let go = world.go("tea", "touch tea", &["--land"]).exits(5).json();
    assert_eq!(go["outcome"], "gate_could_not_run");
    assert_eq!(jobs(&world), 1);

    let advice = text(&go["detail"]).split("To allow that: lanelog ").nth(1).unwrap();
    let words = shlex::split(advice.split(';').next().unwrap()).unwrap();
    world.lanelog(&[]).args(words).ran().ok();
    world.run(&["go", "--name", "tea", "--land"]).ok();
    assert_eq!(jobs(&world), 1);
}

#[test]
fn the_user_and_the_worker_are_told_of_a_target_that_is_red_by_itself() {
    let world = World::new();
    world.set_gate("test -f mended");
    world.script("engine", r#"cat > "$HOME/out/brief"; touch tea"#);
    world.go("tea", "", &[]).exits(5).says("main fails this gate too");
    assert!(read(world.out("brief")).contains("The target branch fails this gate too"));
}

#[test]
fn a_host_that_cannot_be_looked_up_costs_no_fix_job() {
    let world = World::new();
    world.set_gate("echo 'fatal: Could not resolve host: hooks.invalid'; exit 1");
    assert_eq!(world.go("tea", "touch tea", &[]).exits(5).json()["outcome"], "gate_could_not_run");
    assert_eq!(jobs(&world), 1);
}
