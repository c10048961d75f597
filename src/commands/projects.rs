//! Registers the repositories that tasks belong to.

use super::Decision;
use crate::events::{Event, ProjectId};
use crate::projections::{Project, State};

/// Records where a project is, if it is new or has moved.
pub fn register(state: &State, id: &ProjectId, place: &Project) -> Decision {
    let project = id.clone();
    let Project { root, git_dir } = place.clone();
    Ok(match state.board.projects.get(id) {
        None => vec![Event::ProjectRegistered { project, root, git_dir }],
        Some(known) if known != place => vec![Event::ProjectMoved { project, root, git_dir }],
        Some(_) => Vec::new(),
    })
}
