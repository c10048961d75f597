//! The real `gh`, signed out. It checks its arguments before it asks for a login, so exit code 4
//! shows that it understood them.

use crate::support::*;

#[test]
fn the_real_gh_accepts_every_call_that_lanelog_makes() {
    let world = World::new();
    world.commit("lanes.yaml", "lanes:\n  drinks: {allow: [tea, milk]}\n");
    world.add_remote();
    let stand_in = world.stand_in_gh();
    stand_in.on_path(&mut world.go_command("tea", "touch tea", &["--pr"])).ran().ok();
    stand_in.on_path(&mut world.go_command("tea", "touch milk", &["--pr"])).ran().ok();

    let mut verbs = std::collections::BTreeSet::new();
    for call in stand_in.calls() {
        world.command("gh").args(&call).ran().exits(4);
        world.command("gh").args(&call[..2]).arg("--no-such-flag").ran().exits(1);
        verbs.insert(call[..2].join(" "));
    }
    assert_eq!(Vec::from_iter(verbs), ["label create", "pr comment", "pr create", "pr list"]);
    world
        .command("gh")
        .args(["pr", "list", "--json"])
        .ran()
        .says("  isCrossRepository\n")
        .says("  url\n");
    world.run(&["pr", "tea"]).exits(5).says("`gh` is not signed in");
}
