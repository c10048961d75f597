//! Desks, from first to last.
//!
//! `place` says where one goes. `open` makes it, all or nothing, and has `furnish` make it ready to
//! run, with `supplies`, `deps`, `env_files`, `database` and the user's `hooks`. `spawn` opens one for a person.
//! `presence` finds it again, and `lifecycle` says how it stands. `remove` clears it once its
//! `holdings` have landed or are saved, with what is `ignored`; `restore` brings it back.

pub(super) mod database;
pub(super) mod deps;
pub(super) mod env_files;
mod furnish;
pub(super) mod holdings;
pub(super) mod hooks;
pub(super) mod ignored;
mod lifecycle;
mod open;
pub(super) mod place;
pub(super) mod presence;
mod remove;
mod restore;
mod spawn;
pub mod supplies;

pub use furnish::{Furnishings, variables};
pub use lifecycle::Lifecycle;
pub use open::Base;
pub(super) use open::{catch_up, move_to, open};
pub use presence::worktree_of;
pub use remove::{Removed, Unsaved, clean_up};
pub(super) use remove::{clear, delete_branch, retire_if_deleted};
pub use restore::{restorable, restore};
pub use spawn::{Spawn, editor, enter, restart, spawn};
pub(super) use spawn::{end_guests, open_for_contestant};

use super::Context;
use crate::error::Result;
use crate::platform::process::Process;
use crate::projections::{DeskStage, Task};

/// Undoes an opening, or finishes a removal, that `dead` had begun.
pub(super) fn settle(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    match task.desk.as_ref().map(|desk| &desk.stage) {
        Some(DeskStage::Opening(opener)) if opener == dead => open::undo(ctx, &task.id, dead),
        Some(DeskStage::Removing(remover)) if remover == dead => remove::settle(ctx, task, dead),
        _ => Ok(()),
    }
}
