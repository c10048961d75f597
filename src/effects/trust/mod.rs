//! What holds a worker in: the kernel's sandbox, and the guard that refuses a tool call early.
//!
//! The `sandbox` gives work its worktree, the user's tools and a few `openings`, and restores the `git_link`
//! afterwards. When an attempt starts, the guard's policy and the task's lane `boundary` are `frozen` in
//! files. The engine then runs the guard as a `hook` before each tool call, and it judges by those files.
//! `authorship` tells which tasks have a worker's code, whose checks must be confined too.

pub mod authorship;
pub mod boundary;
pub mod frozen;
mod git_link;
pub mod hook;
pub mod openings;
pub mod sandbox;
