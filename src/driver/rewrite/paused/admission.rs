//! Which compiles clang may be paused in.

use std::fs;

use bstr::ByteSlice;

use super::{ROOM, names, source_of};
use crate::driver::flags::{Flag, Flags, Role, Trust};
use crate::driver::rewrite::is_tested_clang;
use crate::model::Environment;
use crate::model::paths::{as_path, base_name};

/// None of these makes the front end use the source's name, other than to compare it with a list.
const SANITIZERS: &str = "address alignment array-bounds bool builtin enum float-cast-overflow \
    float-divide-by-zero function fuzzer fuzzer-no-link hwaddress implicit-integer-sign-change \
    implicit-signed-integer-truncation implicit-unsigned-integer-truncation integer-divide-by-zero \
    leak local-bounds memory nonnull-attribute null object-size pointer-compare pointer-overflow \
    pointer-subtract return returns-nonnull-attribute shift-base shift-exponent \
    signed-integer-overflow thread unreachable unsigned-integer-overflow unsigned-shift-base \
    vla-bound vptr";

/// Whether clang does nothing with the source's name, before its first line of code, but keep it.
pub(in crate::driver::rewrite) fn admit(
    flags: &Flags,
    source: &[u8],
    env: &Environment,
) -> Result<(), String> {
    let name = source_of(flags).1;
    let is_allowed = |flag: &&Flag| match (flag.name, flag.role) {
        ("-fsanitize=", _) => flag
            .value
            .split_str(",")
            .all(|it| SANITIZERS.split(' ').any(|known| known.as_bytes() == it)),
        ("-fsanitize-system-ignorelist=" | "-fsanitize-ignorelist=", _) => {
            let is_of_code = |line: &[u8]| {
                let kinds = ["#", "[", "fun:", "global:", "type:"];
                line.is_empty() || kinds.iter().any(|kind| line.starts_with_str(kind))
            };
            let list = fs::read(flags.job.cwd.join(as_path(flag.value)));
            list.is_ok_and(|list| list.lines().map(<[u8]>::trim_ascii).all(is_of_code))
        }
        // What a map replaces must lie within the folder, which the placeholder shares.
        (_, Role::Map { .. }) => {
            let old = flag.value.split_str("=").next().unwrap_or_default();
            let last = base_name(old);
            last.is_empty() || !name.starts_with(last) && !names()[0].as_bytes().starts_with(last)
        }
        // The check for the placeholder's names could not see into the object.
        ("--compress-debug-sections=", _) => false,
        ("-x", _) => flag.value != b"ir",
        _ => flag.trust >= Trust::Pausable,
    };
    if let Some(flag) = flags.iter().find(|flag| !is_allowed(flag)) {
        return Err(format!("{} is not known to be safe", flags.as_typed(flag).display()));
    }
    let is_preloaded = env.after(&flags.job.env, "LD_PRELOAD").is_some_and(|it| !it.is_empty());
    let causes = [
        (!is_tested_clang(flags), "this release or target of clang has not been tested"),
        (!flags.has("-emit-obj") && !flags.has("-emit-llvm-bc"), "it makes no object"),
        (flags.value("-main-file-name") != Some(name), "the source goes by another name"),
        (
            name.len() >= names()[0].len() || source.len() >= ROOM,
            "the source or its name is too long",
        ),
        (is_preloaded, "$LD_PRELOAD is set"),
    ];
    causes.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(it.1.into()))
}
