//! A desk's environment variables.

use std::collections::BTreeMap;

use super::names::{database_name, expand};
use super::{Database, Settings};
use crate::events::{DeskId, PortName, Ports, Scope, Slug};
use crate::policy::lanes::Policy;

pub type Variables = BTreeMap<String, String>;

pub const TASK: &str = "AGENT_TASK";
pub const DATABASE: &str = "DATABASE_NAME";
/// Both variables hold the name of the desk's database.
pub const DATABASE_NAMES: [&str; 2] = [DATABASE, "DB_NAME"];

/// What is known of one desk.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub id: DeskId,
    pub name: &'a Slug,
    pub scope: &'a Scope,
    pub task: &'a str,
    pub ports: &'a Ports,
}

impl Facts<'_> {
    fn lanes(&self) -> String {
        self.scope.lanes.iter().map(|lane| lane.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn seat(&self) -> String {
        self.scope.seat.as_ref().map(ToString::to_string).unwrap_or_default()
    }
}

/// Returns a desk's variables, and the names of the templates that could not be resolved and were dropped.
pub fn of(settings: &Settings, desk: &Facts) -> (Variables, Vec<String>) {
    let id = desk.id.to_string();
    let lanes = desk.lanes();
    let seat = desk.seat();
    let names = [
        ("AGENT_ID", &*id),
        ("AGENT_NAME", desk.name.as_str()),
        ("AGENT_LANE", &lanes),
        ("AGENT_SEAT", &seat),
    ];
    let mut all = Variables::new();
    let mut set = |name: &str, value: &str| drop(all.insert(name.to_owned(), value.to_owned()));
    for (name, value) in names {
        set(name, value);
    }
    set("HOST", &settings.host);
    for (name, port) in desk.ports {
        let aliases = match name.as_str() {
            "backend" => &["PORT", "API_PORT"][..],
            "frontend" => &["VITE_PORT"],
            _ => &[],
        };
        for alias in aliases {
            // A port named `api` has a better right to API_PORT than the backend has.
            if !desk.ports.keys().any(|other| port_variable(other) == *alias) {
                set(alias, &port.to_string());
            }
        }
        set(&port_variable(name), &port.to_string());
    }
    if let Database::PerDesk(template) | Database::Shared(template) = &settings.database
        && let Some(name) = database_name(template, &names)
    {
        for variable in DATABASE_NAMES {
            set(variable, &name);
        }
    }
    let dropped = resolve(&settings.url_templates, &mut all);
    all.insert(TASK.to_owned(), desk.task.to_owned());
    (all, dropped)
}

fn port_variable(port: &PortName) -> String {
    format!("{}_PORT", port.as_str().to_uppercase())
}

/// Adds each template's value to `all`, and returns the names of those that could not be resolved. A
/// template may use another, whichever comes first.
fn resolve(templates: &BTreeMap<String, String>, all: &mut Variables) -> Vec<String> {
    /// Templates that repeat each other can double in size at every step.
    const LONGEST: usize = 16 * 1024;
    let mut left: Vec<_> = templates.iter().collect();
    loop {
        let before = left.len();
        left.retain(|(name, template)| {
            let value = expand(template, |name| all.get(name).map(String::as_str));
            let Some(value) = value.filter(|value| value.len() <= LONGEST) else { return true };
            all.insert((*name).clone(), value);
            false
        });
        if left.len() == before {
            return left.into_iter().map(|(name, _)| name.clone()).collect();
        }
    }
}

/// Returns the variables of the file `.lane`, in order.
pub fn of_lane(policy: &Policy, desk: &Facts) -> Vec<(&'static str, String)> {
    let lanes = || desk.scope.lanes.iter().filter_map(|lane| policy.lane(lane));
    let allow: Vec<String> = match desk.scope.allow.as_slice() {
        [] => lanes().flat_map(|lane| &lane.allow).map(ToString::to_string).collect(),
        narrower => narrower.to_vec(),
    };
    let deny: Vec<String> = lanes().flat_map(|lane| &lane.deny).map(ToString::to_string).collect();
    let seat = desk.scope.seat.as_ref().and_then(|seat| policy.seats.get(seat));
    vec![
        ("SEAT", desk.seat()),
        ("ROLE", seat.map(|seat| seat.role.clone()).unwrap_or_default()),
        ("LANE", desk.lanes()),
        ("AGENT_ID", desk.id.to_string()),
        ("TASK", desk.task.to_owned()),
        ("ALLOW", allow.join(" ")),
        ("DENY", deny.join(" ")),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_resolve_in_any_order_or_are_dropped_whole() {
        let templates = [
            ("A", "${B}/v1"),
            ("B", "http://$HOST:1"),
            ("C", "x${NONE}"),
            ("D", "${D}"),
            ("E", "${HOST"),
            ("F", "5$"),
        ];
        let mut all = Variables::from([("HOST".into(), "h".into())]);
        let dropped = resolve(
            &templates.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect(),
            &mut all,
        );
        assert_eq!(
            (&*all["A"], &*all["F"], dropped),
            ("http://h:1/v1", "5$", vec!["C".into(), "D".into(), "E".into()])
        );
    }

    #[test]
    fn a_database_name_is_one_plain_word() {
        let name = database_name("-App; ${AGENT_ID}", &[("AGENT_ID", "agent-001")]);
        assert_eq!(name.unwrap(), "_app__agent_001");
    }
}
