//! Plans as people have them: checklists, tickets, several repositories, and the work that workers propose.

use std::path::PathBuf;

use serde_json::json;

use crate::support::*;

/// Adds an engine that keeps its brief as `out/brief-TASK`, and otherwise works as `sh` does.
fn add_recorder(world: &World, name: &str) {
    let body = r#"brief=~/out/brief-$(basename "$PWD"); cat > "$brief"; eval "$(sed -n 's/^do: //p' "$brief")""#;
    world.set(&format!("engines.{name}.command"), &format!("sh {}", world.script(name, body)));
}

#[test]
fn a_checklist_runs_and_a_task_is_told_what_those_before_it_reported() {
    let world = World::new();
    add_recorder(&world, "rec");
    let list = "1. [x] Think\n2. [ ] Add a table\n   do: touch table; echo It is called coupons.\n3. [ ] Use it\n   do: cp table use\n";
    let file = world.root.join("TODO.md");
    write(&file, list);
    world.run(&["plan", "run", "../TODO.md", "--land", "--engine", "rec"]).ok().says("2 landed");
    let brief = read(world.out("brief-use-it"));
    assert!(
        brief.contains("### add-table: Add a table") && brief.contains("    It is called coupons.")
    );
    assert_eq!(read(&file), list);

    write(
        &file,
        &(list.replace("2. [ ]", "2. [x]") + "4. [ ] Add a table too\n   do: touch more\n"),
    );
    world.run(&["plan", "run", "../TODO.md", "--land"]).ok();
    assert_eq!(world.tasks_of("task.landed"), ["add-table", "use-it", "add-table-too"]);
}

#[test]
fn labelled_tickets_run_in_order_and_one_that_is_blocked_from_outside_waits() {
    let world = World::new();
    world.commit(".lanelog/config.yaml", "intake: {tracker: folder, folder: tickets}\n");
    for (name, labels, body) in [
        ("1-use", "[Ready]", "Blocked by #2, #9\n\ndo: cp table use"),
        ("2-table", "bug, ready", "do: touch table"),
        ("3-design", "[]", "do: touch design"),
        ("4-build", "\n  - ready", "Blocked by #3\n\ndo: touch build"),
        ("5-ship", "ready", "Depends on #4\n\ndo: touch ship"),
    ] {
        write(
            &world.repo.join(format!("tickets/{name}.md")),
            &format!("---\nlabels: {labels}\n---\n{body}\n"),
        );
    }
    world.run(&["plan", "run", "--tickets", "redy"]).exits(2).says("have Ready, bug, ready");
    world.run(&["plan", "show", "--tickets", "ready"]).ok().says("plan run --tickets ready --land");
    let ran = world.run(&["plan", "run", "--tickets", "ready", "--land", "--engine", "sh"]).ok();
    ran.says("ticket 4 is left out, since it is blocked by ticket 3").says("ticket 5 is left out");
    assert_eq!(world.tasks_of("task.landed"), ["ticket-2", "ticket-1"]);
    world.run(&["plan", "run", "--tickets", "bug"]).exits(2).says("its work has landed");
}

/// Makes the repository `client`, whose target is `trunk`, with a gate of its own.
fn add_client(world: &World) -> PathBuf {
    world.git_in(&world.root, "init -q -b trunk client");
    let client = world.root.join("client");
    world.commit_in(&client, "lanes.yaml", "lanes: {ui: {allow: 'ui*'}}\n");
    world.run(&["-C", "../client", "config", "set", "land.gate", "test ! -e ui-broken"]).ok();
    client
}

const READ_API: &str =
    r#"cp "$(sed -n 's/^It is.*files in `\([^`]*\)`.*/\1/p' ~/out/brief-use)/api" ui-api"#;

#[test]
fn a_task_in_another_repository_lands_by_its_rules_and_reads_the_work_that_it_needs() {
    let world = World::new();
    add_recorder(&world, "rec");
    world.set_gate("test ! -e ui-api");
    let client = add_client(&world);
    write(&world.repo.join(".env"), "SECRET=1\n");
    let use_api = format!("{READ_API}; cat ~/shop/.env > ui-leak; true");
    world.write_plan(&[
        ("api", "echo GET > api; echo Added GET.", ""),
        ("use", &use_api, "repo: client, lane: ui, after: api, engine: rec"),
        ("break", "touch ui-broken", "repo: client, fix: 0, allow: ui-broken, after: use"),
        ("docs", "cp api docs", "after: use"),
    ]);
    // Without --land, `docs` is stacked on `api` although a task of the client lies between them.
    world.run_plan(&[]).exits(5);
    assert_eq!(world.plan_states(), "api review, break failed, docs review, use review");
    world.run(&["-C", "../client", "go", "--name", "use", "--land"]).exits(3).says("api in shop");
    world.run_plan(&["--land"]).exits(5);
    assert_eq!(world.tasks_of("task.landed"), ["api", "use", "docs"]);
    assert_eq!(world.git_in(&client, "show trunk:ui-api trunk:ui-leak"), "GET");
    assert!(read(world.out("brief-use")).contains("Added GET."));
    let mut files = walkdir::WalkDir::new(&world.home).into_iter().flatten();
    assert!(!files.any(|file| file.path().ends_with("depends-on")));
}

#[test]
fn an_engine_that_may_not_see_a_project_learns_nothing_of_it() {
    let world = World::new();
    add_recorder(&world, "rec");
    add_client(&world);
    world.set("engines.spent.command", &format!("sh {}", world.script("spent", "exit 6")));
    world.set(&format!("projects.{}.engines", world.repo.display()), r#"["sh", "spent"]"#);
    world.set("routing.code", r#"["spent", "rec"]"#);
    world.write_plan(&[
        ("api", "echo GET > api; echo Added GET.", ""),
        (
            "use",
            "ls ~/lanelog/tasks/*/depends-on > ui-seen; true",
            "repo: client, after: api, engine: auto",
        ),
    ]);
    // `spent` may see both projects, so its job waits for the reset and does not go on with `rec`.
    world.run_plan(&["--land", "--bg"]).ok().says("on rec, use is told nothing of api");
    eventually("the pause", || !world.events("plan.paused").is_empty());
    world.run(&["plan", "stop"]).ok();
    assert!(!world.out("brief-use").exists());
    world.run_plan(&["--land"]).ok();
    let brief = read(world.out("brief-use"));
    assert!(brief.contains("may not see") && !brief.contains("GET"), "{brief}");
    assert_eq!(read(world.root.join("client/ui-seen")), "");
}

#[test]
fn a_report_that_may_quote_a_project_reaches_no_engine_that_may_not_see_it() {
    let world = World::new();
    add_recorder(&world, "rec");
    add_client(&world);
    world.set(&format!("projects.{}.engines", world.repo.display()), r#"["sh"]"#);
    world.write_plan(&[
        ("api", "echo GET > api", ""),
        (
            "use",
            "touch ui-use; cat ~/lanelog/tasks/*/depends-on/api/api",
            "repo: client, after: api",
        ),
        ("more", "touch ui-more", "repo: client, after: use, engine: rec"),
    ]);
    world.run_plan(&[]).ok();
    world.run(&["status", "use"]).says("GET");
    world.run(&["-C", "../client", "go", "--name", "use", "--engine", "rec", "Again"]);
    for brief in ["brief-more", "brief-use"].map(|name| read(world.out(name))) {
        assert!(!brief.contains("GET"), "{brief}");
    }
}

#[test]
fn a_follow_up_joins_the_plan_only_if_it_is_accepted() {
    let world = World::new();
    let propose = r"touch a; printf '<follow-up>\nIndex it\ndo: cp a index\n</follow-up>\n<follow-up>Rewrite it all</follow-up>'";
    world.write_plan(&[("a", propose, "")]);
    world.run_plan(&["--land"]).ok().says("2 follow-ups proposed").says("lanelog inbox");
    let inbox = world.json(&["inbox"]);
    assert_eq!((&inbox["open"], &inbox["items"][0]["kind"]), (&json!(2), &json!("follow-up")));
    world.run(&["inbox", "answer", "plan:H1", "Yes? No, wait"]).exits(2).says("a yes or a no");
    world.run(&["baton", "set", "plan", "--resolve", "H1", "--grant", "Do"]).exits(2);
    world.run(&["inbox", "answer", "--worker", "plan:H1", "yes"]).exits(2);
    assert_eq!(world.events("job.queued").len(), 1);

    world.run(&["inbox", "answer", "plan:H1", "yes"]).ok().says("index-it has joined plan");
    world.run(&["wait", "plan"]).ok();
    assert_eq!(world.plan_states(), "a landed, index-it landed");
    world.run(&["inbox", "answer", "plan:H2", "--deny", "No"]).ok();
    assert_eq!(world.files_on("main"), ["README.md", "a", "index"]);
    assert_eq!(world.json(&["board"])["plans"], json!([]));
}

#[test]
fn an_accepted_follow_up_and_an_edited_brief_are_both_in_a_new_run_of_the_file() {
    let world = World::new();
    let propose = r"touch a; printf '<follow-up>\nIndex it\ndo: cp a index\n</follow-up>'";
    world.write_plan(&[("a", propose, ""), ("b", "hold b", "after: a")]);
    world.run_plan(&["--land", "--bg"]).ok();
    world.held("b");
    world.run(&["plan", "stop"]).ok();
    world.run(&["inbox", "answer", "plan:H1", "--grant", "Keep it small"]).ok();
    assert_eq!(world.plan_states(), "a landed, b stopped, index-it waiting");
    // The task that was stopped goes on with its corrected brief.
    world.write_plan(&[("a", propose, ""), ("b", "touch corrected", "after: a")]);
    world.run_plan(&["--land"]).ok().says("3 landed");
    assert!(world.repo.join("corrected").exists());
}
