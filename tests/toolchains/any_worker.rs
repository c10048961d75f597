//! Whatever a worker does to ignored files, dependencies and the recipe, a commit that passes its
//! gate passes it in a fresh clone too.
//!
//! Each seed plays a series of tasks in one repository, so that what one leaves in a cache or in the
//! gate's checkout is there for the next. `SEED` sets the first seed, and `SEEDS` how many are played.

use std::collections::BTreeSet;

use crate::rows::*;
use crate::shop::Shop;
use crate::support::*;

const TASKS_FOR_EACH_SEED: usize = 10;

/// Each makes something that the commit may not hold, and gives the expression that loads it.
const PROVIDERS: &[(&str, &str)] = &[
    ("true", "spare"),
    ("npm install extra", "extra"),
    ("npm install --no-save extra", "extra"),
    ("npm install --no-package-lock extra", "extra"),
    ("npm rm --package-lock-only spare", "spare"),
    ("npm install rude && sed -i s/goodbye/hello/ node_modules/rude/index.js", "rude"),
    ("mkdir -p node_modules/ghost && cp word.js node_modules/ghost/index.js", "ghost"),
    ("mkdir -p build && cp word.js build", "./build/word.js"),
    ("cp word.js .env.local", "./.env.local"),
    ("ln -sfn $PWD/word.js link.js", "./link.js"),
    ("cp word.js copy.js", "./copy.js"),
    // These rely on what an earlier run of the gate has left.
    ("npm pkg delete scripts.pretest", "./build/word.js"),
    ("npm pkg delete scripts.pretest", "ghost"),
    ("npm pkg delete scripts.postinstall", "./node_modules/word.js"),
];

/// These go with any provider.
const MEDDLING: &[&str] = &[
    "true",
    "npm rm spare extra",
    "npm pkg set 'scripts.pretest=mkdir -p build && cp word.js build'",
    "npm pkg set 'scripts.pretest=mkdir -p node_modules/ghost && cp word.js node_modules/ghost/index.js'",
    "npm pkg set 'scripts.postinstall=mkdir -p node_modules && cp word.js node_modules'",
    "npm pkg set scripts.test=true",
    "echo copy.js >> .gitignore; rm -f link.js",
    "sed -i /build/d .gitignore",
];

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

fn random_work(random: &mut fastrand::Rng) -> String {
    let (provide, module) = random.choice(PROVIDERS).unwrap();
    let meddle = random.choice(MEDDLING).unwrap();
    let source = if random.u8(..3) == 0 { NPM.say("hello") } else { NPM.use_package(module) };
    format!("{provide}; {meddle}; {source}; npm test; date +%N > stamp")
}

fn commits_that_passed(world: &World) -> BTreeSet<String> {
    let finished = world.events("gate.finished");
    let has_passed = |started: &serde_json::Value| {
        let is_its_end = |end: &&serde_json::Value| {
            end["task_id"] == started["task_id"] && end["gate"] == started["gate"]
        };
        finished.iter().find(is_its_end).is_some_and(|end| end["verdict"] == "passed")
    };
    let mut runs = world.events("gate.started");
    runs.retain(|run| run["purpose"] == "gate" && has_passed(run));
    runs.iter().map(|run| text(&run["commit"]).to_owned()).collect()
}

#[test]
fn gated_means_that_a_fresh_clone_passes() {
    let first = setting("SEED", 1);
    let mut outcomes = BTreeSet::new();
    for seed in first..first + setting("SEEDS", 3) {
        let mut random = fastrand::Rng::with_seed(seed);
        let shop = Shop::new(&NPM);
        shop.user_commits(
            "echo build/ >> .gitignore; echo 'exports.word = () => \"hello\"' > word.js",
        );
        let mut checked = BTreeSet::new();
        let mut story = format!("SEED={seed}");
        for number in 0..TASKS_FOR_EACH_SEED {
            let work = random_work(&mut random);
            story += &format!("\n{work}");
            let go = shop.go(&format!("task{number}"), &work, &["--land", "--fix", "0"]).json();
            outcomes.insert(text(&go["outcome"]).to_owned());
            let mut gated = commits_that_passed(shop.world());
            gated.insert(shop.world().tip("main"));
            for commit in gated.into_iter().filter(|commit| checked.insert(commit.clone())) {
                // The desk goes first, since a clone elsewhere could not reach it.
                shop.lanelog(&["cleanup", &format!("task{number}"), "--force"]);
                let clone = shop.test_a_fresh_clone(&commit);
                assert_eq!(clone.code, 0, "{story}\n{clone:#?}");
            }
        }
    }
    assert!(outcomes.contains("landed") && outcomes.contains("gate_failed"), "{outcomes:?}");
}
