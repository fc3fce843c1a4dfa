//! A long command line means what a short one does.

use crate::support::Sandbox;

const BOTH: [&str; 2] = ["clang-19", "gcc-12"];

/// Options that change nothing and take up about this many KiB.
fn padding(kib: usize) -> String {
    (0..kib * 8).map(|n| format!("-DPADDING_{n:0>117} ")).collect()
}

#[test]
fn an_empty_word_is_kept() {
    for compiler in BOTH {
        let sandbox = Sandbox::new(&[("a.c", "int a = ANSWER;\n")]);
        for kib in [1, 70] {
            sandbox.write("../padding", padding(kib));
            sandbox.same(&format!("{compiler} $(cat ../padding) -I '' -DANSWER=42 -c a.c"));
        }
    }
}

#[test]
fn the_driver_is_asked_about_the_processor_every_time() {
    for compiler in BOTH {
        let mut sandbox = Sandbox::new(&[("a.c", "int a;\n")]);
        // A warm driver is started for other reasons too.
        sandbox.set("BRAID_WARM", "0");
        for (kib, flag) in [(20, "-O1"), (1, "-march=native"), (20, "-march=native")] {
            sandbox.write("options", format!("{} {flag}\n", padding(kib)));
            let line = format!("{compiler} @options -c a.c");
            sandbox.same(&line);
            let (run, started) = sandbox.traced_trial(&format!("exec braid {line}"));
            run.assert_success().assert_all("cached");
            // The first two are the shell and Braid.
            assert_eq!(started.len() > 2, flag.contains("native"), "{compiler} {flag}, {kib} KiB");
        }
    }
}
