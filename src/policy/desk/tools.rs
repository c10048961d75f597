//! What package managers and builds leave in a checkout.

/// A lockfile, the folder that installing fills, and the line that installs. The first lockfile
/// that is found for a folder wins.
const INSTALLERS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "node_modules", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "node_modules", "yarn install"),
    ("bun.lock", "node_modules", "bun install --frozen-lockfile"),
    ("bun.lockb", "node_modules", "bun install --frozen-lockfile"),
    ("package-lock.json", "node_modules", "npm ci"),
    ("uv.lock", ".venv", "uv sync"),
    ("poetry.lock", ".venv", "poetry install"),
    ("Pipfile.lock", ".venv", "pipenv sync"),
    ("pdm.lock", ".venv", "pdm sync"),
    (
        "requirements.txt",
        ".venv",
        "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    ),
    ("Gemfile.lock", "vendor/bundle", "bundle install"),
    ("composer.lock", "vendor", "composer install"),
];

/// Folders that hold only what a build can make again. Others say so with a `CACHEDIR.TAG`.
#[rustfmt::skip]
const BUILD_OUTPUT: &[&str] = &[
    "target", "build", "dist", "__pycache__", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle", ".tox",
];

/// The lines that would install what a folder lacks. `has` says whether a name is in it.
pub fn install_lines(has: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let mut found: Vec<_> =
        INSTALLERS.iter().filter(|(lock, fills, _)| has(lock) && !has(fills)).collect();
    found.dedup_by_key(|(_, fills, _)| fills);
    found.into_iter().map(|(.., line)| *line).collect()
}

pub fn is_lockfile(name: &str) -> bool {
    INSTALLERS.iter().any(|(lock, ..)| *lock == name)
}

pub fn is_build_output(folder_name: &str) -> bool {
    BUILD_OUTPUT.contains(&folder_name)
}

/// Files of settings and secrets, which people edit by hand and git ignores.
pub fn is_env_file(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars"
}
