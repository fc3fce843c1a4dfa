//! A manifest with its two logs: all that is known of a build before any file is looked at.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::disk::{self, canonical, cause};
use super::logs::{CommandLog, DepsLog, RawCommands, RawDeps};
use super::manifest::{EdgeId, FileId, Manifest, Origin};
use super::spelling::suggestion;
use super::syntax::depfile::Depfile;
use super::syntax::parser::Parser;
use super::variables::{Name, ScopeId};
use super::{Error, Result};
use crate::model::paths::as_path;

const COMMANDS: &str = ".ninja_log";
const DEPS: &str = ".ninja_deps";

#[derive(Debug, Default)]
pub(crate) struct Project {
    pub manifest: Manifest,
    pub log: CommandLog,
    pub deps: DepsLog,
    /// Where the logs are: `builddir`, or nothing.
    pub(super) folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compaction {
    /// It spares the discovered inputs of outputs that another manifest in the folder may make.
    IfBloated,
    Asked,
}

/// The logs of one folder, as read.
pub(crate) struct RawLogs(io::Result<RawCommands>, io::Result<RawDeps>);

impl RawLogs {
    fn read(folder: &Path) -> Self {
        Self(RawCommands::read(&folder.join(COMMANDS)), RawDeps::read(&folder.join(DEPS)))
    }

    /// Parses a manifest, and meanwhile reads the logs from where they usually are.
    pub fn beside(parser: Parser, path: &[u8]) -> Result<(Manifest, Self)> {
        let (manifest, usual) = std::thread::scope(|scope| {
            let is_worth_it = std::fs::metadata(COMMANDS).is_ok_and(|log| log.len() > 16 << 10);
            let reader = is_worth_it.then(|| scope.spawn(|| Self::read(Path::new(""))));
            (parser.load(path), reader.and_then(|reader| reader.join().ok()))
        });
        let manifest = manifest?;
        let folder = log_folder(&manifest);
        let usual = usual.filter(|_| ["", "."].map(Path::new).contains(&folder));
        let logs = usual.unwrap_or_else(|| Self::read(folder));
        Ok((manifest, logs))
    }
}

fn log_folder(manifest: &Manifest) -> &Path {
    as_path(manifest.variables.lookup(ScopeId::TOP, Name::BUILDDIR))
}

fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> Error + use<> {
    let action = format!("{action} {}", path.display());
    move |error| Error::new(format!("{action}: {}", cause(error)))
}

/// A project with empty logs.
impl From<Manifest> for Project {
    fn from(manifest: Manifest) -> Self {
        Self { manifest, ..Self::default() }
    }
}

impl Project {
    pub fn new(mut manifest: Manifest, logs: RawLogs, warnings: &mut Vec<String>) -> Result<Self> {
        let folder = log_folder(&manifest).to_owned();
        let (commands, deps) = (folder.join(COMMANDS), folder.join(DEPS));
        let raw = logs.0.map_err(failed("loading build log", &commands))?;
        let log = CommandLog::new(commands, raw, &mut manifest, warnings);
        let failed = failed("loading deps log", &deps);
        let deps = logs.1.and_then(|raw| DepsLog::new(deps, raw, &mut manifest, warnings));
        Ok(Self { manifest, log, deps: deps.map_err(failed)?, folder })
    }

    /// Readies the logs to be written.
    pub fn open_logs(&mut self) -> Result<()> {
        std::fs::create_dir_all(&self.folder)
            .map_err(failed("creating build directory", &self.folder))?;
        self.compact(Compaction::IfBloated)
    }

    /// Drops overwritten and dead records from the logs.
    pub fn compact(&mut self, compaction: Compaction) -> Result<()> {
        let (manifest, is_asked) = (&self.manifest, compaction == Compaction::Asked);
        let failed = |error| Error::new(format!("failed recompaction: {}", cause(error)));
        if is_asked || self.log.is_bloated {
            // An output that exists may be another manifest's, or be waiting for `cleandead`.
            for (file, entry) in self.log.slots() {
                let is_gone = || disk::mtime(manifest.path(file)).is_ok_and(|mtime| mtime == 0);
                entry.take_if(|_| manifest[file].producer.is_none() && is_gone());
            }
            self.log.rewrite(manifest).map_err(failed)?;
        }
        if is_asked || self.deps.is_bloated {
            let is_live = |file: FileId| match manifest[file].producer {
                Some(edge) => manifest.is_set(edge, Name::DEPS),
                None => !is_asked && disk::mtime(manifest.path(file)).is_ok_and(|mtime| mtime != 0),
            };
            self.deps.rewrite(manifest, is_live).map_err(failed)?;
        }
        Ok(())
    }

    /// Gives `outputs`, or all, their present times in the current folder's log. It needs no
    /// manifest, since generators call it before they have written one.
    pub fn restat(outputs: &[Vec<u8>], warnings: &mut Vec<String>) -> Result<()> {
        let (path, mut manifest) = (Path::new(COMMANDS), Manifest::default());
        let raw = RawCommands::read(path).map_err(failed("loading build log", path))?;
        let mut log = CommandLog::new(path.into(), raw, &mut manifest, warnings);
        outputs.iter().for_each(|output| _ = manifest.file(output, Origin::Manifest));
        for (file, entry) in log.slots() {
            let is_named = outputs.is_empty() || manifest[file].origin == Origin::Manifest;
            if let Some(entry) = entry.as_mut().filter(|_| is_named) {
                entry.mtime = disk::mtime(manifest.path(file))?;
            }
        }
        log.rewrite(&manifest).map_err(failed("rewriting", path))
    }

    /// The file that a word of the command line names. `source^` is the first thing made from it.
    pub fn target(&self, word: &[u8]) -> Result<FileId> {
        if word.is_empty() {
            return Err(Error::new("empty path"));
        }
        let (manifest, whole) = (&self.manifest, canonical(word));
        let path = whole.strip_suffix(b"^").unwrap_or(&whole).as_bstr();
        let Some(file) = manifest.find(path) else {
            let known = manifest.files().filter(|&file| manifest[file].origin != Origin::BuildLog);
            let hint = match &**path {
                b"clean" => ", did you mean 'ninja -t clean'?".into(),
                b"help" => ", did you mean 'ninja -h'?".into(),
                _ => suggestion(path, known.map(|file| manifest.path(file))),
            };
            return Err(Error::new(format!("unknown target '{path}'{hint}")));
        };
        if path.len() == whole.len() {
            return Ok(file);
        }
        let declared = manifest.edges().find(|&edge| manifest.inputs(edge).contains(&file));
        let read_it = |output: &FileId| {
            self.deps.get(*output).is_some_and(|deps| self.deps.list(&deps.inputs).contains(&file))
        };
        let made = declared.map(|edge| manifest.outputs(edge)[0]);
        made.or_else(|| self.deps.files().iter().copied().find(read_it))
            .ok_or_else(|| Error::new(format!("'{path}' has no out edge")))
    }

    pub fn targets(&self, words: &[Vec<u8>]) -> Result<Vec<FileId>> {
        if words.is_empty() {
            return self.manifest.default_targets();
        }
        words.iter().map(|word| self.target(word)).collect()
    }

    pub(super) fn discovered(&mut self, depfile: &Depfile) -> Vec<FileId> {
        let file = |path: &bstr::BStr| self.manifest.file(&canonical(path), Origin::Discovered);
        depfile.inputs.iter().map(file).collect()
    }

    /// The inputs in the depfile of an edge that has no `deps`, or why it says nothing of them.
    pub(super) fn read_depfile(
        &mut self,
        edge: EdgeId,
        path: &[u8],
    ) -> Result<Result<Vec<FileId>, String>> {
        let (manifest, path) = (&self.manifest, path.as_bstr());
        let text = disk::read_or_empty(path)
            .map_err(|error| Error::new(format!("loading '{path}': {}", cause(error))))?;
        if text.is_empty() {
            return Ok(Err(format!("depfile '{path}' is missing")));
        }
        let bad = |why: &str| Error::new(format!("{path}: {why}"));
        let depfile = Depfile::parse(&text).map_err(bad)?;
        let mut targets = depfile.targets.iter();
        let first = canonical(targets.next().ok_or_else(|| bad("no outputs declared"))?);
        let (first, name) = (first.as_bstr(), manifest.name(edge));
        if first != name {
            return Ok(Err(format!(
                "expected depfile '{path}' to mention '{name}', got '{first}'"
            )));
        }
        let is_ours =
            |path: &[u8]| manifest.outputs(edge).iter().any(|&f| manifest.path(f) == path);
        if let Some(stray) = targets.find(|target| !is_ours(target)) {
            return Err(bad(&format!(
                "depfile mentions '{stray}' as an output, but no such output was declared"
            )));
        }
        Ok(Ok(self.discovered(&depfile)))
    }

    /// What the last run of `edge`, which makes `output`, is known to have read.
    pub fn last_discovered(&mut self, edge: EdgeId, output: FileId) -> Vec<FileId> {
        if self.manifest.is_set(edge, Name::DEPS) {
            let record = self.deps.get(output);
            return record
                .map(|record| self.deps.list(&record.inputs).to_vec())
                .unwrap_or_default();
        }
        let depfile = self.manifest.expand(edge, Name::DEPFILE);
        depfile.and_then(|path| self.read_depfile(edge, &path).ok()?.ok()).unwrap_or_default()
    }

    /// How many milliseconds an edge took when it last ran.
    pub(super) fn last_duration(&self, edge: EdgeId) -> Option<u32> {
        let entry = self.manifest.outputs(edge).iter().find_map(|&output| self.log.get(output))?;
        Some(entry.end.saturating_sub(entry.start))
    }
}
