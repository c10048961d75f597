//! What holds a worker in. The `sandbox`, with its `openings`, is the kernel's part. The `fence` is what
//! is frozen for the guard when an attempt starts, and the `hook` is the guard's process, which judges by that.

pub mod fence;
pub mod hook;
mod link;
pub mod openings;
pub mod sandbox;
