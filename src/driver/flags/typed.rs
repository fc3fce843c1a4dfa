//! Finds the flag that the user typed behind a word that the driver gave to a tool.

use std::ffi::OsStr;

use bstr::ByteSlice;

use crate::model::job::Job;
use crate::model::paths::bytes_of;

/// Flags that a driver passes on under other names: how the tool's word starts, and how the user's may.
const RENAMED: [(&str, &str); 12] = [
    ("-coverage-", "--coverage -coverage -fprofile-arcs -ftest-coverage"),
    ("-fprofile-arcs", "--coverage -coverage"),
    ("-ftest-coverage", "--coverage -coverage"),
    ("-fprofile-instrument", "-fprofile-instr- -fprofile-generate -fprofile-use -fcs-profile"),
    ("-emit-llvm", "-flto -emit-llvm"),
    ("-split-dwarf", "-gsplit-dwarf"),
    ("-stack-usage", "-fstack-usage"),
    ("-opt-record", "-fsave-optimization-record -foptimization-record"),
    ("-fsanitize", "-fsanitize"),
    ("-debug-info-macro", "-fdebug-macro"),
    ("-dwarf-", "-gdwarf -grecord"),
    ("-include-pch", "-include"),
];

/// The user's flag that led to `word` among the words of `job`, or else `word` itself.
pub(crate) fn as_typed<'a>(job: &'a Job, word: &'a OsStr) -> &'a OsStr {
    let (text, typed) = (bytes_of(word), || job.typed.iter().skip(1).rev());
    let name = text.find_byte(b'=').map_or(text, |at| &text[..=at]);
    let holds = |flag: &&_| bytes_of(*flag).split_str(" ").any(|part| part == text);
    let has_name = |flag: &&_| name != text && bytes_of(*flag).starts_with(name);
    let is_renamed = |flag: &&_| {
        let rows = RENAMED.iter().filter(|(tool, _)| text.starts_with_str(tool));
        rows.flat_map(|(_, user)| user.split(' ')).any(|it| bytes_of(*flag).starts_with_str(it))
    };
    let found = typed().find(holds).or_else(|| typed().find(has_name));
    found.or_else(|| typed().find(is_renamed)).map_or(word, |flag| flag)
}
