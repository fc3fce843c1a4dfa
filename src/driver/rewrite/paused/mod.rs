//! The paused compiler: clang is stopped once it has parsed an opening, and a copy of that process
//! goes on with each source. Nothing is serialised, so its state is that of a plain compile.

mod places;
mod string_table;

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use md5::{Digest, Md5};

use self::places::Places;
use super::bitcode::Module;
use super::opening::{run, temporary};
use crate::driver::flags::{Flags, Role, Trust};
use crate::driver::text::depfile::Rule;
use crate::driver::text::diagnostics;
use crate::driver::text::opening::Opening;
use crate::execute::{Resumed, Saved};
use crate::model::job::{File, Job, Word};
use crate::model::paths::{as_path, bytes_of};
use crate::model::{Change, Environment};
use crate::process::{
    self, Access, INNER_MARKER, Launcher, OUTER_MARKER, ProcessImage, Stamp, Substitute,
};

/// The placeholder's size, and so a limit on sources. clang maps a file that ends within a page.
const ROOM: usize = (2 << 20) - 7;
/// What the placeholder's names are made of.
const FILLER: &str = "braidZq7";
/// The variables that a paused compiler has, since its image holds them. If it asks for another that
/// is set, its image never applies.
const VARIABLES: [&str; 4] = ["LD_LIBRARY_PATH", "PATH", "PWD", "TERM"];
/// None of these makes the front end use the source's name, other than to compare it with a list.
const SANITIZERS: &str = "address alignment array-bounds bool builtin enum float-cast-overflow \
    float-divide-by-zero function fuzzer fuzzer-no-link hwaddress implicit-integer-sign-change \
    implicit-signed-integer-truncation implicit-unsigned-integer-truncation integer-divide-by-zero \
    leak local-bounds memory nonnull-attribute null object-size pointer-compare pointer-overflow \
    pointer-subtract return returns-nonnull-attribute shift-base shift-exponent \
    signed-integer-overflow thread unreachable unsigned-integer-overflow unsigned-shift-base \
    vla-bound vptr";

/// The names of the placeholder and of its depfile.
fn names() -> [String; 2] {
    ["src", "dep"].map(|ending| FILLER.repeat(26) + ending)
}

/// The folder, with its slash, and the name of the source.
fn source_of<'a>(flags: &Flags<'a>) -> (&'a [u8], &'a [u8]) {
    let path = bytes_of(flags.job.inputs[0].name());
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

fn checksum(text: &[u8]) -> String {
    Md5::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether clang does nothing with the source's name, before its first line of code, but keep it.
pub(super) fn admit(flags: &Flags, source: &[u8], env: &Environment) -> Result<(), String> {
    let name = source_of(flags).1;
    let is_allowed = |flag: &&crate::driver::flags::Flag| match (flag.name, flag.role) {
        ("-fsanitize=", _) => flag
            .value
            .split_str(",")
            .all(|it| SANITIZERS.split(' ').any(|known| known.as_bytes() == it)),
        ("-fsanitize-system-ignorelist=" | "-fsanitize-ignorelist=", _) => {
            let is_of_code = |line: &[u8]| {
                let kinds = ["#", "[", "fun:", "global:", "type:"];
                line.is_empty() || kinds.iter().any(|kind| line.starts_with_str(kind))
            };
            let list = fs::read(flags.job.cwd.join(as_path(flag.value)));
            list.is_ok_and(|list| list.lines().map(<[u8]>::trim_ascii).all(is_of_code))
        }
        // What a map replaces must lie within the folder, which the placeholder shares.
        (_, Role::Map { .. }) => {
            let old = flag.value.split_str("=").next().unwrap_or_default();
            let last = old.rsplit_str("/").next().unwrap_or_default();
            last.is_empty() || !name.starts_with(last) && !names()[0].as_bytes().starts_with(last)
        }
        // The check for the placeholder's names could not see into the object.
        ("--compress-debug-sections=", _) => false,
        ("-x", _) => flag.value != b"ir",
        _ => flag.trust >= Trust::Pausable,
    };
    if let Some(flag) = flags.iter().find(|flag| !is_allowed(flag)) {
        return Err(format!("{} is not known to be safe", flags.as_typed(flag).display()));
    }
    let is_preloaded = env.after(&flags.job.env, "LD_PRELOAD").is_some_and(|it| !it.is_empty());
    let causes = [
        (!super::is_tested_clang(flags), "this release or target of clang has not been tested"),
        (!flags.has("-emit-obj") && !flags.has("-emit-llvm-bc"), "it makes no object"),
        (flags.value("-main-file-name") != Some(name), "the source goes by another name"),
        (
            name.len() >= names()[0].len() || source.len() >= ROOM,
            "the source or its name is too long",
        ),
        (is_preloaded, "$LD_PRELOAD is set"),
    ];
    causes.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(it.1.into()))
}

/// Runs clang on `opening` and pauses it there.
pub(super) fn save(flags: &Flags, opening: &Opening, cx: &Launcher) -> Result<Saved, String> {
    let ([filler, depfile], (folder, own)) = (names(), source_of(flags));
    // A pause for one file has that file's name, so that nothing needs to stand in for it.
    let name = if opening.is_verbatim { own } else { filler.as_bytes() };
    let path = as_path(&[folder, name].concat()).to_owned();
    // If clang does not take the opening to end here, it never gets to the marker.
    let marker = format!("#include \"{OUTER_MARKER}\"\n");
    let read = opening.text.len() + marker.len();
    let mut text = [&opening.text, marker.as_bytes(), places::spare_lines().as_bytes()].concat();
    if text.len() > ROOM {
        return Err("its opening is too long".into());
    }
    let substitute = Substitute::new(&path, &text, ROOM).map_err(|error| error.to_string())?;
    let words = flags.iter().flat_map(|flag| {
        let replaced = match (flag.role, flags.words(flag)) {
            (Role::Source, [Word::Input(_)]) => return vec![Word::Text(path.clone().into())],
            (Role::Output, _) => b"-",
            (Role::Depfile, _) => depfile.as_bytes(),
            (Role::Target, _) => b"target",
            _ if flag.name == "-main-file-name" => name,
            (_, words) => return words.to_vec(),
        };
        vec![Word::Text(flag.name.into()), Word::Text(as_path(replaced).into())]
    });
    let (_, image) = temporary("image", cx)?;
    let (job, env) = (flags.job, &cx.invocation.env);
    let set = env.iter().map(|it| it.0).chain(job.env.iter().map(|it| &*it.0));
    let hidden = set.filter(|name| !VARIABLES.iter().any(|kept| kept == name));
    // Each copy would otherwise look up anew every function that the rest of a compile calls.
    let bound = ("LD_BIND_NOW".into(), Some("1".into()));
    let hidden: Vec<Change> = hidden.map(|name| (name.to_owned(), None)).chain([bound]).collect();
    let job = Job {
        args: words.collect(),
        env: [&job.env[..], &hidden, &[substitute.change.clone(), process::pause_into(&image)]]
            .concat(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        ..job.clone()
    };
    let finished = run(&job, false, cx)?;
    process::was_paused(finished.status)?;
    text.resize(ROOM, 0);
    let sum = checksum(&text);
    let find = || {
        let file = fs::File::open(&image)?;
        let texts = [&filler, &depfile, &sum].map(String::as_bytes);
        Places::find(&ProcessImage::read(&file)?, texts, &text, read)
    };
    let places = find().map_err(|_| "the compiler's memory is not laid out as expected")?;
    let said = &finished.printed.stderr;
    if !opening.is_verbatim && !said.is_empty() || !finished.printed.stdout.is_empty() {
        return Err("the compiler has something to say about its headers".into());
    } else if !opening.is_verbatim && places.has_lines() {
        return Err("the compiler asks about the source itself within its opening".into());
    }
    let details = postcard::to_stdvec(&(places, said)).expect("plain data can be encoded");
    Ok(Saved { job, finished, image, details })
}

/// Compiles `source`, which starts with `opening`, in a copy of the paused compiler.
pub(super) fn resume(
    flags: &Flags,
    (source, opening): (&[u8], &Opening),
    (image, details): (&fs::File, &[u8]),
    cx: &Launcher,
) -> Result<Resumed, String> {
    let ((output, output_path), (rule, rule_path)) =
        (temporary("out", cx)?, temporary("rule", cx)?);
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
    let own = Stamp::at(&job.cwd.join(job.inputs[0].name())).map(|it| (it.device, it.inode));
    let finds_source = |(_, access): &(_, Access)| matches!(access, Access::Found(it) if Some((it.device, it.inode)) == own);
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
    if !has_failed
        && flags.has("-emit-llvm-bc")
        && !super::split::is_front_end(flags.job)
        && has_offsets()
    {
        return Err("the bitcode would locate inline assembly otherwise".into());
    }
    let outputs: Vec<File> = [output, rule].into_iter().take(job.outputs.len()).collect();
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
