//! A bare remote, and a stand-in for `gh` that answers as its manual says. `tests/engines/github.rs`
//! gives the real one the same arguments.

use std::path::PathBuf;
use std::process::Command;

use super::{World, read, write};

const GH: &str = r#"cd "$HOME/gh"
printf '%s\t' "$@" >> calls; echo >> calls
for word; do case $word in --body-file=*) cat "${word#*=}" >> bodies;; esac; done
if [ -e signed-out ]; then echo 'To get started with GitHub CLI, please run:  gh auth login' >&2; exit 4; fi
url=https://github.com/acme/shop/pull/7
case "$1 $2" in
'pr list') if [ -e open ]; then echo "[{\"isCrossRepository\":false,\"url\":\"$url\"}]"; else echo '[]'; fi;;
'pr create') touch open; echo $url;;
'pr comment') echo "$url#issuecomment-1";;
'label create') ;;
*) exit 1;;
esac"#;

pub struct Gh(PathBuf);

impl World {
    pub fn add_remote(&self) -> PathBuf {
        self.git_in(&self.root, "clone -q --bare shop origin.git");
        self.git(&format!("remote add origin {}/origin.git", self.root.display()));
        self.root.join("origin.git")
    }

    pub fn stand_in_gh(&self) -> Gh {
        self.script("gh/gh", GH);
        Gh(self.root.join("gh"))
    }
}

impl Gh {
    pub fn on_path<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("PATH", format!("{}:{}", self.0.display(), std::env::var("PATH").unwrap()))
    }

    pub fn sign_out(&self) {
        write(&self.0.join("signed-out"), "");
    }

    pub fn calls(&self) -> Vec<Vec<String>> {
        read(self.0.join("calls"))
            .lines()
            .map(|call| call.split_terminator('\t').map(str::to_owned).collect())
            .collect()
    }

    pub fn bodies(&self) -> String {
        read(self.0.join("bodies"))
    }
}
