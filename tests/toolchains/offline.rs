//! With the registry out of reach, the user's caches are enough, and their lack costs no job.

use std::fs::OpenOptions;
use std::io::Write;

use crate::cases;
use crate::rows::*;
use crate::shop::Shop;

cases!(warm_caches_are_enough {
    npm: (&NPM),
    pnpm_10: (&PNPM_10),
    pnpm_12: (&PNPM_12),
    uv: (&UV),
    cargo: (&CARGO),
    go: (&GO),
});

fn warm_caches_are_enough(row: &'static Row) {
    let mut shop = Shop::new(row);
    shop.registry.stop();
    let line = format!("{} && {}", row.use_package("spare"), row.gate);
    shop.assert_landed(shop.go("use", &line, &["--land"]), &[row.source.path]);
}

/// Each is a file in the user's home, and a setting for it. By default these tools would try a
/// stopped registry again for up to 70 seconds.
const NO_RETRIES: &[(&str, &str)] = &[
    (".npmrc", "fetch-retries=0\n"),
    (".config/pnpm/config.yaml", "fetchRetries: 0\n"),
    (".cargo/config.toml", "\n[net]\nretry = 0\n"),
];

cases!(cold_caches_cost_no_job {
    npm: (&NPM, ".npm"),
    pnpm_10: (&PNPM_10, ".local/share/pnpm"),
    pnpm_12: (&PNPM_12, ".local/share/pnpm"),
    uv: (&UV, ".cache/uv"),
    cargo: (&CARGO, ".cargo/registry"),
    go: (&GO, "go/pkg/mod"),
});

fn cold_caches_cost_no_job(row: &'static Row, cache: &str) {
    let mut shop = Shop::new(row);
    shop.user_commits(&row.use_package("spare"));
    shop.registry.stop();
    // The main checkout's own copy of the packages goes too, since a desk might be filled from it.
    shop.user_runs(&format!("chmod -R u+w ~/{cache} && rm -r ~/{cache} && git clean -qffdx"));
    for (path, setting) in NO_RETRIES {
        let path = shop.world().root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
        file.write_all(setting.as_bytes()).unwrap();
    }

    let before = shop.world().tip("main");
    shop.go("note", "echo note > note.txt", &["--land"]).exits(5);
    let queued = shop.world().events("job.queued");
    assert!(queued.is_empty(), "{queued:?}");
    assert_eq!(shop.world().tip("main"), before);
}
