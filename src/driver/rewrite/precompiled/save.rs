//! Has gcc write the image of an opening.

use bstr::ByteSlice;

use super::scan::{self, OpeningScan};
use super::{Details, Run, Temporaries, args_with, release, source_name};
use crate::driver::flags::Flags;
use crate::driver::rewrite::opening::temporary;
use crate::driver::text::directives::directive;
use crate::driver::text::opening::Opening;
use crate::execute::Saved;
use crate::model::job::Word;
use crate::process::Launcher;

pub(in crate::driver::rewrite) fn save(
    flags: &Flags,
    opening: &Opening,
    cx: &Launcher,
) -> Result<Saved, String> {
    let renumbers =
        |(name, _): (&[u8], _)| name == b"line" || name.first().is_some_and(u8::is_ascii_digit);
    if opening.text.lines().filter_map(directive).any(renumbers) {
        return Err("its #line would not reach the rest of the source".into());
    }
    // This takes a small part of the time of saving, so an unfit opening costs little.
    let preprocessed = Run::of(flags, args_with(flags, &scan::FLAGS), &opening.text, cx)?;
    if !preprocessed.finished.status.success() {
        return Err("the compiler did not get through the headers".into());
    }
    let scan = OpeningScan::of(&preprocessed.main_output()?, flags)?;

    let mut image = Temporaries(vec![temporary("image", cx)?.1]);
    let option = if release(flags) == Some(12) { "--output-pch=" } else { "--output-pch" };
    let mut args = args_with(flags, &[option]);
    args.push(Word::Text(image.0[0].clone().into()));
    let run = Run::of(flags, args, &opening.text, cx)?;
    if !run.finished.status.success() || !run.finished.printed.is_empty() {
        return Err("the compiler has something to say about its headers".into());
    }
    let files: Vec<_> = run.files(cx).collect();
    let scanned: foldhash::HashSet<_> = preprocessed.files(cx).map(|it| it.stamp).collect();
    if files.iter().any(|it| it.path.ends_with(b".gch") || it.path.contains_str(".gch/")) {
        return Err("it has a precompiled header of its own".into());
    } else if files.iter().any(|it| !scanned.contains(&it.stamp)) {
        return Err("the preprocessor alone reads other headers".into());
    }
    let listed = run.rule(flags)?.map(|rule| rule.files).unwrap_or_default();
    let details = Details { source: source_name(flags).into(), files, listed, scan };
    let details = postcard::to_stdvec(&details).expect("plain data can be encoded");
    Ok(Saved { job: run.job, finished: run.finished, image: image.0.remove(0), details })
}
