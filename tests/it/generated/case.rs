//! Makes a small project and a command for it from a seed.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::fragments::{INVALID, Needs, PRELUDE, VALID};
use crate::support::{apple_flags, cxx, quote};

/// Put into the names of folders and sources.
const ODDITIES: [&str; 7] = [" b", "$x", "#1", "'s", "\"q", "é", ",+"];

#[derive(Debug)]
pub struct Case {
    /// The folders of two checkouts.
    pub tops: [String; 2],
    /// Names within a checkout, and texts. The first is the header that all sources share.
    pub files: Vec<(String, String)>,
    /// To be run at the top of a checkout.
    pub command: String,
    pub succeeds: bool,
}

struct Generator {
    rng: Rng,
    is_clang: bool,
    is_cxx: bool,
    arch: &'static str,
    /// What the fragments so far have asked for.
    flags: BTreeSet<&'static str>,
    fragments: usize,
}

impl Case {
    pub fn new(compiler: &str, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (is_clang, is_cxx) = (compiler.starts_with("clang"), rng.bool());
        let (arch, target) = match rng.u8(..4) {
            0 if is_clang => ("aarch64", apple_flags()),
            1 if is_clang => ("aarch64", "--target=aarch64-linux-gnu".into()),
            _ => (std::env::consts::ARCH, String::new()),
        };
        let mut it =
            Generator { rng, is_clang, is_cxx, arch, flags: BTreeSet::new(), fragments: 0 };

        let (include, extension) = (it.name("include"), if is_cxx { "cc" } else { "c" });
        let system = if it.one_in(6) { "#include <stdlib.h>\n" } else { "" };
        let header = format!("#pragma once\n{system}{PRELUDE}{}", it.text(0..3));
        // gcc is kept warm from four sources on.
        let count = if is_clang || it.one_in(2) { 2 } else { 4 };
        let mut sources: Vec<_> = (0..count)
            .map(|n| {
                let name = format!("src/{}.{extension}", it.name(&format!("unit{n}")));
                let opening = format!("{}#include \"shared.h\"", "// A line.\n".repeat(n));
                (name, format!("{opening}\nint unit{n} = 1;\n{}", it.text(1..4)))
            })
            .collect();
        let succeeds = !it.one_in(8);
        if !succeeds {
            let (source, fragment) = (it.rng.usize(..count), it.pick(INVALID));
            sources[source].1 += &it.fill(fragment);
        }

        let root = it.pick(&["", r#""$PWD"/"#]);
        let names = sources.iter().map(|(name, _)| format!("{root}{}", quote(name)));
        let driver = if is_cxx { cxx(compiler) + " -std=c++17" } else { compiler.to_owned() };
        let command = format!(
            "{driver} {target} {} -I{root}{} -c {}",
            it.flags(),
            quote(&include),
            names.collect::<Vec<_>>().join(" ")
        );
        let mut files = vec![(format!("{include}/shared.h"), header)];
        files.push((format!("{include}/data.bin"), "8 bytes.".into()));
        files.extend(sources);
        Self { tops: [it.name("one"), it.name("another")], files, command, succeeds }
    }
}

impl Generator {
    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn name(&mut self, stem: &str) -> String {
        let oddity = if self.one_in(4) { self.pick(&ODDITIES) } else { "" };
        format!("{stem}{oddity}")
    }

    fn flags(&mut self) -> String {
        let mut flags = vec![
            self.pick(&["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-Os"]),
            self.pick(&["", "", "", "-g", "-g", "-g1"]),
            self.pick(&["", "-Wall", "-Wall -Wextra"]),
            self.pick(&["", "-MD", "-MMD -MP"]),
            self.pick(&["", "", "-ffunction-sections", "-ffunction-sections -fdata-sections"]),
            self.pick(&["", "", "-fPIC", "-fvisibility=hidden", "-fstack-protector-strong"]),
            self.pick(&[
                "",
                r#"-ffile-prefix-map="$PWD"=."#,
                r#"-ffile-prefix-map="$PWD"=/source"#,
                r#"-fdebug-prefix-map="$PWD"=."#,
                r#"-fmacro-prefix-map="$PWD"=."#,
            ]),
        ];
        flags.extend(&self.flags);
        flags.join(" ")
    }

    /// Some valid fragments.
    fn text(&mut self, count: std::ops::Range<usize>) -> String {
        let suits = |(needs, _): &&(Needs, &str)| match *needs {
            Needs::Nothing => true,
            Needs::Cxx => self.is_cxx,
            Needs::Clang => self.is_clang,
            Needs::Feature(arch, _) => arch == self.arch,
        };
        let choices: Vec<_> = VALID.iter().filter(suits).collect();
        let mut text = String::new();
        for _ in 0..self.rng.usize(count) {
            let (needs, fragment) = self.pick(&choices);
            if let Needs::Feature(_, flag) = needs {
                self.flags.insert(flag);
            }
            text += &self.fill(fragment);
        }
        text
    }

    fn fill(&mut self, fragment: &str) -> String {
        self.fragments += 1;
        let mut text = fragment.replace('@', &self.fragments.to_string());
        while text.contains("EXPR") {
            text = text.replacen("EXPR", &self.expression(3), 1);
        }
        text + "\n"
    }

    fn expression(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.one_in(3) { self.rng.u8(1..20).to_string() } else { "x".into() };
        };
        let (left, right) = (self.expression(depth), self.expression(depth));
        match self.rng.u8(..8) {
            0 => left,
            1 => format!("next({left})"),
            2 => format!("(x > {} ? {left} : {right})", self.rng.u8(..)),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*", "^", "&", "|"])),
        }
    }
}
