//! Has the engine that a job runs on work out its own options.

use super::fitting::{Fitted, LaunchOptions};
use super::{Dialect, claude, codex};
use crate::error::Result;

impl LaunchOptions<'_> {
    pub fn fit(&self) -> Result<Fitted> {
        match self.launch.dialect {
            _ if !self.launch.takes_hooks() => {
                Ok(Fitted { env: self.at_desk.clone(), ..Fitted::default() })
            }
            Dialect::Claude => claude::fitting::fit(self),
            _ => codex::fitting::fit(self),
        }
    }
}
