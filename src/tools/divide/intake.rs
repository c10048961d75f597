//! `intake`: is the work written down, and does it cover the product?

use super::{Workspace, sources};
use crate::error::Result;
use crate::events::Digest;
use crate::policy::backlog::coverage::{self, Feature, Flagged, Verdict};
use crate::policy::backlog::division::Places;
use crate::policy::backlog::{Settings, Ticket, Tracker};
use crate::runtime::home::to_json;

/// The digest of the backlog that a person took as it was.
const ACCEPTED: &str = "accepted";

#[derive(Clone, Copy, Default)]
pub struct Answers {
    pub take_as_is: bool,
    /// Whether to forget an earlier `take_as_is`.
    pub fresh: bool,
}

pub struct Intake {
    pub settings: Settings,
    pub tickets: Vec<Ticket>,
    /// The paths of each.
    pub places: Vec<Vec<String>>,
    /// Whether the tracker may have more than the limit let through.
    pub is_cut_off: bool,
    /// The document that lists the features.
    pub spec: Option<String>,
    pub features: Vec<Feature>,
    pub flagged: Vec<Flagged>,
    pub verdict: Verdict,
    pub is_taken_as_is: bool,
}

impl Intake {
    pub fn may_go_on(&self) -> bool {
        self.verdict == Verdict::Ready || self.is_taken_as_is
    }
}

/// It is worked out anew each time. Only a person's answer is remembered, for as long as the backlog is the same.
pub fn intake(workspace: &Workspace, answers: Answers) -> Result<Intake> {
    let settings = workspace.sources.load()?.backlog;
    let (tickets, files) = (sources::read(workspace, &settings, None)?, workspace.files()?);
    let known = Places::new(&files);
    let places: Vec<Vec<String>> = tickets.iter().map(|it| known.of(it)).collect();
    let listed = |path: &String| {
        Some((path.clone(), coverage::features(&workspace.read(path)?, &settings)))
            .filter(|(_, features)| !features.is_empty())
    };
    let (spec, features) = settings.spec_sources.iter().find_map(listed).unzip();
    let (features, flagged) =
        (features.unwrap_or_default(), coverage::flags(&tickets, &places, &settings));
    let verdict = coverage::verdict(tickets.len(), features.len(), &flagged, &settings);

    let digest = Digest::of(
        to_json(&(Vec::from_iter(tickets.iter().map(|it| &it.written)), &features)).as_bytes(),
    )
    .to_string();
    let (needs_answer, memo) = (
        matches!(verdict, Verdict::CannotTell | Verdict::NeedsTidying),
        workspace.scratch(ACCEPTED),
    );
    if needs_answer && answers.take_as_is {
        workspace.write(&memo, &digest)?;
    }
    Ok(Intake {
        is_taken_as_is: needs_answer
            && (answers.take_as_is || (!answers.fresh && workspace.read(&memo) == Some(digest))),
        is_cut_off: settings.tracker == Tracker::GitHub && tickets.len() >= settings.limit,
        features: coverage::cover(&features, &tickets, &settings),
        settings,
        tickets,
        places,
        spec,
        flagged,
        verdict,
    })
}
