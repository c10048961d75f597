//! What a person does with the land queue.
//!
//! `queue` puts a task in line, and `drain` has the integrator work through the line. `rehearse` says what
//! that would do, and `unlock` frees the lock of an integrator that has died.

pub mod drain;
pub mod queue;
pub mod rehearse;
pub mod unlock;
