//! What desks may share of a Rust build, and what they may not.

use crate::rows::*;
use crate::shop::{LAND_OR_GIVE_UP, Shop};

#[test]
fn a_task_does_not_land_on_another_tasks_build() {
    let mut shop = Shop::new(&CARGO);
    let shared = shop.world().root.join("shared-target");
    shop.exported.push(("CARGO_TARGET_DIR", shared.to_str().unwrap().to_owned()));

    shop.assert_refused(|| shop.go("bad", &CARGO.say("goodbye"), &["--fix", "0"]));
    // Cargo goes by the times of files, so it would take this later build for a build of `bad`.
    shop.go("ok", &CARGO.say("hello there"), &[]).ok();
    let land = [&["go", "--name", "bad", "--json"], LAND_OR_GIVE_UP].concat();
    shop.assert_refused(|| shop.lanelog(&land));
}

#[test]
fn a_second_desk_compiles_no_dependency_again() {
    let shop = Shop::new(&CARGO);
    let build_at = |desk: &str| {
        shop.lanelog(&["spawn", "--name", desk]).ok();
        shop.lanelog(&["exec", desk, "--", "cargo", "build"]).ok().says("Finished").stderr
    };
    build_at("first");
    let second = build_at("second");
    assert!(!second.contains("Compiling spare"), "{second}");
}

#[test]
fn a_path_dependency_outside_the_repository_is_found() {
    let row = &CARGO_WITH_SIBLING;
    let shop = Shop::new(row);
    shop.assert_lands("use", &row.use_package("sibling"), &[row.source.path]);
}
