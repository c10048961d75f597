//! Runs the commands of the README and the guides, as they stand there, each page in a world of its own.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use lanelog::cli::Cli;
use regex_lite::Regex;

use crate::support::{Ran, Runs, World, read, text, write};

/// Pages whose commands are cargo's, and so are run by `.ci/run`, `tests/install/run` and the benchmarks.
const FOR_CONTRIBUTORS: [&str; 3] = ["architecture", "performance", "reliability"];

const LANES: &str = "lanes:
  checkout: {allow: api/checkout/, codeowners: '@shop/payments'}
  platform: {allow: api/main.py}
";

/// What any engine does here: it changes the file that its brief calls for.
const WORK: &str = r#"case $1 in
*"coupons table"* | *"new route"*) echo $$ >> api/main.py ;;
*"Document coupons"*) mkdir -p docs; echo $$ >> docs/coupons.md ;;
*"Explain how"* | *"Review the"* | *"Is this safe"*) ;;
*) echo $$ >> api/checkout/price.py ;;
esac"#;

struct Reader {
    world: World,
    /// The blocks of shell that are still to come, last first.
    blocks: Vec<String>,
    /// A word of the page, and what a reader would put for it.
    instead: Vec<(&'static str, String)>,
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let fenced = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    fenced.captures_iter(&read(page)).map(|block| block[1].to_owned()).collect()
}

impl Reader {
    /// A shop with two lanes, both subscriptions, and stand-ins for the other programs that the pages name.
    fn of(page: &str) -> Self {
        let world = World::subscribed(10, 10);
        world.commit("api/checkout/price.py", "");
        world.commit("api/main.py", "");
        world.commit("lanes.yaml", LANES);
        let work = world.script("work", WORK);
        for engine in ["claude", "codex"] {
            let own = read(world.root.join(engine));
            let working = format!(r#"{work} "$(cat "$HOME/out/{engine}.brief")"; eval "$(sed"#);
            write(&world.root.join(engine), &own.replace(r#"eval "$(sed"#, &working));
        }
        ["make", "npm", "createdb", "dropdb", "code", "editor", "claude", "cargo"]
            .iter()
            .for_each(|name| drop(world.script(&format!("bin/{name}"), "true")));
        world.script("bin/aider", &format!("{work} aider"));
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lanelog"), world.root.join("bin/lanelog"))
            .unwrap();
        Self { world, blocks: blocks(page, "sh").into_iter().rev().collect(), instead: Vec::new() }
    }

    fn sh(&self, line: &str) -> Ran {
        let line =
            self.instead.iter().fold(line.to_owned(), |line, (word, put)| line.replace(word, put));
        let path = format!("{}/bin:{}", self.world.root.display(), std::env::var("PATH").unwrap());
        let ran = self
            .world
            .command("sh")
            .args(["-c", &line])
            .env("PATH", path)
            .env("EDITOR", "editor")
            .ran();
        Ran { stderr: format!("{}\nfrom: {line}", ran.stderr), ..ran }
    }

    fn lines(&mut self) -> Vec<String> {
        self.blocks
            .pop()
            .unwrap()
            .lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// Every line of the next block must succeed.
    fn follow(&mut self) -> &mut Self {
        self.lines().iter().for_each(|line| drop(self.sh(line).ok()));
        self
    }

    fn given(&mut self, line: &str) -> &mut Self {
        self.sh(line).ok();
        self
    }

    fn with_coupon(&mut self) -> &mut Self {
        self.given("lanelog go 'Fix the price' --name coupon")
    }

    fn putting(&mut self, put: impl Into<String>, word: &'static str) -> &mut Self {
        self.instead.push((word, put.into()));
        self
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.blocks, [""; 0], "these were not run");
            let jobs = self.world.json(&["status"])["jobs"].clone();
            jobs.as_array()
                .unwrap()
                .iter()
                .for_each(|job| drop(self.world.run(&["wait", text(&job["job"])])));
        }
    }
}

#[test]
fn readme() {
    let mut reader = Reader::of("README.md");
    reader.putting("lanelog", "cargo run --release --").follow();
    reader
        .given(
            "mkdir ~/src && ln -s ~/shop ~/src/shop && git rm -q lanes.yaml && git commit -qm None",
        )
        .follow();
    reader.world.commit("lanes.yaml", &blocks("README.md", "yaml")[0]);
    reader.follow();
    assert_eq!(reader.world.events("task.landed").len(), 2);
}

#[test]
fn audit() {
    let mut reader = Reader::of("docs/audit.md");
    reader.world.add_remote();
    reader.given("lanelog go 'Fix the price' --land").putting("~", "/mnt/safe").follow();
    reader.given("echo damage >> $LANELOG_HOME/ledger/000000000001.jsonl").follow();
}

#[test]
fn best_of() {
    Reader::of("docs/best-of.md").follow();
}

#[test]
fn cleanup() {
    Reader::of("docs/cleanup.md").with_coupon().follow();
}

#[test]
fn config() {
    Reader::of("docs/config.md").follow();
}

#[test]
fn coordination() {
    Reader::of("docs/coordination.md").follow();
}

#[test]
fn desks() {
    let commit = "cd ../shop.desks/coupon && echo 1 > api/checkout/price.py && git commit -qam Fix && lanelog land run";
    Reader::of("docs/desks.md").putting(commit, "lanelog land run").follow().follow();
}

#[test]
fn dividing() {
    let mut reader = Reader::of("docs/dividing.md");
    reader.given("git rm -q lanes.yaml && git commit -qm None").follow().given("rm lanes.yaml");
    let ticket =
        blocks("docs/dividing.md", "markdown")[0].replace("api/cart.py", "api/checkout/price.py");
    reader.world.commit(".lanelog/config.yaml", "intake: {tracker: folder, folder: tickets}\n");
    reader.world.commit("tickets/12-round-totals.md", &ticket);
    for (name, path) in
        [("route", "api/main.py"), ("search", "api/search.py"), ("mail", "api/mail.py")]
    {
        let ticket = format!("# Add the {name} page\n\n## Paths\n- {path}\n");
        reader.world.commit(&format!("tickets/{}-{name}.md", 20 + name.len()), &ticket);
    }
    reader.world.commit("README.md", "## Features\n\n- Round cart totals\n");
    reader.follow();
}

#[test]
fn jobs() {
    let mut reader = Reader::of("docs/jobs.md");
    reader
        .given("git worktree add -q ../shop-fix && echo Fix it > ../task.md")
        .putting("../task.md", "task.md");
    reader.with_coupon().follow().given("lanelog land run coupon").follow();
}

#[test]
fn landing() {
    let own = "git worktree add -q ../shop-fix && cd ../shop-fix && echo 1 > api/main.py && git commit -qam Fix";
    Reader::of("docs/landing.md").with_coupon().given(own).follow();
}

#[test]
fn lanes() {
    let mut reader = Reader::of("docs/lanes.md");
    reader.follow().given("git add -A && git commit -qm Owners");
    reader.sh("lanelog go 'Add a new route' --name coupon --lane checkout --fix 0").exits(3);
    reader.follow().world.add_remote();
    reader.given("git push -q origin main");
    reader
        .given("git switch -qc fix && echo 1 > api/checkout/price.py && git commit -qam Fix")
        .follow();
}

#[test]
fn lead() {
    Reader::of("docs/lead.md").follow();
}

#[test]
fn load() {
    let (mut reader, session) =
        (Reader::of("docs/load.md"), "0199c1a2-7b3e-4c55-9d10-2f6a8e4b1c07");
    let job = reader.world.json(&["run", "Explain how it works"]);
    write(&reader.world.root.join(format!(".claude/projects/shop/{session}.jsonl")), "");
    reader.putting(text(&job["job"]), "7f3a").putting(session, "SESSION").follow();
}

#[test]
fn plans() {
    let mut reader = Reader::of("docs/plans.md");
    reader.world.commit("lanes.yaml", &format!("unowned: allow\n{LANES}"));
    reader.world.commit("briefs/checkout.md", "Take coupons at checkout");
    reader.world.commit("plan.yaml", &blocks("docs/plans.md", "yaml")[0]);
    reader.follow();
}

#[test]
fn platforms() {
    Reader::of("docs/platforms.md").follow();
}

#[test]
fn security() {
    let mut reader = Reader::of("docs/security.md");
    let line = reader.with_coupon().lines().concat();
    reader.sh(&line).exits(3);
}

#[test]
fn shipping() {
    let mut reader = Reader::of("docs/shipping.md");
    reader.world.script("shop/deploy", "true");
    reader.given("git add deploy && git commit -qm Deploy && lanelog go 'Fix the price' --name coupon --land");
    let mut said = String::new();
    for line in reader.lines() {
        let token = said.split_once("--confirm ").map_or("", |(_, rest)| &rest[..8]);
        said = reader.sh(&line.replace("1a2b3c4d", token)).ok().stdout;
    }
    assert_eq!(reader.world.events("shipment.executed").len(), 1);
}

#[test]
fn tasks() {
    Reader::of("docs/tasks.md").follow();
}

#[test]
fn usage() {
    Reader::of("docs/usage.md").follow();
}

fn pages() -> Vec<String> {
    let guides =
        fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    guides.filter(|path| path.ends_with(".md")).chain(["README.md".to_owned()]).collect()
}

#[test]
fn every_page_with_commands_is_followed_here() {
    for page in pages().iter().filter(|page| !blocks(page, "sh").is_empty()) {
        let is_exempt = FOR_CONTRIBUTORS.iter().any(|name| page.contains(name));
        assert!(is_exempt || read(file!()).contains(&format!("Reader::of(\"{page}\")")), "{page}");
    }
}

#[test]
fn commands_and_flags_named_in_prose_exist() {
    let (named, mut top) = (Regex::new("`lanelog ([a-z][^`]*)`").unwrap(), Cli::command());
    top.build();
    for page in pages() {
        for mention in named.captures_iter(&read(&page)) {
            let (first, mut command) = (mention[1].split_whitespace().next().unwrap(), &top);
            assert!(top.find_subcommand(first).is_some(), "{page}: {}", &mention[0]);
            for word in mention[1].split_whitespace().take_while(|word| *word != "--") {
                command = command.find_subcommand(word).unwrap_or(command);
                let has = |flag| command.get_arguments().any(|it| it.get_long() == Some(flag));
                assert!(word.strip_prefix("--").is_none_or(has), "{page}: {}", &mention[0]);
            }
        }
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*)#?([^):]*)\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() {
                (&page).into()
            } else {
                Path::new(&page).with_file_name(&found[1])
            };
            let has_anchor = || {
                read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == found[2])
            };
            assert!(
                target.exists() && (found[2].is_empty() || has_anchor()),
                "{page}: {}",
                &found[0]
            );
        }
    }
}
