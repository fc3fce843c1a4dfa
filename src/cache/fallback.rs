//! Stands in for observation where there is none: a fresh preprocessor run goes into the key.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bstr::{BString, ByteSlice};
use rustix::fs::FileType;

use super::digest::{Digest, Fields};
use super::facts::{Contents, Facts, FileFact, owned, variable};
use super::files::{Files, Moment, as_path, bytes_of, file_type, is_coarse};
use super::policy::{DISPLAY_VARIABLES, LOADER_VARIABLES, NotStored, has_prefix, shown};
use super::unseen::{admit, includes_unseen, needs};
use super::{Context, Evidence};
use crate::model::job::{File, Job, Tool, Word};
use crate::process::Request;

/// Variables that can reach a result without showing in the preprocessed text.
const VARIABLES: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LOCPATH",
    "SOURCE_DATE_EPOCH",
    "PWD",
    "MACOSX_DEPLOYMENT_TARGET",
    "DYLD_LIBRARY_PATH",
    "DYLD_INSERT_LIBRARIES",
    "GCC_EXEC_PREFIX",
];

/// What could be learnt of a job's inputs without watching it.
#[derive(Clone, Debug)]
pub(super) struct Survey {
    pub digest: Digest,
    /// The same before the tool's stamps went in, which mean nothing on another machine.
    pub without_code: Digest,
    /// The files that went into the digest, to tell whether they change under the job.
    files: Vec<FileFact>,
}

/// The job that only preprocesses what `job` compiles, or `None` if there is nothing to preprocess.
pub(super) fn preprocessing(job: &Job) -> Result<Option<Job>, NotStored> {
    const ACTIONS: [&str; 7] =
        ["-Eonly", "-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm", "-fsyntax-only", "-E"];
    // These would hide line markers, text or the warning about the clock.
    const HIDING: [&str; 5] = ["-P", "-dM", "-w", "-fdirectives-only", "-frewrite-includes"];
    let language = job.value_of("-x").and_then(Word::text).map(bytes_of).unwrap_or_default();
    match job.tool {
        Tool::ClangAs | Tool::Assembler => return Ok(None),
        Tool::Gcc if job.has("-fpreprocessed") => return Ok(None),
        Tool::Clang if !ACTIONS.iter().any(|action| job.has(action)) => {
            return Err(needs("this action"));
        }
        Tool::Clang if [&b"ir"[..], b"ast", b"pcm"].contains(&language) => {
            return Err(needs("an input that is not text"));
        }
        _ => {}
    }
    let mut run = job.clone();
    run.args.retain(|word| word.text().is_none_or(|text| !HIDING.iter().any(|flag| text == *flag)));
    if let Some(at) = run.args.iter().rposition(|word| word.text().is_some_and(|text| text == "-o"))
    {
        run.args.drain(at..(at + 2).min(run.args.len()));
    }
    let mut flags = vec!["-E", "-dD"];
    let fixed_date = match job.tool {
        Tool::Gcc => variable(job, b"SOURCE_DATE_EPOCH").is_some(),
        _ => job.has("-source-date-epoch"),
    };
    flags.extend((!fixed_date).then_some("-Wdate-time"));
    if job.tool == Tool::Gcc {
        flags.push("-fpch-preprocess");
    } else {
        run.args.retain(|word| {
            word.text().is_none_or(|text| !ACTIONS.iter().any(|flag| text == *flag))
        });
    }
    run.args.extend(flags.into_iter().map(|flag| Word::Text(flag.into())));
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    for output in &mut run.outputs {
        *output = File::Temp(format!("survey-{}", SERIAL.fetch_add(1, Ordering::Relaxed)).into());
    }
    Ok(Some(run))
}

/// Runs the preprocessor, adds its messages and depfile to `fields`, and returns its text.
pub(super) fn preprocess(
    run: &Job,
    fields: &mut Fields,
    cx: &Context,
) -> Result<Vec<u8>, NotStored> {
    let failed = |_| needs("a source that the preprocessor rejects");
    let argv: Vec<OsString> = cx.scratch.argv(run).map_err(failed)?;
    let request = Request {
        program: &run.program,
        argv: &argv,
        cwd: &run.cwd,
        env: &run.env,
        temp_dir: cx.scratch.dir().map_err(failed)?,
        streams: Default::default(),
        warm: run.tool == Tool::Clang,
        observe: false,
    };
    let finished = cx.runner.run(&request).map_err(failed)?;
    if finished.printed.stderr.contains_str("date-time") {
        return Err(NotStored::Clock);
    }
    if !finished.status.success() {
        return Err(failed(std::io::ErrorKind::InvalidData.into()));
    }
    for output in &run.outputs {
        let path = cx.scratch.locate(run, output).map_err(failed)?;
        fields.bytes(fs::read(&path).unwrap_or_default());
        let _ = fs::remove_file(path);
    }
    fields.bytes(&finished.printed.stderr);
    Ok(finished.printed.stdout)
}

/// The file that a line such as `# 1 "a.h" 2` names.
fn marked_file(line: &[u8]) -> Option<BString> {
    let rest =
        line.strip_prefix(b"# ").filter(|rest| rest.first().is_some_and(u8::is_ascii_digit))?;
    let quoted = rest.get(rest.find_byte(b'"')? + 1..rest.rfind_byte(b'"')?)?;
    let (mut name, mut bytes) = (Vec::new(), quoted.iter().copied());
    while let Some(byte) = bytes.next() {
        name.push(match if byte == b'\\' { bytes.next() } else { None } {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(digit @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(digit - b'0', |code, next| (code << 3) | (next & 7))
            }
            Some(other) => other,
        });
    }
    Some(name.into())
}

/// The tool, and the libraries beside it that hold most of clang.
fn code(job: &Job) -> Vec<PathBuf> {
    let program = job.cwd.join(&job.program);
    let folder = program.canonicalize().unwrap_or_default().with_file_name("../lib");
    let is_clang = matches!(job.tool, Tool::Clang | Tool::ClangAs);
    let entries = is_clang.then(|| fs::read_dir(folder)).into_iter().flatten().flatten().flatten();
    let is_part = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let name = bytes_of(&name);
        (name.starts_with(b"libLLVM") || name.starts_with(b"libclang-cpp"))
            && !name.ends_with(b".a")
    };
    let mut code: Vec<_> = entries.filter(is_part).map(|entry| entry.path()).collect();
    code.sort();
    code.push(program);
    code
}

impl Survey {
    pub fn take(job: &Job, files: &Files, cx: &Context) -> Result<Self, NotStored> {
        admit(job)?;
        let mut fields = Fields::new("survey");
        let text = match (preprocessing(job)?, &job.inputs[..]) {
            (Some(run), _) => preprocess(&run, &mut fields, cx)?,
            (None, [input]) => fs::read(cx.scratch.locate(job, input)?)?,
            (None, _) => return Err(needs("a job without exactly one input")),
        };
        // gcc passes such directives on to the assembler, which is a job of its own.
        if job.tool != Tool::Gcc && includes_unseen(&text) {
            return Err(needs(".incbin or .include"));
        }
        if text.contains_str("#pragma GCC pch_preprocess") {
            return Err(needs("a precompiled header or module"));
        }
        fields.value(&Digest::of(&text));

        let mut paths: BTreeSet<BString> = text.lines().filter_map(marked_file).collect();
        let named = job.inputs.iter().filter(|input| !input.is_temp());
        paths.extend(named.map(|input| bytes_of(input.name()).into()));
        let mut is_target = false;
        for word in job.texts().map(bytes_of) {
            // These name what the build writes, for use in a depfile or in debug information.
            let names_output =
                [&b"-MT"[..], b"-MQ", b"-split-dwarf-file", b"-dumpbase"].contains(&word);
            if !std::mem::replace(&mut is_target, names_output)
                && !word.starts_with(b"-object-file-name")
            {
                paths.extend(
                    word.find_iter("=").map(|at| word[at + 1..].into()).chain([word.into()]),
                );
            }
        }

        let (mut view, mut known) = (files.fresh_view(&job.cwd), Vec::new());
        for path in paths {
            let is_file = |stamp: &_| file_type(stamp) == FileType::RegularFile;
            let Some(stamp) = view.stamp(&path).filter(is_file) else { continue };
            let changed = || NotStored::Changed(shown(as_path(&path)));
            // Only once its clock tick is over does the stamp show a write during the job.
            for _ in (0..20).take_while(|_| !is_coarse(&stamp) && !Moment::now().settles(&stamp)) {
                std::thread::sleep(Duration::from_millis(1));
            }
            let settled = Moment::now().settles(&stamp);
            let digest = view.digest(&path, &stamp, false).ok_or_else(changed)?;
            fields.bytes(&path).value(&digest);
            let contents = Contents::Hashed { digest, settled };
            known.push(FileFact { path, stamp, contents, dated: false });
        }

        let without_code = fields.digest();
        for path in code(job).into_iter().map(owned) {
            let Some(stamp) = view.stamp(&path) else { continue };
            fields.value(&stamp);
            known.push(FileFact { path, stamp, contents: Contents::Code, dated: false });
        }
        Ok(Self { digest: fields.digest(), without_code, files: known })
    }

    /// The facts to store with a result, provided that no surveyed file changed under the job.
    pub fn evidence(&self, job: &Job, files: &Files, cx: &Context) -> Result<Evidence, NotStored> {
        let mut view = files.fresh_view(&job.cwd);
        for file in &self.files {
            let unsure = matches!(file.contents, Contents::Hashed { settled: false, .. });
            if unsure || view.stamp(&file.path) != Some(file.stamp) {
                return Err(NotStored::Changed(shown(as_path(&file.path))));
            }
        }
        // Only the preprocessor can tell that no new header has come to hide one of those.
        if Self::take(job, files, cx)?.digest != self.digest {
            return Err(NotStored::Changed("the preprocessed text".to_owned()));
        }
        // The key covers the files already. Here they serve to say which one changed.
        let mut facts = Facts { files: self.files.clone(), ..Facts::default() };
        facts.add_variables(
            job,
            VARIABLES.iter().chain(&LOADER_VARIABLES).chain(&DISPLAY_VARIABLES),
        );
        // gcc copies the driver's options into its objects for link-time optimisation.
        facts.add_variables(job, has_prefix(job, &["-flto"]).then_some("COLLECT_GCC_OPTIONS"));
        Ok(Evidence { facts, side: Vec::new(), observed: false })
    }
}
