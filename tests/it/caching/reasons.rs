//! What a miss says about itself.

use super::{BOTH, in_both_modes, observed};

const FILES: [(&str, &str); 2] =
    [("a.c", "#include <config.h>\nint a = VALUE;\n"), ("include/config.h", "#define VALUE 1\n")];

#[test]
fn edits_and_flags_are_named() {
    in_both_modes(BOTH, &FILES, |project| {
        let reason =
            |flags| project.build(&format!("$CC -Iinclude {flags} -S a.c")).reason().to_owned();
        assert_eq!(reason("-O2"), "first build");
        assert_eq!(reason("-O3"), "-O2 became -O3");
        assert_eq!(reason("-O3 -Wall"), "-Wall was added");
        project.write("include/config.h", "#define VALUE 2\n");
        assert_eq!(reason("-O3 -Wall"), "include/config.h changed");
        project.write("a.c", "int a;\n");
        assert_eq!(reason("-O3 -Wall"), "a.c changed");
    });
}

#[test]
fn new_and_lost_headers_are_named() {
    observed(BOTH, &[FILES[0], FILES[1], ("gen/other.h", "")], |project| {
        let reason = || project.build("$CC -Igen -Iinclude -S a.c").reason().to_owned();
        reason();
        project.write("gen/config.h", "#define VALUE 2\n");
        assert_eq!(reason(), "a new gen/config.h hides include/config.h");
        project.write("include/config.h", "#define VALUE 3\n");
        project.run("rm gen/config.h");
        assert_eq!(reason(), "gen/config.h is gone");
    });
}

#[test]
fn a_variable_is_named_but_its_value_is_stored_nowhere() {
    observed(super::GCC, &FILES, |project| {
        project.build("$CC -Iinclude -S a.c");
        project.set("CPATH", "hunter2");
        assert_eq!(project.build("$CC -Iinclude -S a.c").reason(), "$CPATH is now set");

        project.set("LANGUAGE", "swordfish");
        assert_eq!(project.build("$CC -Iinclude -S a.c").reason(), "$LANGUAGE is now set");
        assert_eq!(project.sh("grep -rl swordfish ../cache").status.code(), Some(1));
    });
}
