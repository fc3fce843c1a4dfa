//! A cache that is damaged, unusable, shared or emptied costs misses and nothing else.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Hits::Always;
use super::{BOTH, CLANG, Project, in_both_modes, observed};

/// `large.o` does not compress, and so gets a file of its own. `small.o` lies inside its entry.
const FILES: [(&str, &str); 2] = [("small.c", "int small = 1;\n"), ("large.c", LARGE)];
const LARGE: &str = r#"__asm__(".data; x = 1; .rept 50000; x = (x * 1103515245 + 12345) & 0x7fffffff;"
    ".byte (x >> 16) & 255; .endr");"#;
const LINE: &str = "$CC -c small.c large.c";

fn flip(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let early = 100.min(bytes.len() / 2);
    bytes[early] ^= 4;
    fs::write(path, bytes).unwrap();
}

fn truncate(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 8]).unwrap();
}

fn cache(project: &Project, command: &str) -> String {
    project.sh(&format!("braid cache {command}")).assert_success().output()
}

#[test]
fn damaged_files_are_noticed_and_replaced() {
    in_both_modes(CLANG, &FILES, |project| {
        project.prime(LINE, Always);
        for damage in [flip, truncate, |path: &Path| fs::remove_file(path).unwrap()] {
            for kind in ["zst", "pack"] {
                project.stored(kind).iter().for_each(|path| damage(path));
                let misses = project.build(LINE).run.count("ran");
                assert!(kind == "pack" || misses == 1, "{misses}");
                project.tidied(|| project.braid(LINE)).run.assert_all("cached");
            }
        }
    });
}

#[test]
fn overwriting_a_restored_output_does_not_reach_the_cache() {
    in_both_modes(BOTH, &FILES, |project| {
        let good = project.same(LINE);
        for _ in 0..2 {
            ["small.o", "large.o"].iter().for_each(|name| flip(&project.path(name)));
            project.braid(LINE).assert_same(&good).assert_all("cached");
        }
    });
}

#[test]
fn a_damaged_temporary_is_noticed_before_it_is_needed() {
    observed(CLANG, &FILES, |project| {
        project.prime("$CC -shared small.c large.c -o one.so", Always);
        project.stored("zst").iter().for_each(|path| flip(path));
        let run = project.build("$CC -shared small.c large.c -o two.so").run;
        assert_eq!((run.count("cached"), run.count("ran")), (1, 2));
    });
}

#[test]
fn a_read_only_or_full_cache_never_fails_a_build() {
    in_both_modes(CLANG, &FILES, |project| {
        let within = |mount: &str, line: &str| {
            let cache = project.beside("cache");
            let mount = mount.replace("CACHE", cache.to_str().unwrap());
            let line = format!(
                "bwrap --dev-bind / / {mount} sh -c 'braid {line} 2>&1 | grep -v warning:.the.cache; find ../cache -name \"*partial*\"'"
            );
            project.tidied(|| project.sh(&line)).run
        };
        let good = project.prime(LINE, Always).run;
        within("--ro-bind CACHE CACHE", LINE).assert_same(&good).assert_all("cached");
        within("--ro-bind CACHE CACHE", &format!("{LINE} -w")).assert_same(&good).assert_all("ran");
        let full = within("--size 32768 --tmpfs CACHE", LINE);
        assert!(full.assert_same(&good).report.jobs[1].not_stored.is_some());
    });
}

#[test]
fn builds_that_share_a_cache_survive_clearing_trimming_and_kills() {
    in_both_modes(CLANG, &FILES, |project| {
        project.run(&format!("mkdir ../good && {LINE} && mv *.o ../good"));
        let builder = format!(
            "for i in 1 2 3 4 5 6; do rm -f *.o; braid {LINE} || exit 1; \
             cmp small.o ../../good/small.o && cmp large.o ../../good/large.o || exit 1; done"
        );
        project.script("builder", &format!("mkdir $1 && cp *.c $1 && cd $1 && {builder}"));
        project.run(&format!(
            "./builder one & one=$!; ./builder two & two=$!
             for i in 1 2 3 4 5 6; do
                 timeout -s KILL 0.0$i braid {LINE}
                 braid cache clear; BRAID_CACHE_SIZE=100k braid cache trim
             done; wait $one && wait $two"
        ));
        assert!(cache(project, "verify").ends_with("removed 0 damaged\n"));
    });
}

#[test]
fn the_store_is_private() {
    observed(CLANG, &FILES, |project| {
        project.build(LINE);
        let store = project.stored("zst")[0].ancestors().nth(2).unwrap().to_owned();
        for entry in walkdir::WalkDir::new(store) {
            let entry = entry.unwrap();
            assert_eq!(entry.metadata().unwrap().mode() & 0o077, 0, "{entry:?}");
        }
    });
}

#[test]
fn stats_verify_and_clear() {
    observed(CLANG, &FILES, |project| {
        assert_eq!(cache(project, "clear"), "removed 0 items, 0 B\n");
        project.prime(LINE, Always);

        let blob = project.stored("zst").remove(0);
        flip(&blob);
        assert!(cache(project, "verify").ends_with("removed 1 damaged\n"));
        assert!(!blob.exists());

        let others = [project.beside("cache/thesis.blob"), blob.with_file_name("mine.note")];
        others.iter().for_each(|path| fs::write(path, "keep").unwrap());
        cache(project, "clear");
        assert!(others.iter().all(|path| path.exists()));
        assert_eq!(project.stored("pack").len(), 0);
        project.build(LINE).run.assert_all("ran");
    });
}

#[test]
fn builds_keep_the_cache_under_its_cap_and_keep_what_is_in_use() {
    observed(CLANG, &FILES, |project| {
        project.set("BRAID_CACHE_SIZE", "280k");
        project.build("$CC -c large.c");
        for value in 2..10 {
            project.write("other.c", LARGE.replace("x = 1;", &format!("x = {value};")));
            project.braid("$CC -c other.c").assert_all("ran");
            project.braid("$CC -c large.c").assert_all("cached");
        }
        assert!((2..=4).contains(&project.stored("zst").len()));
    });
}
