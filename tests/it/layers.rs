//! The shape of the source: modules depend one way, only the driver knows compilers, and `unsafe`,
//! async and questions to the process stay in their places.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// Each module may name only those before it.
const ORDER: &str = "testing model process cache remote settings execute driver frontend engine ui";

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

/// The code of each file that is in a layer, without its tests, after the file's layer and name.
fn layered() -> Vec<(String, String, String)> {
    let split = |(name, text): (String, String)| {
        let layer = name.split(['/', '.']).next().unwrap().to_owned();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let is_outside = ["lib", "main", "bin", "build", "preload"].contains(&&*layer)
            || name.ends_with("tests.rs");
        (!is_outside).then(|| (layer, name, code(text).collect::<Vec<_>>().join("\n")))
    };
    sources().filter_map(split).collect()
}

#[test]
fn modules_depend_one_way() {
    let rank = |module: &str| ORDER.split(' ').position(|name| name == module);
    let path = Regex::new(r"crate::(\w*)").unwrap();
    for (layer, name, code) in layered() {
        let own = rank(&layer).unwrap_or_else(|| panic!("{layer} has no place in the order"));
        for used in path.captures_iter(&code) {
            assert!(rank(&used[1]).is_some_and(|used| used <= own), "{name} uses {}", &used[0]);
        }
        assert!(!code.contains("super::super::"), "{name} reaches round the order");
    }
}

/// A method that a later layer added to an earlier one's type could be called from that earlier
/// layer without naming the later one.
#[test]
fn a_type_has_methods_only_in_its_own_layer() {
    let (files, block) =
        (layered(), Regex::new(r"(?m)^\s*impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap());
    let mut blocks = 0;
    for (layer, name, code) in &files {
        for found in block.captures_iter(code) {
            let definition = Regex::new(&format!(r"(struct|enum) {}\b", &found[1])).unwrap();
            let is_own =
                files.iter().any(|(other, _, code)| other == layer && definition.is_match(code));
            assert!(is_own, "{name} adds methods to {}", &found[1]);
            blocks += 1;
        }
    }
    assert!(blocks > 50, "only {blocks} blocks were found");
}

#[test]
fn the_cache_and_the_executor_name_no_tool_phase_or_flag() {
    let kinds = r"\b(Tool|Phase|Triple)\b|\.(tool|phase|action|triple)\b";
    let tools = r"(?i:\b(clang|gcc|cc1|llvm|lld|lipo|dsymutil|pch)\b)";
    let forbidden = Regex::new(&format!(r#"{kinds}|{tools}|"--?[a-zA-Z]"#)).unwrap();
    for (layer, name, code) in layered() {
        let found = forbidden.find(&code).map(|found| found.as_str());
        // The model defines the kinds, but none of its methods may look for a flag.
        let is_clean = match &*layer {
            "cache" | "execute" => found.is_none(),
            "model" => !code.contains("\"-"),
            _ => true,
        };
        assert!(is_clean, "{name} has {found:?}");
    }
}

#[test]
fn the_process_is_asked_for_its_surroundings_in_one_place() {
    let question = Regex::new(r"env::(var|current_dir|temp_dir)|umask\(").unwrap();
    for (layer, name, code) in layered() {
        let may_ask =
            ["testing", "settings", "ui"].contains(&&*layer) || name == "process/surroundings.rs";
        assert!(may_ask || !question.is_match(&code), "{name}");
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
