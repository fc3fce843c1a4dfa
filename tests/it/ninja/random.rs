//! Seeded manifests and edits, on which both programs must run the same commands.

use std::fmt::Write;

use fastrand::Rng;

use super::*;

const SOURCES: [&str; 3] = ["s0", "s1", "s2"];
const EDGES: usize = 10;

/// Some of the sources, and of the outputs before `edge`.
fn some(random: &mut Rng, edge: usize, most: usize) -> String {
    let count = random.usize(..=most);
    let one = |_| match random.usize(..edge + SOURCES.len()) {
        earlier if earlier < edge => format!(" o{earlier}"),
        source => format!(" {}", SOURCES[source - edge]),
    };
    (0..count).map(one).collect()
}

fn manifest(random: &mut Rng) -> String {
    // ninja can end a build early, and call it a success, if a dyndep file leads to a validation.
    let (mut text, has_dyndep) = (String::new(), random.bool());
    for edge in 0..EDGES {
        let [inputs, implicit, order, found] = [2, 1, 1, 2].map(|most| some(random, edge, most));
        let (out, source) = (format!("o{edge}"), random.choice(SOURCES).unwrap());
        let lists = format!("{inputs} |{implicit} ||{order}");
        let check = if !has_dyndep && random.u8(..4) == 0 {
            format!(" |@ o{}", random.usize(..EDGES))
        } else {
            String::new()
        };
        let touch = format!("run{lists}{check}\n  run = touch {out}");
        let depfile = format!(
            "run{lists}{found}\n  run = touch {out}; echo {out}:{found} > {out}.d\n  depfile = {out}.d"
        );
        let statement = match random.u8(..9) {
            0 | 1 => format!("phony{lists}"),
            2 | 3 => format!("sync {source} |{inputs}"),
            4 => depfile,
            5 => depfile + "\n  deps = gcc",
            6 if has_dyndep => format!(
                "run{lists} dd{edge}\n  run = touch {out} more{edge}\n  dyndep = dd{edge}\n\
                 build dd{edge}: run {source}\n  run = printf 'ninja_dyndep_version = 1\\n\
                 build {out} | more{edge}: dyndep |{found}\\n' > dd{edge}"
            ),
            7 => touch + "\n  generator = 1",
            _ => touch,
        };
        writeln!(text, "build {out}: {statement}").unwrap();
    }
    text
}

#[test]
fn random_builds_run_the_same_commands() {
    let seeds = 12 * crate::support::fuzz_factor();
    let mut commands = 0;
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        // Each command ends in a later tick of the clock than it began, so no two times are equal
        // by luck.
        let tick =
            "; touch ../t$out; until touch ../u$out && [ ../u$out -nt ../t$out ]; do :; done\n";
        let rules = RULES
            .replace("$run\n", &format!("$run{tick}"))
            .replace("cp $in $out\n", &format!("cp $in $out{tick}"));
        let twins = Twins::bare(&(rules + &manifest(random)), &SOURCES.map(|source| (source, "")));
        for _ in 0..6 {
            let source = random.choice(SOURCES).unwrap();
            let change = match random.u8(..4) {
                0 => format!("edit {source}"),
                1 => format!("edit {source} {}", random.u8(..)),
                2 => format!("rm -f o{}", random.usize(..EDGES)),
                _ => format!("edit o{}", random.usize(..EDGES)),
            };
            let target =
                if random.bool() { format!("o{}", random.usize(..EDGES)) } else { String::new() };
            let run = twins
                .compare(&format!("{change}; tick; NINJA_STATUS='[] ' ninja {target}"), sorted);
            commands += run.assert_success().output().matches("[] ").count();
        }
    }
    assert!(commands as u64 > 10 * seeds, "only {commands} commands ran");
}

#[test]
fn damaged_manifests_are_read_as_ninja_reads_them() {
    let random = &mut Rng::with_seed(1);
    let pieces = [
        "$", "$\n", " ", "  ", "\n", ":", "|", "||", "|@", "#", "=", "${", "}", "\t", "\r\n",
        "build ", "/..", "",
    ];
    let twins = Twins::bare("", &[]);
    let mut accepted = 0;
    for _ in 0..150 {
        let mut text = format!("{RULES}{}", manifest(random));
        for _ in 0..2 {
            let at = random.usize(..text.len() - 2);
            text.replace_range(at..at + random.usize(..3), random.choice(pieces).unwrap());
        }
        twins.write("build.ninja", text);
        let run = twins.compare("ninja -t targets all && ninja -t compdb", |text| text);
        accepted += usize::from(run.status.success());
    }
    assert!((15..135).contains(&accepted), "{accepted}");
}
