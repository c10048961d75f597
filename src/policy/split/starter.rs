//! What else a repository starts with: its config, seat cards and ignore rules.

use std::collections::BTreeSet;

use super::Draft;
use super::draft::list;
use crate::policy::lanes::Mode;

/// A dependency, and the prefix of the variables that it lets the browser see.
const FRAMEWORKS: [(&str, &str); 10] = [
    ("vite", "VITE_"),
    ("next", "NEXT_PUBLIC_"),
    ("react-scripts", "REACT_APP_"),
    ("nuxt", "NUXT_PUBLIC_"),
    ("gatsby", "GATSBY_"),
    ("expo", "EXPO_PUBLIC_"),
    ("@angular/core", "NG_APP_"),
    ("@sveltejs/kit", "PUBLIC_"),
    ("astro", "PUBLIC_"),
    ("@remix-run/react", "PUBLIC_"),
];
const SENSITIVE: [&str; 7] =
    ["auth", "authentication", "billing", "payments", "secrets", "tenant", "tenants"];
const SECURITY: &str = "security_review";
const MIGRATIONS: &str = "database_migrations";

/// Returns the text of a project's first config. `dependencies` are those of every `package.json`.
pub fn config(dependencies: &BTreeSet<String>) -> String {
    let prefixes: BTreeSet<&str> = FRAMEWORKS
        .iter()
        .filter(|(name, _)| dependencies.contains(*name))
        .map(|(_, prefix)| *prefix)
        .collect();
    let urls: String = [""]
        .into_iter()
        .chain(prefixes)
        .map(|prefix| format!("    {prefix}API_URL: http://${{HOST}}:${{BACKEND_PORT}}\n"))
        .collect();
    format!(
        "# `lanelog config schema project` has every key.\nversion: 1\n\n\
         # Each desk gets one port from each range, as BACKEND_PORT and FRONTEND_PORT.\n\
         ports:\n  backend: {{start: 8001, end: 8099}}\n  frontend: {{start: 3001, end: 3099}}\n\n\
         # They go into each desk's .env, so that its frontend talks to its own backend.\n\
         environment:\n  url_templates:\n{urls}    BACKEND_URL: http://${{HOST}}:${{BACKEND_PORT}}\n    FRONTEND_URL: http://${{HOST}}:${{FRONTEND_PORT}}\n"
    )
}

/// Returns the section of the config that puts sensitive folders and migrations behind capability gates.
/// It is empty if there are none.
pub fn capability_gates(files: &[String], draft: &Draft) -> String {
    let folders: BTreeSet<&str> = files
        .iter()
        .filter_map(|path| path.rsplit_once('/'))
        .flat_map(|(folder, _)| folder.split('/'))
        .collect();
    let sensitive: Vec<String> = SENSITIVE
        .iter()
        .filter(|name| folders.contains(*name))
        .map(|name| format!("**/{name}/"))
        .collect();
    let migrations: Vec<String> = draft
        .zones
        .iter()
        .filter(|zone| zone.mode == Mode::AppendOnly)
        .flat_map(|zone| zone.paths.clone())
        .collect();
    let mut gates = String::new();
    for (name, paths) in [(SECURITY, sensitive), (MIGRATIONS, migrations)] {
        if !paths.is_empty() {
            gates += &format!("  {name}:\n{}", list("    ", "paths", &paths));
        }
    }
    if gates.is_empty() {
        return gates;
    }
    format!(
        "\n# A seat may change these only if its card in capabilities/ allows it.\ncapability_gates:\n{gates}"
    )
}

/// Returns the name and the card of each seat that `init --seats` writes.
pub fn seats() -> [(&'static str, String); 4] {
    let card = |seat: &'static str| {
        let is_senior = seat.starts_with("SR");
        let security = if is_senior { "native" } else { "unavailable" };
        let migrations = if is_senior { "native" } else { "author-required" };
        let card = serde_json::json!({"seat": seat, "capabilities": {SECURITY: security, MIGRATIONS: migrations}, "max_allowed_lane_scope": [], "forbidden_paths": []});
        (seat, format!("{card:#}\n"))
    };
    ["SR1", "SR2", "JR1", "JR2"].map(card)
}

/// Returns the text of a `.gitignore`, with those of lanelog's rules that it lacks added at its end.
pub fn with_ignore_rules(text: &str, folder: &str) -> String {
    let rules = [format!("/{folder}/worktrees/"), format!("/{folder}/start/"), "/.lane".to_owned()];
    let missing: String = rules
        .iter()
        .filter(|rule| text.lines().all(|line| line.trim() != *rule))
        .map(|rule| format!("{rule}\n"))
        .collect();
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    if missing.is_empty() {
        text.to_owned()
    } else {
        format!("{text}{gap}# lanelog's desks and drafts\n{missing}")
    }
}
