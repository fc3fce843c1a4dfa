//! Manifests in which the commands cost next to nothing, so that only the builder is timed.

use std::fmt::Write;
use std::fs;
use std::time::{Duration, SystemTime};

use super::{Builder, race, timed};
use crate::corpus::Corpus::Generated;
use crate::site::{Site, run};
use crate::table::Line;

pub fn touches(runs: usize) -> Vec<Line> {
    let site = Site::new(Generated(0).with(""));
    let edges = String::from_iter((0..2000).map(|n| format!("build out/{n}: touch\n")));
    fs::write(
        site.path("build.ninja"),
        format!("builddir = out\nrule touch\n  command = touch $out\n{edges}"),
    )
    .unwrap();
    vec![race(Builder::Ninja, runs, |builder| {
        let _ = fs::remove_dir_all(site.path("out"));
        let (time, printed) = timed(&mut builder.ninja(&site, &[]));
        assert!(printed.contains("[2000/2000]"));
        time
    })]
}

/// Lays out a finished build in CMake's manner, with 100 sources to a target. Running it would take
/// minutes, so the logs are written here, and ninja vouches for them by finding nothing to do.
fn finished_build(site: &Site, commands: usize) {
    const FLAGS: [&str; 3] = [
        "-DNDEBUG -DPROJECT_EXPORTS",
        "-I../include -I../third_party/include",
        "-O2 -g -Wall -fPIC",
    ];
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap();
    let later = (now + Duration::from_secs(3600)).as_nanos() as u64;
    let (mut deps, mut paths) = ([b"# ninjadeps\n", &4u32.to_ne_bytes()[..]].concat(), 0u32);
    let create = |path: &str| {
        let path = site.path("build").join(path);
        let create = || fs::write(&path, "");
        create()
            .or_else(|_| fs::create_dir_all(path.parent().unwrap()).and_then(|()| create()))
            .unwrap();
    };
    let mut add = |deps: &mut Vec<u8>, path: &str| {
        create(path);
        let padded = path.len().next_multiple_of(4);
        deps.extend((padded as u32 + 4).to_ne_bytes());
        deps.extend(path.bytes().chain([0; 3]).take(padded).chain((!paths).to_ne_bytes()));
        paths += 1;
        paths - 1
    };
    let headers = commands as u32 / 10;
    (0..headers)
        .for_each(|n| _ = add(&mut deps, &format!("../include/part{}/header{n}.h", n / 100)));
    let mut manifest =
        "rule cc\n  depfile = $DEP_FILE\n  deps = gcc\n  description = Building C object $out\n  \
        command = /usr/bin/cc $DEFINES $INCLUDES $FLAGS -MD -MT $out -MF $DEP_FILE -o $out -c $in\n"
            .to_owned();
    let (mut log, mut random) = ("# ninja log v7\n".to_owned(), fastrand::Rng::with_seed(1));
    for n in 0..commands {
        let (source, folder) = (
            format!("../src/part{}/file{n}.c", n / 100),
            format!("CMakeFiles/part{}.dir", n / 100),
        );
        let (object, [defines, includes, flags]) = (format!("{folder}/file{n}.c.o"), FLAGS);
        writeln!(
            manifest,
            "build {object}: cc {source}\n  DEFINES = {defines}\n  DEP_FILE = {object}.d\n  \
             FLAGS = {flags}\n  INCLUDES = {includes}\n  OBJECT_DIR = {folder}\n"
        )
        .unwrap();
        let command = format!(
            "/usr/bin/cc {} -MD -MT {object} -MF {object}.d -o {object} -c {source}",
            FLAGS.join(" ")
        );
        let hash = rapidhash::v1::rapidhash_v1(command.as_bytes());
        writeln!(log, "{n}\t{}\t{later}\t{object}\t{hash:x}", n + 1).unwrap();
        let (source, object) = (add(&mut deps, &source), add(&mut deps, &object));
        let record = [(1 << 31) | (4 * 44), object, later as u32, (later >> 32) as u32, source];
        deps.extend(
            record
                .into_iter()
                .chain((0..40).map(|_| random.u32(..headers)))
                .flat_map(u32::to_ne_bytes),
        );
    }
    for (name, bytes) in
        [("build.ninja", manifest.into()), (".ninja_log", log.into()), (".ninja_deps", deps)]
    {
        fs::write(site.path("build").join(name), bytes).unwrap();
    }
}

pub fn nothing(commands: usize) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(Generated(0).with(""));
        finished_build(&site, commands);
        let megabytes = |builder: Builder| {
            let time =
                ["/usr/bin/time", "--format=%M", "--output=../peak", &builder.program(), "-Cbuild"];
            run(&mut builder.command(&site, &time));
            fs::read_to_string(site.beside("peak")).unwrap().trim().parse::<f64>().unwrap() * 1024.0
                / 1e6
        };
        let (ours, theirs) = (megabytes(Builder::Braid), megabytes(Builder::Ninja));
        let memory =
            Line { against: format!("ninja {theirs:.0} MB"), ..Line::alone("peak", ours, "MB") };
        let time = race(Builder::Ninja, runs, |builder| {
            let (time, printed) = timed(&mut builder.ninja(&site, &["-Cbuild"]));
            assert!(printed.ends_with("no work to do.\n"), "{printed}");
            time
        });
        vec![time, memory]
    }
}
