//! `--share-headers`: standard headers that files include anyway are precompiled first.

use super::{eager, gives_reason, outline, sharers};
use crate::support::{CLANGS, Run, Sandbox, cxx};

/// Three files that reach `<initializer_list>` and `<cstddef>` each in its own way.
fn project() -> Sandbox {
    eager(&[
        (
            "a.cc",
            "#include <cstddef>\n#include <initializer_list>\n#include <climits>\nint a() { return CHAR_BIT; }\n",
        ),
        (
            "b.h",
            "#ifndef B_H\n#define B_H\n#if defined(ON) || defined(OTHER)\n#include <cstddef>\n#endif\n#endif\n",
        ),
        (
            "b.cc",
            "namespace n { int b() { return 1; } }\n#include <initializer_list>\n#include \"b.h\"\n",
        ),
        (
            "main.cc",
            "#define MINE 9\n#include \"b.h\"\n#include <initializer_list>\n\
                     #ifdef CHAR_BIT\n#error it got a header that it does not include\n#endif\n\
                     int a(); namespace n { int b(); }\nint main() { return a() + n::b() - MINE; }\n",
        ),
    ])
}

fn build(sandbox: &Sandbox, more: &str) -> Run {
    let run =
        sandbox.braid(&format!("--share-headers clang++-19 -g -DON a.cc b.cc main.cc {more}"));
    run.assert_success();
    run
}

#[test]
fn the_program_works_and_the_depfiles_name_the_same_files() {
    for clang in CLANGS.map(cxx) {
        let (sandbox, line) = (project(), format!("{clang} -g -DON -MD -c a.cc b.cc main.cc"));
        let oracle = sandbox.oracle(&line);
        let run = sandbox.braid(&format!("--share-headers {line}"));
        assert_eq!(sharers(run.assert_like(&oracle)), 3);
        for depfile in ["a.d", "b.d", "main.d"] {
            let names = |run: &Run| {
                let text = String::from_utf8_lossy(&run.files[std::path::Path::new(depfile)].1);
                text.split_whitespace()
                    .map(str::to_owned)
                    .collect::<std::collections::BTreeSet<_>>()
            };
            assert_eq!(names(&run), names(&oracle));
        }
        sandbox.sh(&format!("{clang} a.o b.o main.o && ./a.out")).assert_success();
    }
}

#[test]
fn its_results_never_answer_a_lookup_without_the_option() {
    let sandbox = project();
    assert_eq!(sharers(&build(&sandbox, "-c")), 3);
    build(&sandbox, "-c").assert_all("cached");
    let run = sandbox.same("clang++-19 -g -DON a.cc b.cc main.cc -c");
    assert_eq!(outline(&run), "compile:ran compile:ran compile:ran");
}

#[test]
fn a_file_that_could_change_their_meaning_is_left_alone() {
    let includes = "#include <cstddef>\n#include <initializer_list>\n";
    let sources = [
        format!("#define _GLIBCXX_ASSERTIONS\n{includes}"),
        format!("#include \"macro.h\"\n{includes}"),
        format!("#pragma pack(8)\n{includes}#pragma pack()\n"),
        format!("_Pragma(\"GCC visibility push(default)\")\n{includes}"),
        format!("extern \"C++\" {{\n{includes}}}\n"),
        format!("#ifdef UNKNOWN\n{includes}#endif\n"),
        format!("#if 0\n{includes}#endif\n/*\n{includes}*/\n"),
        format!("#define HEADER \"macro.h\"\n#include HEADER\n{includes}"),
    ];
    let sandbox = project();
    sandbox.write("macro.h", "#undef _GNU_SOURCE\n#define _GNU_SOURCE\n");
    for (index, source) in sources.iter().enumerate() {
        sandbox.write("odd.cc", source);
        assert_eq!(sharers(&build(&sandbox, &format!("odd.cc -DCASE={index} -c"))), 3, "{source}");
    }
    sandbox.write("odd.cc", format!("#define private public\n{includes}"));
    assert!(gives_reason(&build(&sandbox, "odd.cc -c"), "the macro private"));
}
