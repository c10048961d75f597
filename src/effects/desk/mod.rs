//! A desk is a task's worktree, with its branch, ports, environment and dependencies.
//!
//! **Making one.** `spec` describes the desk that is wanted, and `place` says where it goes. `open` makes
//! it, all or nothing. On the way, `provision` adds the user's ignored files (`supplies`), the `deps`,
//! the `env_files` and a `database`, and runs the user's `hooks`. `provisions` records what was given.
//!
//! **Using one.** `presence` finds the desk again if it has moved, `lifecycle` says how it stands, and
//! `guests` are the commands that a person runs there.
//!
//! **Removing one.** `remove` clears the desk once its `unsaved_work` has landed or is saved, and sets
//! `aside` whatever else cannot be made again. `ignored` knows build output, and `pristine` the dependencies
//! that nobody has touched. `former` puts it all back in a restored desk.

pub mod aside;
pub mod database;
pub mod deps;
pub mod env_files;
pub mod file_names;
pub mod former;
pub mod guests;
pub mod hooks;
pub mod ignored;
mod lifecycle;
pub mod open;
pub mod place;
pub mod presence;
mod pristine;
mod provision;
pub mod provisions;
pub mod remove;
pub mod spec;
pub mod supplies;
pub mod unsaved_work;

pub use guests::{end_guests, enter, has_guest};
pub use lifecycle::Lifecycle;
pub use open::{catch_up, move_to, open};
pub use presence::{not_yet_made, worktree_of};
pub use provisions::{Provisions, variables};
pub use remove::{Removed, Unsaved, clear, delete_branch, retire_if_deleted};
pub use spec::Base;

use crate::error::Result;
use crate::platform::process::Process;
use crate::projections::{DeskStage, Task};
use crate::runtime::Context;

/// Undoes an opening, or finishes a removal, that `dead` had begun.
pub fn recover(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    match task.desk().map(|desk| &desk.stage) {
        Some(DeskStage::Opening(opener)) if opener == dead => open::undo(ctx, &task.id, dead),
        Some(DeskStage::Removing(remover)) if remover == dead => remove::recover(ctx, task, dead),
        _ => Ok(()),
    }
}
