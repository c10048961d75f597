//! Has the macOS kernel refuse a program's writes and signals.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::platform::child;

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn command(program: &Path, writable: &[PathBuf]) -> Command {
    let mut command = child::command(PROGRAM);
    command.arg("-p").arg(profile(writable.len()));
    for (index, path) in writable.iter().enumerate() {
        command.arg("-D").arg(format!("P{index}={}", path.display()));
    }
    command.arg("--").arg(program);
    command
}

/// Returns a profile that takes the writable paths as parameters, so that no path has to be quoted.
fn profile(paths: usize) -> String {
    let allowed: String =
        (0..paths).map(|index| format!(" (subpath (param \"P{index}\"))")).collect();
    format!(
        "(version 1) (allow default) (deny file-write*) \
         (allow file-write* (subpath \"/dev/fd\") (regex #\"^/dev/ttys\"){allowed}) \
         (deny signal) (allow signal (target same-sandbox))"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reaches_seatbelt_as_a_parameter_and_never_as_profile_text() {
        let odd = PathBuf::from("/a\") (allow default");
        let command = command("make".as_ref(), std::slice::from_ref(&odd));
        let args: Vec<_> = command.get_args().map(|arg| arg.to_str().unwrap()).collect();
        assert!(args[1].contains("(param \"P0\")") && !args[1].contains("a\")"));
        assert_eq!(args[3], format!("P0={}", odd.display()));
        assert_eq!(args[args.len() - 2..], ["--", "make"]);
    }
}
