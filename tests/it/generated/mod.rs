//! Generated programs and flags, with every shortcut compared with the plain compile.
//! `BRAID_FUZZ=N` tries N times as many.

mod case;
mod fragments;

use std::collections::BTreeSet;

use case::Case;

use crate::support::{Run, Sandbox, quote};

const CASES: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Shortcut {
    WarmCompiler,
    Hit,
    OtherCheckout,
    SavedOpening,
    Split,
    Cutoff,
}

const OF_ALL: &[Shortcut] = &[Shortcut::WarmCompiler, Shortcut::Hit, Shortcut::OtherCheckout];
const OF_CLANG: &[Shortcut] = &[Shortcut::SavedOpening, Shortcut::Split, Shortcut::Cutoff];

fn has(run: &Run, action: &str, outcome: &str) -> bool {
    run.report.jobs.iter().any(|job| job.action == action && job.outcome == outcome)
}

/// Builds a case in every way, and returns the shortcuts that Braid took.
fn compare(case: &Case) -> impl Iterator<Item = Shortcut> + use<> {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.set("BRAID_REWRITE", "always");
    for top in &case.tops {
        case.files.iter().for_each(|(name, text)| sandbox.write(&format!("{top}/{name}"), text));
    }
    let line = |checkout: usize, launcher: &str| {
        format!("cd {} && {launcher} {}", quote(&case.tops[checkout]), case.command)
    };
    let bare = if case.succeeds { Sandbox::oracle } else { Sandbox::failing_oracle };
    let oracle = |checkout| bare(&sandbox, &line(checkout, ""));
    let build = |checkout, oracle: &Run| {
        let run = sandbox.trial(&line(checkout, "braid"));
        run.assert_same(oracle).assert_own();
        run
    };

    let plain = oracle(0);
    // With one job at a time, the same process compiles one source after another.
    let (warm, started) = sandbox.traced_trial(&line(0, "BRAID_WARM=1 braid --no-cache -j1"));
    warm.assert_same(&plain).assert_own();
    let compiles =
        |words: &&String| words.contains("\"-main-file-name\"") || words.contains("\"-quiet\"");
    let spawned = started.iter().filter(compiles).count();

    let (cold, again) = (build(0, &plain), build(0, &plain));
    let moved = build(1, &oracle(1));

    let (header, text) = &case.files[0];
    sandbox
        .write(&format!("{}/{header}", case.tops[0]), format!("{text}int never_called(void);\n"));
    let edited = sandbox.trial(&line(0, "BRAID_WARM=1 braid"));
    edited.assert_same(&oracle(0)).assert_own();

    // A split that is given up proves nothing of the split.
    let is_kept = |run: &Run| !format!("{:?}", run.report).contains("compiled plainly");
    let taken = [
        (Shortcut::WarmCompiler, has(&warm, "compile", "ran") && spawned == 0),
        (Shortcut::Hit, again.count("cached") == again.report.jobs.len()),
        (Shortcut::OtherCheckout, has(&moved, "compile", "cached")),
        (Shortcut::SavedOpening, edited.resumed() > 0),
        (Shortcut::Split, has(&cold, "backend", "ran") && is_kept(&cold)),
        (Shortcut::Cutoff, has(&edited, "backend", "cached") && is_kept(&edited)),
    ];
    taken.into_iter().filter_map(|(shortcut, is_taken)| is_taken.then_some(shortcut))
}

fn compare_many(compiler: &str, first_seed: u64, expected: &[&[Shortcut]]) {
    let times = crate::support::fuzz_factor();
    let mut taken = BTreeSet::new();
    for seed in first_seed..first_seed + CASES * times {
        let case = Case::new(compiler, seed);
        match std::panic::catch_unwind(|| compare(&case)) {
            Ok(shortcuts) => taken.extend(shortcuts),
            Err(_) => panic!("seed {seed} failed: {case:#?}"),
        }
    }
    assert_eq!(Vec::from_iter(taken), expected.concat(), "the shortcuts that were taken");
}

#[test]
fn every_shortcut_gives_the_plain_result_on_clang_14() {
    compare_many("clang-14", 14 << 32, &[OF_ALL, OF_CLANG]);
}

#[test]
fn every_shortcut_gives_the_plain_result_on_clang_19() {
    compare_many("clang-19", 19 << 32, &[OF_ALL, OF_CLANG]);
}

#[test]
fn every_shortcut_gives_the_plain_result_on_clang_22() {
    compare_many("clang-22", 22 << 32, &[OF_ALL, OF_CLANG]);
}

#[test]
fn every_shortcut_gives_the_plain_result_on_gcc() {
    compare_many("gcc-12", 12 << 32, &[OF_ALL]);
}
