//! Claude Code and Codex each bring a shell and a sandbox of their own, in which the tools must work too.

use crate::cases;
use crate::rows::*;
use crate::shop::{Shop, break_and_test};
use crate::worker::STATUS;

cases!(only_good_work_lands {
    claude_uv: ("claude", &UV),
    claude_pip: ("claude", &PIP),
    claude_npm: ("claude", &NPM),
    claude_pnpm_10: ("claude", &PNPM_10),
    claude_pnpm_12: ("claude", &PNPM_12),
    claude_cargo: ("claude", &CARGO),
    claude_go: ("claude", &GO),
    codex_uv: ("codex", &UV),
    codex_pip: ("codex", &PIP),
    codex_npm: ("codex", &NPM),
    codex_pnpm_10: ("codex", &PNPM_10),
    codex_pnpm_12: ("codex", &PNPM_12),
    codex_cargo: ("codex", &CARGO),
    codex_go: ("codex", &GO),
});

fn only_good_work_lands(engine: &'static str, row: &'static Row) {
    let add = format!("{} && {}", row.add_and_use("extra"), row.gate);
    let shop = Shop::with_engine(row, engine, &[break_and_test(row), add.clone()]);
    // This comes first, so that neither desk starts with a status file from the target.
    shop.assert_bad_work_is_refused();

    let mut files = shop.manifests_and_source();
    files.push(STATUS);
    shop.assert_landed(shop.go("add", &add, &["--land"]), &files);
    assert_eq!(shop.world().git(&format!("show main:{STATUS}")), "0");
    shop.assert_a_fresh_clone_passes();
}
