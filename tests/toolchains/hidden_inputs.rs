//! What a tool's own cache, or a lockfile alone, would not show to have changed.

use crate::rows::*;
use crate::shop::{LAND_OR_GIVE_UP, Shop};
use crate::support::*;

#[test]
fn a_go_test_that_starts_a_program_runs_again() {
    const TEST: &str = r#"package shop
import ("os/exec"; "testing")
func TestScript(t *testing.T) { if exec.Command("sh", "script.sh").Run() != nil { t.Fail() } }
"#;
    let shop = Shop::new(&GO);
    write(&shop.world().repo.join("script_test.go"), TEST);
    shop.user_commits("echo true > script.sh");
    shop.go("first", "touch first", &["--land"]).ok();
    shop.assert_refused(|| shop.go("bad", "echo false > script.sh", LAND_OR_GIVE_UP));
}

#[test]
fn a_path_dependency_of_uv_is_built_again() {
    let shop = Shop::new(&UV);
    let library = shop.world().repo.join("libs/util");
    write(&library.join("pyproject.toml"), &UV_MANIFEST.replace("shop", "util"));
    write(&library.join("src/util/__init__.py"), "def word():\n    return 'hello'\n");
    shop.user_commits(&format!("uv add --no-workspace ./libs/util && {}", UV.use_package("util")));
    shop.go("first", "touch first", &["--land"]).ok();
    let work = "sed -i s/hello/goodbye/ libs/util/src/util/__init__.py";
    shop.assert_refused(|| shop.go("bad", work, LAND_OR_GIVE_UP));
}

#[test]
fn a_list_that_pips_requirements_include_is_followed() {
    let shop = Shop::new(&PIP);
    let split = "mkdir lists && mv requirements.txt lists/base.txt && echo '-r lists/base.txt' > requirements.txt";
    shop.user_commits(&format!("{split} && {}", PIP.use_package("spare")));
    shop.go("first", "touch first", &["--land"]).ok();
    shop.assert_refused(|| shop.go("drop", "sed -i /spare/d lists/base.txt", LAND_OR_GIVE_UP));
}

#[test]
fn what_a_borrowed_test_tool_needs_is_there_for_that_tool_alone() {
    let shop = Shop::new(&PIP_WITH_UNDECLARED_PYTEST);
    shop.lanelog(&["spawn", "--name", "a"]).ok();
    shop.lanelog(&["exec", "a", "--", "python", "-m", "pytest"]).ok().says("1 passed");
    shop.lanelog(&["exec", "a", "--", "python", "-c", "import pluggy"]).exits(1);
}

#[test]
fn each_of_two_python_projects_has_its_own_packages() {
    let shop = Shop::new(&UV);
    write(
        &shop.world().repo.join("worker/pyproject.toml"),
        "[project]\nname = 'worker'\nversion = '1'\n",
    );
    shop.user_commits("uv add --project worker extra && rm -r worker/.venv");
    shop.lanelog(&["spawn", "--name", "a"]).ok();
    let run = |line| shop.lanelog(&["exec", "a", "--", "sh", "-c", line]);
    run("python -c 'import spare' && cd worker && python -c 'import extra'").ok();
    run("cd worker && python -c 'import spare'").exits(1);
}

#[test]
fn an_install_never_goes_through_a_link_to_the_users_packages() {
    let shop = Shop::new(&NPM);
    let users = shop.world().repo.join("node_modules");
    write(&users.join("by-hand"), "");
    shop.lanelog(&["spawn", "--name", "a"]).ok();
    let desk = shop.world().desk("a");
    std::fs::remove_dir_all(desk.join("node_modules")).unwrap();
    std::os::unix::fs::symlink(&users, desk.join("node_modules")).unwrap();
    shop.world().commit_in(&desk, ".npmrc", "fund=false\n");
    let exec = shop.lanelog(&["exec", "a", "--", "test", "!", "-L", "node_modules"]).ok();
    assert!(users.join("by-hand").exists(), "{exec:#?}");
}

#[test]
fn a_broken_project_that_the_user_never_installed_stops_nothing() {
    let shop = Shop::new(&NPM);
    let old = shop.world().repo.join("tools/old");
    write(&old.join("package.json"), r#"{"dependencies": {"unpublished": "1"}}"#);
    write(&old.join("package-lock.json"), "{}");
    shop.user_commits("true");
    let go = shop.go("note", "touch note", &["--land"]).says("tools/old could not be installed");
    shop.assert_landed(go, &["note"]);
}
