//! Short ways to write the constants in each section's `Default`.

use std::num::{NonZeroU32, NonZeroU64};

use crate::events::Percent;

pub(super) fn seconds(seconds: u64) -> NonZeroU64 {
    NonZeroU64::new(seconds).unwrap_or(NonZeroU64::MIN)
}

pub(super) fn count(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}

pub(super) fn percent(percent: u8) -> Percent {
    Percent::try_from(f64::from(percent)).unwrap_or(Percent::FULL)
}
