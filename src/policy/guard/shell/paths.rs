//! Where a path leads, and whether the job may write there.

use std::path::{Component, Path, PathBuf};

use crate::events::Access;
use crate::platform::paths;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Denial, Shell, Verdict, rules};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// What is in the file, through a link if it is one.
    Content,
    /// The name itself, with all that is under it.
    Entry,
    /// A folder that some tool works in, or an option that may not be a path at all. Only a place
    /// outside the job is refused.
    Maybe,
}

const DEVICES: &str =
    "/dev/null /dev/zero /dev/full /dev/tty /dev/stdout /dev/stderr /dev/fd/* /proc/self/fd/*";
const MOST_LINKS: usize = 40;

impl Shell<'_> {
    /// It starts with a gap if its start is not known.
    pub fn absolute(&self, path: &str) -> String {
        let is_rooted = paths::is_rooted(path) || path.starts_with(value::is_gap);
        if is_rooted {
            paths::from_shell(path).into_owned()
        } else {
            format!("{}/{path}", self.cwd)
        }
    }

    /// As the kernel would, except that the path need not exist.
    pub fn resolve(&self, path: &str, touch: Touch) -> PathBuf {
        let follows_last = touch != Touch::Entry || path.ends_with('/') || path.ends_with("/.");
        let (mut done, mut rest, mut links) =
            (PathBuf::new(), PathBuf::from(self.absolute(path)), 0);
        'again: loop {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => drop(done.pop()),
                    Component::CurDir => {}
                    part => done.push(part),
                }
                let follows =
                    links < MOST_LINKS && (follows_last || parts.clone().next().is_some());
                if let Some(target) = follows.then(|| self.link(&done)).flatten() {
                    done.pop();
                    (rest, links) = (target.join(parts.as_path()), links + 1);
                    continue 'again;
                }
            }
            return done;
        }
    }

    pub fn write(&self, path: &str, touch: Touch) -> Verdict {
        let whole = self.absolute(path);
        if let Some(address) =
            ["/dev/tcp/", "/dev/udp/"].iter().find_map(|start| whole.strip_prefix(start))
        {
            return self.request(&address.replacen('/', ":", 1), true);
        } else if path.is_empty() || (listed(DEVICES, &whole) && !whole.contains("..")) {
            return Ok(());
        }
        let Some(gap) = whole.find(value::is_gap) else {
            return self.write_to(&self.resolve(path, touch), touch);
        };
        // Its folder may be known, and rule out every ending.
        let folder =
            whole[..gap].rfind('/').map(|slash| self.resolve(&whole[..=slash], Touch::Content));
        match folder
            .filter(|folder| !self.roots().any(|root| root.starts_with(folder) && root != folder))
        {
            Some(folder) => self.write_to(&folder.join(value::GAP), touch),
            None => Ok(()),
        }?;
        if self.is_strict() { rules::RUN_TIME.deny(path) } else { Ok(()) }
    }

    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.fence.worktree, &self.fence.temp].into_iter().chain(&self.fence.writable)
    }

    pub fn is_outside(&self, resolved: &Path) -> bool {
        !self.roots().any(|root| resolved.starts_with(root))
    }

    pub fn is_scratch(&self, path: &str) -> bool {
        self.resolve(path, Touch::Content).starts_with(&self.fence.temp)
    }

    fn write_to(&self, path: &Path, touch: Touch) -> Verdict {
        let Ok(inside) = path.strip_prefix(&self.fence.worktree) else {
            return match touch {
                _ if self.is_outside(path) => Err(self.outside(path)),
                Touch::Entry if self.is_whole_cache(path) => rules::CACHE.deny(path.display()),
                _ => Ok(()),
            };
        };
        let is_git = match inside.iter().next() {
            Some(first) => could_be_git(&first.to_string_lossy().to_lowercase()),
            None => touch == Touch::Entry,
        };
        match self.fence.access {
            _ if is_git => rules::GIT_DIR.deny(path.display()),
            Access::Read if touch != Touch::Maybe => rules::READ_ONLY.deny(path.display()),
            _ => Ok(()),
        }
    }

    fn is_whole_cache(&self, path: &Path) -> bool {
        self.fence.writable.iter().any(|cache| path == cache || path == cache.join("*"))
    }

    fn outside(&self, path: &Path) -> Denial {
        let neighbours = self.fence.neighbours.iter().filter_map(|top| path.strip_prefix(top).ok());
        let same_here = neighbours
            .min_by_key(|rest| rest.as_os_str().len())
            .filter(|rest| !rest.starts_with(".git"));
        let instead = match (same_here, path.strip_prefix("/tmp")) {
            (Some(rest), _) => Some(format!(
                "use your own copy, {}",
                paths::for_shell(&self.fence.worktree.join(rest))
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

/// A glob matches a leading dot only if it spells it.
fn could_be_git(name: &str) -> bool {
    let glob =
        || globset::Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(".git"));
    name == ".git" || (name.starts_with('.') && name.contains(['*', '?', '[']) && glob())
}
