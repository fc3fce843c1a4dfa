//! What could change the warnings and errors.

use super::{BOTH, C, CXX, Case, Way};

const EDITED: Case = Case { ways: &[Way::Edited], ..BOTH };

#[test]
fn messages_about_the_source_come_from_the_image() {
    let rest = "void use(int);\nvoid work(int spare) {\n  int n = 1;\n  if (n)\n    use(1);\n    use(2);\n}";
    Case { rest, ..BOTH }.assert_resumed();
    Case { rest, flags: "-Werror -fdiagnostics-color", fails: true, ..BOTH }.assert_resumed();
    Case { rest: "int *at = &declarde;", fails: true, ..EDITED }.assert_resumed();
}

#[test]
fn only_a_files_own_image_knows_its_chains_of_includes() {
    let header = "#include <stdio.h>\n#define SUM(a) (a + missing)\nstatic inline void take(int n) { (void)n; }";
    let rest = "void work(void) { take(); puts(); SUM(1); }\n#define SUM 3";
    let case = Case { header, rest, fails: true, ..EDITED };
    case.assert_resumed();
    Case { ways: &[Way::Shared], ..case }.assert_refused("a line of the shared opening");
}

#[test]
fn a_headers_unused_definitions_are_reported_at_the_end() {
    let header = "static int spare;\nstatic void idle(void) {}";
    Case { header, ..EDITED }.assert_resumed();
}

#[test]
fn a_template_of_the_library_reports_its_errors_from_the_image() {
    let rest = "void add(std::vector<int> &all) { all.push_back(\"a\", 2); }";
    let case = Case { header: "#include <vector>", rest, fails: true, ways: &[Way::Edited], ..CXX };
    case.assert_resumed();
}

#[test]
fn an_opening_that_draws_a_warning_is_not_saved() {
    let header = "static inline void take(int spare) {}";
    Case { header, ..BOTH }.assert_refused("something to say");
}

#[test]
fn a_warning_that_a_header_ignores_stays_ignored() {
    let ignoring = |warning: &str, text: &str| {
        format!("#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"{warning}\"\n{text}")
    };
    let old = Case { compilers: &["gcc-12"], ways: &[Way::Edited], ..CXX };
    let less = "template <class T> bool less(T a, int b) { return a < b; }";
    let header = &ignoring("-Wsign-compare", &format!("{less}\n#pragma GCC diagnostic pop"));
    let rest = "bool is = less(1u, 2);";
    Case { header, rest, ..old }.assert_refused("pragma may bear");
    Case { header, rest, compilers: &["gcc-16"], ..old }.assert_resumed();
    Case { header, rest: "void work(int spare) {}", ..old }.assert_resumed();

    let (header, rest) = (&ignoring("-Wunused-parameter", ""), "void work(int spare) {}");
    Case { header, ..C }.assert_resumed();
    Case { header, rest, languages: &["c"], ..old }.assert_refused("pragma may bear");
    Case { header, ..old }.assert_refused("leaves #pragma GCC diagnostic in force");

    let header = &ignoring("-Wnarrowing", "#pragma GCC diagnostic pop");
    Case { header, rest: "char narrow{300};", ..old }.assert_refused("pragma may bear");
}

#[test]
fn messages_that_an_image_would_change_come_from_the_plain_compile() {
    let failing = Case { fails: true, ..EDITED };
    Case { rest: "int most = INT_MAX;", ..failing }.assert_refused("where to add a header");
    Case { rest: "int a;\n#include \"absent.h\"", ..failing }
        .assert_refused("did not get to the end");
    let (header, rest) = ("#define SIZE_A 1\n#define SIZE_B 2", "int size = SIZE_C;");
    Case { header, rest, languages: &["cc"], ..failing }.assert_refused("suggests a macro");
    Case { header, rest, fails: true, ..C }.assert_resumed();

    let header = "extern \"C\" inline int old() { return 1; }";
    let rest = "#pragma redefine_extname old new_name\nint call() { return old(); }";
    Case { header, rest, ..CXX }.assert_refused("about a pragma");
    let (header, rest) = ("struct Tag;", "class Tag {};");
    Case { header, rest, flags: "-Wmismatched-tags", ..CXX }.assert_refused("not known to be safe");
}
