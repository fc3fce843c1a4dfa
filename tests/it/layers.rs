//! The shape of the source: modules depend one way, and `unsafe` and async stay in their places.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// Each module may name only those before it.
const ORDER: [&str; 23] = [
    "testing",
    "job",
    "command",
    "compiler",
    "depfile",
    "outcome",
    "scratch",
    "parse",
    "process",
    "cache",
    "remote",
    "interrupt",
    "settings",
    "engine",
    "toolchain",
    "pipeline",
    "bind",
    "translate",
    "rewrite",
    "execute",
    "plan",
    "batch",
    "ui",
];

fn sources() -> impl Iterator<Item = (String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&top).into_iter().map(Result::unwrap);
    files.filter(|file| file.file_type().is_file()).map(move |file| {
        let name = file.path().strip_prefix(&top).unwrap().display().to_string();
        (name, std::fs::read_to_string(file.path()).unwrap())
    })
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

#[test]
fn modules_depend_one_way() {
    let rank = |module: &str| ORDER.iter().position(|name| *name == module);
    let path = Regex::new(r"crate::([a-z]+)").unwrap();
    for (name, text) in sources() {
        let module = name.split(['/', '.']).next().unwrap();
        if ["lib", "main", "build", "preload"].contains(&module) {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("{module} has no place in the order"));
        for used in code(&text).flat_map(|line| path.captures_iter(line)) {
            assert!(rank(&used[1]).unwrap() <= own, "{name} uses {}", &used[0]);
        }
    }
}

#[test]
fn unsafe_and_async_stay_in_their_places() {
    for (name, text) in sources() {
        let has = |word: &str| code(&text).any(|line| line.contains(word));
        assert!(
            !has("unsafe ") || name.starts_with("preload/") || name == "process/sys.rs",
            "{name}"
        );
        assert!(!has("async ") || name.starts_with("remote/"), "{name}");
    }
}
