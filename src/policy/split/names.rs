//! What a file's or folder's name says.

use std::collections::HashSet;
use std::sync::LazyLock;

const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py pom.xml build.gradle build.gradle.kts mix.exs composer.json";
const LOCKFILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum packages.lock.json Package.resolved";
const CHANGELOGS: &str =
    "changelog changelogs changes history news release-notes release_notes releasenotes";
/// Folders in which each change adds a fragment of the changelog.
const FRAGMENTS: &str = ".changeset .changes changelog.d newsfragments";
/// Words that name a layer or a kind of file, and so say nothing of a feature.
const GENERIC_WORDS: &str = "adapter api app apps asset backend base bin build class client cmd common component config constant \
    context controller core crate data database db deploy dist doc domain e2e example feature fixture frontend handler helper hook \
    index infra init integration interface internal it java js json kotlin layout lib license main middleware migration mock mod model module \
    node package page pkg provider public py readme resource root route router schema script server service setup shared snapshot spec src static \
    store style template test tool ts tsconfig type ui unit util view web cargo pyproject dockerfile gitignore makefile conftest testdata";

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub fn is_manifest(name: &str) -> bool {
    is_among(MANIFESTS, name)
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

pub fn singular(word: &str) -> String {
    match (word.strip_suffix("ies"), word.strip_suffix('s')) {
        (Some(stem), _) if stem.len() > 2 => format!("{stem}y"),
        (_, Some(stem)) if stem.len() > 2 && !stem.ends_with('s') => stem.to_owned(),
        _ => word.to_owned(),
    }
}

/// Returns what a name is about, once the generic words are gone. `test_user_settings.py` gives
/// `user-settings`.
pub fn subject(name: &str) -> Option<String> {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| GENERIC_WORDS.split(' ').collect());
    let is_specific = |word: &String| {
        word.contains(char::is_alphabetic)
            && !KNOWN.contains(&**word)
            && !KNOWN.contains(&*singular(word))
    };
    let subject = words(name).into_iter().filter(is_specific).collect::<Vec<_>>().join("-");
    (subject.len() > 1).then_some(subject)
}
