//! `board github`: a project board, labels and milestones with the policy's own names. It only ever adds,
//! and reads all that is there before it does.

use serde::Serialize;

use super::Workspace;
use crate::error::{Code, Result};
use crate::platform::gh::{Card, Field, Gh, Project};
use crate::policy::backlog::Settings;
use crate::policy::lanes::Policy;

const MILESTONES: [&str; 3] = ["Core capability", "Production safeguards", "Launch blockers"];

#[derive(Default, Serialize)]
pub struct Mirrored {
    pub title: String,
    /// None in a dry run, if the project is yet to be made.
    pub url: Option<String>,
    pub project_created: bool,
    pub fields_created: Vec<String>,
    pub labels_created: Vec<String>,
    pub milestones_created: Vec<String>,
    /// Options that a field lacks. `gh` could add them only by making the field anew, which empties it on every card.
    pub options_missing: Vec<(String, Vec<String>)>,
}

struct Board {
    gh: Gh,
    repo: String,
    owner: String,
    project: Option<Project>,
}

impl Board {
    fn find(workspace: &Workspace, settings: &Settings) -> Result<Self> {
        let gh = workspace.gh(settings)?;
        let repo = gh.repo()?;
        let owner = settings
            .board_owner
            .clone()
            .unwrap_or_else(|| repo.split('/').next().unwrap_or_default().to_owned());
        Ok(Self { project: gh.project_titled(&owner, &settings.board_title)?, gh, repo, owner })
    }
}

/// Those of this repository's issues, and drafts.
pub fn cards(workspace: &Workspace, settings: &Settings) -> Result<Vec<Card>> {
    let Board { gh, repo, owner, project } = Board::find(workspace, settings)?;
    let absent = || {
        Code::NotFound
            .because(format!("{owner} has no project titled `{}`", settings.board_title))
            .hint("lanelog board github")
    };
    let mut cards = gh.cards(&owner, &project.ok_or_else(absent)?)?;
    cards.retain(|card| {
        card.content.repository.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&repo))
    });
    Ok(cards)
}

/// Each field with its options.
fn fields(policy: &Policy) -> [(&'static str, Vec<String>); 3] {
    let lanes = policy.lanes.iter().map(|it| it.name.to_string()).chain(["shared".to_owned()]);
    let named = policy
        .lanes
        .iter()
        .filter_map(|it| it.owner.clone())
        .chain(policy.seats.values().map(|it| it.role.clone()));
    let roles = ["senior", "junior"]
        .map(str::to_owned)
        .into_iter()
        .chain(named)
        .filter(|it| !it.contains([',', '"']))
        .chain(["unsure".to_owned()]);
    [
        ("Lane", lacking(lanes, &[])),
        ("Owner", lacking(roles, &[])),
        ("Seat", lacking(policy.seats.keys().map(ToString::to_string), &[])),
    ]
}

/// Each once. GitHub takes names that differ only in case for the same.
fn lacking(wanted: impl IntoIterator<Item = String>, present: &[String]) -> Vec<String> {
    let mut seen: std::collections::BTreeSet<String> =
        present.iter().map(|it| it.to_lowercase()).collect();
    wanted.into_iter().filter(|it| seen.insert(it.to_lowercase())).collect()
}

pub fn mirror(workspace: &Workspace, dry_run: bool) -> Result<Mirrored> {
    let policy = workspace.sources.load()?;
    if policy.lanes.is_empty() {
        return Err(Code::NothingChecked
            .because("there are no lanes to put on a board")
            .hint("lanelog init"));
    }
    let (Board { gh, owner, project, .. }, wanted) =
        (Board::find(workspace, &policy.backlog)?, fields(&policy));
    let present: Vec<Field> =
        project.as_ref().map_or(Ok(Vec::new()), |project| gh.fields(&owner, project))?;
    let options = |name: &str| {
        Some(Vec::from_iter(
            present
                .iter()
                .find(|it| it.name.eq_ignore_ascii_case(name))?
                .options
                .iter()
                .map(|it| it.name.clone()),
        ))
    };
    let new: Vec<_> = wanted
        .iter()
        .filter(|(name, choices)| !choices.is_empty() && options(name).is_none())
        .collect();
    let missing = wanted.iter().filter_map(|(name, choices)| {
        Some(((*name).to_owned(), lacking(choices.clone(), &options(name)?)))
    });
    let [lanes, roles] = [("lane", &wanted[0].1), ("owner", &wanted[1].1)].map(|(kind, names)| {
        names.iter().filter(|it| *it != "unsure").map(move |it| format!("{kind}: {it}"))
    });
    let mut mirrored = Mirrored {
        title: policy.backlog.board_title.clone(),
        url: project.as_ref().map(|it| it.url.clone()),
        project_created: project.is_none(),
        fields_created: new.iter().map(|(name, _)| (*name).to_owned()).collect(),
        labels_created: lacking(
            lanes.chain(roles).chain(["blocked", "security"].map(str::to_owned)),
            &gh.labels()?,
        ),
        milestones_created: lacking(MILESTONES.map(str::to_owned), &gh.milestones()?),
        options_missing: missing.filter(|(_, options)| !options.is_empty()).collect(),
    };
    if !dry_run {
        let project = project.map_or_else(|| gh.create_project(&owner, &mirrored.title), Ok)?;
        new.iter()
            .try_for_each(|(name, options)| gh.create_field(&owner, &project, name, options))?;
        mirrored.labels_created.iter().try_for_each(|label| gh.create_label(label))?;
        mirrored.milestones_created.iter().try_for_each(|title| gh.create_milestone(title))?;
        mirrored.url = Some(project.url);
    }
    Ok(mirrored)
}
