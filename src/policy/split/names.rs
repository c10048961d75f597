//! What a file's or folder's name says.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::policy::gate::test_names::has_a_tests_name;

const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py pom.xml build.gradle build.gradle.kts mix.exs composer.json";
/// These list dependencies too, but do not make their folder a package.
const DEPENDENCY_LISTS: &str = "Gemfile Pipfile Podfile setup.cfg go.work pnpm-workspace.yaml libs.versions.toml \
    settings.gradle settings.gradle.kts Directory.Packages.props Package.swift pubspec.yaml deno.json";
const LOCKFILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum packages.lock.json Package.resolved";
const CHANGELOGS: &str =
    "changelog changelogs changes history news release-notes release_notes releasenotes";
/// Folders in which each change adds a fragment of the changelog.
const FRAGMENTS: &str = ".changeset .changes changelog.d newsfragments";
/// Words that name a layer, a kind of file or an everyday action, and so say nothing of a feature.
const GENERIC_WORDS: &str = "action adapter add api app application apps asset backend base bin build button class client cmd com \
    common component composable concern config constant container context controller core crate create dao data database db \
    decorator default delete deploy detail dialog dist doc domain dto e2e edit entity enum error example exception factory feature \
    fixture form frontend get global guard handler helper hook id impl index infra init integration interceptor interface internal \
    it java job js json kotlin layout lib license list main middleware migration mock mod modal model module mutation new node \
    package page pkg platform presenter provider public py query readme reducer repo repository resolver resource root route router \
    saga schema screen script selector serializer server service setup shared slice snapshot spec src state static store style \
    template test tool ts tsconfig type ui unit update use util v1 v2 validator view web widget worker \
    dropdown empty footer header http loader policy prisma response select set sheet sidebar sql step tab table url version \
    cargo pyproject dockerfile gitignore makefile conftest testdata";
/// Folders that hold one side of a product. Each is a good name for what no feature has.
const SIDES: &str = "api backend client frontend mobile server ui web";
const TEST_FOLDERS: &str = "test tests __tests__ spec specs e2e cypress";
const DOC_FOLDERS: &str = "doc docs documentation";
/// Folders whose files are no part of the product's own code.
const OTHER_FOLDERS: &str = "assets examples fixtures i18n icons images lang locale locales node_modules public testdata \
    third_party translations vendor";
const DOC_EXTENSIONS: &str = "adoc md mdx rst";
const CODE_EXTENSIONS: &str = "astro c cc cjs clj cpp cs css dart elm erb ex exs go graphql h haml heex hpp hs html java js jsx kt \
    less lua mjs php proto py rb rs sass scala scss sql svelte swift ts tsx vue zig";

/// What a file or folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Code,
    Test,
    Docs,
    Other,
}

impl Purpose {
    /// Judges by the name alone. A folder counts as code unless its name says otherwise.
    pub fn of(name: &str, is_file: bool) -> Self {
        if name.starts_with('.') {
            return Self::Other;
        }
        if is_file {
            return Self::of_file(name);
        }
        let lower = name.to_lowercase();
        if is_among(TEST_FOLDERS, &lower) {
            Self::Test
        } else if is_among(DOC_FOLDERS, &lower) {
            Self::Docs
        } else if is_among(OTHER_FOLDERS, &lower) {
            Self::Other
        } else {
            Self::Code
        }
    }

    fn of_file(name: &str) -> Self {
        if is_document(name) {
            Self::Docs
        } else if !is_among(CODE_EXTENSIONS, extension(name)) {
            Self::Other
        } else if has_a_tests_name(name) {
            Self::Test
        } else {
            Self::Code
        }
    }
}

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub fn is_manifest(name: &str) -> bool {
    is_among(MANIFESTS, name)
}

/// Whether a file is one that has to change when a dependency is added.
pub(super) fn lists_dependencies(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_for_pip = matches!(extension(name), "txt" | "in")
        && path.rsplit('/').take(2).any(|part| part.contains("requirements"));
    is_manifest(name)
        || is_among(DEPENDENCY_LISTS, name)
        || is_for_pip
        || matches!(extension(name), "csproj" | "gemspec")
}

pub(super) fn is_document(name: &str) -> bool {
    is_among(DOC_EXTENSIONS, extension(name))
}

/// Whether a file is the way into its folder, and has no subject of its own.
pub(super) fn is_index(name: &str) -> bool {
    is_among("__init__ __version__ index lib main mod", stem(name))
}

/// Returns a name without any of its extensions.
pub(super) fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

pub(super) fn is_side(name: &str) -> bool {
    is_among(SIDES, &name.to_lowercase())
}

pub(super) fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(super) fn is_bot(author: &str) -> bool {
    let author = author.to_lowercase();
    author.contains("github-actions")
        || author
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| is_among("bot dependabot renovate weblate crowdin", word))
}

pub(super) fn is_lockfile(name: &str) -> bool {
    name.ends_with(".lock") || is_among(LOCKFILES, name)
}

pub(super) fn is_changelog(name: &str, is_file: bool) -> bool {
    if !is_file {
        return is_among(FRAGMENTS, name);
    }
    let lower = name.to_lowercase();
    match [".md", ".rst", ".txt", ".adoc"]
        .iter()
        .find_map(|extension| lower.strip_suffix(extension))
    {
        Some(stem) => is_among(CHANGELOGS, stem),
        // Without an extension, only a name in capitals such as `NEWS` counts.
        None => name == name.to_uppercase() && is_among(CHANGELOGS, &lower),
    }
}

pub(super) fn is_generated(name: &str) -> bool {
    [".gen.", ".generated.", "_generated.", ".pb.", "_pb2.", "_pb2_grpc."]
        .iter()
        .any(|mark| name.contains(mark))
        || is_among("generated __generated__", name)
}

/// Whether a file's first lines say that a tool wrote it.
pub fn says_generated(text: &str) -> bool {
    let start =
        text.lines().take(3).filter(|line| line.len() < 300).collect::<String>().to_lowercase();
    start.contains("@generated") || (start.contains("generated") && start.contains("do not edit"))
}

/// Whether a name is a locale's, as in `pt-BR.json` or `zh_CN`. Such files are many, and have one owner.
pub(super) fn is_locale(name: &str) -> bool {
    let parts = name.split('.').next().and_then(|stem| stem.split_once(['-', '_']));
    parts.is_some_and(|(language, region)| {
        language.len() == 2 && region.len() == 2 && region == region.to_uppercase()
    })
}

pub fn is_migrations(path: &str) -> bool {
    let path = format!("/{}", path.to_lowercase());
    ["/migrations", "/db/migrate", "/alembic/versions", "/db/migration"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// Splits a name into lowercase words, without extensions. `CheckoutPage.test.tsx` gives `checkout` and `page`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut was_lower = false;
    for c in name.trim_start_matches('.').split('.').next().unwrap_or_default().chars() {
        if was_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        was_lower = c.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Returns a form that a word's singular and plural share. It is for comparing words, and never for a name.
pub fn singular(word: &str) -> String {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word.strip_suffix("ies") {
        Some(stem) if stem.len() > 2 && !is_among("cook mov", stem) => format!("{stem}y"),
        _ if ends_with_any(&["sses", "xes", "shes", "rches", "tches", "nches"]) => {
            word[..word.len() - 2].to_owned()
        }
        _ if word.len() <= 3 || ends_with_any(&["ss", "ous", "tus", "sis"]) => word.to_owned(),
        _ => word.strip_suffix('s').unwrap_or(word).to_owned(),
    }
}

/// Returns what a name is about, once the generic words are gone. `test_user_settings.py` gives
/// `user-settings`.
pub fn subject(name: &str) -> Option<String> {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| GENERIC_WORDS.split(' ').collect());
    // `[slug]` stands for a part of a page's address.
    if name.starts_with('[') {
        return None;
    }
    let is_specific = |word: &String| {
        word.contains(char::is_alphabetic)
            && !KNOWN.contains(&**word)
            && !KNOWN.contains(&*singular(word))
    };
    let subject = words(name).into_iter().filter(is_specific).collect::<Vec<_>>().join("-");
    (subject.len() > 1).then_some(subject)
}

/// Returns a subject with each word in the singular, so that `payments` and `payment` compare equal.
pub fn key(subject: &str) -> String {
    subject.split('-').map(singular).collect::<Vec<_>>().join("-")
}

/// Yields the first word of a key, then its first two words, and so on up to the whole key.
pub(super) fn beginnings(key: &str) -> impl DoubleEndedIterator<Item = &str> {
    key.match_indices('-').map(|(at, _)| &key[..at]).chain([key])
}

/// Returns a file's extension, with those of JavaScript and its dialects counted as one.
pub(super) fn language(name: &str) -> &str {
    match extension(name) {
        "cjs" | "jsx" | "mjs" | "ts" | "tsx" | "vue" | "svelte" | "css" | "scss" => "js",
        other => other,
    }
}
