//! Plans whose tasks are scripts for the engine `sh`.

use serde_json::{Value, json};

use super::{Ran, World, text, write};

impl World {
    /// Writes `../plan.yaml`. Each task is its key, its script, and its other settings as YAML.
    pub fn write_plan<S: AsRef<str>>(&self, tasks: &[(S, S, S)]) {
        let line = |(key, script, rest): &(S, S, S)| {
            let (key, rest) = (key.as_ref(), rest.as_ref());
            format!(
                "  {key}: {{brief: {}, {rest}}}\n",
                json!(format!("Work on {key}\ndo: {}", script.as_ref()))
            )
        };
        let tasks: String = tasks.iter().map(line).collect();
        write(&self.root.join("plan.yaml"), &format!("defaults: {{engine: sh}}\ntasks:\n{tasks}"));
    }

    pub fn plan_command(&self, flags: &[&str]) -> std::process::Command {
        self.lanelog(&[&["plan", "run", "../plan.yaml"], flags].concat())
    }

    pub fn run_plan(&self, flags: &[&str]) -> Ran {
        self.run(&[&["plan", "run", "../plan.yaml"], flags].concat())
    }

    /// Such as `a landed, b failed`, by name.
    pub fn plan_states(&self) -> String {
        let (plan, state) = (self.json(&["plan", "show", "plan"]), |it: &Value| {
            format!("{} {}", text(&it["task"]), text(&it["state"]))
        });
        let mut states: Vec<String> = plan["tasks"].as_array().unwrap().iter().map(state).collect();
        states.sort();
        states.join(", ")
    }

    /// The task of each such event, in order.
    pub fn tasks_of(&self, r#type: &str) -> Vec<String> {
        self.events(r#type).iter().map(|it| text(&it["task"]).to_owned()).collect()
    }
}
