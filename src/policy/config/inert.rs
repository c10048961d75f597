//! The keys of twinlane's config that load and do nothing, so that such a config works unchanged.

use serde_json::{Map, Value};

use super::is_project_key;

/// The value of such a key is never looked at.
pub(super) const KEYS: [&str; 16] = [
    "claude.code_allow",
    "claude.code_permission_mode",
    "claude.intel_allow",
    "claude.intel_deny",
    "claude.models.cheap",
    "cloud",
    "codex.write_kinds",
    "land.command_handles_wip",
    "meter.after_read_timeout_s",
    "meter.auto_refresh_claude",
    "meter.overlap_scan_timeout_s",
    "policy_version",
    "secrets.extra_env_name_patterns",
    "watchdog.poll_s",
    "wip.claims_command",
    "wip.claims_timeout_s",
];

/// Removes the inert keys from what the user wrote, and returns those that were set.
pub(super) fn remove_from(written: &mut Map<String, Value>) -> Vec<String> {
    let mut were_set = Vec::new();
    for key in KEYS {
        let mut was_set = remove(written, key);
        let projects = written.get_mut("projects").and_then(Value::as_object_mut);
        for project in projects.into_iter().flat_map(Map::values_mut) {
            if let Some(project) = project.as_object_mut()
                && is_project_key(key)
            {
                was_set |= remove(project, key);
            }
        }
        if was_set {
            were_set.push(key.to_owned());
        }
    }
    were_set
}

/// Removes a dotted key, and returns whether it was there. A section that is left empty goes too,
/// since `secrets` has no key that lanelog knows.
fn remove(section: &mut Map<String, Value>, key: &str) -> bool {
    let Some((name, rest)) = key.split_once('.') else {
        return section.shift_remove(key).is_some();
    };
    let Some(inner) = section.get_mut(name).and_then(Value::as_object_mut) else { return false };
    let was_set = remove(inner, rest);
    if inner.is_empty() {
        section.shift_remove(name);
    }
    was_set
}
