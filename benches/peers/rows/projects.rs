//! Braid on a compilation database, and as a library.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{Row, cold};
use crate::checkout;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::contender::{Contender, Driver, Entrant};
use crate::corpus::Corpus::{Generated, Lua};
use crate::corpus::Project;
use crate::race::{Race, median};
use crate::site::{Site, run};
use crate::table::Line;

/// The time until some object is there, which is later than the start of the first job.
fn first_object(site: &Site, braid: &Entrant) -> Duration {
    site.remove_outputs();
    let sources = site.project.sources.iter().step_by(site.project.sources.len().div_ceil(16));
    let watched: Vec<_> = sources.map(|source| site.path(&Project::object(source))).collect();
    let began = Instant::now();
    let mut child = braid.command(&braid.argv).stdout(Stdio::null()).spawn().unwrap();
    while !watched.iter().any(|object| object.exists()) && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let time = began.elapsed();
    assert!(child.wait().unwrap().success());
    time
}

fn peak_megabytes(site: &Site, braid: &Entrant) -> f64 {
    site.remove_outputs();
    let time = ["/usr/bin/time", "--format=%M", "--output=../peak"].map(String::from);
    run(&mut braid.command(&[&time, &braid.argv[..]].concat()));
    let kibibytes: f64 =
        std::fs::read_to_string(site.beside("peak")).unwrap().trim().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}

fn database(entries: usize) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(Generated(entries).with(""));
        // Filling it takes ccache minutes, so it is kept for the next time.
        let cache = Some(checkout(".corpus/generated-ccache"));
        let ccache = Contender { cache, ..Ccache.by(Driver::Ninja) };
        let mut race = Race::new(&site, [Braid.by(Driver::Batch), ccache]);
        let speed = race.warm(runs).compare();
        let braid = &race.entrants[0];
        let first = median(&(0..runs).map(|_| first_object(&site, braid)).collect::<Vec<_>>());
        vec![
            speed,
            Line::alone("peak memory", peak_megabytes(&site, braid), "MB"),
            Line::alone("first object after", first.as_secs_f64() * 1e3, "ms"),
        ]
    }
}

/// How the time grows with the entries. ccache would take half an hour to fill a cache so large.
fn huge_database(runs: usize) -> Vec<Line> {
    let measure = |entries| {
        let site = Site::new(Generated(entries).with(""));
        let mut race = Race::new(&site, [Braid.by(Driver::Batch)]);
        let time = median(&race.warm(runs).times[0]);
        (time, peak_megabytes(&site, &race.entrants[0]))
    };
    let [(small, _), (large, memory)] = [10_000, 100_000].map(measure);
    let growth = Line {
        result: format!("{:.1} times as long", large.div_duration_f64(small)),
        ..Line::compare(large, &[("10,000 entries".into(), small)])
    };
    vec![growth, Line::alone("peak memory", memory, "MB")]
}

pub fn rows() -> Vec<Row> {
    let lua = |driver| cold(Lua, "-O0 -g", [Braid.by(driver), Launcher::None.by(Driver::Ninja)]);
    vec![
        Row::new("batch/cold", "`braid build`, Lua `-O0 -g`, empty cache", 5, lua(Driver::Batch)),
        Row::new("batch/small", "`braid build`, 300 entries, all cached", 5, database(300)),
        Row::new("batch/huge", "`braid build`, 100,000 entries, all cached", 3, huge_database),
        Row::new("library/cold", "the library, Lua `-O0 -g`, empty cache", 5, lua(Driver::Library)),
    ]
}
