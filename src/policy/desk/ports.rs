//! Which ports a new desk gets.

use super::Settings;
use crate::error::{Code, Result};
use crate::events::Ports;

/// The lowest free port of each range, so the same situation gives the same ports.
pub fn choose(settings: &Settings, is_free: impl Fn(u16) -> bool) -> Result<Ports> {
    let mut chosen = Ports::new();
    for (name, range) in &settings.ports {
        let port =
            range.clone().find(|port| chosen.values().all(|it| it != port) && is_free(*port));
        let exhausted = || {
            let (start, end) = (range.start(), range.end());
            Code::PortsExhausted
                .because(format!("no {name} port is free: desks and other programs have all of {start} to {end}"))
                .hint(format!("clean up a desk (`lanelog board` lists them), or widen `ports.{name}` in the project's config.yaml"))
        };
        chosen.insert(name.clone(), port.ok_or_else(exhausted)?);
    }
    Ok(chosen)
}
