//! Takes in what a command has left: the inputs that it discovered, and the times of its outputs.

use bstr::ByteSlice;

use super::builder::Options;
use super::disk::{self, Mtime, cause};
use super::logs::Entry;
use super::manifest::{EdgeId, FileId, Origin};
use super::plan::Plan;
use super::project::Project;
use super::syntax::depfile::{Depfile, take_includes};
use super::variables::Name;
use super::{Error, Result};

/// The inputs that a command has reported, in the way that `deps` names.
pub(super) fn discover(
    project: &mut Project,
    options: &Options,
    edge: EdgeId,
    kind: &[u8],
    output: &mut Vec<u8>,
) -> Result<Vec<FileId>> {
    let manifest = &mut project.manifest;
    if kind == b"msvc" {
        let prefix = manifest.expand(edge, Name::MSVC_DEPS_PREFIX);
        let headers = take_includes(output, prefix.as_ref().map(|prefix| &prefix[..]));
        return Ok(headers.iter().map(|path| manifest.file(path, Origin::Discovered)).collect());
    } else if kind != b"gcc" {
        return Err(Error::fatal(format!("unknown deps type '{}'", kind.as_bstr())));
    }
    let path = manifest.expand(edge, Name::DEPFILE);
    let path =
        path.ok_or_else(|| Error::new("edge with deps=gcc but no depfile makes no sense"))?;
    let text = disk::read_or_empty(&path).map_err(|error| Error::new(cause(error)))?;
    let inputs = project.discovered(&Depfile::parse(&text).map_err(Error::new)?);
    if !text.is_empty() && !options.keep_depfiles {
        disk::remove(&path)?;
    }
    Ok(inputs)
}

/// Applies `restat` to an edge that has succeeded, and logs it. `entry` has the time of its start.
pub(super) fn record(
    plan: &mut Plan,
    edge: EdgeId,
    mut entry: Entry,
    discovered: Option<Vec<FileId>>,
) -> Result<()> {
    let manifest = plan.manifest();
    let (outputs, restat) = (manifest.outputs(edge).to_vec(), manifest.is_set(edge, Name::RESTAT));
    let logs_outputs_time = restat || entry.mtime == 0 || manifest.is_set(edge, Name::GENERATOR);
    let looked_at = outputs.iter().filter(|_| logs_outputs_time || discovered.is_some());
    let mtimes = looked_at.map(|&output| disk::mtime(manifest.path(output)));
    let mtimes = mtimes.collect::<Result<Vec<_>>>()?;
    let mut any_unchanged = false;
    for (&output, &mtime) in outputs.iter().zip(&mtimes) {
        if restat && plan.state[output].mtime == mtime {
            plan.mark_unchanged(output);
            any_unchanged = true;
        }
    }
    let newer = mtimes.iter().copied().filter(|_| logs_outputs_time && !any_unchanged);
    entry.mtime = newer.fold(entry.mtime, Mtime::max);
    let project = &mut plan.state.project;
    let failed = |log: &str, error| Error::new(format!("Error writing to {log}: {}", cause(error)));
    // The build log comes last, since it is what says that the command need not run again.
    for (&output, &mtime) in outputs.iter().zip(&mtimes) {
        let Some(inputs) = &discovered else { break };
        let recorded = project.deps.record(&mut project.manifest, output, mtime, inputs);
        recorded.map_err(|error| failed("deps log", error))?;
    }
    project.log.record(&project.manifest, &outputs, entry).map_err(|e| failed("build log", e))
}
