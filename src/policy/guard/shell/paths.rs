//! Where a path leads, and whether the job may write there.

use std::path::{Component, Path, PathBuf};

use crate::events::Access;
use crate::platform::paths;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{Denial, GuardResult, Shell, rules};

/// What a write does to its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// The write changes what is in the file, and follows a link to get there.
    Content,
    /// The write removes or replaces the name itself, with all that is under it.
    Entry,
    /// The path is a folder that some tool works in, or an option that may not be a path at all. It is
    /// allowed even in a read-only job, as long as it lies inside the job's folders.
    Maybe,
}

const DEVICES: &str =
    "/dev/null /dev/zero /dev/full /dev/tty /dev/stdout /dev/stderr /dev/fd/* /proc/self/fd/*";
const MAX_LINKS: usize = 40;

impl Shell<'_> {
    /// Returns `path` as seen from the root. The result starts with a gap if its start is not known.
    pub fn absolute(&self, path: &str) -> String {
        let is_rooted = paths::is_rooted(path) || path.starts_with(value::is_gap);
        if is_rooted {
            paths::from_shell(path).into_owned()
        } else {
            format!("{}/{path}", self.cwd)
        }
    }

    /// Resolves `..` and links as the kernel would, except that the path need not exist.
    pub fn resolve(&self, path: &str, touch: Touch) -> PathBuf {
        let follows_last = touch != Touch::Entry || path.ends_with('/') || path.ends_with("/.");
        let mut done = PathBuf::new();
        let mut rest = PathBuf::from(self.absolute(path));
        let mut links = 0;
        'again: loop {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => {
                        done.pop();
                    }
                    Component::CurDir => {}
                    part => done.push(part),
                }
                let follows = links < MAX_LINKS && (follows_last || parts.clone().next().is_some());
                if follows && let Some(target) = self.link_target(&done) {
                    done.pop();
                    rest = target.join(parts.as_path());
                    links += 1;
                    continue 'again;
                }
            }
            return done;
        }
    }

    /// Denies the write unless the job may make it. A path with a gap is judged by its known folder.
    pub fn check_write(&self, path: &str, touch: Touch) -> GuardResult {
        let whole = self.absolute(path);
        if let Some(address) =
            ["/dev/tcp/", "/dev/udp/"].iter().find_map(|start| whole.strip_prefix(start))
        {
            return self.request(&address.replacen('/', ":", 1), true);
        }
        if path.is_empty() || (in_list(DEVICES, &whole) && !whole.contains("..")) {
            return Ok(());
        }
        let Some(gap) = whole.find(value::is_gap) else {
            return self.check_resolved_write(&self.resolve(path, touch), touch);
        };
        if let Some(slash) = whole[..gap].rfind('/') {
            // If one of the job's folders lies further down, the gap could still lead into it.
            let folder = self.resolve(&whole[..=slash], Touch::Content);
            if !self.roots().any(|root| root.starts_with(&folder) && *root != folder) {
                self.check_resolved_write(&folder.join(value::GAP), touch)?;
            }
        }
        if self.is_strict() { rules::RUN_TIME.deny(path) } else { Ok(()) }
    }

    pub fn check_writes(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
        touch: Touch,
    ) -> GuardResult {
        for path in paths {
            self.check_write(path.as_ref(), touch)?;
        }
        Ok(())
    }

    /// Returns the folders that the job may write.
    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.policy.worktree, &self.policy.temp].into_iter().chain(&self.policy.writable)
    }

    pub fn is_outside(&self, resolved: &Path) -> bool {
        !self.roots().any(|root| resolved.starts_with(root))
    }

    /// Whether `path` leads into the job's temporary folder.
    pub fn is_scratch(&self, path: &str) -> bool {
        self.resolve(path, Touch::Content).starts_with(&self.policy.temp)
    }

    fn check_resolved_write(&self, path: &Path, touch: Touch) -> GuardResult {
        let Ok(inside) = path.strip_prefix(&self.policy.worktree) else {
            if self.is_outside(path) {
                return Err(self.outside_denial(path));
            }
            if touch == Touch::Entry && self.is_whole_cache(path) {
                return rules::CACHE.deny(path.display());
            }
            return Ok(());
        };
        let is_git = match inside.iter().next() {
            Some(first) => could_be_git(&first.to_string_lossy().to_lowercase()),
            None => touch == Touch::Entry,
        };
        if is_git {
            return rules::GIT_DIR.deny(path.display());
        }
        if self.policy.access == Access::Read && touch != Touch::Maybe {
            return rules::READ_ONLY.deny(path.display());
        }
        Ok(())
    }

    fn is_whole_cache(&self, path: &Path) -> bool {
        self.policy.writable.iter().any(|cache| path == cache || path == cache.join("*"))
    }

    /// Denies a write outside the job, and names the place that the worker probably meant.
    fn outside_denial(&self, path: &Path) -> Denial {
        let neighbours =
            self.policy.neighbours.iter().filter_map(|top| path.strip_prefix(top).ok());
        let same_here = neighbours
            .min_by_key(|rest| rest.as_os_str().len())
            .filter(|rest| !rest.starts_with(".git"));
        let instead = match (same_here, path.strip_prefix("/tmp")) {
            (Some(rest), _) => Some(format!(
                "use your own copy, {}",
                paths::for_shell(&self.policy.worktree.join(rest))
            )),
            (_, Ok(rest)) if rest.iter().count() <= 1 => {
                Some(format!("use $TMPDIR/{}", rest.display()))
            }
            _ => None,
        };
        Denial {
            instead: instead.map(|text| value::show(&text)),
            ..rules::OUTSIDE.denial(path.display())
        }
    }
}

/// Whether a name or glob matches `.git`. A shell's glob matches a leading dot only if it spells that dot.
fn could_be_git(name: &str) -> bool {
    let glob =
        || globset::Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(".git"));
    name == ".git" || (name.starts_with('.') && name.contains(['*', '?', '[']) && glob())
}
