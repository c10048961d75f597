//! Reads a ref from its file, which saves a process for git's most frequent question.
//!
//! Only the plainest cases of gitrepository-layout(5) are answered here. Where a function returns
//! None, the caller must ask git.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Branch, Oid};
use crate::platform::files;

/// The largest `packed-refs` that is read. Git searches a larger one faster than it can be read whole.
const PACKED_BYTES: u64 = 256 << 10;

/// Returns the commit that a ref names. `Some(None)` means that the ref does not exist.
pub(super) fn commit(git_dir: &Path, name: &str) -> Option<Option<Oid>> {
    if name == "HEAD" {
        let head = line(&git_dir.join("HEAD")).ok()??;
        return match head.strip_prefix("ref: ") {
            Some(branch) => tip(&common_dir(git_dir), branch),
            None => Oid::try_from(head).ok().map(Some),
        };
    }
    tip(&common_dir(git_dir), name)
}

/// Returns the branch that HEAD names, unless that branch is an alias for another.
pub(super) fn branch(git_dir: &Path) -> Option<Branch> {
    let head = line(&git_dir.join("HEAD")).ok()??;
    let name = head.strip_prefix("ref: ")?;
    tip(&common_dir(git_dir), name).and(Branch::from_ref(name.as_bytes()))
}

fn tip(common_dir: &Path, name: &str) -> Option<Option<Oid>> {
    let is_plain = |part: &str| {
        let is_plain_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        !part.is_empty() && part.bytes().all(is_plain_byte)
    };
    // A tag would have to be peeled. With a reftable, `refs/heads` is a file.
    let is_branch = name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
    if !(is_branch && name.split('/').all(is_plain) && common_dir.join("refs/heads").is_dir()) {
        return None;
    }
    // The loose ref is read first, since `pack-refs` writes its file before it deletes the loose one.
    match line(&common_dir.join(name)).ok()? {
        Some(loose) => Oid::try_from(loose).ok().map(Some),
        None => packed(&common_dir.join("packed-refs"), name),
    }
}

fn packed(path: &Path, name: &str) -> Option<Option<Oid>> {
    if path.metadata().is_ok_and(|meta| meta.len() > PACKED_BYTES) {
        return None;
    }
    let text = files::if_present(fs::read_to_string(path)).ok()?.unwrap_or_default();
    let listed = text.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix(' '));
    listed.map(|id| Oid::try_from(id.to_owned())).transpose().ok()
}

/// Returns the git folder that all worktrees share, given the git folder of one.
pub(super) fn common_dir(git_dir: &Path) -> PathBuf {
    git_dir.join(line(&git_dir.join("commondir")).ok().flatten().unwrap_or_default())
}

fn line(path: &Path) -> std::io::Result<Option<String>> {
    Ok(files::if_present(fs::read_to_string(path))?.map(|text| text.trim_end().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_refs_are_read_and_a_loose_one_wins() {
        let dir = tempfile::tempdir().unwrap();
        let old = "a".repeat(40);
        let new = "b".repeat(40);
        let write = |name: &str, text: &str| {
            files::write_shared(&dir.path().join(name), text.as_bytes()).unwrap()
        };
        let read = |name| commit(dir.path(), name).map(|found| found.map(|it| it.to_string()));
        write(
            "packed-refs",
            &format!("# pack-refs\n{old} refs/heads/main\n{old} refs/heads/x/old\n"),
        );
        write("refs/heads/main", &format!("{new}\n"));
        write("refs/heads/alias", "ref: refs/heads/main\n");
        write("refs/heads/torn", "");
        write("HEAD", "ref: refs/heads/main\n");
        assert_eq!(
            ["HEAD", "refs/heads/x/old", "refs/heads/old"].map(read),
            [Some(Some(new)), Some(Some(old)), Some(None)]
        );
        for name in
            ["refs/heads/alias", "refs/heads/torn", "refs/heads/main~1", "refs/tags/v1", "main"]
        {
            assert_eq!(read(name), None, "{name}");
        }
        assert_eq!(branch(dir.path()).unwrap().to_string(), "main");
        for head in ["refs/heads/alias", "refs/heads/.invalid"] {
            write("HEAD", &format!("ref: {head}\n"));
            assert_eq!((read("HEAD"), branch(dir.path())), (None, None));
        }
    }
}
