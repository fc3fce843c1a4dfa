//! The system headers that a project's own text includes, from the preprocessor's `-E -dD -dI`.

use bstr::{BString, ByteSlice};

use super::markers::marked_file;

/// What the project's own text does, as far as it bears on moving a header.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Event<'a> {
    /// It defines or undefines this macro.
    Macro(&'a [u8]),
    Include(Include<'a>),
}

/// An `#include` of a system header.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Include<'a> {
    pub name: &'a [u8],
    /// The files that were read for it, and how many bytes they gave.
    pub files: Vec<BString>,
    pub size: usize,
}

/// The events up to the first place that no header may be moved from: inside braces, or after a pragma
/// that does more than steer warnings.
pub(crate) fn events(output: &[u8]) -> Vec<Event<'_>> {
    let (mut events, mut seen) = (Vec::new(), Vec::<(BString, bool)>::new());
    let (mut is_own, mut depth, mut open) = (true, 0, None::<Include>);
    let close = |open: &mut Option<_>, seen: &[(BString, bool)]| {
        // A header that is guarded is not entered again, so it is known by its name.
        let include: Include = open.take()?;
        let ending = [b"/", include.name].concat();
        let mut namesakes = seen.iter().filter(|(path, _)| path.ends_with(&ending)).peekable();
        (namesakes.peek().is_some() && namesakes.all(|it| it.1)).then_some(Event::Include(include))
    };
    for line in output.lines().filter(|line| !line.trim_ascii().is_empty()) {
        if let Some(file) = marked_file(line) {
            let marks = line.rsplit_str("\"").next().unwrap_or_default();
            let is_system = marks.contains(&b'3');
            if marks.contains(&b'1') && !file.starts_with(b"<") {
                open.iter_mut().filter(|_| is_system).for_each(|it| it.files.push(file.clone()));
                seen.push((file.clone(), is_system));
            }
            // gcc also marks what a system header's macro expands to.
            is_own = !file.starts_with(b"<")
                && seen.iter().rfind(|it| it.0 == file).is_none_or(|it| !it.1);
            continue;
        } else if !is_own {
            open.iter_mut().for_each(|it| it.size += line.len());
            continue;
        }
        events.extend(close(&mut open, &seen));
        let mut words = line.split(|byte| b" (".contains(byte)).filter(|word| !word.is_empty());
        match (words.next(), words.next(), words.next()) {
            (Some(b"#include"), Some([_, name @ .., b'>' | b'"']), _) if depth == 0 => {
                open = Some(Include { name, files: Vec::new(), size: 0 });
            }
            (Some(b"#define" | b"#undef"), Some(name), _) => events.push(Event::Macro(name)),
            (Some(b"#pragma"), _, Some(b"diagnostic")) => {}
            (Some([b'#', ..]), ..) => return events,
            _ => {
                depth += line
                    .iter()
                    .map(|it| i64::from(*it == b'{') - i64::from(*it == b'}'))
                    .sum::<i64>()
            }
        }
    }
    events.extend(close(&mut open, &seen));
    events
}
