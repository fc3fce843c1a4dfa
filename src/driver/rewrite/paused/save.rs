//! Runs clang on a placeholder that has just an opening, and pauses it there.

use std::fs;

use super::places::{self, Places};
use super::{ROOM, checksum, names, source_of};
use crate::driver::flags::{Flags, Role};
use crate::driver::rewrite::opening::{Temporaries, run, temporary};
use crate::driver::text::opening::Opening;
use crate::execute::Saved;
use crate::model::Change;
use crate::model::job::{Job, Word};
use crate::model::paths::as_path;
use crate::process::{self, Launcher, OUTER_MARKER, ProcessImage, Substitute};

/// The variables that a paused compiler has, since its image holds them. If it asks for another that
/// is set, its image never applies.
const VARIABLES: [&str; 4] = ["LD_LIBRARY_PATH", "PATH", "PWD", "TERM"];

pub(in crate::driver::rewrite) fn save(
    flags: &Flags,
    opening: &Opening,
    cx: &Launcher,
) -> Result<Saved, String> {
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
    let mut unfinished = Temporaries(vec![image.clone()]);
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
    unfinished.0.clear();
    Ok(Saved { job, finished, image, details })
}
