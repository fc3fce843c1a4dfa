//! `braid cache stats`, for people and for programs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::words;
use crate::cache::{Cache, Count, Fate, Stats, Writers};

/// Each fate with its name for a source and for a link.
const FATES: [(Fate, [&str; 2]); 5] = [
    (Fate::Served, ["served"; 2]),
    (Fate::PartlyServed, ["partly served"; 2]),
    (Fate::Ran, ["compiled", "linked"]),
    (Fate::NotCacheable, ["not cacheable"; 2]),
    (Fate::Failed, ["failed"; 2]),
];
const EARLIER: [&str; 3] = ["restored", "ran and stored", "ran, not stored"];

fn rows(counts: &BTreeMap<Fate, Count>, column: usize) -> [(&'static str, Count); 5] {
    FATES.map(|(fate, names)| (names[column], counts.get(&fate).cloned().unwrap_or_default()))
}

fn groups(stats: &Stats) -> [(&'static str, [(&'static str, Count); 5]); 2] {
    [("sources", rows(&stats.counts.sources, 0)), ("links", rows(&stats.counts.links, 1))]
}

/// The cache's folder, with how it is used or why it cannot be.
pub(super) fn folder(cache: &Cache) -> String {
    let dir = cache.options.dir.display();
    match (cache.try_access(), cache.options.writers) {
        (Ok(()), Writers::User) => dir.to_string(),
        (Ok(()), Writers::Group) => format!("{dir}, shared with its group"),
        (Ok(()), Writers::None) => format!("{dir}, read-only"),
        (Err(error), Writers::None) => format!("{dir}, which cannot be read: {}", error.kind()),
        (Err(error), _) => format!("{dir}, which cannot be written: {}", error.kind()),
    }
}

fn row(out: &mut impl Write, name: &str, Count { count, reasons }: &Count) -> io::Result<()> {
    writeln!(out, "{name:19}{count}")?;
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    reasons.iter().try_for_each(|(reason, count)| writeln!(out, "{:21}{count} {reason}", ""))
}

pub(super) fn text(cache: &Cache, journal: u64, out: &mut impl Write) -> io::Result<()> {
    let (stats, size) = (cache.stats(), |bytes| ByteSize(bytes).display().si().to_string());
    let figures = [
        ("folder", folder(cache)),
        ("size", format!("{} of {}", size(stats.size), size(cache.options.max_size))),
        ("saved openings", size(stats.images)),
        ("journal", size(journal)),
        ("keys", stats.keys.to_string()),
        ("time saved", words::duration(stats.counts.time_saved)),
    ];
    figures.iter().try_for_each(|(name, value)| writeln!(out, "{name:19}{value}"))?;
    for (title, rows) in groups(&stats) {
        writeln!(out, "{title:19}{}", rows.iter().map(|(_, it)| it.count).sum::<u64>())?;
        for (name, count) in rows.iter().filter(|(_, it)| it.count > 0) {
            row(out, &format!("  {name}"), count)?;
        }
    }
    row(out, "handed over", &stats.counts.handed_over)?;
    if stats.earlier != [0; 3] {
        writeln!(out, "jobs that an earlier release counted")?;
        for (name, count) in EARLIER.iter().zip(stats.earlier) {
            writeln!(out, "  {name:17}{count}")?;
        }
    }
    Ok(())
}

pub(super) fn json(cache: &Cache, journal: u64, out: &mut impl Write) -> io::Result<()> {
    let (stats, key) = (cache.stats(), |name: &str| name.replace(',', "").replace(' ', "_"));
    let earlier = EARLIER.map(key).into_iter().zip(stats.earlier);
    let mut all = json!({
        "version": 1,
        "folder": cache.options.dir.to_string_lossy(),
        "problem": cache.try_access().err().map(|error| error.kind().to_string()),
        "read_only": cache.options.writers == Writers::None,
        "bytes": stats.size,
        "max_bytes": cache.options.max_size,
        "saved_openings_bytes": stats.images,
        "journal_bytes": journal,
        "keys": stats.keys,
        "seconds_saved": stats.counts.time_saved.as_secs_f64(),
        "handed_over": stats.counts.handed_over,
        "earlier_jobs": Value::from_iter(earlier),
    });
    for (title, rows) in groups(&stats) {
        all[title] = rows.into_iter().map(|(name, count)| (key(name), json!(count))).collect();
    }
    writeln!(out, "{all:#}")
}
