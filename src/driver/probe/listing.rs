//! Reads what a driver prints for `-###`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Line;
use crate::driver::compiler::Family;
use crate::driver::parse::response;
use crate::driver::text::escapes::after_escapes;
use crate::model::job::Triple;

/// A driver's plan for one command.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Whose driver printed it.
    pub family: Family,
    /// The driver's major version.
    pub version: u32,
    /// The target.
    pub triple: Triple,
    /// The configuration files that the driver read.
    pub configurations: Vec<PathBuf>,
    /// The variables that it is known to have read.
    pub variables: Vec<OsString>,
    /// The commands, in order.
    pub lines: Vec<Line>,
    /// What the driver says before it runs anything.
    pub opening: Vec<u8>,
    /// What it says after everything has succeeded.
    pub closing: Vec<u8>,
    /// Whether the driver accepts the command.
    pub accepted: bool,
}

impl Listing {
    /// Reads `text`, printed by a driver that was called as `called`; `None` if it is no listing.
    pub fn parse(text: &[u8], called: &OsStr, succeeded: bool) -> Option<Self> {
        let mut lines: Vec<_> = text.lines_with_terminator().collect();
        let target = lines.iter().position(|line| line.starts_with(b"Target: "));
        let gcc = lines.iter().any(|line| line.starts_with(b"COLLECT_GCC="));
        // gcc translates its banner; clang does not.
        let triple = target.and_then(|at| lines[at]["Target: ".len()..].trim_ascii().to_str().ok());
        let mut listing = Self {
            family: if gcc { Family::Gcc } else { Family::Clang },
            version: 0,
            triple: Triple::new(triple.or(gcc.then_some("unknown"))?),
            configurations: Vec::new(),
            variables: Vec::new(),
            lines: Vec::new(),
            opening: Vec::new(),
            closing: Vec::new(),
            accepted: succeeded,
        };
        if gcc {
            listing.read_gcc(&lines, Path::new(called).file_name()?.as_bytes())?;
        } else {
            listing.version = major_version(lines.remove(target?.checked_sub(1)?))?;
            listing.read_clang(&lines)?;
        }
        listing.lines.iter().all(|line| !line.words.is_empty()).then_some(listing)
    }

    fn read_clang(&mut self, lines: &[&[u8]]) -> Option<()> {
        const BANNER: [&str; 6] = [
            "Target: ",
            "Thread model: ",
            "InstalledDir: ",
            "Build config: ",
            " (in-process)",
            " (end of response file)",
        ];
        let mut lines = lines.iter();
        while let Some(line) = lines.next() {
            if line.starts_with(b" \"") {
                self.lines.push(Line { words: response::split(line)?, ..Line::default() });
            } else if line.starts_with(b" Arguments passed via response file:") {
                let inside =
                    lines.by_ref().take_while(|line| !line.starts_with(BANNER[5].as_ref()));
                let inside: Vec<_> = inside.map(|line| line.trim_ascii_end()).collect();
                inline_response_file(&mut self.lines.last_mut()?.words, &inside)?;
            } else if let Some(path) = line.strip_prefix(b"Configuration file: ") {
                self.configurations.push(OsStr::from_bytes(path.trim_ascii_end()).into());
            } else if !BANNER.iter().any(|start| line.starts_with(start.as_bytes())) {
                self.accepted &= !line.contains_str("error: ");
                self.opening.extend(*line);
            }
        }
        Some(())
    }

    fn read_gcc(&mut self, lines: &[&[u8]], name: &[u8]) -> Option<()> {
        let mut env: Vec<(OsString, Option<OsString>)> = Vec::new();
        for whole in lines {
            let line = whole.strip_suffix(b"\n").unwrap_or(whole);
            let is_name = |name: &[u8]| name.iter().all(|b| b.is_ascii_uppercase() || *b == b'_');
            if line.starts_with(b" ") {
                let command = line.strip_suffix(b" |");
                let words = response::split(command.unwrap_or(line))?;
                self.lines.push(Line { words, env: env.clone(), piped: command.is_some() });
            } else if let Some((name, value)) = line.split_once_str("=").filter(|it| is_name(it.0))
            {
                env.retain(|(set, _)| set.as_bytes() != name);
                env.push((OsStr::from_bytes(name).into(), Some(OsStr::from_bytes(value).into())));
            } else if after_escapes(line).strip_prefix(name).is_some_and(|it| it.starts_with(b":"))
            {
                let late = !self.lines.is_empty();
                if late { &mut self.closing } else { &mut self.opening }.extend(*whole);
            } else if line.starts_with(b"gcc version ") {
                self.version = major_version(line).unwrap_or(0);
            }
        }
        Some(())
    }
}

fn major_version(line: &[u8]) -> Option<u32> {
    let number = line.split_once_str("version ")?.1.split(|byte| !byte.is_ascii_digit()).next()?;
    number.to_str().ok()?.parse().ok()
}

/// Puts the words that clang would pass through a file back on the command line.
fn inline_response_file(words: &mut Vec<OsString>, lines: &[&[u8]]) -> Option<()> {
    if words.len() == 2 {
        words.splice(1.., response::split(&bstr::join(" ", lines))?);
    } else {
        // Apple's older linkers take only a list of files, one a line.
        let at = words.iter().rposition(|word| word == "-filelist")?;
        let files = lines.iter().filter(|line| !line.is_empty());
        words.splice(at..words.len().min(at + 2), files.map(|line| OsStr::from_bytes(line).into()));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn gcc_commands_get_the_variables_set_so_far() {
        let text =
            b"COLLECT_GCC=cc\nTarget: a-b\ngcc version 12.2\nX=1\n cc1 \"a b\" |\nX=2\n as\n\
                     \x1b[01m\x1b[Kcc:\x1b[m late\n";
        let listing = Listing::parse(text, "/bin/cc".as_ref(), true).unwrap();
        assert_eq!((listing.version, listing.triple.as_str()), (12, "a-b"));
        assert_eq!(listing.lines[0].words, ["cc1", "a b"]);
        assert!(listing.lines[0].piped && !listing.lines[1].piped);
        assert_eq!(listing.lines[1].env[1], ("X".into(), Some("2".into())));
        assert!(listing.opening.is_empty() && listing.closing.ends_with(b"late\n"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_listing_that_is_accepted_names_a_program_on_each_line(
            text in "((clang version 1|Target: a|COLLECT_GCC=| \"| |\x1b\\[|\
                     \x20Arguments passed via response file:| \"a\" -filelist)[a\" |\\\\]{0,4}\n){0,7}",
        ) {
            let listing = Listing::parse(text.as_bytes(), "cc".as_ref(), true);
            prop_assert!(listing.iter().flat_map(|it| &it.lines).all(|it| !it.words.is_empty()));
        }
    }
}
