//! Build, change one thing about the compiler or its surroundings, build again.

use super::Hits::{Always, IfObserved};
use super::{BOTH, CLANG, GCC, in_both_modes, observed};

const FILES: [(&str, &str); 1] =
    [("a.c", "#ifndef VALUE\n#define VALUE 0\n#endif\nint f(int *p) { return *p ? VALUE : 9; }\n")];

#[test]
fn source_date_epoch_changes() {
    in_both_modes(BOTH, &[("a.c", "const char *a = __DATE__ __TIME__;\n")], |project| {
        project.set("SOURCE_DATE_EPOCH", "1000000");
        project.follows("$CC -c a.c", Always, |p| p.set("SOURCE_DATE_EPOCH", "2000000"));
    });
}

#[test]
fn cpath_is_set_and_changes() {
    let files = [
        ("a.c", "#include <stdbool.h>\nint a = true;\n"),
        ("one/stdbool.h", "#define true 5\n"),
        ("two/stdbool.h", "#define true 6\n"),
    ];
    in_both_modes(BOTH, &files, |project| {
        project.follows("$CC -c a.c", Always, |p| p.set("CPATH", "one"));
        project.follows("$CC -c a.c", Always, |p| p.set("CPATH", "two"));
    });
}

#[test]
fn the_sdk_its_settings_or_the_deployment_target_change() {
    let settings = |v| format!(r#"{{"Version": "{v}", "MaximumDeploymentTarget": "{v}.99"}}"#);
    let files = [
        ("a.c", "#include <sdk.h>\nint a = VALUE;\n"),
        ("one/usr/include/sdk.h", "#define VALUE 1\n"),
        ("two/usr/include/sdk.h", "#define VALUE 2\n"),
        ("two/SDKSettings.json", &*settings("13.0")),
    ];
    in_both_modes(CLANG, &files, |project| {
        let line = "$CC --target=arm64-apple-darwin -c a.c";
        let (one, two) = (project.path("one"), project.path("two"));
        project.set("SDKROOT", one);
        project.set("MACOSX_DEPLOYMENT_TARGET", "12.0");
        project.follows(line, Always, |p| p.set("SDKROOT", two));
        project.follows(line, Always, |p| p.set("MACOSX_DEPLOYMENT_TARGET", "12.3"));
        project.follows(line, Always, |p| p.write("two/SDKSettings.json", settings("14.0")));
    });
}

#[test]
fn override_options_are_set() {
    in_both_modes(CLANG, &FILES, |project| {
        let before = project.prime("$CC -c a.c", Always);
        project.set("CCC_OVERRIDE_OPTIONS", "#+-DVALUE=1");
        let oracle = project.oracle("$CC -c a.c");
        project.braid("$CC -c a.c").assert_same(&oracle);
        assert!(oracle.files != before.run.files);
    });
}

#[test]
fn the_locale_changes_the_quotes_in_a_warning() {
    in_both_modes(GCC, &[("a.c", "static int unused;\n")], |project| {
        project.set("LC_ALL", "C");
        project.follows("$CC -Wall -c a.c", Always, |p| p.set("LC_ALL", "C.UTF-8"));
    });
}

#[test]
fn a_variable_that_no_tool_reads_still_hits() {
    in_both_modes(BOTH, &FILES, |project| {
        project.prime("$CC -c a.c", Always);
        for name in ["BUILD_NUMBER", "TERM", "COLUMNS"] {
            project.set(name, "77");
        }
        project.build("$CC -c a.c").run.assert_all("cached");
    });
}

#[test]
fn a_configuration_file_beside_the_compiler_appears_and_changes() {
    in_both_modes(CLANG, &FILES, |project| {
        project.run("mkdir ../bin && cp $(realpath $(command -v $CC)) ../bin/clang");
        project.run("ln -s $(dirname $(realpath $(command -v $CC)))/../lib ../lib");
        for value in [1, 2] {
            let write = format!("echo -DVALUE={value} > ../bin/clang.cfg");
            project.follows("../bin/clang -c a.c", Always, |p| p.run(&write));
        }
    });
}

#[test]
fn the_link_to_the_compiler_is_pointed_at_another() {
    in_both_modes(CLANG, &FILES, |project| {
        let point = |at| format!("ln -sf $(command -v {at}) ../clang");
        project.run(&point("clang-19"));
        project.follows("../clang -c a.c", Always, |p| p.run(&point("clang-14")));
    });
}

#[test]
fn what_a_wrapper_script_runs_changes() {
    in_both_modes(BOTH, &FILES, |project| {
        project.script("cc", "exec ./inner \"$@\"");
        let objects = [1, 1, 2].map(|value| {
            project.script("inner", &format!("exec $CC -DVALUE={value} \"$@\""));
            let oracle = project.oracle("./cc -c a.c");
            let build = project.tidied(|| project.braid("./cc -c a.c"));
            build.run.assert_same(&oracle);
            build.made
        });
        assert!(objects[1] != objects[2]);
    });
}

#[test]
fn an_assembler_appears_earlier_on_the_path_and_is_a_script() {
    in_both_modes(GCC, &FILES, |project| {
        project.prime("$CC -Btools/ -c a.c", Always);
        project.script("tools/as", "exec /usr/bin/as --defsym mark=$MARK \"$@\"");
        project.set("MARK", "1");
        let first = project.build("$CC -Btools/ -c a.c");
        project.set("MARK", "2");
        project.build("$CC -Btools/ -c a.c").assert_unlike(&first);
    });
}

#[test]
fn a_sanitizer_or_coverage_list_changes() {
    in_both_modes(CLANG, &FILES, |project| {
        for flags in [
            "-fsanitize=address -fsanitize-ignorelist=list",
            "-fsanitize-coverage=func,trace-pc -fsanitize-coverage-ignorelist=list",
        ] {
            project.write("list", "fun:g\n");
            project.follows(&format!("$CC {flags} -c a.c"), Always, |p| p.write("list", "fun:f\n"));
        }
    });
}

#[test]
fn profile_data_changes() {
    let source = "int main(int n, char **v) { return n > 1 ? v[1][0] == 0 : 0; }\n";
    in_both_modes(BOTH, &[("a.c", source)], |project| {
        let (train, line) = match project.cc {
            "gcc-12" => ("./train", "$CC -O2 -fprofile-use -S a.c"),
            _ => (
                "LLVM_PROFILE_FILE=raw%m ./train; llvm-profdata-19 merge raw* -o data",
                "$CC -fprofile-use=data -S -emit-llvm a.c",
            ),
        };
        project.run("$CC -O2 -fprofile-generate -c a.c && $CC -fprofile-generate a.o -o train");
        project.run(train);
        let again =
            format!("for i in 1 2 3 4 5 6 7 8; do {}; done", train.replace("train", "train x"));
        project.follows(line, IfObserved, |p| p.run(&again));
    });
}

#[test]
fn a_plugin_changes() {
    let plugin = "#include <stdio.h>\nint plugin_is_GPL_compatible;\nint plugin_init(void) { return 0; }\n\
        __attribute__((constructor)) static void hello(void) { fprintf(stderr, \"%d\\n\", N); }\n";
    in_both_modes(BOTH, &[FILES[0], ("plugin.c", plugin)], |project| {
        let make = |n| format!("gcc-12 -shared -fPIC -DN={n} plugin.c -o plugin.so");
        project.run(&make(1));
        project.follows("$CC -fplugin=./plugin.so -c a.c", IfObserved, |p| p.run(&make(2)));
    });
}

#[test]
fn a_specs_file_changes() {
    let specs = |value| format!("*cpp:\n+ -DVALUE={value}\n");
    in_both_modes(GCC, &[FILES[0], ("my.specs", &specs(1))], |project| {
        project.follows("$CC -specs=my.specs -c a.c", Always, |p| p.write("my.specs", specs(2)));
    });
}

/// The driver turns `native` into a processor's name, which is then part of the compile's key.
#[test]
fn the_driver_is_asked_about_the_processor_every_time() {
    observed(BOTH, &FILES, |project| {
        let asks = |flags: &str| {
            project.prime(&format!("$CC {flags} -c a.c"), Always);
            let traced = format!("strace -f -e trace=execve braid $CC {flags} -c a.c && rm a.o");
            project.sh(&traced).assert_all("cached").errors().matches("execve(").count() > 1
        };
        assert!(!asks("-O0"), "a plain hit starts no process");
        assert!(asks("-mtune=native"));
        project.write("my.cfg", "-mtune=native\n");
        project.write("my.specs", "*self_spec:\n+ -mtune=native\n");
        assert!(asks(if project.cc == "gcc-12" { "-specs=my.specs" } else { "--config=./my.cfg" }));
    });
}
