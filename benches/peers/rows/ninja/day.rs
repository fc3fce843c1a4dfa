//! A working day on a project: each builder has a checkout and a cache of its own, and they take turns
//! at each step. A checkout is moved to one place while it is in use, since debug info holds its path.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Builder, Setup, digests, timed};
use crate::corpus::Corpus::{self, LevelDb, Libuv, Pkgconf};
use crate::race::median;
use crate::rows::Row;
use crate::site::{Site, braid, run};
use crate::table::{Line, duration};

/// The last is the peer.
const BUILDERS: [Builder; 4] =
    [Builder::Braid, Builder::Sharing, Builder::Launcher, Builder::Ccache];

/// Where a project is edited: each place is a file, and a text in it.
#[derive(Clone, Copy)]
struct Places {
    /// The start of a function's body, and a statement that can follow it with a number for `#`.
    body: (&'static str, &'static str, &'static str),
    /// A line of the header that most sources include, and some words of a comment in it.
    header: (&'static str, &'static str, &'static str),
}

fn places(corpus: Corpus) -> Places {
    match corpus {
        Libuv => Places {
            body: (
                "src/timer.c",
                "int uv_timer_stop(uv_timer_t* handle) {\n",
                "  if (handle->start_id == #) return 0;\n",
            ),
            header: ("include/uv.h", "#define UV_H\n", "for documentation"),
        },
        LevelDb => Places {
            body: (
                "table/table.cc",
                "void Table::ReadMeta(const Footer& footer) {\n",
                "  if (rep_->cache_id == #) return;\n",
            ),
            header: (
                "include/leveldb/export.h",
                "#define STORAGE_LEVELDB_INCLUDE_EXPORT_H_\n",
                "for names of contributors",
            ),
        },
        _ => Places {
            body: (
                "libpkgconf/tuple.c",
                "const char *key)\n{\n\tpkgconf_node_t *node;\n\tchar *res;\n",
                "\tif (list->length == #) return NULL;\n",
            ),
            header: (
                "libpkgconf/libpkgconf.h",
                "#define LIBPKGCONF__LIBPKGCONF_H\n",
                "Global include file",
            ),
        },
    }
}

struct Day {
    site: Site,
    setup: Setup,
    /// The checkout that is being worked on.
    checkout: &'static str,
    /// Each step, and each builder's time.
    steps: Vec<(&'static str, [Duration; 4])>,
    turns: usize,
}

impl Day {
    fn own(&self, builder: Builder) -> PathBuf {
        self.site.beside(&format!("{}-{}", self.checkout, builder as usize))
    }

    fn check_out(&mut self, checkout: &'static str) {
        self.checkout = checkout;
        BUILDERS.iter().for_each(|it| self.site.project.lay_out(&self.own(*it)));
        settle();
    }

    /// Runs `work` in the builder's checkout.
    fn enter<T>(&self, builder: Builder, work: impl FnOnce(PathBuf) -> T) -> T {
        let place = self.site.beside(self.checkout);
        fs::rename(self.own(builder), &place).unwrap();
        let result = work(place.clone());
        fs::rename(place, self.own(builder)).unwrap();
        result
    }

    fn replace(&self, file: &str, old: &str, new: &str) {
        for path in BUILDERS.map(|builder| self.own(builder).join(file)) {
            let text = fs::read_to_string(&path).unwrap();
            assert!(text.contains(old), "{file} has no `{old}`");
            fs::write(path, text.replacen(old, new, 1)).unwrap();
        }
    }

    /// Times `work` for each builder, and adds that to the step with this name.
    fn take_turns(&mut self, name: &'static str, work: impl Fn(&Self, Builder) -> Duration) {
        if self.steps.last().is_none_or(|last| last.0 != name) {
            self.steps.push((name, Default::default()));
        }
        self.turns += 1;
        for turn in 0..BUILDERS.len() {
            let at = (self.turns + turn) % BUILDERS.len();
            let time = work(self, BUILDERS[at]);
            self.steps.last_mut().unwrap().1[at] += time;
        }
    }

    fn configure(&self, builder: Builder, flags: &str) -> Duration {
        let mut command = self.setup.configure_with(&self.site, builder, flags);
        self.enter(builder, |place| timed(command.current_dir(place)).0)
    }

    fn ninja(&self, builder: Builder, args: &[&str], env: &[(&str, &str)]) -> Duration {
        let mut command = builder.ninja(&self.site, &[&["-Cbuild"], args].concat());
        self.enter(builder, |place| timed(command.current_dir(place).envs(env.to_vec())).0)
    }

    /// A step in which all build. By default, Braid must leave the compiler's bytes.
    fn build(&mut self, name: &'static str) {
        settle();
        self.take_turns(name, |day, builder| day.ninja(builder, &[], &[]));
        let made = |builder| digests(&self.own(builder).join("build"));
        let ours = made(Builder::Braid);
        if ours != made(Builder::Ccache) {
            // After a comment has changed, ccache keeps the old checksum in clang's debug info.
            self.ninja(Builder::Ccache, &["-t", "clean"], &[]);
            self.ninja(Builder::Ccache, &[], &[("CCACHE_RECACHE", "1")]);
        }
        assert!(ours.len() > 10 && ours.keys().eq(made(Builder::Sharing).keys()), "{name}");
        for other in [Builder::Launcher, Builder::Ccache] {
            assert!(ours == made(other), "{name}: the files of {} differ", other.name());
        }
    }

    /// How many sources Braid has served and how many it has not, since the last time of asking.
    fn served(&self, builder: Builder) -> (u64, u64) {
        let argv = [braid(), "cache", "stats", "--json", "--zero"];
        let stats: serde_json::Value =
            serde_json::from_slice(&run(&mut builder.command(&self.site, &argv))).unwrap();
        let count = |fate: &serde_json::Value| fate["count"].as_u64().unwrap();
        let all: u64 = stats["sources"].as_object().unwrap().values().map(count).sum();
        let served = count(&stats["sources"]["served"]);
        (served, all - served)
    }

    /// A step whose sources Braid must serve from its cache, but for a few that print warnings.
    fn build_cached(&mut self, name: &'static str) {
        let ours = [Builder::Braid, Builder::Launcher];
        ours.iter().for_each(|builder| _ = self.served(*builder));
        self.build(name);
        for (served, others) in ours.map(|builder| self.served(builder)) {
            assert!(
                served > 10 && others * 10 < served,
                "{name}: {served} were served, and {others} not"
            );
        }
    }
}

/// Caches distrust files that have only just been written.
fn settle() {
    std::thread::sleep(Duration::from_millis(1100));
}

fn replay(setup: Setup) -> Vec<(&'static str, [Duration; 4])> {
    let Places { body: (source, body, statement), header: (header, line, comment) } =
        places(setup.corpus);
    let mut day = Day { site: setup.site(), setup, checkout: "", steps: Vec::new(), turns: 0 };
    day.check_out("first");
    day.take_turns("configure", |day, builder| day.configure(builder, ""));
    day.build("a cold build");
    day.build("nothing to do");
    for edit in 1000..1010 {
        let added = body.to_owned() + &statement.replace('#', &edit.to_string());
        day.replace(source, body, &added);
        day.build("ten edits to one file");
    }
    day.replace(header, line, &format!("{line}int added_today(void);\n"));
    day.build("a declaration added to a common header");
    day.replace(header, comment, "in other words");
    day.build_cached("a comment in it reworded");
    BUILDERS.iter().for_each(|builder| _ = day.configure(*builder, "-DPROJECT_VERSION=2"));
    day.build_cached("a new version macro");
    let other = format!("{line}struct on_the_branch {{ int member; }};\n");
    day.replace(header, line, &other);
    day.build("a branch with another common header");
    day.replace(header, &other, line);
    day.build_cached("and back");
    BUILDERS.iter().for_each(|builder| _ = day.ninja(*builder, &["-t", "clean"], &[]));
    day.build_cached("a clean rebuild");
    day.check_out("second");
    day.take_turns("a second checkout", |day, builder| day.configure(builder, ""));
    day.build("a second checkout");
    day.steps
}

fn measure(setup: Setup) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let mut times = BTreeMap::<_, [Vec<Duration>; 4]>::new();
        for mut steps in (0..runs).map(|_| replay(setup)) {
            let total = [0, 1, 2, 3].map(|at| steps.iter().map(|step| step.1[at]).sum());
            steps.push(("the whole day", total));
            for (place, (name, each)) in steps.into_iter().enumerate() {
                let all = times.entry((place, name)).or_default();
                all.iter_mut().zip(each).for_each(|(all, time)| all.push(time));
            }
        }
        let line = |((_, name), all): (_, [Vec<Duration>; 4])| {
            let [ours @ .., peer] = all.map(|times| median(&times));
            Line {
                step: name,
                braid: ours.map(duration).join(", "),
                against: format!("{} {}", Builder::Ccache.name(), duration(peer)),
                result: ours.map(|it| format!("{:.2}x", peer.div_duration_f64(it))).join(", "),
            }
        };
        times.into_iter().map(line).collect()
    }
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for corpus in [Libuv, LevelDb, Pkgconf] {
        for (cc, compiler) in [("clang-19", "clang"), ("gcc-12", "gcc")] {
            for kind in ["Debug", "Release"] {
                let (setup, project) = (Setup { corpus, cc, kind }, corpus.names().0);
                let name = format!("{project}-{compiler}-{}", kind.to_lowercase());
                let work = format!("{project}, {compiler}, {kind}");
                rows.push(Row::new(format!("day/{name}"), work, 1, measure(setup)));
            }
        }
    }
    rows
}
