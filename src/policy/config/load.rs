//! The config's settings for how much runs at once, and for what goes wrong then.

use std::num::{NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};

use super::{Config, at_key};
use crate::error::{Code, Result};

#[derive(Clone, Debug, Deserialize)]
pub struct Wip {
    pub max_writers: NonZeroU32,
    pub autopump: bool,
    pub session_active_s: u64,
    pub count_main_checkout: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct HostLoad {
    pub enabled: bool,
    pub cpu_soft: f64,
    pub cpu_hard: f64,
    pub ram_free_soft_mb: f64,
    pub ram_free_hard_mb: f64,
    pub procs_soft: f64,
    pub procs_hard: f64,
    pub min_parallel: NonZeroU32,
    pub cpu_window_s: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watchdog {
    pub enabled: bool,
    pub stall_s: NonZeroU64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Patrol {
    pub queue_stall_s: u64,
    pub person_wait_s: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Resume {
    pub max_batch: NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct BestOf {
    pub max_contestants: usize,
}

impl Config {
    pub(super) fn check_load(&self) -> Result<()> {
        let host = &self.hostload;
        let faults = [
            (host.cpu_soft > host.cpu_hard, "hostload.cpu_soft", "is above `cpu_hard`"),
            (host.procs_soft > host.procs_hard, "hostload.procs_soft", "is above `procs_hard`"),
            (
                host.ram_free_soft_mb < host.ram_free_hard_mb,
                "hostload.ram_free_soft_mb",
                "is below `ram_free_hard_mb`",
            ),
            (
                !(5..=120).contains(&host.cpu_window_s),
                "hostload.cpu_window_s",
                "is not from 5 to 120",
            ),
            (self.jobs.archive_after_days < 0.0, "jobs.archive_after_days", "is negative"),
        ];
        let refuse = |(_, key, why)| {
            Err(at_key(
                key,
                Code::BadConfig
                    .because(format!("it {why}"))
                    .hint("`lanelog config show` has the values"),
            ))
        };
        faults.into_iter().find(|(is_wrong, ..)| *is_wrong).map_or(Ok(()), refuse)
    }
}
