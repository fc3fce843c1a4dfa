//! What an entry is for. A database can list commands that must not run as they stand:
//! `ninja -t compdb` lists every rule, `clean` included, and Bear adds `-c` to a command that links.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::{Object, ObjectKind};

use super::Entry;
use crate::driver::compiler::is_compiler_name;
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::Kind;
use crate::driver::without_launchers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It translates its source.
    Compile,
    /// It is a compiler's link of objects.
    Link,
    /// It would write an object where a program or a shared library belongs.
    ObjectAsProgram,
    /// Anything else, which is left to the build tool.
    Other,
}

/// Whether a shell would take one of `words` for an operator.
pub(super) fn needs_shell(words: &[OsString]) -> bool {
    words.iter().any(|word| {
        matches!(
            word.as_encoded_bytes(),
            b"&&" | b"||" | b"|" | b";" | [b'>' | b'<', ..] | [b'1' | b'2', b'>', ..]
        )
    })
}

impl Purpose {
    pub fn of(entry: &Entry) -> Self {
        let (program, words) = without_launchers(&entry.command);
        let has = |option: &str| words.iter().any(|word| word == option);
        let kind = Kind::of(&entry.file);
        let is_source = kind.is_some_and(|kind| kind != Kind::Object);
        let names_file = || {
            let name = entry.file.file_name();
            words.iter().any(|word| Path::new(word).file_name() == name)
        };
        if is_compiler_name(program) && kind == Some(Kind::Object) {
            return Self::Link;
        }
        if !(is_compiler_name(program) || (has("-c") || is_source && has("-o")) && names_file()) {
            return Self::Other;
        }
        let args = Args::parse_for(program, words.to_vec(), &entry.command.cwd, |_, _| 0);
        let output = args.last(Opt::Output).filter(|name| has("-c") && *name != "-");
        match output.map(|name| entry.command.cwd.join(name)) {
            Some(output) if is_program(&output) => Self::ObjectAsProgram,
            _ => Self::Compile,
        }
    }
}

/// Whether `path` is a linked file, or is missing and named like one.
fn is_program(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().as_encoded_bytes();
    if matches!(extension, b"o" | b"obj" | b"gch" | b"pch" | b"pcm") {
        return false;
    }
    match path.metadata() {
        Ok(about) if about.is_file() => {
            let bytes = std::fs::read(path).unwrap_or_default();
            let kind = object::File::parse(&*bytes).map(|file| file.kind());
            // The compiler never marks its output as executable, whatever the format.
            kind.map_or(about.mode() & 0o111 != 0, |kind| kind != ObjectKind::Relocatable)
        }
        Ok(_) => false,
        Err(_) => {
            matches!(
                extension,
                b"" | b"out" | b"exe" | b"elf" | b"so" | b"dylib" | [b'0'..=b'9', ..]
            )
        }
    }
}
