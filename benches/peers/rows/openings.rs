//! Saved openings: what they spare a file that is being edited, and files that open alike.

use std::time::Duration;

use super::Row;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::contender::{Contender, Driver};
use crate::corpus::Corpus::{GoogleTests, LevelDb, Libuv, Lua, YamlCpp, Zstd};
use crate::corpus::Project;
use crate::race::{Agree, Race, median};
use crate::report::Expect;
use crate::site::Site;
use crate::table::Line;

const FLAGS: &str = "-O0 -g -Wall";
const SHARE_HEADERS: &[(&str, &str)] = &[("BRAID_SHARE_HEADERS", "1")];

/// A run is ten edits to one file. It gives the later ones, all ten, and the slowest.
fn edits(project: Project, env: &'static [(&str, &str)]) -> impl Fn(usize) -> Vec<Line> {
    const FILE: &str = "table/table.cc";
    let ten = move |_| {
        let site = Site::new(project.clone().only(FILE));
        let mut race = Race::new(
            &site,
            [Contender { env, ..Braid.by(Driver::Command) }, Ccache.by(Driver::Command)],
        );
        race.warm_up();
        for edit in 0..10 {
            let statement = format!("  if (rep_->cache_id == {}) return;\n", 1000 + edit * 7);
            site.insert(FILE, "void Table::ReadMeta(const Footer& footer) {\n", &statement);
            race.round(if edit < 3 { Expect::Some("ran") } else { Expect::Resumed }, |_| ());
        }
        let figures = |times: &Vec<Duration>| {
            [median(&times[3..]), times.iter().sum(), *times.iter().max().unwrap()]
        };
        [figures(&race.times[0]), figures(&race.times[1])]
    };
    move |runs| {
        let all: Vec<_> = (0..runs).map(&ten).collect();
        let middle =
            |who: usize, at: usize| median(&Vec::from_iter(all.iter().map(|it| it[who][at])));
        (0..3).map(|at| Line::compare(middle(0, at), &[("ccache".into(), middle(1, at))])).collect()
    }
}

fn cold(project: Project, ours: Contender, theirs: Driver) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(project.clone());
        let mut race = Race::new(&site, [ours.clone(), Launcher::None.by(theirs)]);
        race.agree = if ours.env.is_empty() { Agree::Bytes } else { Agree::Names };
        vec![race.cold_expecting(runs, Expect::Resumed).compare()]
    }
}

/// `header` is one that most sources include, and a line in it.
fn moved(project: Project, header: [&'static str; 2]) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(project.clone());
        let braid = Contender { env: SHARE_HEADERS, ..Braid.by(Driver::BraidNinja) };
        let mut race = Race::new(&site, [braid, Launcher::None.by(Driver::Ninja)]);
        race.agree = Agree::Names;
        let cold = race.cold_expecting(runs, Expect::Resumed).compare();
        race.times.iter_mut().for_each(Vec::clear);
        for edit in 0..runs {
            let declaration = format!("int added{edit}();\n");
            site.insert(header[0], header[1], &declaration);
            race.round(Expect::Resumed, |_| ());
        }
        vec![cold, race.compare()]
    }
}

fn unshared(project: Project) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let (site, braid) = (Site::new(project.clone()), Braid.by(Driver::BraidNinja));
        let name = "`rewrite = \"never\"`".into();
        let never = Contender { name, env: &[("BRAID_REWRITE", "never")], ..braid.clone() };
        vec![Race::new(&site, [braid, never]).cold(runs).compare()]
    }
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for compiler in ["clang", "gcc"] {
        let project = |corpus: crate::corpus::Corpus| match compiler {
            "gcc" => corpus.with(FLAGS).by_gcc(),
            _ => corpus.with(FLAGS),
        };
        let name = |what: &str| format!("openings/{what}-{compiler}");
        let work = |what: &str| format!("{what}, {compiler} `{FLAGS}`");
        let ten =
            "LevelDB's `table.cc` as launcher: a later edit, the first ten, the slowest of those";
        let shared = |project: &str| {
            work(&format!(
                "{project} by `braid-ninja` with `--share-headers`: empty cache, then a common header edited"
            ))
        };
        let leveldb = ["include/leveldb/export.h", "#define STORAGE_LEVELDB_INCLUDE_EXPORT_H_\n"];
        let yaml =
            ["include/yaml-cpp/dll.h", "#define DLL_H_62B23520_7C8E_11DE_8A39_0800200C9A66\n"];
        let (option, env) =
            if compiler == "gcc" { (", `--share-headers`", SHARE_HEADERS) } else { ("", &[][..]) };
        rows.extend([
            Row::new(name("edit"), work(ten) + option, 3, edits(project(LevelDb), env)),
            Row::new(
                name("libuv"),
                work("libuv's tests by `braid-ninja`, empty cache") + option,
                3,
                cold(
                    project(Libuv),
                    Contender { env, ..Braid.by(Driver::BraidNinja) },
                    Driver::Ninja,
                ),
            ),
            Row::new(name("moved-leveldb"), shared("LevelDB"), 1, moved(project(LevelDb), leveldb)),
            Row::new(name("moved-yaml"), shared("yaml-cpp"), 1, moved(project(YamlCpp), yaml)),
        ]);
    }
    let work = |what: &str| format!("{what}, empty cache, clang `{FLAGS}`");
    rows.extend([
        Row::new(
            "openings/make",
            work("libuv's tests by make, as launcher"),
            3,
            cold(Libuv.with(FLAGS), Braid.by(Driver::Make), Driver::Make),
        ),
        Row::new(
            "openings/googletest",
            work("GoogleTest's tests by `braid-ninja`"),
            1,
            cold(GoogleTests.with(FLAGS), Braid.by(Driver::BraidNinja), Driver::Ninja),
        ),
        Row::new(
            "openings/unshared-lua",
            work("Lua by `braid-ninja`"),
            9,
            unshared(Lua.with(FLAGS)),
        ),
        Row::new(
            "openings/unshared-zstd",
            work("zstd by `braid-ninja`"),
            3,
            unshared(Zstd.with(FLAGS)),
        ),
    ]);
    rows
}
