//! Reads the input as a plan file, as a checklist, and as a model's reply.
#![no_main]

use lanelog::policy::lanes::{Layout, Sources};
use lanelog::policy::plan::draft::{self, Current, Heading, Project, Verdict};
use lanelog::policy::plan::{self, Surroundings, follow_up};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let surroundings = Surroundings {
        policy: &Sources::new(&Layout::new(None).unwrap(), Default::default()).load().unwrap(),
        engines: &[],
        usual_engine: None,
        engine_of: &|_| None,
        read_brief: &|_| Ok(b"A brief".to_vec()),
        find_repo: &|_| Ok(None),
        earlier: &Default::default(),
        is_taken: &|_| false,
    };
    for name in ["plan.yaml", "plan.md"] {
        let _ = plan::load(name, input, &surroundings);
    }
    let reply = String::from_utf8_lossy(input);
    follow_up::take(&reply);
    let project = Project {
        surroundings: &surroundings,
        files: &[],
        is_ignored: &|_| false,
        usual_engines: &[],
    };
    let heading = Heading { asked: &reply, file: "plan.yaml" };
    if let Some(yaml) = draft::find_plan(&reply)
        && let Verdict::Sound { text, .. } =
            draft::check(&yaml, &Current::default(), &project, &heading)
    {
        plan::load("plan.yaml", text.as_bytes(), &surroundings).unwrap();
    }
});
