//! Which ports a new desk gets.

use super::Settings;
use crate::error::{Code, Result};
use crate::events::Ports;

/// Chooses the lowest free port of each range, so that the same situation gives the same ports.
pub fn choose(settings: &Settings, is_free: impl Fn(u16) -> bool) -> Result<Ports> {
    let mut chosen = Ports::new();
    for (name, range) in &settings.ports {
        let is_unused = |port: &u16| chosen.values().all(|taken| taken != port) && is_free(*port);
        let Some(port) = range.clone().find(is_unused) else {
            let all = format!("{} to {}", range.start(), range.end());
            let why = format!("no {name} port is free: desks and other programs have all of {all}");
            return Err(Code::PortsExhausted.because(why).hint(format!(
                "clean up a desk (`lanelog board` lists them), or widen `ports.{name}` in the project's config.yaml"
            )));
        };
        chosen.insert(name.clone(), port);
    }
    Ok(chosen)
}
