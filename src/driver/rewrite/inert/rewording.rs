//! Where the words of a comment can reach a result after all, though they move no token.

use bstr::{BString, ByteSlice};
use object::{Object, ObjectSection};

use crate::cache::{Edit, Reworded};
use crate::driver::flags::{Flags, Role};
use crate::driver::text::source;
use crate::model::job::Tool;
use crate::model::paths::{as_path, base_name, shown};

/// What has changed in users' words, if the result stays but for checksums.
pub(super) fn judge(flags: &Flags, edit: &Edit) -> Option<String> {
    let is_clang = flags.job.tool == Tool::Clang;
    let checks_comments =
        |name: &[u8]| name.contains_str("documentation") || name.ends_with(b"everything");
    let mut warnings =
        flags.iter().filter(|flag| flag.name == "-W" && !flag.value.starts_with(b"no-"));
    // A message quotes only lines of the files that it names.
    let is_named = |file: &Reworded| {
        let name = base_name(&file.path);
        !name.is_ascii() || edit.printed().iter().any(|text| text.contains_str(name))
    };
    let wraps = flags.wraps_messages();
    let may_quote = edit.printed() != [b""; 2] && (wraps || edit.reworded.iter().any(is_named));
    // Such a file, like a sanitizer's list, is no C whatever it is called.
    let is_option = |file: &Reworded| {
        flags.iter().any(|flag| flag.role == Role::Code && file.path == flag.value)
    };
    if warnings.any(|flag| checks_comments(flag.value))
        || may_quote
        || edit.reworded.iter().any(is_option)
    {
        return None;
    }
    // gcc's assembler is a job of its own, with its own facts.
    let find = |text: &[u8]| {
        let reads = source::embeds(text)
            || is_clang && (source::names_assembler_include(text) || source::checks_comments(text));
        Vec::from_iter(reads.then(BString::default))
    };
    let mut found = edit.search(&[u8::from(is_clang)], &find)?;
    found.extend(edit.definitions[1].iter().flat_map(|definition| find(definition)));
    let first = shown(as_path(&edit.reworded[0].path));
    found.is_empty().then(|| match edit.reworded.len() {
        1 => format!("only comments changed in {first}"),
        count => format!("only comments changed in {first} and {} more", count - 1),
    })
}

/// DWARF 5 has the MD5 of each source in the line table, and nowhere else.
pub(super) fn with_new_checksums(mut object: Vec<u8>, reworded: &[Reworded]) -> Option<Vec<u8>> {
    let file = object::File::parse(&*object).ok()?;
    let mut places = Vec::new();
    for section in file.sections().filter(|it| it.name().is_ok_and(|it| it.ends_with("debug_line")))
    {
        let (start, _) = section.file_range()?;
        for Reworded { checksums: [old, new], .. } in reworded {
            let found = section.data().ok()?.find_iter(old);
            places.extend(found.map(|at| (start as usize + at, new)));
        }
    }
    for (at, new) in places {
        object[at..at + new.len()].copy_from_slice(new);
    }
    Some(object)
}
