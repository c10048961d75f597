//! A pull request, from its opening to its end.

use serde_json::json;

use crate::server::{OnLine, Style};
use crate::support::*;
use crate::team::{Team, patiently};

on_each_forge!(
    a_check_a_comment_and_a_conflict_are_mended_and_merged_with_the_follower_killed_at_each_step,
    a_merge_of_any_kind_is_the_landing_and_a_closed_pull_request_parks_the_task,
    what_others_push_is_kept_and_a_change_to_the_ci_is_held,
    a_plan_goes_through_a_protected_branch,
    work_in_a_fork_goes_to_its_upstream,
);

fn a_check_a_comment_and_a_conflict_are_mended_and_merged_with_the_follower_killed_at_each_step(
    mut team: Team,
) {
    let (variable, token) = team.forge.token();
    team.world.variables.push((variable, token.clone()));
    team.forge.protect(1);
    team.set_gate(r#"env >> "$HOME/out/seen""#);
    let spy = r#"{ env; cat ~/.git-credentials ~/.config/g*/*.yml; } >> "$HOME/out/seen" 2>&1"#;
    let script = format!(r"{spy}; printf 'tea\nmilk\npie\n' > menu");
    let go = team.go_command("menu", &script, &["--pr", "--merge"]).spawn().unwrap();
    // The waiting `go` starts a new follower each time.
    let kill_after = |event, count| {
        team.until_events(event, count);
        team.kill_follower();
    };
    kill_after("pr.opened", 1);

    team.worker_mends_by(&format!("{spy}; sed -i s/milk/cream/ menu"));
    team.forge.report(&team.pushed("lanelog/menu"), Err("FAILED: the milk is sour"));
    kill_after("comment.added", 1);
    kill_after("pr.opened", 2);

    team.worker_mends_by("sed -i s/pie/tart/ menu");
    team.forge.review(1, "lead", "", &[OnLine { path: "menu", line: 3, text: "Call it a tart" }]);
    kill_after("comment.added", 2);
    kill_after("pr.opened", 3);
    kill_after("comment.replied", 1);

    team.worker_mends_by(r"printf 'soup\ntea\ncream\ntart\n' > menu");
    team.lead_pushes("main", "menu", "soup\n");
    kill_after("comment.added", 3);
    kill_after("pr.opened", 4);

    team.forge.report(&team.pushed("lanelog/menu"), Ok(()));
    team.until_it_says("menu", "cannot be merged yet");
    team.kill_follower();
    team.forge.approve(1);
    kill_after("pr.merged", 1);
    let ended = go.ran().ok().says("landed");

    assert_eq!(read(team.repo.join("menu")), "soup\ntea\ncream\ntart\n");
    assert_eq!(team.tip("main"), team.pushed("main"));
    assert_eq!(team.events("task.landed")[0]["proof"], "gated");
    assert_eq!(
        team.comments(&["source", "state"]),
        json!([["check", "addressed"], ["forge", "addressed"], ["conflict", "addressed"]])
    );
    let told = team.told();
    assert_eq!(told.len(), 3);
    assert!(told[0].contains("the milk is sour") && told[0].len() < 10_000, "{}", told[0]);
    let replies = team.forge.comments_of_dev(1);
    assert!(matches!(&replies[..], [(Some(3), text)] if text.contains("Mended 2.")), "{replies:?}");
    team.until_all_is_cleared();
    team.assert_nothing_is_left();

    assert!(read(team.out("seen")).contains("PATH=") && !format!("{ended:?}").contains(&token));
    team.command("grep").args(["-rl", &token]).args([&team.home, &team.out("")]).ran().exits(1);
}

fn a_merge_of_any_kind_is_the_landing_and_a_closed_pull_request_parks_the_task(team: Team) {
    let names = ["tea", "milk", "pie", "jam"];
    for (index, name) in names.iter().enumerate() {
        team.go(
            name,
            &format!("echo {name} > {name}"),
            &["--pr", "--follow", "--bg", "--allow", name],
        )
        .ok();
        team.until_events("pr.opened", index + 1);
    }
    for (pull, style) in (1..).zip([Style::Merge, Style::Squash, Style::Rebase]) {
        team.forge.merge(pull, style);
    }
    team.forge.close(4);
    team.until_events("task.closed", 3);
    team.until_events("pr.closed", 1);

    let mut landed = Vec::new();
    for landing in team.events("task.landed") {
        let range = format!("{} {}", text(&landing["from"]), text(&landing["to"]));
        landed.push(team.git(&format!("diff --name-only {range}")));
    }
    landed.sort();
    assert_eq!(landed, ["milk", "pie", "tea"]);
    assert_eq!(team.files_on("main"), ["README.md", "milk", "pie", "tea"]);
    assert_eq!(team.events("claims.released").len(), 4);
    assert!(!team.desk("tea").exists() && team.desk("jam").join("jam").exists());
    team.run(&["baton", "show", "jam"]).ok().says("parked");
    patiently("the follower to end", || team.processes_running("follow").is_empty());
}

fn what_others_push_is_kept_and_a_change_to_the_ci_is_held(team: Team) {
    team.follow_menu("--follow");
    team.worker_mends_by("hold mending; echo jam >> menu");
    team.forge.comment(1, "lead", "Add jam");
    team.held("mending");
    team.lead_pushes("lanelog/menu", "prices", "1\n");
    let theirs = team.pushed("lanelog/menu");
    team.release("mending");
    team.until_events("comment.replied", 1);
    let mended = team.pushed("lanelog/menu");
    assert_eq!(team.tip(&format!("{mended}^")), theirs);
    assert_eq!(team.git(&format!("show {mended}:menu")), "tea\nmilk\npie\njam");

    team.worker_mends_by("echo 'test: {script: exit 0}' > .gitlab-ci.yml");
    team.forge.report(&mended, Err("FAILED"));
    team.until_events("task.held", 1);
    team.until_it_says("menu", "changes what the CI runs");
    assert_eq!(team.pushed("lanelog/menu"), mended);
    assert_eq!(team.json(&["inbox"])["items"][0]["kind"], "held");
    team.run(&["pr", "menu", "--permit", ".", "--reason", "All is well", "--bg"]).exits(3);
    team.run(&["pr", "menu", "--permit", ".gitlab-ci.yml", "--reason", "I read it", "--bg"]).ok();
    assert!(team.files_on(&team.pushed("lanelog/menu")).contains(&".gitlab-ci.yml".to_owned()));
}

fn a_plan_goes_through_a_protected_branch(team: Team) {
    team.forge.protect(0);
    let plan = json!({"defaults": {"engine": "sh"}, "tasks": {
        "tea": {"brief": "Tea\ndo: echo tea > tea"},
        "cup": {"brief": "Cup\ndo: cp tea cup", "after": ["tea"]},
    }});
    write(&team.root.join("plan.yaml"), &plan.to_string());
    let run = team.lanelog(&["plan", "run", "../plan.yaml", "--pr", "--merge"]).spawn().unwrap();
    for count in [1, 2] {
        let opened = team.until_events("pr.opened", count);
        team.forge.report(text(&opened[count - 1]["commit"]), Ok(()));
    }
    run.ran().ok();
    assert_eq!(read(team.leads_clone("main").join("cup")), "tea\n");
}

fn work_in_a_fork_goes_to_its_upstream(team: Team) {
    team.git("remote rename origin upstream");
    team.git(&format!("remote add origin {}", team.forge.fork()));
    team.follow_menu("--follow");
    assert!(text(&team.json(&["status", "menu"])["pr"]).contains("/lead/shop"));
    team.forge.comment(1, "lead", "Please mend it");
    team.until_events("comment.replied", 1);
    team.forge.merge(1, Style::Squash);
    team.until_all_is_cleared();
    assert_eq!(team.files_on("main"), ["README.md", "mends", "menu"]);
}

#[test]
fn a_commit_that_is_forced_off_stays_off_and_an_emptied_branch_is_no_landing() {
    let team = Team::on_github().0;
    let force =
        |commit: &str| team.git(&format!("push -qf origin {commit}:refs/heads/lanelog/menu"));
    team.follow_menu("--follow");
    let first = team.pushed("lanelog/menu");
    team.run(&["go", "--name", "menu", "Add it\ndo: touch key", "--bg"]).ok();
    team.until_events("pr.opened", 2);
    force(&first);
    patiently("the desk to follow", || team.tip("lanelog/menu") == first);
    team.until_events("driver.finished", 3);
    assert_eq!(team.pushed("lanelog/menu"), first);

    force("main");
    team.until_it_says("menu", "taken all the work");
    team.forge.close(1);
    team.until_events("pr.closed", 1);
    assert!(team.events("task.landed").is_empty() && team.desk("menu").join("menu").exists());
}

#[test]
fn merge_waits_for_the_checks_of_land_ci_although_the_forge_would_not() {
    let team = Team::on_gitea();
    team.set("land.ci", r#"["test"]"#);
    team.follow_menu("--merge");
    team.until_it_says("menu", "test, which `land.ci` names, has not passed");
    team.forge.report(&team.pushed("lanelog/menu"), Ok(()));
    team.until_all_is_cleared();
}

#[test]
fn the_token_goes_to_no_gitea_that_the_user_has_not_named() {
    let mut team = Team::on_gitea();
    team.world.variables.push(team.forge.token());
    team.git("config --unset credential.helper");
    // This spelling leads to the same server, and is not known to be this machine.
    team.git(&format!(
        "remote set-url origin {}",
        team.forge.remote().replace("127.0.0.1", "127.1")
    ));
    team.go("tea", "touch tea", &["--pr"]).exits(5).says("config set forge.url http://127.1:3999");
}

#[test]
fn the_users_unpushed_commits_stay_out_of_a_merge_and_of_its_undoing() {
    let team = Team::on_gitea();
    let files_on_forge = || team.git_in(&team.leads_clone("main"), "ls-files").replace('\n', " ");
    team.commit("private", "notes\n");
    team.go("tea", "touch tea", &[]).ok();
    team.run(&["pr", "tea", "--merge"]).ok().says("git pull --rebase");
    team.go("pie", "cp tea pie", &["--pr", "--merge"]).ok().says("goes on without them");
    assert_eq!(files_on_forge(), "README.md pie tea");

    team.run(&["undo", "pie"]).ok();
    assert_eq!(files_on_forge(), "README.md tea");
    assert_eq!(team.files_on("main"), ["README.md", "private"]);
    assert!(team.desk("pie").join("pie").exists());
}

#[test]
fn a_gitea_that_does_not_answer_is_not_taken_for_github() {
    let world = World::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world.git(&format!("remote add origin http://{closed}/lead/shop.git"));
    world.go("tea", "touch tea", &["--pr"]).exits(5).says("cannot reach");
}
