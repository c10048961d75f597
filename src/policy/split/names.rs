//! What a file's or folder's name says.

use std::collections::HashSet;
use std::sync::LazyLock;

const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py pom.xml build.gradle build.gradle.kts mix.exs composer.json";
const LOCKFILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum packages.lock.json Package.resolved";
const CHANGELOGS: &str =
    "changelog changelogs changes history news release-notes release_notes releasenotes";
const FRAGMENTS: &str = ".changeset .changes changelog.d newsfragments";
/// They name a layer or a kind of file, and so no feature.
const PLAIN: &str = "adapter api app apps asset backend base bin build class client cmd common component config constant \
    context controller core crate data database db deploy dist doc domain e2e example feature fixture frontend handler helper hook \
    index infra init integration interface internal it java js json kotlin layout lib license main middleware migration mock mod model module \
    node package page pkg provider public py readme resource root route router schema script server service setup shared snapshot spec src static \
    store style template test tool ts tsconfig type ui unit util view web cargo pyproject dockerfile gitignore makefile conftest testdata";

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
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
    let lower = name.to_lowercase();
    let stem = [".md", ".rst", ".txt", ".adoc"].iter().find_map(|kind| lower.strip_suffix(kind));
    match stem.or(Some(lower.as_str()).filter(|_| name == name.to_uppercase())) {
        Some(stem) if is_file => is_among(CHANGELOGS, stem),
        _ => !is_file && is_among(FRAGMENTS, name),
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

/// `pt-BR.json` or `zh_CN`: one of a crowd that has a single owner.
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
        .any(|it| path.ends_with(it))
}

/// The lowercase words of a name, without its extensions: `CheckoutPage.test.tsx` has `checkout` and `page`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for c in name.trim_start_matches('.').split('.').next().unwrap_or_default().chars() {
        spaced.extend((was_lower && c.is_uppercase()).then_some(' '));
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

/// What is left of a name once the plain words are gone: `test_user_settings.py` has `user-settings`.
pub fn subject(name: &str) -> Option<String> {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| PLAIN.split(' ').collect());
    let is_telling = |word: &String| {
        word.contains(char::is_alphabetic)
            && !KNOWN.contains(&**word)
            && !KNOWN.contains(&*singular(word))
    };
    Some(words(name).into_iter().filter(is_telling).collect::<Vec<_>>().join("-"))
        .filter(|it| it.len() > 1)
}
