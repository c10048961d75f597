//! Takes each row through good work, bad work, a new dependency and a removed one.

use crate::cases;
use crate::rows::*;
use crate::shop::{LAND_OR_GIVE_UP, Shop};

cases!(only_good_work_lands {
    uv: (&UV),
    pip: (&PIP),
    poetry: (&POETRY),
    npm: (&NPM),
    pnpm_10: (&PNPM_10),
    pnpm_12: (&PNPM_12),
    yarn_1: (&YARN_1),
    yarn_4: (&YARN_4),
    bun: (&BUN),
    cargo: (&CARGO),
    go: (&GO),
    maven: (&MAVEN),
    gradle: (&GRADLE),
    npm_workspace: (&NPM_WORKSPACE),
    pnpm_10_workspace: (&PNPM_10_WORKSPACE),
    pnpm_12_workspace: (&PNPM_12_WORKSPACE),
    backend_and_frontend: (&BACKEND_AND_FRONTEND),
});

fn only_good_work_lands(row: &'static Row) {
    let shop = Shop::new(row);
    shop.assert_lands("good", &row.say("hello there"), &[row.source.path]);
    shop.assert_bad_work_is_refused();
    shop.assert_lands("add", &row.add_and_use("extra"), &shop.manifests_and_source());

    // These two tasks share no file, so only the gate can tell that they do not fit together.
    let waiting = shop.go("use", &row.use_package("spare"), &[]).ok().json();
    assert_eq!(waiting["state"], "review", "{waiting}");
    shop.assert_lands("drop", row.remove, row.manifests);
    let land = [&["go", "--name", "use", "--json"], LAND_OR_GIVE_UP].concat();
    shop.assert_refused(|| shop.lanelog(&land));
}
