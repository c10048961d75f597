//! Finds which file uses which, by following `use` lines and paths to where each name is defined.

use std::collections::BTreeMap;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex_lite::Regex;

use crate::Source;

/// A module or an item, by its names from the crate's root.
type Path = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each imported name stands for.
    imported: BTreeMap<String, Path>,
    /// The other paths in the module's code, as they are written.
    mentioned: Vec<Path>,
}

struct Crate(BTreeMap<Path, Module>);

/// Returns each group of modules that depend on each other. Imports between a module and the modules
/// inside it do not count.
pub fn circles(sources: &[Source]) -> Vec<Vec<String>> {
    let modules = sources.iter().map(|source| (module_of(&source.path), parse(&source.code)));
    let all = Crate(modules.collect());
    let mut graph = DiGraphMap::<&Path, ()>::new();
    for (user, module) in &all.0 {
        for path in module.imported.values().chain(&module.mentioned) {
            if let Some(used) = all.definer(user, path)
                && !used.starts_with(user)
                && !user.starts_with(used)
            {
                graph.add_edge(user, used, ());
            }
        }
    }
    let mut circles = Vec::new();
    for mut group in tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1) {
        group.sort();
        circles.push(group.iter().map(|module| module.join("::")).collect());
    }
    circles
}

fn module_of(file: &str) -> Path {
    let names = file.trim_end_matches(".rs").split('/');
    names.filter(|name| *name != "mod").map(str::to_owned).collect()
}

fn split(path: &str) -> Path {
    path.split("::").map(str::trim).filter(|name| *name != "self").map(str::to_owned).collect()
}

fn parse(code: &str) -> Module {
    let use_line = Regex::new(r"\buse ([\w:]+?)(?:::\{([^;]*)\})?( as \w+)?;").unwrap();
    let mut module = Module::default();
    for found in use_line.captures_iter(code) {
        let paths: Vec<String> = match found.get(2) {
            Some(list) => {
                list.as_str().split(',').map(|item| format!("{}::{item}", &found[1])).collect()
            }
            None => {
                vec![format!("{}{}", &found[1], found.get(3).map_or("", |alias| alias.as_str()))]
            }
        };
        for path in paths {
            let (path, alias) = path.split_once(" as ").unwrap_or((&path, ""));
            let path = split(path);
            let name = if alias.is_empty() { &path[path.len() - 1] } else { alias.trim() };
            module.imported.insert(name.to_owned(), path.clone());
        }
    }
    let rest = use_line.replace_all(code, "");
    let paths = Regex::new(r"\b[a-z_]+(?:::\w+)+").unwrap();
    module.mentioned = paths.find_iter(&rest).map(|path| split(path.as_str())).collect();
    module
}

impl Crate {
    /// Returns the module that defines the item which `user` calls `path`. Returns None if the path
    /// names a module, or an item of another crate.
    fn definer(&self, user: &Path, path: &[String]) -> Option<&Path> {
        let mut place = user.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&place[..], std::slice::from_ref(name)].concat();
            if name == "crate" {
                place.clear();
            } else if name == "super" {
                place.pop();
            } else if self.0.contains_key(&child) {
                place = child;
            } else {
                let (key, module) = self.0.get_key_value(&place)?;
                return match module.imported.get(name).filter(|import| import[0] != *name) {
                    Some(import) => self.definer(key, &[import, &path[index + 1..]].concat()),
                    None => Some(key).filter(|_| index > 0),
                };
            }
        }
        None
    }
}
