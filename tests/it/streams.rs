//! Inputs that can be read only once, and outputs that are closed, full or very long.

use crate::support::{Run, Sandbox, quote};

const BOTH: [&str; 2] = ["clang-19", "gcc-12"];

/// Runs a line in which `$CC` is the bare compiler, then twice with Braid before it.
#[track_caller]
fn compare(oracle: fn(&Sandbox, &str) -> Run, sandbox: &Sandbox, cc: &str, line: &str) -> [Run; 2] {
    let oracle = oracle(sandbox, &line.replace("$CC", cc));
    [(); 2].map(|()| {
        let run = sandbox.trial(&line.replace("$CC", &format!("braid {cc}")));
        run.assert_same(&oracle);
        run
    })
}

#[track_caller]
fn assert_handed_over(sandbox: &Sandbox, cc: &str, line: &str) {
    for run in compare(Sandbox::oracle, sandbox, cc, line) {
        assert_eq!(run.report.handed_over.as_deref(), Some("input-is-a-stream"), "{cc}: {line}");
    }
}

#[test]
fn a_source_that_names_stdin_gets_it() {
    for cc in BOTH {
        let sandbox = Sandbox::new(&[
            ("data.s", ".incbin \"/dev/stdin\"\n"),
            ("inline.c", "__asm__(\".incbin \\\"/dev/stdin\\\"\");\n"),
            ("device.c", "#include \"/dev/stdin\"\nint b = a;\n"),
            ("descriptor.c", "#include \"/dev/fd/0\"\nint b = a;\n"),
            ("text", "enum { a = 1 };\n"),
        ]);
        for line in [
            "$CC -c data.s < text",
            "$CC -O2 -c inline.c < text",
            "cat text | $CC -c device.c",
            "cat text | $CC -O2 -c descriptor.c",
        ] {
            assert_handed_over(&sandbox, cc, line);
        }
    }
}

#[test]
fn stdin_that_nothing_names_is_left_unread() {
    for cc in BOTH {
        let sandbox = Sandbox::new(&[("a.c", "int a;\n")]);
        let line = "echo unread | { $CC -c a.c && cat; }";
        let [cold, warm] = compare(Sandbox::oracle, &sandbox, cc, line);
        cold.assert_all("ran");
        assert_eq!(warm.assert_all("cached").output(), "unread\n");
    }
}

#[test]
fn a_header_that_is_a_fifo_is_read_once() {
    // The split's backend would number these strings otherwise, so the plain job has to run.
    let source = "#include \"fifo.h\"\nint printf(const char *, ...);
        #define SAY(text) printf(text \"\\n\")\nint f(void) { SAY(\"a\"); SAY(\"b\"); return N; }\n";
    for cc in BOTH {
        let mut sandbox = Sandbox::new(&[("a.c", source)]);
        sandbox.set("BRAID_REWRITE", "always");
        sandbox.sh("mkfifo fifo.h").assert_success();
        // The limits only turn a hang into a failure.
        let writer = "timeout 30 sh -c 'echo \"#define N 7\" > fifo.h'";
        assert_handed_over(&sandbox, cc, &format!("{writer} & timeout -k 5 30 $CC -O2 -c a.c"));
    }
}

fn talkative() -> Sandbox {
    let long = "int a_name_that_takes_up_room_in_a_pipe;\n".repeat(9000);
    Sandbox::new(&[("a.c", "int a;\n"), ("warn.c", "#warning mind\n"), ("long.c", &long)])
}

#[test]
fn a_closed_stdout_fails_gcc_but_not_clang() {
    compare(Sandbox::oracle, &talkative(), "clang-19", "$CC -E a.c >&-");
    compare(Sandbox::failing_oracle, &talkative(), "gcc-12", "$CC -E a.c >&-");
}

#[test]
fn a_full_stdout_fails_a_command_that_writes_to_it() {
    let sandbox = talkative();
    for (cc, flags) in BOTH.into_iter().flat_map(|cc| [(cc, "-E a.c"), (cc, "-S long.c -o -")]) {
        let line = format!("{cc} {flags} > /dev/full");
        let oracle = sandbox.failing_oracle(&line);
        for _ in 0..2 {
            // clang's message is a crash report, which differs from run to run.
            let run = sandbox.trial(&format!("braid {line}"));
            assert!(run.errors().contains("No space left on device"), "{line}: {}", run.errors());
            assert_eq!(run.status, oracle.status, "{line}");
        }
    }
}

#[test]
fn a_closed_or_full_stream_that_nothing_is_written_to_is_harmless() {
    for cc in BOTH {
        for streams in [">&-", "2>&-", "<&-", "> /dev/full 2>&1"] {
            compare(Sandbox::oracle, &talkative(), cc, &format!("$CC -c a.c {streams}"));
        }
    }
}

#[test]
fn a_warning_that_cannot_be_printed_fails_clang_but_not_gcc() {
    let line = "$CC -c warn.c 2> /dev/full";
    compare(Sandbox::failing_oracle, &talkative(), "clang-19", line);
    compare(Sandbox::oracle, &talkative(), "gcc-12", line);
}

#[test]
fn a_reader_that_leaves_early_gives_the_compilers_status() {
    for cc in BOTH {
        for sources in ["long.c", "long.c a.c long.c"] {
            let pipeline = format!("$CC -E {sources} 2> /dev/null | head -1");
            let line = format!("bash -o pipefail -c {}", quote(&pipeline));
            compare(Sandbox::failing_oracle, &talkative(), cc, &line);
        }
    }
}

#[test]
fn long_output_is_not_held_in_memory() {
    const MEGABYTES: usize = 200;
    let (word, hundred) = ("w".repeat(10_000), "WORD ".repeat(100));
    let uses = "MEGABYTE\n".repeat(MEGABYTES);
    let source = format!("#define WORD {word}\n#define MEGABYTE {hundred}\n{uses}");
    let sandbox = Sandbox::new(&[("a.c", &source)]);
    // The writer is still alive while the last megabyte is unread.
    let line = format!(
        "sh -c 'echo $$ > ../pid; exec $CC -E a.c' | {{ head -c {}MB | cksum; \
         grep VmHWM /proc/$(cat ../pid)/status > ../peak; cksum; }}",
        MEGABYTES - 1
    );
    let oracle = sandbox.oracle(&line.replace("$CC", "clang-19"));
    sandbox.sh(&line.replace("$CC", "braid clang-19")).assert_same(&oracle).assert_own();
    let peak = sandbox.read("../peak");
    let kilobytes: usize = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kilobytes < MEGABYTES * 1000 * 3 / 4, "{peak}");
}
