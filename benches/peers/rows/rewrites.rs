//! Early cutoff: what it saves after an edit, and what it costs when cold.

use std::time::Duration;

use super::{Row, cold};
use crate::checkout;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::contender::{Contender, Driver};
use crate::corpus::Corpus::{GoogleTest, LevelDb, Libuv, Lua, Zstd};
use crate::corpus::copy_tree;
use crate::race::{Race, median};
use crate::report::Expect;
use crate::site::Site;
use crate::table::Line;

fn against(peer: Launcher, driver: Driver) -> [Contender; 2] {
    [Braid.by(Driver::Command), peer.by(driver)]
}

fn header_edit(runs: usize) -> Vec<Line> {
    let site = Site::new(Lua.with("-O2").linked(&["-lm"]));
    let mut race = Race::new(&site, against(Ccache, Driver::Ninja));
    race.warm_up();
    for edit in 0..runs {
        site.insert("lua.h", "#define lua_h\n", &format!("int lua_added{edit}(void);\n"));
        race.round(Expect::Some("ran"), |_| ());
    }
    vec![race.compare()]
}

/// A run is the sum of all the steps after the first build.
fn releases(runs: usize) -> Vec<Line> {
    let walk = |_| {
        let site = Site::new(Lua.with("-O2").linked(&["-lm"]));
        let go_to =
            |release| copy_tree(&checkout(&format!(".corpus/lua-{release}")), &site.path(""));
        let mut race = Race::new(&site, against(Ccache, Driver::Ninja));
        go_to("5.4.4");
        race.warm_up();
        for release in ["5.4.6", "5.4.7", "5.4.8", "5.4.9"] {
            go_to(release);
            race.round(Expect::Some("ran"), |_| ());
        }
        (race.times[0].iter().sum::<Duration>(), race.times[1].iter().sum::<Duration>())
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..runs).map(walk).unzip();
    let peer = (Ccache.by(Driver::Ninja).name, median(&theirs));
    vec![Line::compare(median(&ours), &[peer])]
}

fn body_edits(runs: usize) -> Vec<Line> {
    const FILE: &str = "table/table.cc";
    let site = Site::new(LevelDb.with("-O2").only(FILE));
    let mut race = Race::new(&site, against(Ccache, Driver::Command));
    race.warm_up();
    for edit in 0..runs {
        let statement = format!("  if (rep_->cache_id == {}) return;\n", 1000 + edit * 7);
        site.insert(FILE, "void Table::ReadMeta(const Footer& footer) {\n", &statement);
        race.round(Expect::Some("ran"), |_| ());
    }
    vec![race.compare()]
}

fn one_file(runs: usize) -> Vec<Line> {
    let site = Site::new(Lua.with("-O2").only("lstring.c"));
    let mut race = Race::new(&site, against(Launcher::None, Driver::Command));
    vec![race.cold(runs).compare()]
}

pub fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("edit/header", "Lua `-O2`, a declaration added to `lua.h`", 5, header_edit),
        Row::new("edit/releases", "Lua `-O2`, from 5.4.4 to 5.4.9 in four steps", 1, releases),
        Row::new("edit/body", "LevelDB `-O2`, a statement added to `table.cc`", 9, body_edits),
        Row::new("cold/one-file", "Lua's `lstring.c`, `-O2 -c`, empty cache", 31, one_file),
    ];
    for corpus in [Lua, Libuv, LevelDb, Zstd, GoogleTest] {
        for flags in ["-O0 -g", "-O2", "-O2 -g"] {
            let (name, title) = corpus.names();
            rows.push(Row::new(
                format!("cold/{name}{}", flags.replace(' ', "")),
                format!("{title} `{flags}`, empty cache"),
                3,
                cold(corpus, flags, against(Launcher::None, Driver::Ninja)),
            ));
        }
    }
    rows
}
