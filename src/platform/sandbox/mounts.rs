//! Gives this process a mount namespace of its own, in which the private folders are overlays.
//!
//! An overlay shows the real folder, and sends every change to another one. What lies inside it and
//! must stay real, such as a worktree under `/tmp`, is mounted over it again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::{NixPath, libc};

use super::Rules;

const NONE: Option<&str> = None;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Private,
    ReadOnly,
    Writable,
    Hidden,
}

/// A path as it was before any mount covered it.
struct Original(File);

impl Original {
    fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).custom_flags(libc::O_PATH).open(path).map(Self)
    }

    /// Returns a path to the original. It holds no character that would end a mount option.
    fn name(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }
}

/// Makes the namespace and its mounts. A private folder that cannot have an overlay becomes read-only,
/// and the returned list holds the reason for each such folder.
pub fn make(rules: &Rules) -> io::Result<Vec<io::Error>> {
    let is_privileged = enter_namespace()?;
    let mut mounts = Vec::new();
    for (path, kind) in plan(rules) {
        // A socket may have gone since it was listed.
        if let Ok(original) = Original::open(&path) {
            mounts.push((path, kind, original));
        }
    }
    let mut overlays =
        Overlays { changes: Original::open(&rules.changes)?, made: 0, is_privileged };
    let mut failures = Vec::new();
    for (path, kind, original) in &mounts {
        match kind {
            Kind::Private => {
                if let Err(why) = overlays.add(original, path, &rules.changes) {
                    failures.push(why);
                    bind_read_only(original, path)?;
                }
            }
            Kind::ReadOnly => match bind_read_only(original, path) {
                Err(why) if why.kind() == io::ErrorKind::NotFound => {}
                other => other?,
            },
            Kind::Writable => bind(original, path)?,
            Kind::Hidden => mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::MS_RDONLY, NONE)?,
        }
    }
    Ok(failures)
}

/// Enters a new mount namespace. Returns whether this process had the right to mount already, as root has.
fn enter_namespace() -> io::Result<bool> {
    let is_privileged = unshare(CloneFlags::CLONE_NEWNS).is_ok();
    if !is_privileged {
        let user = nix::unistd::geteuid();
        let group = nix::unistd::getegid();
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    Ok(is_privileged)
}

/// Returns the mounts that make a difference, each folder before what is in it.
fn plan(rules: &Rules) -> BTreeMap<PathBuf, Kind> {
    let mut wanted = BTreeMap::new();
    for (paths, kind) in [
        (&rules.private, Kind::Private),
        (&rules.read_only, Kind::ReadOnly),
        (&sockets_in(&rules.private), Kind::ReadOnly),
        (&rules.writable, Kind::Writable),
        (&rules.hidden, Kind::Hidden),
    ] {
        wanted.extend(paths.iter().filter(|path| path.exists()).map(|path| (path.clone(), kind)));
    }
    let device = |path: &Path| fs::metadata(path).map(|meta| meta.dev()).ok();
    let mut planned = BTreeMap::<PathBuf, Kind>::new();
    for (path, kind) in wanted {
        let enclosing = path.ancestors().find_map(|folder| Some((folder, *planned.get(folder)?)));
        let is_needed = match (kind, enclosing) {
            // An overlay does not show the file systems that are mounted inside its folder.
            (Kind::Private, Some((folder, Kind::Private))) => device(folder) != device(&path),
            (Kind::Private | Kind::Hidden, _) => true,
            (Kind::ReadOnly, Some((_, Kind::Private))) => true,
            (Kind::Writable, Some((_, Kind::Private | Kind::ReadOnly))) => true,
            (Kind::ReadOnly | Kind::Writable, _) => false,
        };
        if is_needed {
            planned.insert(path, kind);
        }
    }
    planned
}

/// Lists the Unix sockets in `folders`. Each needs a mount of its own, since a server such as a database
/// or an ssh agent cannot be reached through an overlay.
fn sockets_in(folders: &[PathBuf]) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let named = table.lines().filter_map(|row| Some(PathBuf::from(&row[row.find(" /")? + 1..])));
    named
        .filter(|path| folders.iter().any(|folder| path.starts_with(folder)))
        .filter(|path| path.symlink_metadata().is_ok_and(|meta| meta.file_type().is_socket()))
        .collect()
}

struct Overlays {
    /// The folder that takes the changes made in every overlay.
    changes: Original,
    made: usize,
    is_privileged: bool,
}

impl Overlays {
    fn add(&mut self, original: &Original, at: &Path, changes: &Path) -> io::Result<()> {
        if let Err(why) = self.mount(original, at) {
            if self.made > 0 {
                return Err(why);
            }
            // Some file systems, such as a container's root, cannot hold an overlay's changes.
            mount(Some("tmpfs"), changes, Some("tmpfs"), MsFlags::empty(), NONE)?;
            self.changes = Original::open(changes)?;
            self.mount(original, at)?;
        }
        self.made += 1;
        Ok(())
    }

    fn mount(&self, original: &Original, at: &Path) -> io::Result<()> {
        let own = format!("{}/{}", self.changes.name(), original.0.as_raw_fd());
        let upper = format!("{own}/upper");
        fs::create_dir_all(&upper)?;
        fs::create_dir_all(format!("{own}/work"))?;
        fs::set_permissions(&upper, original.0.metadata()?.permissions())?;
        // The changes are thrown away, so `volatile` spares them the wait for the disk.
        let mut options =
            format!("lowerdir={},upperdir={upper},workdir={own}/work,volatile", original.name());
        if !self.is_privileged {
            options += ",userxattr";
        }
        Ok(mount(Some("overlay"), at, Some("overlay"), MsFlags::empty(), Some(&*options))?)
    }
}

fn bind(original: &Original, at: &Path) -> io::Result<()> {
    Ok(mount(Some(&*original.name()), at, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

#[allow(unsafe_code)]
fn bind_read_only(original: &Original, at: &Path) -> io::Result<()> {
    bind(original, at)?;
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers are valid for the whole call, and the size is that of the second.
    let result = at.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const attributes,
            size_of_val(&attributes),
        )
    })?;
    Ok(nix::Error::result(result).map(drop)?)
}

/// Drops root's right to mount, with which the next program could make a read-only mount writable.
#[allow(unsafe_code)]
pub fn drop_right_to_mount() -> io::Result<()> {
    const CAP_SYS_ADMIN: libc::c_ulong = 21;
    // SAFETY: the call takes only numbers.
    let result = unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0) };
    Ok(nix::Error::result(result).map(drop)?)
}
