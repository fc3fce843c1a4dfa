//! Does the slow parts of a scan ahead of it, on every core: `stat`, and hashing commands.

use std::sync::Mutex;

use super::disk::{self, Mtime};
use super::manifest::{EdgeId, FileId, List};
use super::project::Project;

/// Fewer items than this are not worth a thread.
const BATCH: usize = 512;
/// More threads than this only contend in the kernel.
const MOST_THREADS: usize = 16;

#[derive(Default)]
pub(super) struct Prefetched {
    /// `None` is for an error, which the scan will meet again and report.
    pub mtimes: Vec<(FileId, Option<Mtime>)>,
    pub hashes: Vec<(EdgeId, u64)>,
}

enum Batch<'a> {
    Files(&'a mut [(FileId, Option<Mtime>)]),
    Edges(&'a mut [(EdgeId, u64)]),
}

/// The files and commands that `targets` lead to, as far as the manifest and the logs know.
fn reachable(project: &Project, targets: &[FileId]) -> Prefetched {
    let manifest = &project.manifest;
    let (mut files, mut edges) = (vec![false; manifest.files().len()], Vec::new());
    edges.resize(manifest.edges().len(), false);
    let mut waiting = Vec::new();
    let mut reach = |more: &[FileId], waiting: &mut Vec<EdgeId>| {
        for &file in more {
            if !std::mem::replace(&mut files[file.0 as usize], true)
                && let Some(edge) = manifest[file].producer
                && !std::mem::replace(&mut edges[edge.0 as usize], true)
            {
                waiting.push(edge);
            }
        }
    };
    reach(targets, &mut waiting);
    while let Some(edge) = waiting.pop() {
        reach(manifest.lists(edge, List::Outputs, List::Validations), &mut waiting);
        if let Some(record) = project.deps.get(manifest.outputs(edge)[0]) {
            reach(project.deps.list(&record.inputs), &mut waiting);
        }
    }
    let is_logged = |edge: &EdgeId| project.log.get(manifest.outputs(*edge)[0]).is_some();
    let edges = manifest.edges().filter(|edge| edges[edge.0 as usize]).filter(is_logged);
    Prefetched {
        mtimes: manifest.files().filter(|file| files[file.0 as usize]).map(|f| (f, None)).collect(),
        hashes: edges.map(|edge| (edge, 0)).collect(),
    }
}

pub(super) fn prefetch(project: &Project, targets: &[FileId]) -> Prefetched {
    let (manifest, mut found) = (&project.manifest, reachable(project, targets));
    let count = (found.mtimes.len() + found.hashes.len()) / BATCH;
    let files = found.mtimes.chunks_mut(BATCH).map(Batch::Files);
    let batches = Mutex::new(files.chain(found.hashes.chunks_mut(BATCH).map(Batch::Edges)));
    let work = || {
        let mut text = Vec::new();
        while let Some(batch) = batches.lock().ok().and_then(|mut batches| batches.next()) {
            match batch {
                Batch::Files(files) => {
                    for (file, mtime) in files {
                        *mtime = disk::mtime(manifest.path(*file)).ok();
                    }
                }
                Batch::Edges(edges) => {
                    for (edge, hash) in edges {
                        manifest.signature(*edge, &mut text);
                        *hash = project.log.version.hash(&text);
                    }
                }
            }
        }
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if count > 1 { count.min(cores()).min(MOST_THREADS) } else { 1 };
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    found
}
