//! Build, change what the loader or libc would find for a tool, build again.

use super::Hits::IfObserved;
use super::Project;

/// Makes the assembler define a symbol, whose value comes from the library.
const WRAPPER: &str = r#"
    #include <stdio.h>
    #include <unistd.h>
    int outer(void);
    int main(int argc, char **argv) {
      char symbol[32];
      sprintf(symbol, "--defsym=mark=%d", outer());
      char *words[99] = {"as", symbol};
      for (int i = 1; i < argc; i++) words[i + 1] = argv[i];
      return execv("/usr/bin/as", words);
    }"#;
const LINE: &str = "$CC -B../bin/ -c a.s";

/// `../bin/as` needs `libouter.so.1`, which needs `libmark.so.1`. Both are in `../late`.
fn project(link_flags: &str) -> Project {
    let files = [
        ("a.s", "nop\n"),
        ("as.c", WRAPPER),
        ("outer.c", "int mark(void); int outer(void) { return mark(); }"),
        ("mark.c", "int mark(void) { return N; }"),
    ];
    let project = Project::new("gcc-12", true, &files);
    install(&project, "late", 1);
    project.run("$CC -shared outer.c ../late/libmark.so.1 -Wl,-soname,libouter.so.1 -o ../late/libouter.so.1");
    project.run(&format!(
        "mkdir ../bin && $CC as.c ../late/libouter.so.1 -Wl,-rpath-link,../late {link_flags} -o ../bin/as"
    ));
    project
}

fn install(project: &Project, folder: &str, mark: u32) {
    project.run(&format!(
        "mkdir -p ../{folder} && $CC -shared -DN={mark} mark.c -Wl,-soname,libmark.so.1 -o ../{folder}/libmark.so.1"
    ));
}

/// Each of these folders hides the one before it.
fn follows_into(project: &mut Project, folders: &[&str]) {
    for (mark, folder) in (2..).zip(folders) {
        project.follows(LINE, IfObserved, |p| install(p, folder, mark));
    }
}

const FOLDERS: &[&str] = if cfg!(target_arch = "x86_64") {
    &["late/glibc-hwcaps/x86-64-v2", "early", "early/glibc-hwcaps/x86-64-v2"]
} else {
    &["early"]
};

#[test]
fn a_library_appears_earlier_on_a_runpath() {
    let flags = "-Wl,--no-as-needed,--enable-new-dtags,-rpath,'$ORIGIN/../early:${ORIGIN}/../late/' ../late/libmark.so.1";
    follows_into(&mut project(flags), FOLDERS);
}

#[test]
fn a_library_appears_earlier_on_an_inherited_rpath() {
    let flags = "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/../early:$ORIGIN/../late'";
    follows_into(&mut project(flags), FOLDERS);
}

#[test]
fn a_library_appears_earlier_on_the_library_path() {
    let mut project = project("");
    project.set("LD_LIBRARY_PATH", ":../early:../late");
    follows_into(&mut project, &[FOLDERS, &["project"]].concat());
}

#[test]
fn a_library_that_was_passed_over_is_replaced_by_one_that_fits() {
    let mut project = project("");
    project.set("LD_LIBRARY_PATH", "../early:../late");
    install(&project, "early", 2);
    // Byte 4 says whether an ELF file has 32 or 64 bits.
    project.run(r"printf '\1' | dd of=../early/libmark.so.1 bs=1 seek=4 conv=notrunc");
    project.follows(LINE, IfObserved, |p| install(p, "early", 2));
}

#[test]
fn a_library_that_hides_nothing_still_hits() {
    let mut project = project("");
    project.set("LD_LIBRARY_PATH", "../early:../late");
    project.prime(LINE, IfObserved);
    install(&project, "unsearched", 2);
    project.run("mkdir ../early && cp ../late/libmark.so.1 ../early/libother.so.1");
    project.build(LINE).run.assert_all("cached");
}

#[test]
fn the_systems_lists_of_libraries_change() {
    let project = project("");
    project.run("mkdir ../etc");
    // Each command sees `../etc` as `/etc`.
    let inside = "bwrap --dev-bind / / --bind ../etc /etc";
    let list = |folders: &str| {
        project.run(&format!(
            "realpath {folders} >../folders && /sbin/ldconfig -X -f ../folders -C ../etc/ld.so.cache"
        ));
    };
    let build = |outcome| {
        let oracle = project.oracle(&format!("{inside} {LINE}"));
        let run = project.oracle(&format!("{inside} braid {LINE}"));
        run.assert_success().assert_same(&oracle).assert_all(outcome);
        run.files
    };
    list("../late");
    let first = build("ran");
    install(&project, "early", 2);
    project.run("mkdir ../other && $CC -shared -DN=0 mark.c -o ../other/libother.so.1");
    list("../other ../late ../early");
    build("cached");

    list("../early ../late");
    let second = build("ran");
    build("cached");

    install(&project, "preloaded", 3);
    project.run("realpath ../preloaded/libmark.so.1 >../etc/ld.so.preload");
    let third = build("ran");
    build("cached");
    assert!(first != second && second != third);
}

#[test]
fn a_locale_or_a_translation_is_installed_or_changes() {
    let source = r#"
        #include <libintl.h>
        #include <stdio.h>
        int plugin_is_GPL_compatible;
        int plugin_init(void) {
          bindtextdomain("plugin", "../messages");
          return fprintf(stderr, "%s\n", dgettext("plugin", "hello")) < 0;
        }"#;
    let files = [("a.c", "static int unused;\n"), ("plugin.c", source)];
    let mut project = Project::new("gcc-12", true, &files);
    project.run("mkdir ../locales && $CC -shared -fPIC plugin.c -o plugin.so");
    let locales = project.beside("locales");
    project.set("LOCPATH", locales);
    project.set("LC_ALL", "xx_YY.UTF-8");
    let line = "$CC -Wall -fplugin=./plugin.so -c a.c";
    project
        .follows(line, IfObserved, |p| p.run("cp -r /usr/lib/locale/C.utf8 ../locales/xx_YY.utf8"));
    for (index, language) in ["xx", "xx", "xx_YY.utf8"].into_iter().enumerate() {
        let folder = format!("../messages/{language}/LC_MESSAGES");
        let text = format!(r#"msgid "hello"\nmsgstr "greeting {index}"\n"#);
        let translate =
            format!("mkdir -p {folder} && printf '{text}' | msgfmt - -o {folder}/plugin.mo");
        project.follows(line, IfObserved, |p| p.run(&translate));
    }
}
