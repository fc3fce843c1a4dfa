//! Early cutoff: what it saves after an edit, and what it costs when cold.

use super::Row;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::contender::{Contender, Driver};
use crate::corpus::Corpus::Lua;
use crate::race::Race;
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

fn one_file(runs: usize) -> Vec<Line> {
    let site = Site::new(Lua.with("-O2").only("lstring.c"));
    let mut race = Race::new(&site, against(Launcher::None, Driver::Command));
    vec![race.cold(runs).compare()]
}

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("edit/header", "Lua `-O2`, a declaration added to `lua.h`", 5, header_edit),
        Row::new("edit/first", "Lua's `lstring.c`, `-O2 -c`, empty cache", 31, one_file),
    ]
}
