//! The bindings as text, in the layout of clang's `-ccc-print-bindings`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Bindings, Destination, Source};
use crate::model::job::Tool;

impl Bindings {
    /// What `-ccc-print-bindings` prints, unless Braid lacks the names of this target's tools.
    pub fn describe(&self, temp_dir: &Path) -> Option<Vec<u8>> {
        let quoted = |path: &Path| [b"\"", path.as_os_str().as_bytes(), b"\""].concat();
        let output = |index: usize| match &self.0[index].output {
            Destination::Nothing => b"(nothing)".to_vec(),
            Destination::Named(path) => quoted(path),
            Destination::Temp(name) => quoted(&temp_dir.join(name)),
        };
        let mut text = Vec::new();
        for (index, binding) in self.0.iter().enumerate() {
            let triple = &binding.triple;
            let linux = triple.as_str().contains("-linux");
            let tool = match binding.tool {
                Tool::Clang => "clang",
                Tool::ClangAs => "clang::as",
                Tool::Assembler if triple.is_apple() => "darwin::Assembler",
                Tool::Assembler if linux => "GNU::Assembler",
                Tool::Linker if triple.is_apple() => "darwin::Linker",
                Tool::Linker if linux => "GNU::Linker",
                Tool::Lipo => "darwin::Lipo",
                Tool::Dsymutil => "darwin::Dsymutil",
                Tool::Verifier => "darwin::VerifyDebug",
                _ => return None,
            };
            let inputs = binding.inputs.iter().map(|input| match input {
                Source::File(path) => quoted(path),
                Source::LinkerOption => b"(input arg)".to_vec(),
                Source::Binding(earlier) => output(*earlier),
            });
            text.extend(format!("# \"{triple}\" - \"{tool}\", inputs: [").bytes());
            text.extend(
                [&bstr::join(", ", inputs), &b"], output: "[..], &output(index), b"\n"].concat(),
            );
        }
        Some(text)
    }
}
