//! A header is saved while a build runs. make will keep every object that is newer than the header,
//! so only the one that was being compiled at that moment may hold its old text.

use std::fs;
use std::process::Child;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};

use super::Project;
use crate::support::Run;

fn header(text: &str) -> String {
    format!("#include <stdio.h>\n#include <stdlib.h>\n#define TEXT \"{text}\"\n")
}

fn project(cc: &'static str, sources: usize) -> Project {
    let project = Project::new(cc, true, &[("shared.h", &header("the old text"))]);
    for n in 0..sources {
        project.write(&format!("{n}.c"), format!("#include \"shared.h\"\nchar v{n}[] = TEXT;\n"));
    }
    project
}

fn objects(project: &Project) -> usize {
    let names = fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().path());
    names.filter(|name| name.extension().is_some_and(|it| it == "o")).count()
}

/// Stops Braid when its first object appears, and saves the header. Returns how many there were.
fn save_after_the_first_object(project: &Project, braid: &mut Child) -> usize {
    while objects(project) == 0 {
        assert!(braid.try_wait().unwrap().is_none() || objects(project) > 0, "nothing was built");
    }
    let signal = |signal| kill_process(Pid::from_child(braid), signal).unwrap_or_default();
    signal(Signal::STOP);
    let made = objects(project);
    // The times of files come from a coarse clock.
    let tick = || std::thread::sleep(Duration::from_millis(20));
    tick();
    project.write("shared.h", header("the new text"));
    tick();
    signal(Signal::CONT);
    made
}

/// Builds until the header was saved with most objects still to come, and checks those.
#[track_caller]
fn build_and_save(project: &Project, flags: &str, sources: usize, prepare: impl Fn()) -> Run {
    for _ in 0..20 {
        project.write("shared.h", header("the old text"));
        prepare();
        project.run("rm -f *.o");
        let mut made = 0;
        let run = project.sh_while(&format!("exec braid -j1 $CC {flags} -c *.c"), |braid| {
            made = save_after_the_first_object(project, braid);
        });
        run.assert_success().assert_own();
        if made > sources / 2 {
            continue;
        }
        let newer = project.sh("find . -name '*.o' -newer shared.h -printf '%P\\n'").output();
        let stale = newer.lines().filter(|name| run.file(name).contains_str("the old text"));
        let stale: Vec<_> = stale.collect();
        assert!(stale.len() <= 1, "newer than the header, with its old text: {stale:?}");
        project.same(&format!("$CC {flags} -c *.c"));
        return run;
    }
    panic!("every build was nearly over before it could be stopped");
}

#[test]
fn objects_compiled_after_a_header_is_saved_hold_its_new_text() {
    for (cc, flags) in [("clang-19", "-O0"), ("clang-19", "-O2"), ("gcc-12", "-O2")] {
        let mut project = project(cc, 16);
        project.set("BRAID_REWRITE", "always");
        build_and_save(&project, flags, 16, || project.run("rm -rf ../cache"));
    }
}

#[test]
fn hits_restored_after_a_header_is_saved_do_not_pass_for_up_to_date() {
    for cc in super::BOTH {
        let project = project(cc, 60);
        let fill = || _ = project.braid("$CC -c *.c").assert_success();
        assert!(build_and_save(&project, "", 60, fill).count("cached") > 0);
    }
}
