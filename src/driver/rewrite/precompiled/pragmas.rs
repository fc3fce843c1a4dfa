//! The pragmas that an opening may have. gcc keeps the state of several outside the memory that it
//! saves, so those have to be undone by the opening's end.

use bstr::ByteSlice;

/// A kind of state that pragmas change, push and pop.
#[derive(Default)]
struct Stack {
    is_changed: bool,
    pushed: Vec<bool>,
}

impl Stack {
    fn push(&mut self) {
        self.pushed.push(self.is_changed);
    }

    fn pop(&mut self) -> Option<()> {
        self.pushed.pop().map(|was_changed| self.is_changed = was_changed)
    }

    fn is_as_at_first(&self) -> bool {
        !self.is_changed && self.pushed.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Pragmas {
    packing: Stack,
    visibility: Stack,
    target: Stack,
    diagnostics: Stack,
}

impl Pragmas {
    /// Follows the pragma with this `text`, unless it is not known to be safe.
    pub fn follow(&mut self, text: &[u8]) -> Option<()> {
        let words = text.to_str().ok()?.split([' ', '(', ',', ')']).filter(|it| !it.is_empty());
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        match Vec::from_iter(words)[..] {
            ["pack"] => self.packing.is_changed = false,
            ["pack", "pop"] => self.packing.pop()?,
            ["pack", "push", ref values @ ..] => {
                self.packing.push();
                self.packing.is_changed |= !values.is_empty();
            }
            ["pack", alignment] if is_number(alignment) => self.packing.is_changed = true,
            ["GCC", "visibility", "push", _] => self.visibility.push(),
            ["GCC", "visibility", "pop"] => self.visibility.pop()?,
            ["GCC", "push_options"] => self.target.push(),
            ["GCC", "pop_options"] => self.target.pop()?,
            ["GCC", "target", ..] => self.target.is_changed = true,
            ["GCC", "diagnostic", "push"] => self.diagnostics.push(),
            ["GCC", "diagnostic", "pop"] => self.diagnostics.pop()?,
            ["GCC", "diagnostic", "ignored", _] => self.diagnostics.is_changed = true,
            // What these do is saved.
            ["weak" | "redefine_extname", ..] | ["GCC", "unroll" | "ivdep" | "novector", ..] => {}
            // gcc passes over these.
            ["clang" | "warning" | "region" | "endregion" | "mark", ..]
            | ["STDC", "FP_CONTRACT" | "FENV_ACCESS" | "CX_LIMITED_RANGE", _] => {}
            _ => return None,
        }
        Some(())
    }

    /// Whether some warning is being ignored.
    pub fn is_quiet(&self) -> bool {
        self.diagnostics.is_changed
    }

    /// The pragma that still shapes the code, if one does.
    pub fn left_open(&self) -> Option<&'static str> {
        let all = [
            (&self.packing, "pack"),
            (&self.visibility, "GCC visibility"),
            (&self.target, "GCC target"),
        ];
        all.into_iter().find(|(stack, _)| !stack.is_as_at_first()).map(|(_, name)| name)
    }
}
