//! The demo's engine and gate. No model is involved: each task's edits are written out here.
//!
//! The shop keeps one price list per file, and its gate checks that each list adds up.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::error::{Code, IoContext, Result};
use crate::platform::files;

pub const ENGINE: &str = "scripted";
/// The same script, with almost no usage left.
pub const TIRED: &str = "tired";

/// Each task has a lane of its own name.
pub const START: [(&str, &str); 2] = [
    ("basket.txt", "tea 4\ncake 3\ntotal 7\n"),
    (
        "lanes.yaml",
        "lanes:\n  add-scones: {allow: basket*}\n  coupon: {allow: gift-box*}\n  delivery: {allow: delivery*}\n  \
         hamper: {allow: hamper*, harness: tired}\n",
    ),
];

pub struct Scene {
    pub slug: &'static str,
    pub brief: &'static str,
    file: &'static str,
    first_try: &'static str,
    /// What it writes when it is told that the gate failed.
    second_try: &'static str,
    /// A file in another lane, which it writes at first, and removes when it is sent back.
    stray: Option<&'static str>,
    takes: Duration,
}

pub const SCENES: [Scene; 4] = [
    Scene {
        slug: "add-scones",
        brief: "Add scones to the basket",
        file: "basket.txt",
        first_try: "tea 4\ncake 3\nscones 2\ntotal 9\n",
        second_try: "",
        stray: None,
        takes: Duration::from_millis(500),
    },
    Scene {
        slug: "coupon",
        brief: "Take a coupon off the gift box",
        file: "gift-box.txt",
        first_try: "gift-box 20\ncoupon -5\ntotal 25\n",
        second_try: "gift-box 20\ncoupon -5\ntotal 15\n",
        stray: None,
        takes: Duration::from_millis(700),
    },
    Scene {
        slug: "delivery",
        brief: "Charge for delivery",
        file: "delivery.txt",
        first_try: "postage 3\npacking 1\ntotal 4\n",
        second_try: "",
        stray: Some("basket.note"),
        takes: Duration::from_millis(900),
    },
    Scene {
        slug: "hamper",
        brief: "Price a picnic hamper",
        file: "hamper.txt",
        first_try: "cheese 6\nbread 2\ntotal 8\n",
        second_try: "",
        stray: None,
        takes: Duration::from_millis(400),
    },
];

/// Does what the scene for `brief` says, and returns its final message. A `tired` one only begins.
pub fn engine(worktree: &Path, brief: &str, tired: bool) -> Result<String> {
    let scene = SCENES.iter().find(|scene| brief.starts_with(scene.brief));
    let scene = scene
        .ok_or_else(|| Code::Usage.because("the scripted engine knows only the demo's tasks"))?;
    let fixing = brief.contains(&format!("{} adds up to", scene.file));
    std::thread::sleep(scene.takes);
    if tired {
        let first_line = scene.first_try.split_inclusive('\n').next().unwrap_or_default();
        files::replace(&worktree.join(scene.file), first_line.as_bytes())?;
        return Ok(format!("Began {}.", scene.file));
    }
    match scene.stray.map(|stray| worktree.join(stray)) {
        Some(stray) if stray.exists() => fs::remove_file(&stray).cannot("remove", &stray)?,
        Some(stray) => files::replace(&stray, b"Delivery is extra.\n")?,
        None => {}
    }
    files::replace(
        &worktree.join(scene.file),
        if fixing { scene.second_try } else { scene.first_try }.as_bytes(),
    )?;
    Ok(format!("Wrote {}. (This is a script, not a model.)", scene.file))
}

/// Names each price list whose total is wrong.
pub fn gate(worktree: &Path) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(worktree).cannot("list", worktree)?.flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if !name.ends_with(".txt") {
            continue;
        }
        let list = fs::read_to_string(&path).cannot("read", &path)?;
        let mut prices: Vec<i64> = list
            .lines()
            .filter_map(|line| line.rsplit(' ').next()?.parse::<i32>().ok())
            .map(i64::from)
            .collect();
        let (total, sum) = (prices.pop().unwrap_or(0), prices.iter().sum::<i64>());
        if total != sum {
            faults.push(format!("{name} adds up to {sum}, not {total}"));
        }
    }
    Ok(faults)
}
