//! How busy the machine is, which decides how many jobs may start.
//!
//! `host` measures the processor and the memory. `visits` finds the worktrees in which people have
//! sessions of their own, since each of those counts as a writer.

pub mod host;
mod visits;

use std::path::Path;

use serde::Serialize;

use crate::platform::files;
use crate::runtime::Context;
use crate::runtime::home::to_json;

/// Writes a cache for other processes, and ignores a failure. A job writes nothing in lanelog's home,
/// and a home that has no ledger yet is not made for the sake of a cache.
fn share(ctx: &Context, path: &Path, value: &impl Serialize) {
    let may_write = !ctx.caller.inside_job() && ctx.store.position().is_some();
    if may_write && files::make_private_dir(files::parent(path)).is_ok() {
        let _ = files::replace(path, to_json(value).as_bytes());
    }
}
