//! Times contenders in turns, so that a drift in the machine's speed hits all alike.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::contender::{Contender, Entrant, Launcher};
use crate::corpus::Project;
use crate::report::{self, Expect};
use crate::site::{Site, run};
use crate::table::Line;

/// In what the contenders' outputs must agree.
#[derive(Clone, Copy)]
pub enum Agree {
    Bytes,
    /// A Mach-O debug map names temporaries, so only the code can be the same.
    MachOCode,
    /// With `--share-headers`, objects may differ.
    Names,
}

/// The first contender is the one that is compared with the others.
pub struct Race<'a> {
    site: &'a Site,
    pub entrants: Vec<Entrant<'a>>,
    pub agree: Agree,
    /// Each entrant's timed runs.
    pub times: Vec<Vec<Duration>>,
}

impl<'a> Race<'a> {
    pub fn new(site: &'a Site, contenders: impl IntoIterator<Item = Contender>) -> Self {
        let enter = |(number, contender)| Entrant::new(contender, number, site);
        let entrants: Vec<_> = contenders.into_iter().enumerate().map(enter).collect();
        Self { site, agree: Agree::Bytes, times: vec![Vec::new(); entrants.len()], entrants }
    }

    /// One untimed build by each entrant.
    pub fn warm_up(&self) {
        for entrant in &self.entrants {
            self.site.remove_outputs();
            run(&mut entrant.command(&entrant.argv));
        }
    }

    /// One timed and checked build by each entrant, after `prepare`.
    pub fn round(&mut self, expect: Expect, prepare: impl Fn(&Entrant)) {
        let mut order: Vec<_> = (0..self.entrants.len()).collect();
        if self.times[0].len() % 2 == 1 {
            order.reverse();
        }
        let mut first = None;
        for index in order {
            let entrant = &self.entrants[index];
            self.site.remove_outputs();
            prepare(entrant);
            let mut command = entrant.command(&entrant.argv);
            let began = Instant::now();
            let stdout = run(&mut command);
            self.times[index].push(began.elapsed());
            if entrant.contender.launcher == Launcher::Braid {
                report::check(&stdout, expect, self.site.project.sources.len());
            }
            let (name, outputs) = (&entrant.contender.name, self.outputs());
            let (other, theirs) = first.get_or_insert_with(|| (name, outputs.clone()));
            assert!(outputs.keys().eq(theirs.keys()), "{name} and {other} made different files");
            let differs = outputs.keys().find(|path| outputs[*path] != theirs[*path]);
            assert_eq!(differs, None, "an output differs between {name} and {other}");
        }
    }

    fn outputs(&self) -> BTreeMap<PathBuf, blake3::Hash> {
        let code = ["llvm-objdump", "--macho", "--arch=all", "--disassemble", Project::PROGRAM];
        let essence = |digest| match self.agree {
            Agree::Bytes => digest,
            Agree::Names => blake3::hash(b""),
            Agree::MachOCode => blake3::hash(&run(&mut self.site.command(&code))),
        };
        self.site.digests().into_iter().map(|(path, digest)| (path, essence(digest))).collect()
    }

    /// Rounds that each start with empty caches.
    pub fn cold(&mut self, runs: usize) -> &Self {
        self.cold_expecting(runs, Expect::All("ran"))
    }

    pub fn cold_expecting(&mut self, runs: usize, expect: Expect) -> &Self {
        for _ in 0..runs {
            self.round(expect, |entrant| drop(std::fs::remove_dir_all(&entrant.cache)));
        }
        self
    }

    /// Rounds with full caches.
    pub fn warm(&mut self, runs: usize) -> &Self {
        // Caches distrust files as fresh as this copy, and some take their shortest path only
        // from the second hit on.
        std::thread::sleep(Duration::from_millis(1100));
        self.warm_up();
        self.warm_up();
        (0..runs).for_each(|_| self.round(Expect::All("cached"), |_| ()));
        self
    }

    /// Compares the medians.
    pub fn compare(&self) -> Line {
        let names = self.entrants.iter().map(|entrant| entrant.contender.name.clone());
        let medians: Vec<_> = names.zip(self.times.iter().map(|times| median(times))).collect();
        Line::compare(medians[0].1, &medians[1..])
    }
}

pub fn median(times: &[Duration]) -> Duration {
    let mut times = times.to_vec();
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}
