//! What users see of a build: dumps, progress, `explain`, `doctor` and the manual.

mod doctor;
mod dumps;
mod explain;
mod progress;
mod runs;

use crate::support::Sandbox;

fn project() -> Sandbox {
    Sandbox::new(&[
        ("a.h", "#define A 1\n"),
        ("a.c", "#include \"a.h\"\nint a(void) { return A; }\n"),
        ("b.c", "int a(void);\nint main(void) { return a() - 1; }\n"),
    ])
}

/// What a line that must succeed prints.
#[track_caller]
fn output(sandbox: &Sandbox, line: &str) -> String {
    sandbox.sh(line).assert_success().output()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
