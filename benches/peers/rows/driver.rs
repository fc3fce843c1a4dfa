//! The job graph and the warm compiler alone, with the cache off.

use super::Row;
use crate::checkout;
use crate::contender::{Contender, Driver, Launcher};
use crate::corpus::Corpus::Lua;
use crate::race::{Agree, Race};
use crate::site::Site;

fn against(driver: Driver) -> [Contender; 2] {
    [Launcher::Braid.by(Driver::Command).with("--no-cache"), Launcher::None.by(driver)]
}

pub fn rows() -> Vec<Row> {
    let linked = |runs| {
        let site = Site::new(Lua.with("-O0 -g").linked(&["-lm"]));
        vec![Race::new(&site, against(Driver::Ninja)).cold(runs).compare()]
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
    vec![
        Row::new("driver/lua-O0-g", "Lua `-O0 -g`, compile and link", 7, linked),
        Row::new("driver/two-archs", "the same for two Apple architectures", 3, two_archs),
    ]
}
