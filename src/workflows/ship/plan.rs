//! Works out a manifest from git and the ledger, and records it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::commands::shipments;
use crate::effects::registration;
use crate::error::{Code, IoContext, Result};
use crate::events::{Delivery, Event, ProjectId, Proof, ShipPlanned, Slug, Text};
use crate::platform::files;
use crate::platform::git::{Blob, Branch, Oid, RepoPath};
use crate::policy::manifest::{self, Flags, Included, Manifest, Shipped};
use crate::projections::history::Filter;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};

pub struct ShipOptions {
    /// A slug, or `FROM..TO`.
    pub what: String,
    /// Which of the task's landings, counted from 1, or back from -1.
    pub landing: Option<i64>,
    pub baseline: Option<String>,
    pub allow_foreign: bool,
    pub allow_superseded: bool,
    pub out: Option<PathBuf>,
}

/// The commits to ship: those after `base`, up to `source`.
struct Range {
    slug: Option<Slug>,
    landing: Option<usize>,
    target: Branch,
    base: Oid,
    source: Oid,
}

/// One task's part of a landing.
struct Landed {
    slug: Slug,
    delivery: Delivery,
}

/// Makes and records a manifest. Returns it with the file that it was written to.
pub fn plan(ctx: &mut Context, options: &ShipOptions) -> Result<(Manifest, PathBuf)> {
    ctx.store.check_writable()?;
    let is_range = options.what.contains("..");
    let task = if is_range { None } else { Some(resolve::own_task(ctx, &options.what)?) };
    let project = match &task {
        Some(task) => ProjectRepo::of_project(ctx, &task.project)?,
        None => ProjectRepo::of_folder(ctx, &ctx.located()?)?,
    };
    let project_id = registration::register(ctx, &project)?;
    let landed = landings(ctx, &project_id)?;
    let mut range = match task {
        Some(task) => range_of_task(task.slug, options.landing, &landed)?,
        None => range_as_typed(ctx, &project, options)?,
    };
    if let Some(baseline) = &options.baseline {
        range.base = commit_named(&project, baseline)?;
    }
    let manifest = describe(ctx, &project, range, options, &landed)?;
    manifest.check()?;
    let path = write(ctx, &manifest, options.out.as_deref())?;
    let planned = ShipPlanned {
        project: project_id,
        manifest: ctx.home().store(&manifest.canonical())?,
        label: Text::new(&manifest.label),
        base: manifest.base_commit.clone(),
        source: manifest.source_commit.clone(),
    };
    ctx.record(|state, _| shipments::plan(state, planned))?;
    Ok((manifest, path))
}

/// Returns the project's landings, oldest first.
fn landings(ctx: &Context, project: &ProjectId) -> Result<Vec<Landed>> {
    let filter = Filter { project: Some(project.clone()), ..Filter::of_types(&["task.landed"]) };
    let mut landed = Vec::new();
    ctx.history()?.events(&filter, &mut |logged| {
        if let (Some(slug), Some(Event::TaskLanded(delivery))) = (logged.slug, logged.event.known())
        {
            landed.push(Landed { slug, delivery: delivery.clone() });
        }
        Ok(())
    })?;
    Ok(landed)
}

fn commit_named(project: &ProjectRepo, revision: &str) -> Result<Oid> {
    let unknown = || {
        Code::Usage
            .because(format!("`{revision}` is not a commit here"))
            .hint("name a branch, tag or commit")
    };
    project.repo.resolve(revision)?.ok_or_else(unknown)
}

fn range_as_typed(ctx: &Context, project: &ProjectRepo, options: &ShipOptions) -> Result<Range> {
    let ends = options.what.split_once("..").filter(|_| options.landing.is_none());
    let (from, to) = ends.ok_or_else(|| {
        Code::Usage
            .because("--landing picks among a task's landings")
            .hint("leave it out for a range")
    })?;
    Ok(Range {
        slug: None,
        landing: None,
        target: project.target(ctx)?,
        base: commit_named(project, from)?,
        source: commit_named(project, to)?,
    })
}

fn range_of_task(slug: Slug, which: Option<i64>, landed: &[Landed]) -> Result<Range> {
    let own: Vec<&Delivery> =
        landed.iter().filter(|it| it.slug == slug).map(|it| &it.delivery).collect();
    let number = match which.unwrap_or(-1) {
        back @ ..0 => {
            own.len().checked_sub(usize::try_from(back.unsigned_abs() - 1).unwrap_or(usize::MAX))
        }
        number => usize::try_from(number).ok(),
    };
    let Some(delivery) = number.and_then(|number| own.get(number.checked_sub(1)?)) else {
        let why = if own.is_empty() {
            format!("{slug} has landed nothing")
        } else {
            format!("{slug} has no such landing; it has {}", own.len())
        };
        return Err(Code::NotShippable.because(why).hint(format!("lanelog land log {slug}")));
    };
    if delivery.proof == Proof::Unverified {
        let error = Code::NotShippable
            .because(format!("what `land.command` landed for {slug} is not what was judged"));
        return Err(error.hint(format!(
            "check it yourself, then name the range: lanelog ship plan {}..{}",
            delivery.from.short(),
            delivery.to.short()
        )));
    }
    Ok(Range {
        slug: Some(slug),
        landing: number,
        target: delivery.target.clone(),
        base: delivery.from.clone(),
        source: delivery.to.clone(),
    })
}

fn describe(
    ctx: &Context,
    project: &ProjectRepo,
    range: Range,
    options: &ShipOptions,
    landed: &[Landed],
) -> Result<Manifest> {
    let repo = &project.repo;
    let Range { slug, landing, target, base, source } = range;
    let head = head_holding(project, &target, &source)?;
    if base == source || !repo.contains(&source, &base)? {
        let error = Code::NotShippable.because(format!(
            "{} is not before {}, so there is no range",
            base.short(),
            source.short()
        ));
        return Err(
            error.hint("the range or the baseline must start at an earlier commit of the target")
        );
    }
    let (deleted, present): (Vec<Blob>, _) =
        repo.changed_blobs(&base, &source)?.into_iter().partition(Blob::is_deleted);
    let commits = commits(project, &base, &source, landed)?;
    let is_foreign = |commit: &&Included| match &slug {
        Some(slug) => !commit.slugs.contains(slug),
        None => commit.slugs.is_empty(),
    };
    let is_gated_tip =
        |Landed { delivery, .. }: &Landed| delivery.tip == source && delivery.proof == Proof::Gated;
    let mut manifest = Manifest {
        schema: manifest::SCHEMA,
        label: slug
            .as_ref()
            .map_or_else(|| format!("{}..{}", base.short(), source.short()), Slug::to_string),
        flags: Flags {
            foreign_in_range: commits.iter().filter(is_foreign).map(|it| it.sha.clone()).collect(),
            superseded_paths: Vec::new(),
            source_gated: landed.iter().any(is_gated_tip),
            gitlinks: names(present.iter().filter(|it| it.is_submodule()))?,
            baseline: options.baseline.clone(),
            allow_foreign: options.allow_foreign,
            allow_superseded: options.allow_superseded,
        },
        files: measure(ctx, project, &source, &present)?,
        deleted: names(deleted.iter())?,
        filters: ["core.autocrlf", "core.eol"]
            .into_iter()
            .map(|key| Ok((key.to_owned(), repo.setting(key)?)))
            .collect::<Result<_>>()?,
        repo: project.root.clone(),
        target_head: head,
        base_commit: base,
        source_commit: source,
        slug,
        target,
        landing,
        commits,
    };
    manifest.flags.superseded_paths = superseded(project, &manifest)?;
    Ok(manifest)
}

/// Returns the target's tip, which must contain `source`.
fn head_holding(project: &ProjectRepo, target: &Branch, source: &Oid) -> Result<Oid> {
    match project.repo.tip(target)? {
        Some(head) if project.repo.has(source)? && project.repo.contains(&head, source)? => {
            Ok(head)
        }
        _ => Err(Code::NotShippable
            .because(format!("{target} does not have {}", source.short()))
            .hint("only what is on the target ships; land it, or bring your checkout up to date")),
    }
}

/// Returns the manifest's paths that the target has changed since the manifest's source commit.
pub(super) fn superseded(project: &ProjectRepo, manifest: &Manifest) -> Result<Vec<String>> {
    let head = head_holding(project, &manifest.target, &manifest.source_commit)?;
    let later: BTreeSet<String> = project
        .repo
        .changes(&manifest.source_commit, &head)?
        .iter()
        .map(|it| it.path.to_string())
        .collect();
    Ok(manifest.paths().filter(|path| later.contains(*path)).cloned().collect())
}

/// Lists the commits of a range, each with the tasks that landed it.
fn commits(
    project: &ProjectRepo,
    base: &Oid,
    source: &Oid,
    landed: &[Landed],
) -> Result<Vec<Included>> {
    let listed = project.repo.commits(base, source)?.into_iter();
    let mut all: Vec<Included> =
        listed.map(|it| Included { sha: it.id, subject: it.subject, slugs: Vec::new() }).collect();
    let ids: BTreeSet<Oid> = all.iter().map(|it| it.sha.clone()).collect();
    for Landed { slug, delivery } in landed.iter().filter(|it| ids.contains(&it.delivery.to)) {
        let own: BTreeSet<Oid> = project
            .repo
            .commits(&delivery.from, &delivery.to)?
            .into_iter()
            .map(|it| it.id)
            .collect();
        for commit in all.iter_mut().filter(|commit| own.contains(&commit.sha)) {
            commit.slugs.push(slug.clone());
        }
    }
    Ok(all)
}

fn names<'a>(blobs: impl Iterator<Item = &'a Blob>) -> Result<Vec<String>> {
    blobs.map(|blob| name(&blob.path)).collect()
}

fn name(path: &RepoPath) -> Result<String> {
    let Ok(name) = str::from_utf8(path.as_bytes()) else {
        return Err(Code::NotShippable
            .because(format!("the name {path} is not UTF-8, so a manifest cannot hold it"))
            .hint("rename the file"));
    };
    Ok(name.to_owned())
}

/// Hashes each file as a checkout would write it, since line endings and filters change its bytes.
fn measure(
    ctx: &Context,
    project: &ProjectRepo,
    source: &Oid,
    blobs: &[Blob],
) -> Result<Vec<Shipped>> {
    let under = ctx.caller.env.temp_dir();
    let scratch = tempfile::tempdir_in(&under).cannot("write in", &under)?;
    let top = scratch.path().join("files");
    files::make_private_dir(&top)?;
    let paths: Vec<RepoPath> =
        blobs.iter().filter(|it| !it.is_submodule()).map(|it| it.path.clone()).collect();
    project.repo.export(source, &paths, &top, scratch.path())?;
    let shipped = |blob: &Blob| {
        let path = top.join(blob.path.as_path());
        let hashed =
            if blob.is_submodule() { None } else { Some(hash(&path).cannot("read", &path)?) };
        let (sha256, size) = hashed.unzip();
        Ok(Shipped {
            path: name(&blob.path)?,
            status: blob.status.clone(),
            mode: blob.mode.clone(),
            blob: blob.id.clone(),
            sha256,
            size,
        })
    };
    blobs.iter().map(shipped).collect()
}

/// Returns the SHA-256 and the size of a file, or of a link's target text.
pub(super) fn hash(path: &Path) -> io::Result<(String, u64)> {
    let mut source: Box<dyn BufRead> = match fs::read_link(path) {
        Ok(target) => Box::new(io::Cursor::new(target.into_os_string().into_encoded_bytes())),
        Err(_) => Box::new(BufReader::new(File::open(path)?)),
    };
    let mut hasher = Sha256::new();
    let mut size = 0;
    while let chunk @ [_, ..] = source.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        source.consume(length);
        size += length as u64;
    }
    Ok((manifest::hex(hasher), size))
}

/// Writes the manifest, and returns its path. No file but an earlier manifest is ever replaced.
fn write(ctx: &Context, manifest: &Manifest, out: Option<&Path>) -> Result<PathBuf> {
    let usual =
        || ctx.home().manifests().join(format!("{}-{:.8}.json", manifest.label, manifest.sha256()));
    let path = out.map_or_else(usual, |out| ctx.caller.cwd.join(out));
    let there = files::if_present(fs::read(&path))
        .cannot("read", &path)?
        .filter(|bytes| out.is_some() && !bytes.is_empty());
    if there.is_some_and(|bytes| serde_json::from_slice::<Manifest>(&bytes).is_err()) {
        return Err(Code::NotOurs
            .because(format!("{} is there already, and is no manifest", path.display()))
            .hint("name another file"));
    }
    files::make_private_dir(files::parent(&path))?;
    files::replace(&path, manifest.canonical().as_bytes())?;
    Ok(path)
}
