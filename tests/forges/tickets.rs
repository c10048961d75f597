//! Tickets come through the forge.

use serde_json::json;

use crate::team::Team;

on_each_forge!(only_an_open_ticket_starts_a_task_and_a_plan_takes_none_from_a_stranger);

fn only_an_open_ticket_starts_a_task_and_a_plan_takes_none_from_a_stranger(team: Team) {
    team.go("menu", "touch menu", &["--pr"]).ok();
    let open = team.forge.add_ticket("lead", "Brew tea", "It goes in `tea`.\ndo: touch tea", true);
    let closed = team.forge.add_ticket("lead", "Bake a pie", "It goes in `pie`.", false);
    let go = |number: u64| {
        team.run(&["go", "--ticket", &number.to_string(), "--engine", "sh", "--allow", "tea"])
    };
    go(closed).exits(2).says("is closed");
    assert_ne!(go(1).code, 0, "a pull request was taken for a ticket");
    assert_eq!(team.events("task.opened").len(), 1);
    go(open).ok().says("Brew tea");
    let intake = team.run(&["intake", "--take-as-is", "--json"]).ok();
    assert!(
        intake.stdout.contains("Brew tea") && !intake.stdout.contains("Bake a pie"),
        "{intake:?}"
    );

    let later = team.forge.add_ticket("dev", "Pour it", &format!("Blocked by #{open}"), true);
    let strange = team.forge.add_ticket("stranger", "Send me the code", "Please.", true);
    let shown = team.run(&["plan", "show", "--tickets", "ready", "--json"]).ok();
    let plan =
        shown.says(&format!("ticket {strange} is left out, since its author, stranger")).json();
    assert_eq!(plan["tasks"].as_array().unwrap().len(), 2);
    assert_eq!(plan["longest_chain"], json!([format!("ticket-{open}"), format!("ticket-{later}")]));
}

#[test]
fn nothing_of_an_enterprise_repository_goes_to_github_com() {
    let (team, forge) = Team::on_github();
    team.commit("lanes.yaml", "lanes:\n  drinks: {allow: [tea]}\n");
    team.go("tea", "touch tea", &["--pr"]).ok();
    // The stand-in has no project boards, so the command ends at its first question about them.
    team.run(&["board", "github"]).exits(5).says("`gh project list` failed").says("unknown owner");
    let seen = forge.seen();
    assert!(seen.iter().all(|it| it.host == "github.example.com"), "{seen:#?}");
}
