//! Edits that a compiler makes nothing of: a reworded comment (`rewording`), and a `-D` whose macro
//! no text can name (`macros`). Both are judged from the texts, without running the preprocessor.

mod macros;
mod rewording;

use bstr::{BString, ByteSlice};
use md5::{Digest as _, Md5};

use super::{is_tested_clang, precompiled};
use crate::cache::{Ask, Definitions, Digest, Edit, EditRules, InertEdit, Outline};
use crate::driver::flags::{Flags, Trust};
use crate::driver::text::comments;
use crate::model::job::{File, Job, Phase, Tool};
use crate::model::paths::bytes_of;
use crate::process::Launcher;

const EXTENSIONS: &str = "h hh hpp hxx h++ H inc inl ipp tpp tcc def c cc cpp cxx c++ C m mm";
/// Nobody rewords the headers under these, and each compile reads hundreds of them.
const INSTALLED: [&str; 5] =
    ["/usr/include/", "/usr/local/include/", "/lib/clang/", "/lib/gcc/", "/include/c++/"];

pub(crate) struct CompilerEdits;

/// Whether under these flags only tokens and their lines and columns reach the main output.
fn admit(flags: &Flags) -> bool {
    let has_line_comments = |standard: &[u8]| {
        let years = ["99", "9x", "11", "1x", "17", "18", "23", "2x", "2y"];
        standard.starts_with(b"gnu")
            || standard.starts_with(b"c++")
            || years.iter().any(|year| standard.ends_with_str(year))
    };
    // gcc passes over a standard of the other language, so any may be the one that counts.
    flags.iter().filter(|flag| flag.name == "-std=").all(|flag| has_line_comments(flag.value))
        && (!flags.has("-ansi") || precompiled::is_cxx(flags))
        && match flags.job.tool {
            // Bitcode has offsets into the text.
            Tool::Clang => {
                flags.trust >= Trust::Pausable
                    && is_tested_clang(flags)
                    && flags.has("-emit-obj")
                    && !flags.has("-flto=")
            }
            _ => flags.trust >= Trust::Splittable && precompiled::is_tested(flags),
        }
}

impl EditRules for CompilerEdits {
    fn definitions(&self, job: &Job) -> Option<Definitions> {
        let is_compile =
            matches!(job.tool, Tool::Clang | Tool::Gcc) && job.action == Phase::Compile;
        let flags = (is_compile && matches!(job.inputs[..], [File::Named(_)]))
            .then(|| Flags::of(job))
            .filter(admit)?;
        let mut definitions = Definitions::default();
        for flag in flags.iter().filter(|flag| ["-D", "-U"].contains(&flag.name)) {
            definitions.places.extend(flag.first..=flag.last);
            definitions.texts.push(BString::from([flag.name.as_bytes(), flag.value].concat()));
        }
        self.is_edited(bytes_of(job.inputs[0].name())).then_some(definitions)
    }

    fn is_edited(&self, path: &[u8]) -> bool {
        let extension = path.rsplit_str(".").next().unwrap_or_default();
        EXTENSIONS.split(' ').any(|known| known.as_bytes() == extension)
            && !INSTALLED.iter().any(|folder| path.contains_str(folder))
    }

    fn outline(&self, text: &[u8]) -> Option<Outline> {
        let digest = Digest::of(&comments::without_prose(text)?);
        Some(Outline { digest, checksum: Md5::digest(text).into() })
    }

    fn judge(&self, job: &Job, edit: &Edit, ask: Ask, cx: &Launcher) -> Option<InertEdit> {
        let (flags, mut changes, mut output) = (Flags::of(job), Vec::new(), None);
        if !edit.reworded.is_empty() {
            changes.push(rewording::judge(&flags, edit)?);
        }
        if edit.definitions[0] != edit.definitions[1] {
            changes.push(macros::judge(&flags, edit, ask, cx)?);
        }
        if !edit.reworded.is_empty() && job.tool == Tool::Clang && flags.has("-debug-info-kind=") {
            // Whether a section is compressed depends on its bytes.
            (!flags.has("--compress-debug-sections=")).then_some(())?;
            output = Some(rewording::with_new_checksums(edit.output()?, &edit.reworded)?);
        }
        (!changes.is_empty()).then(|| InertEdit { reason: changes.join(", and "), output })
    }
}
