//! What could change the depfile.

use super::{C, Case, GCCS, OPENING, UNMOVED, Way, sharing};

const GUARDED: &str = "#ifndef GUARDED\n#define GUARDED\n#include <stddef.h>\n#endif\n";
const LIBRARY: Case = Case {
    files: &[
        ("lib/guarded.h", GUARDED),
        ("lib/beside.h", "#include \"guarded.h\"\n"),
        ("lib/a header with $ and # in a name that is long enough to fill a line.h", ""),
        ("system/vendor.h", "#include <guarded.h>\n"),
    ],
    ways: &[Way::Shared],
    ..C
};

#[test]
fn every_kind_of_rule_is_laid_out_as_gcc_would() {
    let header = "#include <stdio.h>\n#include <guarded.h>";
    let rest = "#include <stdlib.h>\n#include <stdio.h>\n#include \"guarded.h\"\nint defined;
        #include \"lib/a header with $ and # in a name that is long enough to fill a line.h\"";
    let long = "a-target-with-a-name-that-is-long-enough-to-push-the-source-to-another-line";
    for flags in ["-MP", "-MMD -MP -MQ 'a $b'", &format!("-MF other.d -MT x -MT {long}")] {
        Case { header, rest, flags: &format!("-Ilib {flags}"), ..LIBRARY }.assert_resumed();
    }
}

#[test]
fn a_header_is_listed_once_for_each_way_in_which_it_is_found() {
    for (flags, header, included) in [
        ("-Ilib", "#include <guarded.h>", "<beside.h>"),
        ("-Ilib", "#include <beside.h>", "<guarded.h>"),
        ("-Ilib", "#include <beside.h>", "\"lib/guarded.h\""),
        ("-Ilib", "#include <guarded.h>\n#define NAME \"lib/guarded.h\"", "NAME"),
        ("-iquote lib -I. -Ilib", "#include <guarded.h>", "\"guarded.h\""),
        ("-Ilib -isystem system -MMD", "#include <vendor.h>", "<guarded.h>"),
        ("-Ilib -MMD", "#include <stddef.h>", "<guarded.h>"),
    ] {
        let rest = &format!("int defined;\n#include {included}");
        Case { flags, header, rest, ..LIBRARY }.assert_resumed();
    }
}

/// Headers that find each other in every way, each guarded, read once or read every time.
#[test]
fn a_random_tree_of_headers_is_read_and_listed_as_in_the_plain_compile() {
    const NAMES: [&str; 4] = ["w.h", "x.h", "y.h", "z.h"];
    const SEARCHES: [&str; 4] = [
        "-Ia -Ib -I. -MD",
        "-iquote b -Ia -Ib -I. -MMD",
        "-I./a -isystem b -I. -MD -MP",
        "-isystem a -isystem b -I. -MMD",
    ];
    let mut resumed = 0;
    for seed in 0..8 {
        let (mut random, sandbox) =
            (fastrand::Rng::with_seed(seed), sharing(&[("src/opening.h", UNMOVED)]));
        let forms = ["<@>", "<@>", "<b/@>", "\"@\"", "\"@\"", "\"./@\"", "\"../a/@\"", "\"b/@\""];
        let mut includes = |names: &[&str]| {
            let mut one = || {
                let (form, name) = (random.choice(forms)?, random.choice(names)?);
                Some(format!("#include {}\n", form.replace('@', name)))
            };
            [one(), one()].into_iter().flatten().collect::<String>()
        };
        for (place, folder) in ["a", "b", "src"].into_iter().enumerate() {
            for (at, name) in NAMES.into_iter().enumerate() {
                let body =
                    format!("{}int NAMED({folder}, __COUNTER__);\n", includes(&NAMES[at + 1..]));
                let text = match (seed as usize + place + at) % 3 {
                    0 => format!("#ifndef {folder}{at}\n#define {folder}{at}\n{body}#endif\n"),
                    1 => format!("#pragma once\n{body}"),
                    _ => body,
                };
                sandbox.write(&format!("{folder}/{name}"), text);
            }
        }
        let (gcc, search) = (GCCS[seed as usize / 4], SEARCHES[seed as usize % 4]);
        let opening = OPENING.to_owned() + &includes(&NAMES);
        for source in 0..5 {
            let rest = if source < 2 { String::new() } else { includes(&NAMES) };
            sandbox.write(&format!("src/{source}.c"), format!("{opening}int own;\n{rest}"));
            let naming = "-D'JOIN(a,b)=a##_##b' -D'NAMED(a,b)=JOIN(a,b)'";
            let run = sandbox.same(&format!("{gcc} -g {naming} {search} -c src/{source}.c"));
            resumed += run.report.jobs.iter().filter(|job| job.resumed).count();
        }
    }
    assert_eq!(resumed, 8 * 3);
}
