//! Has a copy of a paused clang go on with a source, and mends or refuses what that leaves.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;

use super::places::Places;
use super::{FILLER, checksum, names, source_of};
use crate::driver::flags::{Flags, Role};
use crate::driver::rewrite::bitcode::Module;
use crate::driver::rewrite::opening::{Temporaries, run, temporary};
use crate::driver::rewrite::split::is_front_end;
use crate::driver::text::depfile::Rule;
use crate::driver::text::diagnostics;
use crate::driver::text::opening::Opening;
use crate::execute::Resumed;
use crate::model::job::{File, Job, Word};
use crate::model::paths::bytes_of;
use crate::process::{self, Access, INNER_MARKER, Launcher, OUTER_MARKER, ProcessImage, Stamp};

/// Compiles `source`, which starts with `opening`, in a copy of the paused compiler.
pub(in crate::driver::rewrite) fn resume(
    flags: &Flags,
    (source, opening): (&[u8], &Opening),
    (image, details): (&fs::File, &[u8]),
    cx: &Launcher,
) -> Result<Resumed, String> {
    let ((output, output_path), (rule, rule_path)) =
        (temporary("out", cx)?, temporary("rule", cx)?);
    let mut unfinished = Temporaries(vec![output_path.clone(), rule_path.clone()]);
    let (name, sum) = (source_of(flags).1, checksum(source));
    let (places, early): (Places, Vec<u8>) =
        postcard::from_bytes(details).map_err(|it| it.to_string())?;
    let prepare = || {
        let image = ProcessImage::read(image).ok()?;
        let texts = [name, bytes_of(&rule_path), sum.as_bytes()];
        (texts[1].len() < names()[1].len()).then_some(())?;
        let patches = places.patches(&image, texts, source, opening.end).ok()?;
        image.resumption(&patches, &output_path).ok()
    };
    let copy = prepare().ok_or("the source does not fit into the paused compiler")?;
    let job = Job {
        called: copy.program.clone().into(),
        program: copy.program.clone(),
        args: vec![Word::Text(copy.argument.clone())],
        env: [&flags.job.env[..], std::slice::from_ref(&copy.change)].concat(),
        ..flags.job.clone()
    };
    let mut finished = run(&job, false, cx)?;
    if process::was_unrestored(finished.status) {
        // One process in some thousands has something where the image belongs.
        finished = run(&job, false, cx)?;
    }
    finished.printed.stderr.splice(..0, early);
    let said = &finished.printed.stderr;
    let has_failed =
        diagnostics::is_sources_fault(finished.status, said, bytes_of(job.inputs[0].name()));
    if !has_failed && !finished.status.success() || !finished.printed.stdout.is_empty() {
        return Err(format!("the paused compiler ended with {}", finished.status));
    }
    // On disk it would find another file than the one that it takes for its source.
    let own = Stamp::identity_at(&job.cwd.join(job.inputs[0].name()));
    let finds_source = |(_, access): &(_, Access)| match access {
        Access::Found(found) => Some(found.identity()) == own,
        _ => false,
    };
    if finished.observed.as_ref().is_ok_and(|seen| seen.paths.iter().any(finds_source)) {
        return Err("the compiler looks for the source by its name".into());
    }
    // What came from a shared opening's lines is still placed where the placeholder had it.
    let lines = source[..opening.end].lines().count();
    if !opening.is_verbatim && diagnostics::lines_named(said, name).any(|line| line <= lines) {
        return Err("a message names a line of the shared opening".into());
    } else if !opening.is_verbatim && !said.is_empty() && opening.text.contains_str("define") {
        return Err("the shared opening's macros may bear on the order of messages".into());
    }
    let made = fs::read(&output_path).map_err(|error| error.to_string())?;
    let depfile = mend_depfile(flags, &rule_path)?;
    if [&made, &depfile, said].iter().any(|text| text.contains_str(FILLER)) {
        return Err("the placeholder shows in the result".into());
    }
    // These hold offsets that count the whole of the placeholder. A backend only prints them.
    let has_offsets = || Module::read(&made).is_none_or(|it| it.has_source_offsets());
    if !has_failed && flags.has("-emit-llvm-bc") && !is_front_end(flags.job) && has_offsets() {
        return Err("the bitcode would locate inline assembly otherwise".into());
    }
    let outputs: Vec<File> = [output, rule].into_iter().take(job.outputs.len()).collect();
    unfinished.0.clear();
    Ok(Resumed { finished, outputs })
}

/// Gives the depfile at `path`, if there is one, the job's targets and takes the markers out of it.
fn mend_depfile(flags: &Flags, path: &Path) -> Result<Vec<u8>, String> {
    let Ok(text) = fs::read(path) else { return Ok(Vec::new()) };
    let mut rule = Rule::read(&text).ok_or("its depfile cannot be read")?;
    let targets = flags.iter().filter(|flag| flag.role == Role::Target);
    rule.targets = targets.map(|flag| flag.value.to_vec()).collect();
    rule.files.retain(|file| ![OUTER_MARKER, INNER_MARKER].map(str::as_bytes).contains(&&file[..]));
    // clang lists a name once, but no longer finds the patched one among those that it has seen.
    let mut seen = foldhash::HashSet::default();
    rule.files.retain(|file| seen.insert(file.clone()));
    let text = rule.write();
    fs::write(path, &text).map_err(|error| error.to_string())?;
    Ok(text)
}
