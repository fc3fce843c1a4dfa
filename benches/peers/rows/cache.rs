//! Hits beside the other caches, and what storing costs.

use std::fs;
use std::path::Path;

use super::{Row, cold};
use crate::contender::Launcher::{Braid, Ccache, Sccache, Zccache};
use crate::contender::{Contender, Driver};
use crate::corpus::Corpus::{self, LevelDb, Lua};
use crate::race::Race;
use crate::site::{Site, run};
use crate::table::Line;

/// Braid as one command, and each peer under `driver`.
fn caches(driver: Driver) -> [Contender; 4] {
    [Braid.by(Driver::Command), Ccache.by(driver), Sccache.by(driver), Zccache.by(driver)]
}

fn rows_of(corpus: Corpus, file: &'static str) -> [Row; 3] {
    let (name, title) = corpus.names();
    let all = move |runs| {
        let site = Site::new(corpus.with("-O2"));
        vec![Race::new(&site, caches(Driver::Ninja)).warm(runs).compare()]
    };
    let one = move |runs| {
        let site = Site::new(corpus.with("-O2").only(file));
        vec![Race::new(&site, caches(Driver::Command)).warm(runs).compare()]
    };
    let both = [Braid.by(Driver::Command), Braid.by(Driver::Command).with("--no-cache")];
    let empty = cold(corpus, "-O2", both);
    [
        Row::new(format!("cache/{name}-full"), format!("{title} `-O2`, all cached"), 15, all),
        Row::new(format!("cache/{name}-one"), format!("{title}'s `{file}`, cached"), 101, one),
        Row::new(format!("cache/{name}-empty"), format!("{title} `-O2`, empty cache"), 3, empty),
    ]
}

/// Adds made-up entries beside the real one. Compiling so many would take minutes, and a hit reads
/// no entry but its own: only their number and their place matter.
fn pad(cache: &Path, entries: usize) {
    let files = walkdir::WalkDir::new(cache).into_iter().map(|entry| entry.unwrap().into_path());
    let mut packs = files.filter(|path| path.extension() == Some("pack".as_ref()));
    let real = packs.next().expect("the store keeps small entries in packs");
    let store = real.ancestors().nth(2).unwrap();
    for number in 1..entries {
        let name = blake3::hash(&number.to_le_bytes()).to_hex();
        let shard = store.join(&name[..2]);
        fs::create_dir_all(&shard).unwrap();
        fs::write(shard.join(format!("{name}.manifest")), "padding").unwrap();
    }
}

fn large_store(runs: usize) -> Vec<Line> {
    let site = Site::new(Lua.with("-O2").only("lapi.c"));
    let small = Contender { name: "among 100".into(), ..Braid.by(Driver::Command) };
    let mut race = Race::new(&site, [Braid.by(Driver::Command), small]);
    race.warm_up();
    pad(&race.entrants[0].cache, 100_000);
    pad(&race.entrants[1].cache, 100);
    // Or else the timed runs would compete with the write-back.
    run(&mut site.command(&["sync", "--file-system", "."]));
    vec![race.warm(runs).compare()]
}

pub fn rows() -> Vec<Row> {
    let large = Row::new("cache/large", "one hit among 100,000 entries", 101, large_store);
    let unsplit = Contender { env: &[("BRAID_REWRITE", "never")], ..Braid.by(Driver::Command) };
    let both = [unsplit, Braid.by(Driver::Command).with("--no-cache")];
    let work = "Lua `-O2`, empty cache, without early cutoff";
    let unsplit = Row::new("cache/lua-unsplit", work, 7, cold(Lua, "-O2", both));
    rows_of(Lua, "lapi.c")
        .into_iter()
        .chain(rows_of(LevelDb, "db/db_impl.cc"))
        .chain([unsplit, large])
        .collect()
}
