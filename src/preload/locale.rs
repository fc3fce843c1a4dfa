//! Hooks for the locale and for message catalogues, whose files libc opens without any hook.

use core::ffi::c_int;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::files;
use crate::hook::Any;
use crate::log::{self, PathAt};
use crate::sys::{self, Buffer, Text};
use crate::wire::Call;

unsafe extern "C" {
    safe fn nl_langinfo(item: c_int) -> Text;
    fn textdomain(domain: Text) -> Text;
    fn bindtextdomain(domain: Text, folder: Text) -> Text;
}

after! {
    setlocale: (category: c_int, name: Text) -> Text = |set| chose_locale(name, !set.0.is_null());
    newlocale, __newlocale: (categories: c_int, name: Text, base: Any) -> Any
        = |made| chose_locale(name, !made.is_null());
}

around! {
    gettext: (text: Text) -> Text = |call| { translate(Text::NULL); call() };
    ngettext: (one: Text, many: Text, count: usize) -> Text = |call| { translate(Text::NULL); call() };
    dgettext, __dgettext: (domain: Text, text: Text) -> Text = |call| { translate(domain); call() };
    dcgettext, __dcgettext: (domain: Text, text: Text, category: c_int) -> Text
        = |call| { translate(domain); call() };
    dngettext: (domain: Text, one: Text, many: Text, count: usize) -> Text
        = |call| { translate(domain); call() };
    dcngettext: (domain: Text, one: Text, many: Text, count: usize, category: c_int) -> Text
        = |call| { translate(domain); call() };
    strerror, strsignal: (number: c_int) -> Text = |call| { translate(Text::of(c"libc")); call() };
    perror: (text: Text) -> () = |call| { translate(Text::of(c"libc")); call() };
}

/// The empty name makes libc read these variables, without going through `getenv`'s hook.
fn chose_locale(name: Text, found: bool) {
    const VARIABLES: &str = "LANG LANGUAGE LOCPATH OUTPUT_CHARSET LC_ALL LC_COLLATE LC_CTYPE \
        LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME";
    if name.0.is_null() || !name.bytes().is_empty() {
        return;
    }
    for variable in VARIABLES.split(' ') {
        log::read_variable(variable.as_bytes());
    }
    // Installing the missing locale would change the tool's messages.
    if !found {
        record(Call::Load, &[b"/usr/lib/locale/locale-archive"]);
        let folders = sys::variable(b"LOCPATH").bytes().split(|byte| *byte == b':');
        for folder in folders.chain([&b"/usr/lib/locale"[..]]) {
            record(Call::List, &[folder]);
        }
    }
}

fn record(call: Call, parts: &[&[u8]]) {
    match Buffer::new().join(parts).map(PathAt::from) {
        Some(file) => files::record_pinned(call, file, || file.stat(0)),
        None => log::note(Call::Unknown),
    }
}

/// Records each catalogue that may translate the messages of `domain`, or of the default one.
fn translate(domain: Text) {
    const MESSAGES_LOCALE_NAME: c_int = 5 << 16 | 0xffff;
    let locale = nl_langinfo(MESSAGES_LOCALE_NAME).bytes();
    if locale == b"C" {
        return;
    }
    // SAFETY: with a null, each function only gives the present setting.
    let (domain, folder) = unsafe {
        let domain = if domain.0.is_null() { textdomain(Text::NULL) } else { domain };
        (domain.bytes(), bindtextdomain(domain, Text::NULL).bytes())
    };
    let languages = Some(sys::variable(b"LANGUAGE").bytes()).filter(|list| !list.is_empty());
    let languages = languages.unwrap_or(locale);
    if is_new(&[domain, folder, languages]) {
        for language in languages.split(|byte| *byte == b':').filter(|name| !name.is_empty()) {
            // Ubuntu's libc also looks in the second.
            for folder in [folder, b"/usr/share/locale-langpack"] {
                record_catalogues(folder, language, domain);
            }
        }
    }
}

/// Spares the log a repeat for each message. Forgetting only costs time.
fn is_new(texts: &[&[u8]]) -> bool {
    static SEEN: [AtomicU64; 16] = [const { AtomicU64::new(0) }; _];
    let bytes = texts.iter().flat_map(|text| text.iter().chain(&[0]));
    let hash =
        bytes.fold(1, |hash: u64, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100000001b3));
    SEEN[(hash >> 32) as usize % SEEN.len()].swap(hash, Relaxed) != hash
}

/// Libc tries `language_TERRITORY.codeset@modifier` with and without each of the last three parts.
fn record_catalogues(folder: &[u8], name: &[u8], domain: &[u8]) {
    fn cut(text: &[u8], mark: u8) -> (&[u8], &[u8]) {
        text.split_at(text.iter().position(|byte| *byte == mark).unwrap_or(text.len()))
    }
    fn optional(part: &[u8]) -> impl Iterator<Item = &[u8]> {
        [part, b""].into_iter().skip(part.is_empty().into())
    }
    let (rest, modifier) = cut(name, b'@');
    let (rest, codeset) = cut(rest, b'.');
    let (language, territory) = cut(rest, b'_');
    let mut room = [0; 32];
    // A longer name is an alias, such as `german`, for one that only libc knows.
    if language.len() > 3 && language != b"POSIX" || codeset.len() > room.len() {
        return log::note(Call::Unknown);
    }
    // It also tries `.utf8` for `.UTF-8`.
    let kept = codeset.iter().filter(|byte| **byte == b'.' || byte.is_ascii_alphanumeric());
    let length =
        room.iter_mut().zip(kept).map(|(to, from)| *to = from.to_ascii_lowercase()).count();
    let normal = Some(&room[..length]).filter(|normal| *normal != codeset);
    for territory in optional(territory) {
        for codeset in optional(codeset).chain(normal) {
            for modifier in optional(modifier) {
                let (middle, end) = (b"/LC_MESSAGES/", b".mo");
                record(
                    Call::Read,
                    &[folder, b"/", language, territory, codeset, modifier, middle, domain, end],
                );
            }
        }
    }
}
