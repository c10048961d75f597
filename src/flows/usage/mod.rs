//! Usage: keeping each engine's `meter`, the `dispatch` of work by them, and a `report` of what
//! finished work took.

pub mod dispatch;
pub mod meter;
pub mod report;
