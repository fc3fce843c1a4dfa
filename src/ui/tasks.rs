//! The subcommands that build nothing, and only print.

use std::error::Error;
use std::io::Write;
use std::path::Path;

use super::cli::CacheTask;
use super::explain::Explanation;
use super::journal::Journal;
use super::stats;
use crate::engine::Engine;
use crate::settings::Settings;

const NO_FOLDER: &str = "there is no cache folder: set BRAID_CACHE_DIR";

pub(super) fn cache(
    task: CacheTask,
    settings: Settings,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let journal = Journal::new(&settings).ok_or(NO_FOLDER)?;
    let engine = Engine::new(Settings { cache: true, ..settings });
    let cache = engine.driver.executor.cache.as_ref().ok_or(NO_FOLDER)?;
    let text = match task {
        CacheTask::Stats { json, zero } => {
            (if json { stats::json } else { stats::text })(cache, journal.size(), out)?;
            return Ok(if zero { cache.zero() } else { Ok(()) }?);
        }
        CacheTask::Trim => cache.trim()?.to_string(),
        CacheTask::Verify => cache.verify()?,
        CacheTask::Clear => {
            let removed = cache.clear()?;
            journal.clear()?;
            removed.to_string()
        }
    };
    Ok(writeln!(out, "{text}")?)
}

pub(super) fn explain(
    file: Option<&Path>,
    settings: &Settings,
    cwd: &Path,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let entries = Journal::new(settings).ok_or(NO_FOLDER)?.last_build(cwd);
    let explanation = Explanation::new(&entries, cwd).ok_or_else(|| {
        format!(
            "no build is noted in or under {}; builds without the cache never are",
            cwd.display()
        )
    })?;
    match file {
        None => Ok(explanation.summary(out)?),
        Some(file) if explanation.of_file(file, out)? => Ok(()),
        Some(file) => Err(format!("no job of the last build names {}", file.display()).into()),
    }
}
