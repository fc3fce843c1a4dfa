//! Which files a result from another machine may write.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::cache::files::{as_path, bytes_of};
use crate::cache::outputs::{Effect, Output, Place};
use crate::model::job::{Job, Word};

/// Split debug info, coverage, stack usage, call graphs, diagnostics, remarks and link maps.
/// Sources lie beside outputs too, and under the same stem, so the place alone is not enough.
const SIDE_FILES: [&str; 8] = [".dwo", ".gcno", ".gcda", ".su", ".ci", ".dia", ".opt.yaml", ".map"];

/// Whether `outputs` are each of the job's declared outputs once, and otherwise only side files.
pub(super) fn allows(job: &Job, outputs: &[Output]) -> bool {
    let is_allowed = |output: &Output| match (&output.place, &output.effect) {
        (Place::Declared(index), Effect::File { executable, .. }) => {
            *index < job.outputs.len() && (!executable || job.phase.is_join())
        }
        (Place::Path(path), Effect::File { executable: false, .. } | Effect::Removed) => {
            is_side_file(job, path)
        }
        _ => false,
    };
    let is_there =
        |index| outputs.iter().filter(|o| o.place == Place::Declared(index)).count() == 1;
    outputs.iter().all(is_allowed) && (0..job.outputs.len()).all(is_there)
}

fn is_side_file(job: &Job, name: &[u8]) -> bool {
    let path = job.cwd.join(as_path(name));
    let is_spelt = |word| {
        let rest = bytes_of(word).strip_suffix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(b"="))
    };
    let is_beside = |output: PathBuf| {
        let output = job.cwd.join(output);
        let stem = bytes_of(output.file_stem().unwrap_or_default());
        let rest = bytes_of(path.file_name().unwrap_or_default()).strip_prefix(stem);
        path.parent() == output.parent() && rest.is_some_and(|rest| rest.starts_with(b"."))
    };
    let named = job.outputs.iter().filter(|output| !output.is_temp()).map(|o| o.name().to_owned());
    SIDE_FILES.iter().any(|extension| name.ends_with_str(extension))
        && job.inputs.iter().all(|input| job.cwd.join(input.name()) != path)
        && (job.texts().any(is_spelt) || named.chain(dump_base(job)).any(is_beside))
}

/// gcc's compiler writes its assembly to a temporary, and is told separately where the rest goes.
fn dump_base(job: &Job) -> Option<PathBuf> {
    let value = |option| job.value_of(option).and_then(Word::text);
    let mut path = value("-dumpdir").unwrap_or_default().to_owned();
    path.push(value("-dumpbase")?);
    Some(Path::new(&path).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::outputs::Body;
    use crate::model::job::{File, Phase, Tool, Triple};

    #[test]
    fn only_declared_outputs_and_side_files_are_allowed() {
        let job = Job {
            phase: Phase::Assemble,
            triple: Triple::new("x86_64-linux-gnu"),
            tool: Tool::Clang,
            program: "/usr/bin/clang".into(),
            called: "clang".into(),
            args: vec![Word::Text("-coverage-notes-file=/n/b.gcno".into())],
            env: Vec::new(),
            cwd: Path::new("/p").into(),
            inputs: vec![File::Named("o/a.c".into())],
            outputs: vec![File::Named("o/a.o".into())],
        };
        let file = |place, executable| Output {
            place,
            effect: Effect::File { executable, body: Body::Inline("".into()) },
        };
        let with = |extra| allows(&job, &[file(Place::Declared(0), false), extra]);
        let side = |path: &str| with(file(Place::Path(path.into()), false));
        for good in ["o/a.dwo", "/p/o/a.su", "/n/b.gcno"] {
            assert!(side(good), "{good}");
        }
        for bad in ["o/a.c", "o/a.h", "o/ab.su", "a.su", "o/../a.su", "o/a.x/../../a.su", "b.gcno"]
        {
            assert!(!side(bad), "{bad}");
        }
        assert!(!with(file(Place::Declared(0), false)) && !with(file(Place::Declared(1), false)));
        assert!(!with(Output { place: Place::Path("o/a.su".into()), effect: Effect::Folder }));
        assert!(!allows(&job, &[file(Place::Declared(0), true)]) && !allows(&job, &[]));
    }
}
