//! Compiles a source from the image of its opening, and mends or refuses what that leaves.

use std::fs;
use std::io::Read;

use bstr::ByteSlice;

use super::depfile::{self, Joined};
use super::{ASKS_FOR_BUILTIN, Details, ReadFile, Run, Temporaries, Text, messages};
use super::{args_with, has_debug_info, is_cxx, source_name};
use crate::driver::flags::Flags;
use crate::driver::rewrite::opening::temporary;
use crate::driver::text::directives::{self, Include};
use crate::driver::text::opening::Opening;
use crate::driver::text::source::uses;
use crate::execute::Resumed;
use crate::model::job::Word;
use crate::model::paths::{as_path, bytes_of};
use crate::process::{Launcher, descriptor_path};

/// Saving empties a cache of g++'s, and filling that again shifts the numbers of later declarations.
/// Only their order may shape code, but the numbers decide among a variable's places.
pub(super) const TRACKS_VARIABLES: &str =
    "g++ would write other debug information for optimised code";

/// Compiles `source`, which starts with `opening`.
pub(in crate::driver::rewrite) fn resume(
    flags: &Flags,
    (source, opening): (&[u8], &Opening),
    (image, details): (&fs::File, &[u8]),
    cx: &Launcher,
) -> Result<Resumed, String> {
    let details: Details = postcard::from_bytes(details).map_err(|error| error.to_string())?;
    let (first, rest) = source.split_at(opening.end);
    // What is made at the end of a source is placed at its last token, which must come after the image.
    let needs_code = || match directives::has_code(rest) {
        true => Ok(()),
        false => Err("it may have no code after its opening"),
    };
    if is_cxx(flags) && has_debug_info(flags) {
        needs_code()?;
    }

    // No header has this name, so gcc fails unless it accepts the image. The descriptor, and not the
    // image's own name, is what has been checked.
    let header = temporary("h", cx)?.1;
    let link = Temporaries(vec![header.with_extension("h.gch")]);
    let target = descriptor_path(image);
    std::os::unix::fs::symlink(target, &link.0[0]).map_err(|error| error.to_string())?;
    let kept = flags.iter().filter(|flag| flag.name != "-include");
    let mut args: Vec<_> = kept.flat_map(|flag| flags.words(flag)).cloned().collect();
    let text = if first.is_empty() {
        // The image holds only what the command includes, and no line of the source is to spare.
        args.extend(["-include".into(), header.into()].map(Word::Text));
        source.to_vec()
    } else {
        [b"#include \"", bytes_of(&header), b"\"", &b"\n".repeat(line_breaks(first)), rest].concat()
    };
    let mut run = Run::of(flags, args, &text, cx)?;

    let read: Vec<ReadFile> = run.files(cx).collect();
    let own = Text { path: source_name(flags).into(), bytes: source.into() };
    let others = read.iter().filter_map(|file| text_of(file, flags).transpose());
    let texts: Vec<Text> = [Ok(own)].into_iter().chain(others).collect::<Result<_, _>>()?;
    let (status, printed) = (run.finished.status, &run.finished.printed);
    let said = [&printed.stdout[..], &printed.stderr].concat();
    messages::check((status, &said), (&details, opening), &texts, is_cxx(flags))?;
    if !said.is_empty() {
        needs_code()?;
    }
    check_once_only(&details, &read, &texts, flags)?;
    if is_cxx(flags) && texts.iter().any(|it| directives::asks_for_declarable_builtin(&it.bytes)) {
        return Err(ASKS_FOR_BUILTIN.into());
    }
    if status.success() {
        check_assembly(&run.main_output()?, &details, flags)?;
    }
    if let Some(mut rule) = run.rule(flags)? {
        rule.files = match depfile::join(&details, &rule.files, (&texts, run.observed()), flags) {
            Joined::Exactly(files) => files,
            Joined::AtMost(most) => {
                let preprocessed = Run::of(flags, args_with(flags, &["-E", "-w"]), source, cx)?;
                let files = preprocessed.rule(flags)?.map(|rule| rule.files);
                let files = files.filter(|files| depfile::is_within(files, &most));
                files.ok_or("the preprocessor alone reads other headers")?
            }
        };
        fs::write(&run.outputs.0[1], rule.write()).map_err(|error| error.to_string())?;
    }
    run.outputs.0.clear();
    Ok(Resumed { finished: run.finished, outputs: run.job.outputs })
}

/// To gcc, a carriage return ends a line even by itself.
fn line_breaks(text: &[u8]) -> usize {
    text.iter().filter(|byte| b"\r\n".contains(byte)).count() - text.find_iter("\r\n").count()
}

/// What `file` holds, unless it is binary, as a locale's files are.
fn text_of(file: &ReadFile, flags: &Flags) -> Result<Option<Text>, String> {
    let read = || {
        let mut opened = fs::File::open(flags.job.cwd.join(as_path(&file.path)))?;
        let mut bytes = Vec::new();
        (&mut opened).take(64).read_to_end(&mut bytes)?;
        if bytes.contains(&0) {
            return Ok(None);
        }
        opened.read_to_end(&mut bytes)?;
        Ok(Some(Text { path: file.path.clone(), bytes }))
    };
    read().map_err(|error: std::io::Error| error.to_string())
}

/// An image knows the headers that are read only once by a checksum of their bytes on disk. The plain
/// job compares their times too, and their bytes after any byte order mark.
fn check_once_only(
    details: &Details,
    read: &[ReadFile],
    texts: &[Text],
    flags: &Flags,
) -> Result<(), &'static str> {
    let imports = texts.iter().any(|it| Include::has_import(&it.bytes));
    let may_be_once = |text: &&Text| imports || uses(&text.bytes, "once").next().is_some();
    for text in texts.iter().filter(may_be_once) {
        let Some(ReadFile { stamp, .. }) = read.iter().find(|it| it.path == text.path) else {
            continue;
        };
        let is_misjudged = |old: &ReadFile| {
            if old.stamp.identity() == stamp.identity() {
                return text.bytes.starts_with("\u{feff}".as_bytes());
            }
            fs::read(flags.job.cwd.join(as_path(&old.path))).ok().is_none_or(|it| it == text.bytes)
        };
        if details.files.iter().filter(|old| old.stamp.size == stamp.size).any(is_misjudged) {
            return Err("a header may be mistaken for one that is read only once");
        }
    }
    Ok(())
}

/// Finds what a source can ask of g++ without a flag and an image would change, and any trace of
/// the source that was saved.
fn check_assembly(assembly: &[u8], details: &Details, flags: &Flags) -> Result<(), &'static str> {
    let saved = [b"\"", &details.source[..], b"\""].concat();
    if details.source != source_name(flags) && assembly.contains_str(saved) {
        Err("the result names the source that was saved")
    } else if is_cxx(flags) && assembly.contains_str("\t.section\t.debug_loc") {
        // An attribute or a pragma has had a function optimised.
        Err(TRACKS_VARIABLES)
    } else if is_cxx(flags) && assembly.find_iter("\t.ident\t").count() > 1 {
        // It comes before the assembly of any header, which is parsed later.
        Err("it has an #ident")
    } else {
        Ok(())
    }
}
