//! Seeded fuzzing of the parsers, which must never panic, and the shell's syntax against the shell.

use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use fastrand::Rng;

use super::depfile::Depfile;
use super::parser::{Parser, PhonyCycle};
use super::{dyndep, shell};
use crate::frontend::ninja::{EdgeId, Manifest, Result};

const MANIFEST: &str = "x = 1\npool p\n  depth = $x\nrule r\n  command = a $in ${x} $depfile\n  \
    depfile = $out.d\nbuild a | b: r c$ d | e || dd |@ f\n  dyndep = dd\n  pool = p\n\
    build g: phony g a\ndefault g\n";
const DYNDEP: &str = "ninja_dyndep_version = 1\nbuild a | h: dyndep | i$:j\n  restat = 1\n";
const DEPFILE: &str = "a b: c\\ d \\\n e$$ f\\#\r\n\nc\\ d:\n";

/// Copies of `text`, each with a few bytes changed, repeated or dropped.
fn mutants(text: &'static str) -> impl Iterator<Item = Vec<u8>> {
    let mut random = Rng::with_seed(1);
    let count = crate::testing::seeded(5000).cases;
    (0..count).map(move |_| {
        let mut mutant = text.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..=mutant.len()), random.usize(..text.len()));
            let new = match random.u8(..4) {
                0 => vec![random.u8(..)],
                1 => text.bytes().skip(from).take(random.usize(..12)).collect(),
                2 => vec![*random.choice(b"$\\:| \r\n{}").unwrap()],
                _ => Vec::new(),
            };
            let length = if random.u8(..20) == 0 { text.len() } else { random.usize(..3) };
            mutant.splice(at..mutant.len().min(at + length), new);
        }
        mutant
    })
}

fn parse(text: &[u8]) -> Result<Manifest> {
    Parser::new(PhonyCycle::Warn, &mut Vec::new()).parse(b"input", text)
}

#[test]
fn a_manifest_is_read_or_refused_with_its_line() {
    for text in mutants(MANIFEST) {
        match parse(&text) {
            Ok(manifest) => manifest.edges().for_each(|edge| {
                assert!(!manifest.name(edge).is_empty());
                manifest.command(edge);
            }),
            Err(error) => assert!(error.is_fatal || error.message.starts_with("input:"), "{error}"),
        }
    }
}

#[test]
fn a_dyndep_file_is_applied_or_refused() {
    for text in mutants(DYNDEP) {
        let (mut manifest, edge) = (parse(MANIFEST.as_bytes()).unwrap(), EdgeId(0));
        if dyndep::apply(&mut manifest, &[edge], b"dd", &text).is_ok() {
            assert!(
                manifest.outputs(edge).iter().all(|&file| manifest[file].producer == Some(edge))
            );
            assert_eq!(manifest.path(*manifest.inputs(edge).last().unwrap()), "dd");
        }
    }
}

#[test]
fn a_depfile_gives_no_empty_name() {
    for depfile in mutants(DEPFILE).filter_map(|text| Depfile::parse(&text).ok()) {
        assert!(depfile.inputs.iter().chain(depfile.targets.iter()).all(|name| !name.is_empty()));
    }
}

#[test]
fn words_are_those_that_the_shell_finds() {
    let (mut script, mut expected, mut taken) =
        (b"p() { printf '<%s>' \"$@\"; }\n".to_vec(), Vec::new(), 0);
    for words in mutants(r#"-DA=\"b\" 'c d'"e\"\f" "" g\ h@%,: '$*' && p i"#).take(3000) {
        let line = [b"p first ", &words[..]].concat();
        let is_ours = |words: &Vec<std::ffi::OsString>| words[0] == "p" && words.len() > 1;
        let Some(commands) = shell::split(&line).filter(|commands| commands.iter().all(is_ours))
        else {
            continue;
        };
        script.extend(line.iter().chain(b"\n"));
        let words = commands.iter().flat_map(|words| &words[1..]);
        expected.extend(words.flat_map(|word| [b"<", word.as_bytes(), b">"].concat()));
        taken += 1;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let printed = std::process::Command::new("/bin/sh").arg(file.path()).output().unwrap().stdout;
    assert!(printed.as_bstr() == expected.as_bstr() && taken > 300, "{taken}");
}

#[test]
fn other_syntax_is_left_to_the_shell() {
    let lines = [
        "", "a &&", "&& a", "a & b", "a; b", "a | b", "a > b", "a $b", "a \"$b\"", "a `b`", "a *",
        "a ~", "a #", "A=b c", "a\nb", "a {b,c}", "a 'b",
    ];
    lines.iter().for_each(|line| assert_eq!(shell::split(line.as_bytes()), None, "{line}"));
}
