//! Tells the work at a desk from what else lies there, by names and by the start of a file.

use std::fmt;

use serde::Serialize;

use super::toolchain::is_one_of;

/// Why a path stays out of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Virtualenv,
    PackageStore,
    /// A tool makes the file again whenever it is needed.
    Cache,
    MachineOnly,
    NotEdited,
    PrivateKey,
    EnvFile,
    /// A private key stands among other text, which may well be work.
    HoldsKey,
    TooLarge,
}

impl Reason {
    /// Whether the rest of the work may depend on the file, so that a person must decide.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::HoldsKey | Self::TooLarge)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Virtualenv => "a virtualenv",
            Self::PackageStore => "installed packages",
            Self::Cache => "a cache or build output",
            Self::MachineOnly => "of use only on this machine",
            Self::NotEdited => "not edited by the worker",
            Self::PrivateKey => "a private key",
            Self::EnvFile => "an env file, which may hold secrets",
            Self::HoldsKey => "a file with a private key in it",
            Self::TooLarge => "over 100 MiB, and so too large to push",
        })
    }
}

#[rustfmt::skip]
const PACKAGE_STORES: &[&str] = &[
    "node_modules", ".pnpm-store", ".pnpm", ".npm", "_cacache", ".yarn-cache", ".bun", ".uv-cache", ".m2", "site-packages",
    "bower_components",
];

#[rustfmt::skip]
const CACHES: &[&str] = &[
    "__pycache__", "*.pyc", "*.egg-info", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".coverage",
    ".gradle", ".turbo", ".parcel-cache", ".eslintcache", "*.tsbuildinfo", ".nyc_output", ".DS_Store", "Thumbs.db",
    "install-state.gz", "coverage.out",
];

#[rustfmt::skip]
const MACHINE_ONLY: &[&str] = &[
    "*.pid", "*.swp", "*.swo", "nohup.out", "npm-debug.log*", "yarn-error.log", ".pnpm-debug.log", "hs_err_pid*.log",
    "settings.local.json", "local.properties", ".direnv", "CMakeCache.txt", "*.orig", "*.rej",
];

/// Words that mark a name such as `.env.example` as something other than a real env file.
#[rustfmt::skip]
const EXAMPLES: &[&str] = &["example", "examples", "sample", "template", "tmpl", "dist", "defaults", "schema", "ts", "js"];

/// Returns why a new folder stays out of a commit, if it does. `holds` says whether a name is in the folder.
pub fn of_new_folder(name: &str, holds: impl Fn(&str) -> bool) -> Option<Reason> {
    if holds("pyvenv.cfg") || holds("conda-meta") {
        Some(Reason::Virtualenv)
    } else if PACKAGE_STORES.contains(&name) {
        Some(Reason::PackageStore)
    } else if holds("CACHEDIR.TAG") || is_one_of(name, CACHES) {
        Some(Reason::Cache)
    } else {
        is_one_of(name, MACHINE_ONLY).then_some(Reason::MachineOnly)
    }
}

/// Returns why a new file stays out of a commit, if it does. `start` is the file's first bytes, as text.
pub fn of_new_file(name: &str, start: &str) -> Option<Reason> {
    let is_key_file = ["-----BEGIN ", "PuTTY-User-Key-File", "{", "Bag Attributes"]
        .iter()
        .any(|opening| start.trim_start().starts_with(opening));
    // These are the headers of a compiled program or a core dump, as they look once read as text.
    const ELF: &str = "\x7fELF";
    const MACH_O: &str = "\u{fffd}\u{fffd}\u{fffd}\u{fffd}\x0c\0\0\x01";
    let is_compiled = start.starts_with(ELF) || start.starts_with(MACH_O);
    if is_one_of(name, CACHES) {
        Some(Reason::Cache)
    } else if is_one_of(name, MACHINE_ONLY) || is_compiled {
        Some(Reason::MachineOnly)
    } else if is_one_of(name, &["id_rsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.jks"])
        || (is_key_file && private_keys(start) > 0)
    {
        Some(Reason::PrivateKey)
    } else {
        is_env_file(name).then_some(Reason::EnvFile)
    }
}

fn is_env_file(name: &str) -> bool {
    is_one_of(name, &[".env", ".env.*", ".env-*", ".env_*", "*.env", ".dev.vars"])
        && !name.split(['.', '-', '_']).any(|word| EXAMPLES.contains(&word))
}

/// Counts the private keys in a text. An opening line with no key after it, as in a parser, is not counted.
pub fn private_keys(text: &str) -> usize {
    let is_key = |after: &str| {
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
        let start = after.chars().take(300).collect::<String>();
        let body = start.split("-----END").next().unwrap_or_default();
        let is_whole = after.trim_start().starts_with(is_base64) && start.contains("\n-----END");
        is_whole || body.split(|c| !is_base64(c)).any(|word| word.len() >= 40)
    };
    let openings = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "Private-Lines:"];
    let mut count = 0;
    for (at, opening) in openings.iter().flat_map(|opening| text.match_indices(opening)) {
        let marker = text[..at].rsplit("-----").next().unwrap_or_default();
        if !marker.starts_with("END ") && is_key(&text[at + opening.len()..]) {
            count += 1;
        }
    }
    count
}

/// Whether a person's `--permit` covers the path. `.` covers every path.
pub fn is_permitted(path: &str, permits: &[String]) -> bool {
    permits.iter().any(|permit| {
        let rest = path.strip_prefix(permit.as_str());
        permit == "." || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// Whether a person's `--permit` names this very path. A permit for a folder's many files says nothing
/// of a key or a makefile that lies among them.
pub fn is_named(path: &str, permits: &[String]) -> bool {
    permits.iter().any(|permit| permit.trim_end_matches('/') == path.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_files_are_left_out_and_their_examples_are_not() {
        for name in [".env", ".env.local", ".env.production", "prod.env", ".dev.vars"] {
            assert_eq!(of_new_file(name, ""), Some(Reason::EnvFile), "{name}");
        }
        for name in
            [".env.example", ".env.local.sample", "example.env", ".env.d.ts", ".envrc", "env"]
        {
            assert_eq!(of_new_file(name, ""), None, "{name}");
        }
    }

    #[test]
    fn a_key_is_known_by_its_text_and_a_mention_of_one_is_not() {
        let armour = |kind: &str, body: &str| {
            format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n")
        };
        let key = armour("OPENSSH PRIVATE KEY", &"A".repeat(64));
        assert_eq!(of_new_file("deploy", &key), Some(Reason::PrivateKey));
        assert_eq!(of_new_file("a.pem", &armour("PRIVATE KEY", "dummy")), Some(Reason::PrivateKey));
        let account = serde_json::json!({"private_key": key}).to_string();
        assert_eq!(of_new_file("account.json", &account), Some(Reason::PrivateKey));
        assert_eq!(of_new_file("cert.pem", &armour("CERTIFICATE", &"A".repeat(64))), None);

        let source = format!("KEY = `{key}`");
        assert_eq!((of_new_file("a.py", &source), private_keys(&source)), (None, 1));
        assert_eq!(private_keys("if line == '-----BEGIN PRIVATE KEY-----':\n    read()"), 0);
    }
}
