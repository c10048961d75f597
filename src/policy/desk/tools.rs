//! What package managers and builds leave in a checkout.

struct Installer {
    lockfile: &'static str,
    /// Installing fills this folder.
    fills: &'static str,
    command: &'static str,
}

/// These package managers have no row in the toolchain table.
const OTHER_INSTALLERS: [Installer; 3] = [
    Installer { lockfile: "Pipfile.lock", fills: ".venv", command: "pipenv sync" },
    Installer { lockfile: "Gemfile.lock", fills: "vendor/bundle", command: "bundle install" },
    Installer { lockfile: "composer.lock", fills: "vendor", command: "composer install" },
];

/// These folders hold only what a build can make again. Others say so with a `CACHEDIR.TAG`.
#[rustfmt::skip]
const BUILD_OUTPUT: &[&str] = &[
    "target", "build", "dist", "__pycache__", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle", ".tox",
];

/// Returns the commands by which package managers outside the toolchain table would install what a
/// folder lacks. `has` says whether a name is in the folder.
pub fn other_install_lines(has: impl Fn(&str) -> bool) -> Vec<String> {
    let needed = OTHER_INSTALLERS.iter().filter(|tool| has(tool.lockfile) && !has(tool.fills));
    needed.map(|tool| tool.command.to_owned()).collect()
}

pub fn is_build_output(folder_name: &str) -> bool {
    BUILD_OUTPUT.contains(&folder_name)
}

/// Returns whether the name is that of a file of settings and secrets, which people edit by hand and git ignores.
pub fn is_env_file(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars"
}
