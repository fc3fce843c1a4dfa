//! When a temporary can take the place of the pipe that `-pipe` asks for.

use std::ffi::OsString;

/// Whether the assembler's `words` are known to give the same result from a file as from a pipe.
pub(super) fn ignores_input_name(words: &[OsString], has_line_numbers: bool) -> bool {
    let mut words = words.iter().map(|word| word.to_str().unwrap_or_default());
    while let Some(word) = words.next() {
        match word.split_once('=').map_or(word, |(option, _)| option) {
            "-o" | "-I" | "--debug-prefix-map" | "--defsym" if !word.contains('=') => {
                words.next();
            }
            "--32"
            | "--64"
            | "--x32"
            | "-a32"
            | "-a64"
            | "-EB"
            | "-EL"
            | "-W"
            | "--no-warn"
            | "--fatal-warnings"
            | "--noexecstack"
            | "--execstack"
            | "--traditional-format"
            | "--compress-debug-sections"
            | "--nocompress-debug-sections"
            | "--debug-prefix-map"
            | "--defsym"
            | "--gsframe"
            | "-fpic"
            | "-fno-pic" => {}
            _ if word.starts_with("-m") || word.starts_with("-I") => {}
            _ if word.starts_with("--gdwarf") && has_line_numbers => {}
            _ => return false,
        }
    }
    true
}
