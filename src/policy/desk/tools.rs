//! What package managers and builds leave in a checkout.

/// Package managers that have no row in the toolchain table: the lockfile, the folder that
/// installing fills, and the line that installs.
const OTHER_INSTALLERS: &[(&str, &str, &str)] = &[
    ("Pipfile.lock", ".venv", "pipenv sync"),
    ("Gemfile.lock", "vendor/bundle", "bundle install"),
    ("composer.lock", "vendor", "composer install"),
];

/// Folders that hold only what a build can make again. Others say so with a `CACHEDIR.TAG`.
#[rustfmt::skip]
const BUILD_OUTPUT: &[&str] = &[
    "target", "build", "dist", "__pycache__", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle", ".tox",
];

/// The lines by which those would install what a folder lacks. `has` says whether a name is in it.
pub fn other_install_lines(has: impl Fn(&str) -> bool) -> Vec<String> {
    let lacking = OTHER_INSTALLERS.iter().filter(|(lock, fills, _)| has(lock) && !has(fills));
    lacking.map(|(.., line)| (*line).to_owned()).collect()
}

pub fn is_build_output(folder_name: &str) -> bool {
    BUILD_OUTPUT.contains(&folder_name)
}

/// Files of settings and secrets, which people edit by hand and git ignores.
pub fn is_env_file(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars"
}
