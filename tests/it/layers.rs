//! The shape of the source: modules depend one way, and `unsafe` and async stay in their places.

use std::path::Path;

use walkdir::WalkDir;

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
