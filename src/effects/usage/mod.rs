//! Usage: keeping each engine's `meter`, the `dispatch` of work by them, and a `report` of what
//! finished work took. The `keeper` looks after the login of a confined job.

pub mod dispatch;
pub mod keeper;
pub mod meter;
pub mod report;
