//! Desks, from first to last.
//!
//! `place` says where a desk goes, and `spec` which one is wanted. `open` makes it, all or nothing, and
//! has `furnish` add its `supplies`, `deps`, `env_files` and `database`, and run the user's `hooks`.
//! `presence` finds it again, and `lifecycle` says how it stands. `remove` clears it once its `holdings`
//! have landed or are saved, together with what is `ignored`. `former` puts saved files back.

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
mod provision;
pub mod provisions;
pub mod remove;
pub mod spec;
pub mod supplies;
pub mod unsaved_work;

pub use guests::end_guests;
pub use guests::enter;
pub use lifecycle::Lifecycle;
pub use open::{catch_up, move_to, open};
pub use presence::worktree_of;
pub use provisions::{Provisions, variables};
pub use remove::{Removed, Unsaved};
pub use remove::{clear, delete_branch, retire_if_deleted};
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
