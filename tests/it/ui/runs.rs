//! The report and the trace of a whole run of make.

use serde_json::Value;

use super::{output, project};
use crate::support::Sandbox;

const SOURCES: usize = 12;

/// Half of its sources are compiled by a second make, behind a row of scripts.
fn two_makefiles() -> Sandbox {
    let mut sandbox = project();
    let objects = |folder: &str| {
        let names = (0..SOURCES / 2).map(|number| {
            sandbox.write(&format!("{folder}f{number}.c"), format!("int f{number};\n"));
            format!("f{number}.o ")
        });
        names.collect::<String>()
    };
    let top = format!("all: {}\n\t$(CC) --version\n\t$(MAKE) -C sub\n", objects(""));
    sandbox.write("Makefile", format!("export CC = braid clang-19\n{top}"));
    let rule = "%.o: %.c\n\t../pass ../pass ../pass $(CC) -c $<; true\n";
    sandbox.write("sub/Makefile", format!("all: {}\n{rule}", objects("sub/")));
    sandbox.script("pass", "\"$@\"; true");
    sandbox.set("BRAID_TRACE", sandbox.beside("trace.json"));
    sandbox
}

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.beside(name)).unwrap()).unwrap()
}

#[test]
fn the_report_has_every_job_of_the_last_run() {
    let sandbox = two_makefiles();
    let run = sandbox.sh("make -j4 && rm *.o sub/*.o && make -j4");
    assert_eq!(run.assert_success().assert_all("cached").report.jobs.len(), SOURCES);
    let report = json(&sandbox, "report.json");
    assert_eq!(report["version"], 1);
    assert_eq!(report["run"]["commands"], SOURCES + 1);
    assert_eq!(report["run"]["handed_over"]["query"], 1);
    let (first, last) = (&report["jobs"][0], &report["jobs"][SOURCES - 1]);
    assert!(last["folder"].as_str().unwrap().ends_with("/sub") && last["command"] == SOURCES);
    assert!(first["start"].as_f64() < last["start"].as_f64());

    let alone = sandbox.sh("rm *.o && make && braid clang-19 -c a.c");
    assert_eq!(alone.assert_own().report.jobs.len(), 1);
}

#[test]
fn the_trace_has_every_job_and_none_overlap_on_a_lane() {
    let sandbox = two_makefiles();
    output(&sandbox, "make -j4");
    let trace = json(&sandbox, "trace.json");
    let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X");
    let numbers = |event: &Value| ["tid", "ts", "dur"].map(|key| event[key].as_u64().unwrap());
    let mut slices: Vec<_> = slices.map(numbers).collect();
    slices.sort();
    assert_eq!(slices.len(), SOURCES);
    assert!(slices.iter().all(|[lane, ..]| *lane < SOURCES as u64), "{slices:?}");
    for pair in slices.windows(2).filter(|pair| pair[0][0] == pair[1][0]) {
        assert!(pair[0][1] + pair[0][2] <= pair[1][1], "{pair:?}");
    }
}

#[test]
fn a_command_touches_only_the_end_of_a_long_report() {
    let sandbox = project();
    let lengthen = r#"sed -i "s/\"jobs\":\[/&$$(printf %100000s)/" $$BRAID_REPORT"#;
    let strace = "strace -qq -o log -P $$BRAID_REPORT -e trace=read,pread64,write,pwrite64";
    let compile = "braid clang-19 -c a.c";
    sandbox.write("Makefile", format!("all:\n\t{compile}\n\t{lengthen}\n\t{strace} {compile}\n"));
    assert_eq!(sandbox.sh("make").assert_success().report.jobs.len(), 2);
    let log = sandbox.read("log");
    let bytes = log.lines().map(|line| line.rsplit_once("= ").unwrap().1.parse::<usize>().unwrap());
    assert!((1..70_000).contains(&bytes.sum::<usize>()), "{log}");
}
