//! The JSON Schemas of the files that users write, and of events.
//!
//! Each is derived from the type that the file is read into, so an editor and lanelog cannot disagree
//! about what is a typo.

use serde_json::Value;

use super::{config, lanes, plan, schema_of};
use crate::events::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Schema {
    /// lanes.yaml
    Lanes,
    /// .lanelog/config.yaml
    Project,
    /// A seat's card in .lanelog/capabilities/
    Seat,
    /// A file for `plan run`
    Plan,
    /// Your own config.json
    User,
    /// An event of the ledger
    Events,
}

impl Schema {
    pub fn json(self) -> Value {
        match self {
            Self::Lanes => schema_of::yaml_file::<lanes::LaneFile>(),
            Self::Project => schema_of::yaml_file::<lanes::ProjectFile>(),
            Self::Seat => schema_of::yaml_file::<lanes::SeatCard>(),
            Self::Plan => schema_of::yaml_file::<plan::PlanFile>(),
            Self::User => config::schema(),
            Self::Events => schemars::schema_for!(Event).into(),
        }
    }
}

/// Returns the `type` of each event that the ledger can hold.
pub fn event_types() -> Vec<String> {
    let schema = Schema::Events.json();
    let events = schema["oneOf"].as_array().into_iter().flatten();
    events
        .filter_map(|event| event["properties"]["type"]["const"].as_str())
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_keys_are_described(schema: &Value) {
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            let description = inner["description"].as_str().unwrap_or_default();
            assert!(description.ends_with('.'), "{key} needs a sentence as its doc comment");
            assert_keys_are_described(inner);
        }
        for inner in ["additionalProperties", "items"].iter().filter_map(|name| schema.get(name)) {
            assert_keys_are_described(inner);
        }
        for inner in schema["anyOf"].as_array().into_iter().flatten() {
            assert_keys_are_described(inner);
        }
    }

    #[test]
    fn each_key_of_a_policy_or_plan_file_is_described() {
        for file in [Schema::Lanes, Schema::Project, Schema::Seat, Schema::Plan] {
            assert_keys_are_described(&file.json());
        }
    }
}
