//! Build tools and programs that no table knows: where they work, and where their options point.

use std::path::PathBuf;

use super::{Command, bans};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{GuardResult, Touch, rules};

/// Options that say where any program puts its results.
const OUTPUTS: &str = "-o --output --out --output-dir --out-dir --outdir --outDir --outfile --outFile --output-file \
    --output-path --output-directory --target-dir --build-dir --dist-dir --dest --destination --destdir --install-dir \
    --cache-dir --log-file --junitxml --junit-xml --basetemp -coverprofile -out -keyout";

/// Options that make a tool work in, or install to, another folder.
#[rustfmt::skip]
const FOLDERS: &[(&str, &str)] = &[
    ("make gmake ninja go meson poetry", "-C --directory"),
    ("npm pnpm yarn bun", "--prefix -C --dir --cwd"),
    ("cargo", "--manifest-path -C --root"),
    ("pip uv", "--target -t --prefix --root -d --wheel-dir --directory --project"),
    ("cmake", "-B --build --install --prefix"),
    ("gradle gradlew mvn mvnw", "-p --project-dir -f --file"),
    ("conda mamba micromamba corepack dotnet", "--prefix --install-directory --tool-path"),
    ("conda mamba micromamba", "-p"),
    ("patch javac", "-d --directory"),
];

/// The subcommands that only look at a project, and so may run in any.
#[rustfmt::skip]
const LOOKS: &[(&str, &str)] = &[
    ("cargo", "metadata, tree, locate-project, pkgid, read-manifest, verify-project, search, info, version"),
    ("npm pnpm yarn bun", "ls, list, ll, why, explain, view, info, outdated, root, prefix, query, pkg get, config get, pm ls, \
                           workspaces list"),
    ("go", "list, env, version, doc, mod graph, mod why"),
    ("pip uv poetry pdm bundle composer gem", "list, show, freeze, tree, info, outdated, pip list, pip show, pip freeze, pip tree"),
];

impl Shell<'_> {
    /// Checks the folders in which a tool's options tell it to work.
    pub(super) fn check_folder_options(&self, command: Command) -> GuardResult {
        if only_looks(command) {
            return Ok(());
        }
        for (_, options) in FOLDERS.iter().filter(|(programs, _)| command.is(programs)) {
            self.check_writes(values_of(command.words, options), Touch::Maybe)?;
        }
        Ok(())
    }

    /// Checks a program that no table knows. It is assumed to write where it runs, and where its options say.
    pub(super) fn unknown_program(&self, command: Command) -> GuardResult {
        self.check_folder_options(command)?;
        let assigned = |names: &str| {
            let pairs = command.words.iter().filter_map(|word| word.split_once('='));
            pairs
                .filter(|(name, _)| in_list(names, name))
                .map(|(_, value)| value)
                .collect::<Vec<_>>()
        };
        let mut paths = values_of(command.words, OUTPUTS);
        if command.is("make gmake") && command.has_word("*install") {
            let staged = assigned("DESTDIR");
            paths.extend(if staged.is_empty() { assigned("PREFIX prefix") } else { staged });
        } else if command.is("cargo go gem") && bans::has_verb(command.words, "install, uninstall")
        {
            let has_own_folder = command.has_word("--root* --install-dir* --list")
                || self.variables.contains_key("GOBIN");
            if !has_own_folder {
                return command.deny(rules::INSTALL);
            }
        } else if only_looks(command) {
            return Ok(());
        }
        paths.extend(written_operands(command));
        paths.push(".");
        self.check_writes(paths, Touch::Maybe)?;
        if self.is_strict() {
            for word in command.words {
                self.check_possible_path(word)?;
            }
        }
        Ok(())
    }

    /// Treats a path among the user's other files as a write, since no kernel sandbox would stop one.
    fn check_possible_path(&self, word: &str) -> GuardResult {
        let path = word.rsplit_once('=').map_or(word, |(_, value)| value);
        let resolved = self.resolve(path, Touch::Content);
        let home = PathBuf::from(self.variable("HOME"));
        let is_near = path.contains("../")
            || self.policy.neighbours.iter().chain([&home]).any(|top| resolved.starts_with(top));
        if is_near && value::is_known(path) && self.is_outside(&resolved) {
            self.check_write(path, Touch::Maybe)
        } else {
            Ok(())
        }
    }
}

/// Returns the values of the options `names`, for a program whose other options are not known.
fn values_of<'a>(words: &'a [String], names: &str) -> Vec<&'a str> {
    let value = |(at, word): (usize, &'a String)| {
        if in_list(names, word) {
            return words.get(at + 1).map(String::as_str).filter(|next| !next.starts_with('-'));
        }
        if let Some((name, value)) = word.split_once('=')
            && in_list(names, name)
        {
            return Some(value);
        }
        // A path may be attached to a short option, as in `-o/tmp/x`.
        let (name, value) = word.split_at_checked(2)?;
        (in_list(names, name) && value.starts_with(['/', '.'])).then_some(value)
    };
    words.iter().enumerate().filter_map(value).collect()
}

fn only_looks(command: Command) -> bool {
    let has_verb = |(programs, verbs): &(&str, &str)| {
        command.is(programs) && bans::has_verb(command.words, verbs)
    };
    LOOKS.iter().any(has_verb)
        || (command.is("make gmake ninja") && command.has_word("-n --dry-run --just-print"))
}

/// Returns the paths that a tool writes although none of the [`OUTPUTS`] options names them.
fn written_operands<'a>(command: Command<'a>) -> Vec<&'a str> {
    let has_verb = |verbs| bans::has_verb(command.words, verbs);
    let operands = command.args("--name --python -p").operands;
    match command.name {
        "cargo" | "uv" | "npm" if has_verb("new, init, venv") => {
            operands.into_iter().skip(1).take(1).collect()
        }
        "cargo" | "go" if has_verb("fmt, fix") && !command.has_word("--check -n") => operands,
        "convert" | "magick" | "ffmpeg" if !has_verb("identify") => {
            let is_input = matches!(command.words, [.., option, _] if option == "-i");
            Vec::from_iter(command.words.last().map(String::as_str).filter(|_| !is_input))
        }
        "zipfile" | "tarfile" => match command.words {
            [mode, _, path, ..] if in_list("-e --extract", mode) => vec![path],
            _ => values_of(command.words, "-c --create"),
        },
        "ar" => match command.words {
            [mode, archive, ..] if mode.contains(['r', 'q', 'd']) => vec![archive],
            _ => Vec::new(),
        },
        "tsc" if !command.has_word("--noEmit --showConfig --outDir") => {
            values_of(command.words, "-p --project -b --build")
        }
        _ => Vec::new(),
    }
}
