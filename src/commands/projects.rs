//! Projects.

use super::Decision;
use crate::events::{Event, ProjectId};
use crate::projections::{Project, State};

/// Notes where a project is, if that is news.
pub fn register(state: &State, id: &ProjectId, place: &Project) -> Decision {
    let (project, Project { root, git_dir }) = (id.clone(), place.clone());
    Ok(match state.board.projects.get(id) {
        None => vec![Event::ProjectRegistered { project, root, git_dir }],
        Some(known) if known != place => vec![Event::ProjectMoved { project, root, git_dir }],
        Some(_) => Vec::new(),
    })
}
