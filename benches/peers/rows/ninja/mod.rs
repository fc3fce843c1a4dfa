//! `braid-ninja` beside ninja and ccache, on whole projects and on generated manifests.

mod day;
mod generated;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use self::generated::{nothing, touches};
use super::Row;
use crate::corpus::Corpus::{self, LevelDb, Libuv, Pkgconf};
use crate::corpus::Project;
use crate::race::median;
use crate::site::{Site, braid, run, tool};
use crate::table::Line;

#[derive(Clone, Copy, PartialEq)]
enum Builder {
    Braid,
    Ninja,
    Ccache,
    /// `braid-ninja` with `--share-headers`.
    Sharing,
    /// ninja, with Braid before the compiler.
    Launcher,
}

impl Builder {
    fn name(self) -> &'static str {
        ["braid-ninja", "ninja", "ninja + ccache", "--share-headers", "ninja + braid"]
            [self as usize]
    }

    fn program(self) -> String {
        match self {
            Self::Braid | Self::Sharing => format!("{}-ninja", braid()),
            _ => tool("ninja"),
        }
    }

    fn launcher(self) -> String {
        match self {
            Self::Ccache => tool("ccache"),
            Self::Launcher => braid().into(),
            _ => String::new(),
        }
    }

    fn cache(self, site: &Site) -> PathBuf {
        site.beside(&format!("cache{}", self as usize))
    }

    fn command(self, site: &Site, argv: &[&str]) -> Command {
        let mut command = site.command(argv);
        command.env("BRAID_CACHE_DIR", self.cache(site)).env("CCACHE_DIR", self.cache(site));
        command.envs((self == Self::Sharing).then_some(("BRAID_SHARE_HEADERS", "1")));
        command
    }

    fn ninja(self, site: &Site, args: &[&str]) -> Command {
        self.command(site, &[&[&*self.program(), "-j2"], args].concat())
    }
}

fn timed(command: &mut Command) -> (Duration, String) {
    let began = Instant::now();
    let stdout = run(command);
    (began.elapsed(), String::from_utf8_lossy(&stdout).into_owned())
}

/// Has Braid and `peer` take turns at `measure`.
fn race(peer: Builder, runs: usize, mut measure: impl FnMut(Builder) -> Duration) -> Line {
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..runs {
        for index in [round % 2, 1 - round % 2] {
            times[index].push(measure([Builder::Braid, peer][index]));
        }
    }
    Line::compare(median(&times[0]), &[(peer.name().into(), median(&times[1]))])
}

/// A CMake or Meson project's libraries, with one compiler and build type.
#[derive(Clone, Copy)]
struct Setup {
    corpus: Corpus,
    cc: &'static str,
    kind: &'static str,
}

impl Setup {
    fn site(self) -> Site {
        Site::new(Project { sources: Vec::new(), ..self.corpus.with("") })
    }

    fn configure(self, site: &Site, builder: Builder) -> Command {
        self.configure_with(site, builder, "")
    }

    /// With further `flags` for the compiler, the folder must have been configured before.
    fn configure_with(self, site: &Site, builder: Builder, flags: &str) -> Command {
        let (Self { cc, kind, .. }, launcher) = (self, builder.launcher());
        if let Pkgconf = self.corpus {
            let line = match flags {
                "" => {
                    format!("meson setup build -Dtests=false --buildtype={}", kind.to_lowercase())
                }
                _ => format!(
                    "meson configure build -Dc_args={flags} && meson setup --reconfigure build"
                ),
            };
            let mut meson = builder.command(site, &["sh", "-c", &line]);
            meson.env("NINJA", builder.program()).env("CC", format!("{launcher} {cc}"));
            return meson;
        }
        let (cxx, program) =
            (cc.replace("clang", "clang++").replace("gcc", "g++"), builder.program());
        // LevelDB has `-Werror`, and a variable that only its assertions read.
        let flags = format!("-Wall -Wno-unused-but-set-variable {flags}");
        let settings = format!(
            "CMAKE_MAKE_PROGRAM={program}|CMAKE_BUILD_TYPE={kind}|CMAKE_C_COMPILER={cc}|\
             CMAKE_CXX_COMPILER={cxx}|CMAKE_C_FLAGS={flags}|CMAKE_CXX_FLAGS={flags}|\
             CMAKE_C_COMPILER_LAUNCHER={launcher}|CMAKE_CXX_COMPILER_LAUNCHER={launcher}|\
             BUILD_TESTING=OFF|ENABLE_CLANG_TIDY=OFF|LEVELDB_BUILD_TESTS=OFF|\
             LEVELDB_BUILD_BENCHMARKS=OFF"
        );
        let mut cmake = builder.command(site, &["cmake", "-S.", "-Bbuild", "-GNinja"]);
        cmake.args(settings.split('|').map(|setting| format!("-D{setting}")));
        cmake
    }

    /// A site where each of the two has a configured folder, which is `build` while it is in use.
    fn prepare(self, peer: Builder) -> Site {
        let site = self.site();
        for builder in [Builder::Braid, peer] {
            run(&mut self.configure(&site, builder));
            fs::rename(site.path("build"), site.beside(builder.name())).unwrap();
        }
        // Caches distrust files as fresh as this copy.
        std::thread::sleep(Duration::from_millis(1100));
        site
    }
}

/// The objects and libraries in a build folder.
fn digests(folder: &Path) -> BTreeMap<PathBuf, blake3::Hash> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let is_output =
        |path: &PathBuf| ["o", "a", "so"].iter().any(|end| path.extension() == Some(end.as_ref()));
    let digest = |path: PathBuf| {
        (path.strip_prefix(folder).unwrap().to_owned(), blake3::hash(&fs::read(&path).unwrap()))
    };
    files.filter(is_output).map(digest).collect()
}

/// Times a build, which must leave the same objects and libraries as every other in `made`.
/// `outcome` is what must come of each of Braid's compiles, archives and links.
fn build(
    site: &Site,
    builder: Builder,
    outcome: Option<&str>,
    made: &mut BTreeMap<PathBuf, blake3::Hash>,
) -> Duration {
    fs::rename(site.beside(builder.name()), site.path("build")).unwrap();
    let mut command = builder.ninja(site, &["-Cbuild"]);
    let (time, _) = timed(command.env("BRAID_REPORT", site.beside("report")));
    if let (Builder::Braid, Some(outcome)) = (builder, outcome) {
        let report: serde_json::Value =
            serde_json::from_slice(&fs::read(site.beside("report")).unwrap()).unwrap();
        let jobs = report["jobs"].as_array().unwrap().iter();
        let own: Vec<_> = jobs.filter(|job| job["action"] != "command").collect();
        // Two targets may ask for the same object, so a cold build can have hits.
        let right = own.iter().filter(|job| job["outcome"] == outcome).count();
        assert!(right > 10 && (right == own.len() || outcome == "ran"), "{right} are {outcome}");
    }
    for (path, digest) in digests(&site.path("build")) {
        assert_eq!(*made.entry(path.clone()).or_insert(digest), digest, "{path:?} differs");
    }
    fs::rename(site.path("build"), site.beside(builder.name())).unwrap();
    time
}

fn clean(site: &Site, builder: Builder) {
    run(builder.ninja(site, &["-C"]).arg(site.beside(builder.name())).args(["-t", "clean"]));
}

fn cold(setup: Setup) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let (site, mut made) = (setup.prepare(Builder::Ninja), BTreeMap::new());
        vec![race(Builder::Ninja, runs, |builder| {
            clean(&site, builder);
            let _ = fs::remove_dir_all(builder.cache(&site));
            build(&site, builder, Some("ran"), &mut made)
        })]
    }
}

/// After `-t clean`, and then after `header` has been changed, built with, and changed back.
fn cached(setup: Setup, header: Option<&'static str>) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let (site, mut made) = (setup.prepare(Builder::Ccache), BTreeMap::new());
        let mut rebuild = |builder, outcome| {
            clean(&site, builder);
            build(&site, builder, outcome, &mut made)
        };
        [Builder::Braid, Builder::Ccache]
            .repeat(2)
            .into_iter()
            .for_each(|it| _ = rebuild(it, None));
        let mut lines = vec![race(Builder::Ccache, runs, |it| rebuild(it, Some("cached")))];
        let Some(header) = header.map(|header| site.path(header)) else { return lines };
        let original = fs::read_to_string(&header).unwrap();
        let switch = |text: &str| {
            fs::write(&header, text).unwrap();
            std::thread::sleep(Duration::from_millis(1100));
        };
        lines.push(race(Builder::Ccache, runs.min(3), |builder| {
            switch(&format!("typedef int on_the_branch;\n{original}"));
            build(&site, builder, None, &mut BTreeMap::new());
            switch(&original);
            build(&site, builder, Some("cached"), &mut made)
        }));
        lines
    }
}

/// A project with a precompiled header of its own, after every file has been checked out anew.
fn own_header(runs: usize) -> Vec<Line> {
    let setup = Setup { corpus: LevelDb, cc: "clang-19", kind: "Debug" };
    let (site, mut made) = (setup.site(), BTreeMap::new());
    let header =
        "target_precompile_headers(leveldb PRIVATE <map> <string> <vector> db/dbformat.h)\n";
    site.insert("CMakeLists.txt", "add_library(leveldb \"\")\n", header);
    let builders = [Builder::Braid, Builder::Ccache];
    for builder in builders {
        run(&mut setup.configure_with(&site, builder, "-Xclang -fno-pch-timestamp"));
        fs::rename(site.path("build"), site.beside(builder.name())).unwrap();
    }
    // What ccache's manual asks of such a project.
    let settings = "sloppiness = pch_defines,time_macros,include_file_mtime,include_file_ctime";
    fs::create_dir_all(Builder::Ccache.cache(&site)).unwrap();
    fs::write(Builder::Ccache.cache(&site).join("ccache.conf"), settings).unwrap();
    let mut check_out = |builder, outcome| {
        let sources = ["find", "-name", "*.h", "-exec", "touch", "{}", "+", "-o", "-name", "*.cc"];
        run(site.command(&sources).args(["-exec", "touch", "{}", "+"]));
        std::thread::sleep(Duration::from_millis(1100));
        clean(&site, builder);
        build(&site, builder, outcome, &mut made)
    };
    builders.into_iter().for_each(|builder| _ = check_out(builder, None));
    vec![race(Builder::Ccache, runs, |builder| check_out(builder, Some("cached")))]
}

fn configure(runs: usize) -> Vec<Line> {
    let setup = Setup { corpus: LevelDb, cc: "gcc-12", kind: "Debug" };
    let site = setup.site();
    vec![race(Builder::Ninja, runs, |builder| {
        let _ = fs::remove_dir_all(site.path("build"));
        timed(&mut setup.configure(&site, builder)).0
    })]
}

pub fn rows() -> Vec<Row> {
    let mut rows = day::rows();
    for (cc, compiler) in [("clang-19", "clang"), ("gcc-12", "gcc")] {
        let [c, cxx] = [Libuv, LevelDb].map(|corpus| Setup { corpus, cc, kind: "Debug" });
        let release = Setup { kind: "Release", ..cxx };
        let name = |what: &str| format!("ninja/{what}-{compiler}");
        let work = |project: &str, state: &str| format!("{project} by CMake, {compiler}, {state}");
        let both = "Debug: cached after `-t clean`, then a branch switched back";
        rows.extend([
            Row::new(
                name("cached-c"),
                work("libuv", both),
                5,
                cached(c, Some("include/uv/version.h")),
            ),
            Row::new(
                name("cached-c++"),
                work("LevelDB", "Debug: cached after `-t clean`"),
                5,
                cached(cxx, None),
            ),
            Row::new(name("cold-c"), work("libuv", "Debug: empty cache"), 3, cold(c)),
            Row::new(name("cold-c++-debug"), work("LevelDB", "Debug: empty cache"), 1, cold(cxx)),
            Row::new(
                name("cold-c++-release"),
                work("LevelDB", "Release: empty cache"),
                1,
                cold(release),
            ),
        ]);
    }
    rows.extend([
        Row::new(
            "ninja/nothing-20k",
            "nothing to do, 20,000 commands of 40 headers",
            11,
            nothing(20_000),
        ),
        Row::new("ninja/nothing-200k", "nothing to do, 200,000 such commands", 3, nothing(200_000)),
        Row::new(
            "ninja/own-pch",
            "LevelDB with a precompiled header, clang, Debug: cached after a checkout",
            3,
            own_header,
        ),
        Row::new("ninja/touch", "2,000 commands that only `touch`", 5, touches),
        Row::new("ninja/configure", "CMake's configure step for LevelDB", 5, configure),
    ]);
    rows
}
