//! Searches of C text for words. None tells code from comments or literals, so each may find too much.

use bstr::ByteSlice;

pub(super) fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Every identifier and number.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_in_word(byte)).filter(|word| !word.is_empty())
}

/// What stands before and after each use of the identifier `name`, without the spaces next to it.
pub(crate) fn uses<'a>(
    text: &'a [u8],
    name: &'a str,
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let continues = |byte: Option<&u8>| byte.is_some_and(is_in_word);
    let sides = text.find_iter(name).map(|at| (&text[..at], &text[at + name.len()..]));
    let whole =
        sides.filter(move |(before, after)| !continues(before.last()) && !continues(after.first()));
    whole.map(|(before, after)| (before.trim_ascii_end(), after.trim_ascii_start()))
}

/// Whether there may be a `#pragma GCC dependency`, which warns if one file is newer than another.
/// Macros may supply its start, its name or its file, and a line may end inside a word.
pub(crate) fn compares_times(text: &[u8]) -> bool {
    let is_spelt = uses(text, "dependency").any(|(before, after)| {
        before.ends_with(b"GCC")
            || before.ends_with(b"clang")
            || matches!(after, [b'"' | b'<' | b'\\', ..])
            || matches!((before.last(), after.first()), (Some(b'(' | b','), Some(b')' | b',')))
    });
    let is_pasted = |(before, after): (&[u8], &[u8])| {
        let (name, rest) = after.split_at(after.iter().take_while(|it| is_in_word(it)).count());
        let is_plain = ["optimize", "target", "visibility"].map(str::as_bytes).contains(&name);
        before.ends_with(b"(") && !name.is_empty() && rest.starts_with(b"(") && !is_plain
    };
    let splits_word = |at: usize| {
        let next = text[at + 1..].strip_prefix(b"\r").unwrap_or(&text[at + 1..]);
        matches!(next, [b'\n', next, ..] if next.is_ascii_alphabetic())
            && text[..at].last().is_some_and(u8::is_ascii_alphabetic)
    };
    // Its lines have been joined, and its megabytes would have any few bytes in a row by chance.
    let is_precompiled =
        ["CPCH", "gpch", "\x7fELF"].iter().any(|magic| text.starts_with_str(magic))
            && text.contains(&0);
    is_spelt
        || uses(text, "GCC").chain(uses(text, "clang")).any(is_pasted)
        || !is_precompiled && text.find_iter("\\").any(splits_word)
}

/// Whether the assembler may be told to read a file, even by a directive that is made of pieces.
pub(crate) fn has_assembler_include(text: &[u8]) -> bool {
    let code = text.lines().filter(|line| !line.starts_with(b"# ")).flatten();
    let joined: Vec<_> =
        code.filter(|byte| !b" \t\"\\()".contains(byte)).map(u8::to_ascii_lowercase).collect();
    joined.contains_str("incbin") || joined.contains_str(".include")
}

/// The same for text that is not preprocessed, in which the directive has to be spelt.
pub(crate) fn names_assembler_include(text: &[u8]) -> bool {
    let is_directive = |at: usize| {
        let (word, rest) = super::directives::split_word(&text[at + 1..]);
        let has_operand = rest.first().is_some_and(|next| b"\"\\".contains(next));
        has_operand && b"include".starts_with(&word.to_ascii_lowercase())
    };
    ["incbin", "INCBIN"].iter().any(|name| text.contains_str(name))
        || text.find_iter(".in").chain(text.find_iter(".IN")).any(is_directive)
}

/// Whether there may be an `#embed`.
pub(crate) fn embeds(text: &[u8]) -> bool {
    uses(text, "embed").any(|(before, _)| before.last().is_some_and(|it| b"#:=/\\".contains(it)))
}

/// Whether a pragma may have clang check what documentation comments say.
pub(crate) fn checks_comments(text: &[u8]) -> bool {
    let names_them = |text: &[u8]| {
        let is_operand = |at: usize| {
            let before = &text[..at];
            !before.ends_with(b"ignored \"-W")
                && before.trim_ascii_end().last().is_some_and(|it| b"W\"(,#".contains(it))
                && super::directives::split_word(&text[at..])
                    .1
                    .first()
                    .is_none_or(|it| !is_in_word(it))
        };
        text.find_iter("documentation").chain(text.find_iter("everything")).any(is_operand)
    };
    names_them(text) && super::comments::code(text).any(names_them)
}

/// How many calls of `printf` an optimiser will plainly turn into `puts`.
pub(crate) fn constant_printfs(text: &[u8]) -> usize {
    let formats = uses(text, "printf").filter_map(|(_, after)| after.strip_prefix(b"(\""));
    let formats = formats.filter_map(|format| format.split_str("\"").next());
    formats.filter(|format| format.ends_with(b"\\n") && !format.contains(&b'%')).count()
}

/// The names of the C++ modules that a source provides and needs.
#[derive(Default)]
pub(crate) struct Modules {
    pub exports: Vec<Vec<u8>>,
    pub imports: Vec<Vec<u8>>,
}

impl Modules {
    pub fn of(source: &[u8]) -> Self {
        let (mut this, mut own) = (Self::default(), Vec::new());
        for line in source.lines().filter_map(|line| Some(line.split_once_str(";")?.0)) {
            let exported = line.trim_ascii().strip_prefix(b"export ");
            let line = exported.unwrap_or(line).trim_ascii();
            if let Some(name) = line.strip_prefix(b"module ").map(|name| name.replace(" ", "")) {
                let provides = exported.is_some() || name.contains(&b':');
                own = name.split_str(":").next().unwrap_or_default().to_vec();
                if provides { &mut this.exports } else { &mut this.imports }.push(name);
            } else if let Some(name) =
                line.strip_prefix(b"import").map(|name| name.replace(" ", ""))
            {
                this.imports.push(if name.starts_with(b":") {
                    [&own[..], &name].concat()
                } else {
                    name
                });
            }
        }
        this
    }
}

#[cfg(test)]
mod tests {
    use super::compares_times;

    #[test]
    fn only_text_can_split_a_word_between_lines() {
        assert!(compares_times(b"#pragma GCC depen\\\ndency \"a\""));
        assert!(!compares_times(b"CPCH\0a\\\nb"));
        assert!(compares_times(b"gpch\0GCC dependency \"a\""));
    }
}
