use super::kit::*;
use crate::commands::projects::register;
use crate::projections::Project;

fn place(root: &str) -> Project {
    Project { root: root.into(), git_dir: format!("{root}/.git").into() }
}

#[test]
fn a_project_is_registered_once() {
    records(register(&State::default(), &project(), &place("/shop")), project_registered());
    records_nothing(register(&given![], &project(), &place("/shop")));
}

#[test]
fn a_known_project_in_another_folder_has_moved() {
    let moved = Event::ProjectMoved {
        project: project(),
        root: "/store".into(),
        git_dir: "/store/.git".into(),
    };
    records(register(&given![], &project(), &place("/store")), moved);
}
