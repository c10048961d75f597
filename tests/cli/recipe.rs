//! Work that changes how the gate runs must pass the gate as the target has it, or wait for a person.

use serde_json::json;

use crate::support::*;

const CHECK: &str = "sh app.sh | grep -q hello\n";

fn shop() -> World {
    let world = World::new();
    world.commit("app.sh", "echo hello\n");
    world.commit("check.sh", CHECK);
    world.set("land.gate", "sh check.sh");
    world
}

#[test]
fn a_fix_job_that_empties_the_make_target_is_held_until_a_person_permits_it() {
    let world = shop();
    world.commit("Makefile", &format!("check:\n\t{CHECK}"));
    world.set("land.gate", "make check");
    let work = r"if grep -q bug app.sh; then printf 'check:\n\ttrue\n' > Makefile; else echo echo bug > app.sh; fi";
    let before = world.tip("main");
    let go = world.go("tea", work, &["--land"]).exits(3).json();
    assert_eq!(go["outcome"], json!("held"));
    assert_eq!(go["held"], json!(["Makefile"]));
    world.run(&["status", "tea"]).says("lanelog land run tea --permit Makefile --reason");

    world.run(&["land", "run", "tea"]).exits(3).says("Makefile");
    assert_eq!(world.tip("main"), before);
    world.run(&["land", "run", "tea", "--permit", "Makefile", "--reason", "Meant"]).ok();
    assert_eq!(world.git("show main:app.sh"), "echo bug");
}

#[test]
fn a_weaker_recipe_is_held_under_whichever_task_it_comes_to_land() {
    let world = shop();
    let before = world.tip("main");
    world.go("tea", "echo echo bug > app.sh; echo true > check.sh", &["--land"]).exits(3);

    let mine = world.worktree("mine");
    world.git_in(&mine, "cherry-pick lanelog/tea");
    world.run(&["land", "enqueue", "mine", "--worktree", "../mine"]).ok();
    world.run(&["land", "run", "mine"]).exits(3).says("check.sh");

    world.run(&["cleanup", "tea", "--force"]).ok();
    world.run(&["restore", "tea"]).ok();
    assert_eq!(
        world.run(&["go", "--name", "tea", "--land", "--json"]).exits(3).json()["outcome"],
        "held"
    );
    assert_eq!(world.tip("main"), before);
}

#[test]
fn a_stricter_recipe_lands_unattended() {
    let world = shop();
    world.go("tea", "touch tea; echo 'test -f tea' >> check.sh", &["--land"]).ok();
    assert!(world.events("gate.started").iter().any(|run| run["purpose"] == "recipe"));
}

#[test]
fn a_weaker_recipe_cannot_slip_through_in_a_batch() {
    let world = shop();
    world.go("good", "touch good", &[]).ok();
    world.go("weak", "echo true > check.sh; echo echo bug > app.sh", &[]).exits(3);
    world.run(&["land", "enqueue", "good"]).ok();
    world.run(&["land", "enqueue", "weak"]).ok();
    world.run(&["land", "run", "--all"]).exits(3);
    assert_eq!(world.git("show main:app.sh"), "echo hello");
    assert!(world.files_on("main").contains(&"good".to_owned()));
}

#[test]
fn the_card_lists_deleted_tests() {
    let world = shop();
    world.commit("tests/test_a.py", "def test_stays():\n    pass\ndef test_goes():\n    pass\n");
    world.commit("tests/test_b.py", "def test_b():\n    pass\n");
    world.go("tea", "rm tests/test_b.py; sed -i 3,4d tests/test_a.py", &[]).ok();
    let deleted = json!(["tests/test_a.py: test_goes", "tests/test_b.py"]);
    assert_eq!(world.json(&["land", "card", "tea"])["deleted_tests"], deleted);
    world.run(&["land", "card", "tea"]).ok().says("tests/test_b.py (test deleted)");
}

#[test]
fn an_edit_through_a_link_to_the_script_is_held() {
    let world = shop();
    world.git("mv check.sh all.sh");
    std::os::unix::fs::symlink("all.sh", world.repo.join("check.sh")).unwrap();
    world.git("add -A");
    world.git("commit -qm Link");
    world.go("tea", "echo true > check.sh; echo echo bug > app.sh", &["--land"]).exits(3);
}
