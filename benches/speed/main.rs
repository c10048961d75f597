//! Times lanelog beside twinlane, Lanekeeper and plain git, on the same work.
//!
//! Start this with `benches/run`. It prints the table of `docs/performance.md`.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod crowd;
mod desks;
#[path = "../../examples/fill_home.rs"]
#[allow(dead_code, reason = "its `main` is the example's")]
mod fill_home;
mod history;
mod idle;
mod installs;
mod jobs;
mod lanes;
mod measure;
mod peers;
mod review;
#[path = "../../tests/support/mod.rs"]
mod support;

const PARTS: [(&str, fn()); 26] = [
    ("reads", jobs::reads),
    ("guard", jobs::guard),
    ("run", jobs::run),
    ("land", jobs::land),
    ("watch", jobs::watch),
    ("say", jobs::say),
    ("review", review::open),
    ("history", history::flat),
    ("verify", history::verify),
    ("spawn", desks::spawn),
    ("go", desks::go),
    ("go-large", desks::go_large),
    ("installs", installs::desks),
    ("confined", installs::confined),
    ("gates", installs::gates),
    ("worktrees", desks::worktrees),
    ("plan", desks::plan),
    ("waiting", crowd::waiting),
    ("burst", crowd::burst),
    ("long-plan", crowd::long_plan),
    ("slow-gate", crowd::slow_gate),
    ("many-lanes", lanes::many),
    ("check", lanes::check),
    ("init", lanes::init),
    ("idle", idle::idle),
    ("flood", idle::flood),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    // The program is copied, as `cargo install` would copy it. The file that the linker wrote is
    // slower to page in.
    let installed = tempfile::tempdir().unwrap();
    let program = support::PROGRAM.get_or_init(|| installed.path().join("lanelog"));
    std::fs::copy(env!("CARGO_BIN_EXE_lanelog"), program).unwrap();
    println!("| Work | lanelog | Beside | Ratio |\n|---|---|---|---|");
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.contains(&name.to_owned()) {
            part();
        }
    }
}
