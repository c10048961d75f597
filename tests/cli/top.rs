//! `top`, on a real pseudo-terminal whose screen an emulator keeps.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::screens::assert_plain_words;
use crate::support::{Runs, World, eventually, read, refusal, signal};

struct Top {
    child: Child,
    keyboard: File,
    line: OwnedFd,
    emulator: Arc<Mutex<vt100::Parser>>,
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

impl Top {
    fn start(world: &World, args: &[&str]) -> Self {
        let size = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        // `setsid` makes it the command's own terminal, and not that of whoever runs the tests.
        let mut command = world.command("setsid");
        let end = || pty.slave.try_clone().unwrap();
        command.args(["--ctty", env!("CARGO_BIN_EXE_lanelog")]).args(args).env("TERM", "xterm");
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let keyboard = File::from(pty.master);
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(cells(24), cells(80), 0)));
        let mut output = keyboard.try_clone().unwrap();
        let fed = emulator.clone();
        let mut bytes = [0; 4096];
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                fed.lock().unwrap().process(&bytes[..count]);
            }
        });
        let top = Self { child, keyboard, line: pty.slave, emulator };
        top.shows("q quit");
        top
    }

    fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        eventually(text, || self.screen().contents().contains(text));
        self
    }

    fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    fn resize(&self, world: &World, rows: u16, columns: u16) -> &Self {
        self.emulator.lock().unwrap().set_size(cells(rows), cells(columns));
        let size = ["rows", &rows.to_string(), "cols", &columns.to_string()].map(str::to_owned);
        world.command("stty").args(size).stdin(self.line.try_clone().unwrap()).ran().ok();
        self
    }

    fn leaves_the_terminal_as_it_was(mut self) {
        assert!(self.child.wait().unwrap().success());
        eventually("the first screen", || !self.screen().alternate_screen());
        let is_cooked = tcgetattr(&self.line)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ICANON | LocalFlags::ECHO);
        assert!(is_cooked && !self.screen().hide_cursor() && !self.screen().bracketed_paste());
    }
}

impl Drop for Top {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = writeln!(std::io::stderr(), "{}", self.screen().contents());
        }
        let _ = self.child.kill();
    }
}

#[test]
fn without_a_terminal_it_points_to_the_board() {
    let world = World::new();
    world.run(&["top"]).exits(2).says("hint: lanelog board");
    assert_eq!(refusal(world.run(&["top", "--json"]), 2), "usage");
}

#[test]
fn a_task_is_watched_read_sent_back_and_landed() {
    let world = World::subscribed(42, 7);
    let top = Top::start(&world, &["top"]);
    top.shows("Nothing yet").press("u").shows("████░░░░░░  42% in ");
    let script = "echo Pricing the coupon; hold work; echo cheap > price";
    world.go("coupon", script, &["--bg"]).ok();
    top.shows("coupon  sh  working  Pricing the coupon");
    world.release("work");
    top.shows("ready for review").press("2").shows("+cheap").press("3").shows("1 commit");
    for (key, sign) in [("4", "goal"), ("?", "Any key goes back"), ("3", "q quit")] {
        assert_plain_words(&top.press(key).shows(sign).screen().contents());
    }

    top.press("f")
        .shows("Feedback for coupon:")
        .press("do: echo cheaper > price\r")
        .shows("✓ coupon");
    top.press("2")
        .shows("+cheaper")
        .press("e")
        .shows("Queue coupon to land?")
        .press("y")
        .shows("number 1 to land")
        .shows("✓ coupon  in the land queue");
    top.press("l").shows("land it on main in").press("n").shows("q quit");
    assert!(world.events("landing.started").is_empty());
    top.press("l").shows("y/N").press("y").shows("Landed").press("q");
    top.leaves_the_terminal_as_it_was();
    world.run(&["wait", "coupon"]).ok();
    assert_eq!(read(world.repo.join("price")), "cheaper\n");
}

#[test]
fn the_inbox_comes_first_and_is_answered_and_pasted_text_presses_no_key() {
    let world = World::new();
    world.go("slow", "hold work", &["--bg"]).ok();
    world.run(&["baton", "new", "refund", "--goal", "Refund"]).ok();
    world.run(&["baton", "set", "refund", "--ask", "Refund the 2 orders?"]).ok();
    let top = Top::start(&world, &["top"]);
    top.shows("Inbox\n▸ refund:H1").press("an").shows("No to refund:H1, because:");
    top.press("\x1b[200~--not\rsy\x1b[201~\r").shows("✓ Answered no");
    assert!(world.run(&["baton", "show", "refund"]).stdout.contains("--not sy"));

    top.shows("▸ slow").press("\x1b[200~sy\x1b[201~a").shows("select an item of the inbox");
    assert_eq!(world.json(&["status", "slow"])["state"], "running");
    top.press("s").shows("Stop slow?").press("y").shows("✓ slow  stopped").press("\x03");
    top.leaves_the_terminal_as_it_was();
}

#[test]
fn a_key_never_reaches_a_namesake_or_starts_a_worker_unasked() {
    let world = World::new();
    world.go("coupon", "touch first", &["--land"]).ok();
    world.go("coupon", "exit 1", &[]).exits(5);
    let top = Top::start(&world, &["top"]);
    top.press("l").shows("coupon has work that no job has finished");
    top.press("j2").shows("first").press("f").shows("coupon is closed").press("q");
    top.leaves_the_terminal_as_it_was();
    assert_eq!(world.events("job.queued").len(), 2);
}

#[test]
fn odd_text_and_odd_sizes_never_break_the_screen() {
    let world = World::new();
    let script = r"printf '\033[2J\033]0;owned\007\t价格🙂%0300d\n' 7; hold work";
    world.go("odd", script, &["--bg"]).ok();
    let top = Top::start(&world, &["top"]);
    top.shows(r"\u{1b}[2J").shows("价格🙂").shows("lanelog  writers 1/");
    for (rows, columns) in [(1, 1), (8, 30), (9, 31), (60, 200)] {
        top.resize(&world, rows, columns).press("\r \tb\r?xfabs\x03");
        top.resize(&world, 5, 20).shows("Too small").resize(&world, 24, 80).shows("q quit");
    }
    signal(top.child.id(), Signal::SIGTERM);
    top.leaves_the_terminal_as_it_was();
    world.run(&["stop", "odd"]).ok();
}

#[test]
fn the_demo_can_be_watched_and_leaves_nothing() {
    let world = World::new();
    let top = Top::start(&world, &["demo", "--top"]);
    top.shows("Writing basket.txt").press("q");
    top.leaves_the_terminal_as_it_was();
    assert!(!world.home.join("ledger").exists());
}
