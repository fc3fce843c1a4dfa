//! Shows that no text can name a macro. A token has its name only if a text spells it, or if tokens
//! that texts spell are pasted together to it.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use foldhash::HashSet;

use crate::cache::{Ask, Edit};
use crate::driver::flags::{Flags, Role};
use crate::driver::policy;
use crate::driver::text::{comments, directives, source};
use crate::model::job::{Job, Phase, Word};
use crate::model::{Caching, Sharing};
use crate::process::Launcher;

/// The name that a `-D` or `-U` defines or removes.
fn name(definition: &[u8]) -> &[u8] {
    directives::split_word(&definition[2..]).0
}

/// Whether it is of a name that is the user's to take, and has no value that a compiler could speak of
/// when it compiles and not when it only preprocesses.
fn is_plain(definition: &[u8]) -> bool {
    let is_token =
        |byte: &u8| byte.is_ascii_alphanumeric() || b" _.,:;+-*&|!~=()[]{}".contains(byte);
    let has_plain_value = match &definition[2 + name(definition).len()..] {
        [b'=', b'"', text @ .., b'"'] => {
            !text.contains_str("??")
                && text.iter().all(|byte| !byte.is_ascii_control() && !b"\"\\".contains(byte))
        }
        rest => matches!(rest, [] | [b'=' | b'(', ..]) && rest.iter().all(is_token),
    };
    has_plain_value && name(definition).first().is_some_and(u8::is_ascii_alphabetic)
}

/// The names whose definitions differ. `None` unless all those definitions are plain.
fn changed_names(definitions: [&[BString]; 2]) -> Option<Vec<&[u8]>> {
    let mut by_name = BTreeMap::<_, [Vec<&BString>; 2]>::new();
    for (side, all) in definitions.into_iter().enumerate() {
        all.iter().for_each(|it| by_name.entry(name(it)).or_default()[side].push(it));
    }
    by_name.retain(|_, [then, now]| then != now);
    let are_plain = by_name.values().flatten().flatten().all(|it| is_plain(it));
    (are_plain && !by_name.is_empty()).then(|| by_name.into_keys().collect())
}

/// The words of `text`, those in literals included, that are parts of one of `names`.
fn pieces(text: &[u8], names: &[&[u8]]) -> Vec<BString> {
    let mut is_used = [false; 256];
    names.iter().copied().flatten().for_each(|byte| is_used[usize::from(*byte)] = true);
    let words = comments::code(text).flat_map(source::words);
    let found: HashSet<_> =
        words.filter(|word| word.iter().all(|byte| is_used[usize::from(*byte)])).collect();
    let is_part = |word: &&[u8]| names.iter().any(|name| name.contains_str(word));
    found.into_iter().filter(is_part).map(BString::from).collect()
}

/// Whether `name` is one of `pieces`, or several in a row. Any number can come from `__LINE__`, and
/// an `L` after it from `__has_cpp_attribute`.
fn can_be_pasted(name: &[u8], pieces: &HashSet<BString>) -> bool {
    let is_piece = |part: &[u8]| {
        let digits = part.strip_suffix(b"L").unwrap_or(part);
        pieces.contains(part.as_bstr())
            || !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
    };
    let mut ends = vec![0];
    for end in 1..=name.len() {
        if ends.iter().any(|start| is_piece(&name[*start..end])) {
            ends.push(end);
        }
    }
    ends.last() == Some(&name.len())
}

/// The job that lists the macros with which a compile starts. All sources of a target share it.
fn listing(flags: &Flags, cx: &Launcher) -> Job {
    let kept = flags.iter().filter(|flag| match flag.role {
        Role::Code | Role::Diagnostic => true,
        Role::Language => !["-main-file-name", "-MP", "-sys-header-deps"].contains(&flag.name),
        _ => flag.name == "-x",
    });
    // Under `-dM`, gcc would keep its warnings to itself.
    let added = ["-E", "-dD", "/dev/null"].map(|word| Word::Text(word.into()));
    let args = kept.flat_map(|flag| flags.words(flag)).cloned().chain(added).collect();
    let (phase, inputs, outputs) = (Phase::Preprocess, Vec::new(), Vec::new());
    let mut job = Job { phase, args, inputs, outputs, ..flags.job.clone() };
    policy::assign(&mut job, &cx.invocation);
    (job.cache.caching, job.cache.sharing) = (Caching::Answer, Sharing::Local);
    job
}

/// What has changed in users' words, if the result stays.
pub(super) fn judge(flags: &Flags, edit: &Edit, ask: Ask, cx: &Launcher) -> Option<String> {
    // A message may suggest any macro.
    let names = changed_names(edit.definitions).filter(|_| edit.printed() == [b""; 2])?;
    let mut found = edit.search(&bstr::join(" ", &names), &|text| pieces(text, &names))?;
    let is_unused = |found: &_| !names.iter().any(|name| can_be_pasted(name, found));
    is_unused(&found).then_some(())?;
    // This also shows that the compiler has nothing to say of the new definitions.
    let is_silent =
        |text: &Vec<u8>| text.lines().all(|it| matches!(it.trim_ascii(), [] | [b'#', ..]));
    let predefined = ask(&listing(flags, cx)).filter(is_silent)?;
    let is_changed = |line: &&[u8]| {
        directives::directive(line)
            .is_some_and(|it| names.contains(&directives::split_word(it.1).0))
    };
    let others = predefined.lines_with_terminator().filter(|line| !is_changed(line));
    found.extend(pieces(&bstr::concat(others), &names));
    let names = bstr::join(", ", &names);
    is_unused(&found).then(|| format!("it does not use {}", names.as_bstr()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_in_reach_if_the_code_has_all_its_pieces() {
        for (text, expected) in [
            ("APP_V2", true),
            ("CAT(APP_, V) __LINE__", true),
            ("_Pragma(\"pack(APP_V2)\")", true),
            ("APP\\\n_V2", true),
            ("APP V APP_V22 MY_APP_V2", false),
            ("/* APP_V2 */ APP_ // V\n", false),
        ] {
            let found = pieces(text.as_bytes(), &[b"APP_V2"]).into_iter().collect();
            assert_eq!(can_be_pasted(b"APP_V2", &found), expected, "{text}");
        }
    }
}
