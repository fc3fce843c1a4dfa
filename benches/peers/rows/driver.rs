//! The job graph and the warm compiler alone, with the cache off.

use super::{Row, cold};
use crate::checkout;
use crate::contender::{Contender, Driver, Launcher};
use crate::corpus::Corpus::{LevelDb, Lua};
use crate::race::{Agree, Race};
use crate::site::Site;

fn against(driver: Driver) -> [Contender; 2] {
    [Launcher::Braid.by(Driver::Command).with("--no-cache"), Launcher::None.by(driver)]
}

pub fn rows() -> Vec<Row> {
    let linked = |flags: &'static str| {
        move |runs| {
            let site = Site::new(Lua.with(flags).linked(&["-lm"]));
            vec![Race::new(&site, against(Driver::Ninja)).cold(runs).compare()]
        }
    };
    let two_archs = |runs| {
        let mut project = Lua
            .with("-O0 -g --target=arm64-apple-macos12 -arch arm64 -arch x86_64")
            .linked(&["-fuse-ld=lld"]);
        project
            .flags
            .extend(["-isysroot".into(), checkout(".tools/macos-sdk").display().to_string()]);
        let site = Site::new(project);
        let mut race = Race::new(&site, against(Driver::Command));
        race.agree = Agree::MachOCode;
        vec![race.cold(runs).compare()]
    };
    let one_file = |runs| {
        let site = Site::new(Lua.with("-O2").only("lstring.c"));
        let mut race = Race::new(&site, against(Driver::Command));
        vec![race.cold(runs).compare()]
    };
    let leveldb = cold(LevelDb, "-O2", against(Driver::Ninja));
    vec![
        Row::new("driver/lua-O0-g", "Lua `-O0 -g`, compile and link", 7, linked("-O0 -g")),
        Row::new("driver/two-archs", "the same for two Apple architectures", 3, two_archs),
        Row::new("driver/lua-O2", "Lua `-O2`, compile and link", 5, linked("-O2")),
        Row::new("driver/leveldb-O2", "LevelDB `-O2`", 3, leveldb),
        Row::new("driver/one-file", "Lua's `lstring.c`, `-O2 -c`", 31, one_file),
    ]
}
