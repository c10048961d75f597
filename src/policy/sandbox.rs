//! Which sandbox holds a piece of work.

use super::config::SandboxMode;
use crate::error::{Code, Result};
use crate::events::{Confinement, Confiner, Text};
use crate::platform::sandbox::Kernel;

/// What is to be confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxTarget {
    Program,
    Codex {
        has_sandbox: bool,
        network: bool,
    },
    /// It starts Codex, whose sandbox cannot run inside ours.
    Adapter,
}

pub fn choose(
    mode: SandboxMode,
    kernel: Option<Kernel>,
    inmate: SandboxTarget,
) -> Result<Confinement> {
    let by = |by, signals, gap: Option<&str>| Confinement { by, signals, gap: gap.map(Text::new) };
    let mut chosen = match (inmate, kernel) {
        (SandboxTarget::Codex { has_sandbox: true, .. }, _) => by(Confiner::Codex, true, None),
        (SandboxTarget::Codex { network: false, .. }, _) => {
            return Err(Code::NoSandbox
                .because("`codex.network` is false, and Codex's sandbox, which enforces that, does not work here")
                .hint("run `codex sandbox -- true` to see why"));
        }
        _ if mode == SandboxMode::Off => Confinement::none("`sandbox.mode` is off"),
        (SandboxTarget::Adapter, _) => {
            Confinement::none("lanelog cannot confine or guard a Codex adapter")
        }
        (_, None) => Confinement::none("this kernel offers no sandbox"),
        (_, Some(Kernel::Seatbelt)) => by(Confiner::Seatbelt, true, None),
        (_, Some(Kernel::Landlock { truncation, signals })) => by(
            Confiner::Landlock,
            signals,
            (!truncation).then_some("this kernel lets it truncate any file"),
        ),
    };
    if let SandboxTarget::Codex { has_sandbox: false, .. } = inmate {
        let more = chosen.gap.map(|gap| format!(", and {gap}")).unwrap_or_default();
        chosen.gap = Some(Text::new(&format!("Codex's own sandbox does not work here{more}")));
    }
    match &chosen.gap {
        Some(why) if mode == SandboxMode::Require && !chosen.holds() => Err(Code::NoSandbox
            .because(format!("`sandbox.mode` is require, and {why}"))
            .hint("use Linux 5.19 or later with Landlock on; or to go by the guard alone: lanelog config set sandbox.mode auto")),
        _ => Ok(chosen),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_enforced_is_said_or_refused() {
        let landlock = Some(Kernel::Landlock { truncation: true, signals: true });
        let codex = |has_sandbox, network| SandboxTarget::Codex { has_sandbox, network };
        for (mode, kernel, inmate, expected) in [
            (SandboxMode::Auto, landlock, SandboxTarget::Program, Some(Confiner::Landlock)),
            (SandboxMode::Auto, None, SandboxTarget::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, SandboxTarget::Program, None),
            (SandboxMode::Off, landlock, SandboxTarget::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, codex(true, false), Some(Confiner::Codex)),
            (SandboxMode::Require, landlock, codex(false, true), Some(Confiner::Landlock)),
            (SandboxMode::Off, landlock, codex(false, false), None),
            (SandboxMode::Require, landlock, SandboxTarget::Adapter, None),
        ] {
            assert_eq!(
                choose(mode, kernel, inmate).ok().map(|it| it.by),
                expected,
                "{mode:?} {inmate:?}"
            );
        }
    }
}
