//! Hits beside the other caches.

use super::Row;
use crate::contender::Driver;
use crate::contender::Launcher::{Braid, Ccache, Sccache, Zccache};
use crate::corpus::Corpus::{LevelDb, Lua};
use crate::corpus::Project;
use crate::race::Race;
use crate::site::Site;
use crate::table::Line;

fn hit(project: Project) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(project.clone());
        let caches = [Braid, Ccache, Sccache, Zccache].map(|it| it.by(Driver::Command));
        // With gcc and `-g`, zccache's object is not the compiler's.
        let caches =
            caches.into_iter().take(if project.compiler.contains("clang") { 4 } else { 3 });
        vec![Race::new(&site, caches).warm(runs).compare()]
    }
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (corpus, file) in [(Lua, "lapi.c"), (LevelDb, "db/db_impl.cc")] {
        let ((name, title), project) = (corpus.names(), corpus.with("-g -Wall").only(file));
        for (compiler, project) in [("clang", project.clone()), ("gcc", project.by_gcc())] {
            let work = format!("{title}'s `{file}` as launcher, cached, {compiler} `-g -Wall`");
            rows.push(Row::new(format!("cache/{name}-{compiler}"), work, 101, hit(project)));
        }
    }
    rows
}
