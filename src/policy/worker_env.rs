//! What a worker may see of the caller's environment.
//!
//! It is an allowlist because one stray variable can move a job from the subscription to a metered
//! API key, and because both CLIs hand their environment to the commands that a model runs.

use super::toolchain::TOOLCHAINS;
use crate::platform::env::Env;

#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    // Who and where the user is.
    "HOME", "PATH", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "TERM",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    // How to reach the network.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    // Where toolchains live.
    "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "GOCACHE", "GOMODCACHE", "JAVA_HOME", "GRADLE_USER_HOME",
    "ANDROID_HOME", "DOTNET_ROOT", "NVM_DIR", "PNPM_HOME", "VOLTA_HOME", "BUN_INSTALL", "PYENV_ROOT",
    "RBENV_ROOT", "GEM_HOME", "GEM_PATH", "ASDF_DATA_DIR", "MISE_DATA_DIR", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
];

/// Each of these takes the subscription's place without a word, if it reaches the CLI.
#[rustfmt::skip]
pub const OTHER_BILLING: &[&str] = &[
    "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CODEX_API_KEY",
];

/// Those of them that an env file gives a value.
pub fn billing_set_in(env_file: &str) -> Vec<&'static str> {
    let is_set = |name: &&str| {
        let lines = env_file.lines().map(|line| line.trim().trim_start_matches("export "));
        lines.filter_map(|line| line.split_once('=')).any(|(key, value)| {
            key.trim() == *name && !value.trim_matches([' ', '"', '\'']).is_empty()
        })
    };
    OTHER_BILLING.iter().copied().filter(is_set).collect()
}

#[derive(Debug)]
pub struct Filtered {
    pub env: Env,
    /// The names that were left out, in order.
    pub stripped: Vec<String>,
}

/// Whether a variable that a repository asks for could reroute or subvert the engine itself.
pub fn steers_engine(name: &str) -> bool {
    const PREFIXES: &[&str] =
        &["ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "LANELOG_", "LD_", "DYLD_", "GIT_", "BUN_"];
    let name = &*Env::key(name).to_string_lossy().into_owned();
    ALLOWED.contains(&name)
        || Env::SYSTEM.contains(&name)
        || ["NODE_OPTIONS", "NODE_TLS_REJECT_UNAUTHORIZED", "BASH_ENV", "ENV"].contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A registry's address counts only if it holds no login.
fn is_toolchain_setting(name: &str, value: &str) -> bool {
    let has_login = |rest: &str| rest.split(['/', ' ']).next().is_some_and(|it| it.contains('@'));
    TOOLCHAINS.iter().any(|toolchain| toolchain.variables.contains(&name))
        && !value.split("://").skip(1).any(has_login)
}

/// `also` names more to let through. None lets all through.
pub fn filter(caller: &Env, also: Option<&[String]>) -> Filtered {
    let mut filtered = Filtered { env: Env::default(), stripped: Vec::new() };
    for (name, value) in caller.iter() {
        let text = name.to_string_lossy();
        if ALLOWED.contains(&&*text)
            || Env::SYSTEM.contains(&&*text)
            || text.starts_with("LC_")
            || is_toolchain_setting(&text, &value.to_string_lossy())
            || also.is_none_or(|also| also.iter().any(|allowed| Env::key(allowed) == *name))
        {
            filtered.env.set(name, value);
        } else {
            filtered.stripped.push(text.into_owned());
        }
    }
    filtered
}
