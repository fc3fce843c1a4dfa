//! What could change the depfile.

use super::{C, Case, Way};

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
    ] {
        let rest = &format!("int defined;\n#include {included}");
        Case { flags, header, rest, ..LIBRARY }.assert_resumed();
    }
}
