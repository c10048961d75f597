//! Chooses the sandbox that holds a piece of work.

use super::config::SandboxMode;
use crate::error::{Code, Result};
use crate::events::{Confinement, Confiner, Text};
use crate::platform::sandbox::Kernel;

/// What is to be confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxTarget {
    /// An ordinary program, which lanelog confines.
    Program,
    /// An engine whose own sandbox works, and takes the place of lanelog's.
    SelfConfined,
    /// An engine that lanelog confines, and that lacks some protection of its own for this reason.
    Weakened(&'static str),
    /// A program that cannot run in lanelog's sandbox, for this reason.
    Unconfinable(&'static str),
}

/// Returns what will confine the target. Fails if nothing can, and `mode` requires a sandbox.
pub fn choose(
    mode: SandboxMode,
    kernel: Option<Kernel>,
    target: SandboxTarget,
) -> Result<Confinement> {
    let mut chosen = match target {
        SandboxTarget::SelfConfined => {
            Confinement { by: Confiner::Engine, signals: true, gap: None }
        }
        _ if mode == SandboxMode::Off => Confinement::none("`sandbox.mode` is off"),
        SandboxTarget::Unconfinable(why) => Confinement::none(why),
        SandboxTarget::Program | SandboxTarget::Weakened(_) => by_kernel(kernel),
    };
    if let SandboxTarget::Weakened(why) = target {
        chosen.gap = Some(match chosen.gap {
            Some(gap) => Text::new(&format!("{why}, and {gap}")),
            None => Text::new(why),
        });
    }
    match &chosen.gap {
        Some(why) if mode == SandboxMode::Require && !chosen.holds() => Err(Code::NoSandbox
            .because(format!("`sandbox.mode` is require, and {why}"))
            .hint("use Linux 5.19 or later with Landlock on; or to go by the guard alone: lanelog config set sandbox.mode auto")),
        _ => Ok(chosen),
    }
}

fn by_kernel(kernel: Option<Kernel>) -> Confinement {
    match kernel {
        None => Confinement::none("this kernel offers no sandbox"),
        Some(Kernel::Seatbelt) => Confinement { by: Confiner::Seatbelt, signals: true, gap: None },
        Some(Kernel::Landlock { truncation, signals }) => Confinement {
            by: Confiner::Landlock,
            signals,
            gap: (!truncation).then(|| Text::new("this kernel lets it truncate any file")),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_enforced_is_said_or_refused() {
        let landlock = Some(Kernel::Landlock { truncation: true, signals: true });
        for (mode, kernel, target, expected) in [
            (SandboxMode::Auto, landlock, SandboxTarget::Program, Some(Confiner::Landlock)),
            (SandboxMode::Auto, None, SandboxTarget::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, SandboxTarget::Program, None),
            (SandboxMode::Off, landlock, SandboxTarget::Program, Some(Confiner::None)),
            (SandboxMode::Require, None, SandboxTarget::SelfConfined, Some(Confiner::Engine)),
            (
                SandboxMode::Require,
                landlock,
                SandboxTarget::Weakened("why"),
                Some(Confiner::Landlock),
            ),
            (SandboxMode::Require, None, SandboxTarget::Weakened("why"), None),
            (SandboxMode::Require, landlock, SandboxTarget::Unconfinable("why"), None),
        ] {
            assert_eq!(
                choose(mode, kernel, target).ok().map(|it| it.by),
                expected,
                "{mode:?} {target:?}"
            );
        }
    }
}
