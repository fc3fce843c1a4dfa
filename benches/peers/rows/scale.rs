//! One tiny file, and inputs far larger than usual in one way each.

use std::fs;

use super::Row;
use crate::contender::Driver;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::corpus::Corpus::Generated;
use crate::race::Race;
use crate::site::Site;
use crate::table::Line;

/// One file that `shape` has written: empty caches, and then full ones.
fn one_file(flags: &'static str, shape: fn(&Site) -> String) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(Generated(1).with(flags));
        fs::write(site.path("f0.c"), shape(&site)).unwrap();
        let race =
            |other: Launcher| Race::new(&site, [Braid, other].map(|it| it.by(Driver::Command)));
        let cold = race(Launcher::None).cold(runs).compare();
        vec![cold, race(Ccache).warm(runs).compare()]
    }
}

fn many_folders(site: &Site) -> String {
    let folders = (0..5000).map(|number| format!("include/{number}"));
    folders.clone().for_each(|folder| fs::create_dir_all(site.path(&folder)).unwrap());
    let options: String = folders.map(|folder| format!("-I{folder}\n")).collect();
    fs::write(site.path("folders"), options).unwrap();
    "#include <stdio.h>\nint x;\n".into()
}

fn many_inputs(runs: usize) -> Vec<Line> {
    let site = Site::new(Generated(10_000).with(""));
    let mut race = Race::new(&site, [Braid.by(Driver::Command), Launcher::None.by(Driver::Ninja)]);
    vec![race.cold(runs).compare()]
}

pub fn rows() -> Vec<Row> {
    let both = |work| format!("{work}: empty cache, then cached");
    // Each warning is printed with its source line.
    let warnings = |_: &Site| format!("#warning {}\n", "x".repeat(2000)).repeat(12_500);
    let object = |_: &Site| "char big[200 << 20] = {1};\n".into();
    vec![
        Row::new("scale/tiny", both("one line"), 31, one_file("", |_| "int x;\n".into())),
        Row::new("scale/object", both("a 200 MB object"), 3, one_file("", object)),
        Row::new(
            "scale/folders",
            both("5,000 `-I` folders"),
            5,
            one_file("@folders", many_folders),
        ),
        Row::new("scale/warnings", both("50 MB of warnings"), 1, one_file("", warnings)),
        Row::new("scale/inputs", "10,000 files in one command, empty cache", 1, many_inputs),
    ]
}
