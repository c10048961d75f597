//! Which sandbox holds a piece of work, and which caches it may write.

use std::path::{Path, PathBuf};

use super::config::SandboxMode;
use crate::error::{Code, Result};
use crate::events::{Confinement, Confiner, Text};
use crate::platform::env::Env;
use crate::platform::sandbox::Kernel;

/// What is to be confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inmate {
    Program,
    Codex {
        has_sandbox: bool,
        network: bool,
    },
    /// It starts Codex, whose sandbox cannot run inside ours.
    Adapter,
}

pub fn choose(mode: SandboxMode, kernel: Option<Kernel>, inmate: Inmate) -> Result<Confinement> {
    let by = |by, signals, gap: Option<&str>| Confinement { by, signals, gap: gap.map(Text::new) };
    let mut chosen = match (inmate, kernel) {
        (Inmate::Codex { has_sandbox: true, .. }, _) => by(Confiner::Codex, true, None),
        (Inmate::Codex { network: false, .. }, _) => {
            return Err(Code::NoSandbox
                .because("`codex.network` is false, and Codex's sandbox, which enforces that, does not work here")
                .hint("run `codex sandbox -- true` to see why"));
        }
        _ if mode == SandboxMode::Off => Confinement::none("`sandbox.mode` is off"),
        (Inmate::Adapter, _) => {
            Confinement::none("lanelog cannot confine or guard a Codex adapter")
        }
        (_, None) => Confinement::none("this kernel offers no sandbox"),
        (_, Some(Kernel::Seatbelt)) => by(Confiner::Seatbelt, true, None),
        (_, Some(Kernel::Landlock { truncation, signals })) => by(
            Confiner::Landlock,
            signals,
            (!truncation).then_some("this kernel lets it truncate any file"),
        ),
    };
    if let Inmate::Codex { has_sandbox: false, .. } = inmate {
        let more = chosen.gap.map(|gap| format!(", and {gap}")).unwrap_or_default();
        chosen.gap = Some(Text::new(&format!("Codex's own sandbox does not work here{more}")));
    }
    match &chosen.gap {
        Some(why) if mode == SandboxMode::Require && !chosen.holds() => Err(Code::NoSandbox
            .because(format!("`sandbox.mode` is require, and {why}"))
            .hint("use Linux 5.19 or later with Landlock on; or to go by the guard alone: lanelog config set sandbox.mode auto")),
        _ => Ok(chosen),
    }
}

/// A program, where its caches are, and their names there. Of the places, the first that is known
/// counts: `$NAME` is a variable, and `cache` and `data` are the user's own folders for those.
#[rustfmt::skip]
const CACHES: &[(&str, &str, &str)] = &[
    ("cargo", "$CARGO_HOME ~/.cargo", "registry git .package-cache .package-cache-mutate"),
    ("cargo", "$CARGO_TARGET_DIR", "."),
    ("sccache", "$SCCACHE_DIR cache/sccache", "."),
    ("ccache", "$CCACHE_DIR cache/ccache", "."),
    ("npm", "$npm_config_cache ~/.npm", "_cacache _logs _npx"),
    ("npm", "cache", "node-gyp"),
    ("corepack", "$COREPACK_HOME cache/node/corepack", "."),
    ("pnpm", "$PNPM_HOME data/pnpm", "store"),
    ("pnpm", "cache", "pnpm"),
    ("yarn", "$YARN_CACHE_FOLDER cache/yarn", "."),
    ("yarn", "~/.yarn/berry", "cache index metadata"),
    ("bun", "$BUN_INSTALL ~/.bun", "install/cache"),
    ("deno", "$DENO_DIR cache/deno", "."),
    ("python3", "$PIP_CACHE_DIR cache/pip", "."),
    ("uv", "$UV_CACHE_DIR cache/uv", "."),
    ("poetry", "cache/pypoetry", "cache artifacts"),
    ("go", "$GOCACHE cache/go-build", "."),
    ("go", "$GOMODCACHE $GOPATH/pkg/mod ~/go/pkg/mod", "."),
    ("go", "$GOPATH ~/go", "pkg/sumdb"),
    ("golangci-lint", "cache", "golangci-lint"),
    ("java", "$GRADLE_USER_HOME ~/.gradle", "caches daemon native notifications workers wrapper .tmp"),
    ("java", "~/.m2", "repository wrapper"),
    ("dotnet", "$NUGET_PACKAGES ~/.nuget/packages", "."),
    ("bundle", "~/.bundle", "cache"),
    ("composer", "cache", "composer"),
    ("zig", "cache", "zig"),
];

/// Without these, two cargos would unpack into one cache at once.
pub fn is_lock_file(cache: &Path) -> bool {
    [".package-cache", ".package-cache-mutate"].iter().any(|name| cache.ends_with(name))
}

/// Each download or build cache, with the program that it is for.
pub fn caches(env: &Env) -> Vec<(&'static str, PathBuf)> {
    let place = |text: &str| {
        let (start, rest) = text.split_once('/').unwrap_or((text, ""));
        let top = match start {
            "~" => env.home(),
            "cache" => env.cache_dir(),
            "data" => env.data_dir(),
            variable => env.path(variable.trim_start_matches('$')),
        };
        Some(top.filter(|top| top.has_root())?.join(rest))
    };
    let folders = |(program, places, names): &(&'static str, &str, &str)| {
        let top = places.split(' ').find_map(place)?;
        Some(
            names
                .split(' ')
                .map(|name| (*program, top.join(name).components().collect()))
                .collect::<Vec<_>>(),
        )
    };
    CACHES.iter().filter_map(folders).flatten().collect()
}

/// What to add to the failure of a confined check, if its output suggests that the sandbox was the cause.
pub fn blame(output: &str) -> Option<&'static str> {
    let signs = ["permission denied", "permissiondenied", "not permitted"];
    let has_code = output
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| ["EACCES", "EPERM"].contains(&word));
    (has_code || signs.iter().any(|sign| output.to_lowercase().contains(sign))).then_some(
        "it ran confined, which may be why: add the path to `sandbox.writable`, or set `sandbox.gates` to false",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_enforced_is_said_or_refused() {
        let landlock = Some(Kernel::Landlock { truncation: true, signals: true });
        let codex = |has_sandbox, network| Inmate::Codex { has_sandbox, network };
        for (mode, kernel, inmate, expected) in [
            (SandboxMode::Auto, landlock, Inmate::Program, Some(Confiner::Landlock)),
            (SandboxMode::Auto, None, Inmate::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, Inmate::Program, None),
            (SandboxMode::Off, landlock, Inmate::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, codex(true, false), Some(Confiner::Codex)),
            (SandboxMode::Require, landlock, codex(false, true), Some(Confiner::Landlock)),
            (SandboxMode::Off, landlock, codex(false, false), None),
            (SandboxMode::Require, landlock, Inmate::Adapter, None),
        ] {
            assert_eq!(
                choose(mode, kernel, inmate).ok().map(|it| it.by),
                expected,
                "{mode:?} {inmate:?}"
            );
        }
    }

    #[test]
    fn the_sandbox_is_blamed_only_for_a_denial() {
        assert!(
            blame("Error: EPERM, open '/x'").is_some()
                && blame("FAILED test_filepermissions").is_none()
        );
    }

    #[test]
    fn caches_follow_the_environment_and_leave_out_programs_and_settings() {
        let env = [("HOME", "/h"), ("GOPATH", "/go"), ("CARGO_HOME", "relative")];
        let caches =
            caches(&env.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        let is_open =
            |path: &str| caches.iter().any(|(_, cache)| PathBuf::from(path).starts_with(cache));
        assert!(
            ["/h/.cargo/registry/x", "/go/pkg/mod/x", "/h/.npm/_cacache"].map(is_open) == [true; 3]
        );
        for closed in [
            "/h/.cargo/bin/x",
            "/h/.cargo/config.toml",
            "/go/bin/x",
            "/h/.gradle/init.d/x",
            "/h/.m2/settings.xml",
        ] {
            assert!(!is_open(closed), "{closed}");
        }
    }
}
