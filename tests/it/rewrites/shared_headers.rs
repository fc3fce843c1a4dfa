//! Sources that open with the same header get what each would get from parsing it anew. These are
//! the headers whose meaning a precompiled header changes.

use super::eager;
use crate::support::{CLANGS, COMPILERS, Sandbox, cxx};

const OTHERS: [&str; 4] = ["a", "b", "c", "d"];

/// Writes `shared.h`, a `main` and four more sources that open with it.
fn write_program(sandbox: &Sandbox, extension: &str, header: &str, main: &str) {
    sandbox.write("shared.h", format!("#pragma once\n{header}\n"));
    sandbox.write(&format!("main.{extension}"), format!("#include \"shared.h\"\n{main}\n"));
    for name in OTHERS {
        let source = format!("#include \"shared.h\"\nint {name}(void) {{ return 0; }}\n");
        sandbox.write(&format!("{name}.{extension}"), source);
    }
}

/// Builds a C++ program with every compiler, and checks the status that it ends with.
#[track_caller]
fn assert_program_ends_with(status: i32, flags: &str, header: &str, main: &str) {
    for compiler in COMPILERS.map(cxx) {
        let sandbox = eager(&[]);
        write_program(&sandbox, "cc", header, main);
        sandbox.same(&format!("{compiler} -std=c++17 {flags} *.cc -o app"));
        assert_eq!(sandbox.sh("./app").status.code(), Some(status), "{compiler}");
    }
}

#[test]
fn initialisers_run_in_the_order_of_the_text() {
    let header = "inline int next() { static volatile int last; return last = last + 1; }
        namespace inner { inline int first = next(); }
        inline int second = next();
        struct Holder { static inline int third = next(); };
        inline int fourth = next();";
    let main = "int main() { return inner::first * 27 + second * 9 + Holder::third * 3 + fourth; }";
    assert_program_ends_with(58, "-O2", header, main);
}

#[test]
fn a_string_is_built_from_an_earlier_one_under_default_settings() {
    let header = r#"#include <map>
        #include <string>
        namespace paths { inline const std::string home = "/srv/a-folder-with-a-long-name"; }
        inline const std::string log_file = paths::home + "/log";"#;
    let main = "#include <cstdio>\nint main() { std::fputs(log_file.c_str(), stdout); }";
    let sandbox = Sandbox::new(&[]);
    write_program(&sandbox, "cc", header, main);
    sandbox.same("clang++-19 -std=c++17 -O2 *.cc -o app");
    assert_eq!(sandbox.sh("./app").output(), "/srv/a-folder-with-a-long-name/log");
}

#[test]
fn the_streams_are_ready_for_a_headers_global_after_any_number_of_edits() {
    let header = "#include <iostream>
        static struct Greeter { Greeter() { std::cout << \"edit \"; } } greeter;\n";
    let sandbox = Sandbox::new(&[("shared.h", header)]);
    for edit in 0..4 {
        let source = format!("#include \"shared.h\"\nint main() {{ std::cout << {edit}; }}\n");
        sandbox.write("main.cc", source);
        sandbox.same("clang++-19 -c main.cc");
        assert_eq!(sandbox.sh("clang++-19 main.o && ./a.out").output(), format!("edit {edit}"));
    }
}

#[test]
fn an_inline_definition_that_only_generated_code_names_is_emitted() {
    let header = r#"extern "C" void _exit(int);
        extern "C" inline void __cxa_pure_virtual() { _exit(9); }
        struct Base { Base(); virtual void act() = 0; };"#;
    let main = "void act_on(Base *it) { it->act(); }
        Base::Base() { act_on(this); }
        struct Derived : Base { void act() override {} };
        int main() { Derived made; }";
    for clang in CLANGS.map(cxx) {
        let sandbox = eager(&[]);
        write_program(&sandbox, "cc", header, main);
        sandbox.same(&format!("{clang} *.cc -o app"));
        assert_eq!(sandbox.sh("./app").status.code(), Some(9), "{clang}");
    }
}

#[test]
fn a_template_is_instantiated_with_what_the_source_declares_later() {
    let header = "template <class T> int pick(T) { return 1; }
        template <class T> int relay(T it) { return pick(it); }
        inline int ask() { return relay('c'); }";
    let main = "template <> int pick(char) { return 2; }\nint main() { return ask(); }";
    assert_program_ends_with(2, "-O0", header, main);
}

#[test]
fn a_headers_lambdas_types_and_paths_keep_their_names() {
    let header = "struct Unused { int field; };
        enum Level { low, high };
        namespace outer { struct Used { Level level; }; }
        using outer::Used;
        static auto twice = [](int n) { return 2 * n; };
        static inline const char *place() { return __FILE__; }";
    let main = "static auto thrice = [](int n) { return 3 * n; };
        int main() { return twice(thrice(Used{high}.level)) + !place(); }";
    for flags in ["-O0", "-g"] {
        assert_program_ends_with(6, flags, header, main);
    }
}

#[test]
fn a_warning_that_a_header_makes_an_error_fails_the_build() {
    for (compilers, header) in [
        (&CLANGS[..], "#pragma GCC diagnostic error \"-Wall\"\nclass Box { int spare; };"),
        (&COMPILERS[..], "#pragma GCC diagnostic error \"-Wunused-function\"\nstatic void f() {}"),
    ] {
        for compiler in compilers {
            let sandbox = eager(&[]);
            write_program(&sandbox, "cc", header, "int main() {}");
            let run = sandbox.same_failure(&format!("{} -c *.cc", cxx(compiler)));
            assert_eq!(run.errors().matches("error: ").count(), 5, "{}", run.errors());
        }
    }
}

#[test]
fn a_header_beside_the_sources_does_not_replace_a_librarys_own() {
    for compiler in COMPILERS {
        let sandbox = eager(&[
            ("vendor/config.h", "#define SIZE 3\n"),
            ("vendor/ring/ring.h", "#include \"config.h\"\ntypedef char Ring[SIZE];\n"),
            ("config.h", "#define SIZE 50\n"),
        ]);
        let main = "int main(void) { return sizeof(Ring); }";
        write_program(&sandbox, "c", "#include <ring/ring.h>", main);
        sandbox.same(&format!("{compiler} -O2 -MMD -isystem vendor -c *.c"));
        let status = sandbox.sh(&format!("{compiler} *.o && ./a.out")).status;
        assert_eq!(status.code(), Some(3), "{compiler}");
    }
}

#[test]
fn editing_many_sources_again_stores_no_headers_for_each() {
    let sandbox = Sandbox::new(&[]);
    let sizes = [1, 2, 3].map(|edit| {
        for name in OTHERS {
            sandbox.write(&format!("{name}.h"), format!("int {name}();\n"));
            let opening = format!("#include <iostream>\n#include <map>\n#include \"{name}.h\"");
            let source = format!("{opening}\nint {name}() {{ return {edit}; }}\n");
            sandbox.write(&format!("{name}.cc"), source);
        }
        sandbox.braid("clang++-19 -c *.cc").assert_success().assert_own();
        let entries = walkdir::WalkDir::new(sandbox.beside("cache")).into_iter();
        let found = entries.map(|entry| entry.unwrap().metadata().unwrap());
        found.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>()
    });
    assert!(sizes[2] < sizes[1] + 1_000_000, "the store grew to {sizes:?} bytes");
}
