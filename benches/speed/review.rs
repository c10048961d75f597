//! Opening the review screen, beside the `git diff` that it must read.

use std::time::{Duration, Instant};

use crate::measure::{Step, format_time, median, row};
use crate::support::{Terminal, World, write};

pub fn open() {
    let world = World::new();
    for file in 0..100 {
        let function = |n| format!("def price_{n}(total):\n    return total + tax({file}, {n})\n");
        write(
            &world.repo.join(format!("api/f{file}.py")),
            &(0..33).map(function).collect::<String>(),
        );
    }
    world.git("add -A");
    world.git("commit -qm Prices");
    world.go("coupon", "sed -i s/tax/coupon/ api/*.py", &[]).ok();
    let diff = ["diff", "main...lanelog/coupon"];
    assert!(world.git(&diff.join(" ")).lines().count() >= 10_000);

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..31 {
        let start = Instant::now();
        let screen = Terminal::start(&world, &["review", "coupon"]);
        while !screen.screen().contents().contains("q quit") {
            std::thread::sleep(Duration::from_micros(500));
        }
        ours.push(start.elapsed().as_secs_f64() * 1000.0);
        screen.press("q");
        screen.leaves_the_terminal_as_it_was();
        theirs.push(Step::from(world.program("git", &diff)).time());
    }
    let ours = median(ours);
    let theirs = median(theirs);
    row(
        "`review`, until a diff of 10,000 lines is on the screen",
        &format_time(ours),
        &format!("`git diff` {}", format_time(theirs)),
        ours / theirs,
    );
}
