//! Every flag under which a job is rewritten, on every clang and kind of target.

use super::{count, eager, outline, targets};
use crate::gpus::KERNELS;
use crate::support::CLANGS;

const HEADER: &str = r#"
#pragma once
typedef struct { char tag; int count; double weights[]; } Bag;
enum Colour { RED, GREEN };
extern __thread int depth;
#ifdef __cplusplus
extern "C"
#endif
void *memcpy(void *, const void *, __SIZE_TYPE__);
int use(void *, const char *);
static inline double dot(const double *a, const double *b, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum + __builtin_sqrt(sum) + use(0, __FILE__);
}
#ifdef __cplusplus
struct Shape { virtual ~Shape() {} virtual int area() const { return 1; } };
template <class T> struct alignas(64) Box : Shape {
    T side;
    Box(T it) : side(it) { use(this, __PRETTY_FUNCTION__); }
    int area() const override { static int once = use(0, "once"); return side * side + once; }
};
#endif
"#;

const BODY: &str = r#"
int tentative;
__thread int counter;
int pick(enum Colour colour, int n, char c, Bag *bag, int *to, const int *from) {
    char buffer[5000];
    int count = bag->count;
    if (!bag) return __LINE__;
    memcpy(buffer, from, 8);
    for (int i = 0; i < n; i++) to[i] += from[i] * 3;
    for (int i = 0; i < n; i++) buffer[i] = 0;
    switch (n) {
    case 0: depth++; break;
    case 1: use(to, "one"); break;
    case 2: counter += c; break;
    case 3: tentative = n + 1 > n; break;
    case 4: return use(bag, __FILE__);
    }
    __asm__ volatile("nop" : "+r"(count));
    return use(buffer, "end") + colour + count + dot(bag->weights, bag->weights, n);
}
int tail(void *it) { return use(it, 0); }
#ifdef __cplusplus
static Box<long> global(4);
int area(int n) {
    Shape *shape = new Box<int>(n);
    int area = [&] { return shape->area() + global.area(); }();
    delete shape;
    return area;
}
#endif
"#;

/// Options for the driver. Those after `x86:` or `arm:` or `new:` are only for that architecture,
/// or for clang 19 and later.
const OPTIONS: [&str; 9] = [
    "-xc -O2 -g -std=c11 -Wall -Wextra -pedantic -MD -MP -DA=1 -UB -fcommon -fno-pic -fwrapv
     -fstack-protector-strong --param=ssp-buffer-size=4 -Wframe-larger-than=99999",
    "-xc++ -O1 -g -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -ffunction-sections
     -fdata-sections -pthread -fno-omit-frame-pointer -std=c++20 -ftemplate-depth=99 -MMD
     -fconstexpr-depth=99 -fconstexpr-steps=9999 -fsized-deallocation -faligned-new",
    "-xc -O3 -gdwarf-4 -gno-column-info -fno-strict-aliasing -w -MMD -funsigned-char -fno-plt
     -fno-math-errno -funroll-loops -ftrivial-auto-var-init=pattern -mno-red-zone -fshort-enums
     x86:-march=x86-64-v3 x86:-fcf-protection arm:-mbranch-protection=standard
     new:-fstrict-flex-arrays=3",
    "-xc++ -Os -gline-tables-only -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-ident
     -fno-asynchronous-unwind-tables -fcolor-diagnostics -fmessage-length=80 -fno-caret-diagnostics
     -fno-diagnostics-show-option -ftemplate-backtrace-limit=1
     -fmacro-backtrace-limit=1 -nostdinc++ -stdlib=libc++ -Xclang -target-sdk-version=12.0",
    "-xc -Oz -ffreestanding -fno-builtin -fno-delete-null-pointer-checks -fno-strict-overflow -fPIC
     -fno-semantic-interposition -ffp-contract=off -ffile-prefix-map=/x=/y -pedantic-errors
     -ftls-model=initial-exec -mcmodel=small -fno-lax-vector-conversions",
    "-xc -Og -g3 -fno-builtin-memcpy -fno-inline -fexceptions -fno-jump-tables -fno-unroll-loops
     -fno-optimize-sibling-calls x86:-fstack-clash-protection",
    "-xc++ -O2 -finline-functions -Werror -MD -stdlib=libc++ -nostdinc -isystem a -iquote b -idirafter c -I d -F e
     -include first.h -imacros macros.h -fmerge-all-constants -Wa,--noexecstack -fno-trapping-math
     -fno-sized-deallocation",
    "-xc++ -O2 -g -fstandalone-debug -fstack-protector-all -fpic
     new:-ftrivial-auto-var-init=zero",
    "-xc -O0 -g -Wwrite-strings",
];

fn options(set: &str, clang: &str, target: &str) -> String {
    let chosen = set.split_whitespace().filter_map(|option| match option.split_once(':') {
        Some(("x86", option)) => target.contains("x86").then_some(option),
        Some(("arm", option)) => (!target.contains("x86")).then_some(option),
        Some((_, option)) => (clang != "clang-14").then_some(option),
        None => Some(option),
    });
    format!("{clang} {target} {} -Qunused-arguments", chosen.collect::<Vec<_>>().join(" "))
}

fn every_proven_flag_gives_the_same_bytes(clang: &str) {
    let sandbox = eager(&[
        ("h.h", HEADER),
        ("first.h", "int first(void);\n#undef MACRO\n"),
        ("macros.h", "#define MACRO 1\n#define tail other_tail\n"),
        ("a.c", &format!("#include \"h.h\"\n{BODY}")),
    ]);
    for target in targets() {
        for set in OPTIONS {
            let run = sandbox.same(&format!("{} -c a.c", options(set, clang, &target)));
            let expected = usize::from(!set.contains("-O0"));
            let backends = count(&run, "backend", "ran") + count(&run, "backend", "cached");
            assert_eq!(backends, expected, "`{}`: {:#?}", run.command, run.report);
        }
    }
}

#[test]
fn every_proven_flag_gives_the_same_bytes_on_clang_14() {
    every_proven_flag_gives_the_same_bytes("clang-14");
}

#[test]
fn every_proven_flag_gives_the_same_bytes_on_clang_19() {
    every_proven_flag_gives_the_same_bytes("clang-19");
}

#[test]
fn every_proven_flag_gives_the_same_bytes_on_clang_22() {
    every_proven_flag_gives_the_same_bytes("clang-22");
}

/// Those options that a GPU takes, and HIP's own, each set as a command for one GPU.
fn hip_commands(clang: &str) -> impl Iterator<Item = String> {
    let own = [
        "-O2 --target=x86_64-unknown-linux-gnu -Xclang -mlink-builtin-bitcode -Xclang library.bc",
        "-O3 -g --target=aarch64-unknown-linux-gnu -Xclang --offload-new-driver",
    ];
    let sets = OPTIONS.into_iter().filter(|set| !set.contains("-O0")).chain(own);
    sets.zip(["gfx90a", "gfx1100", "gfx906"].iter().cycle()).map(move |(set, gpu)| {
        let is_for_hosts = ["-std=c11", "x86:", "arm:", "-mcmodel"];
        let set =
            set.split_whitespace().filter(|it| !is_for_hosts.iter().any(|no| it.contains(no)));
        let line = options(&set.collect::<Vec<_>>().join(" "), clang, "-Wno-everything");
        format!("{line} -nogpuinc -nogpulib --offload-device-only --offload-arch={gpu} -xhip")
    })
}

#[test]
fn every_proven_flag_gives_the_same_bytes_on_amds_gpus() {
    for clang in ["clang-19", "clang-22"] {
        let sandbox = eager(&[
            ("first.h", "int first(void);\n"),
            ("macros.h", "#define walk other_walk\n"),
            ("library.c", "float scaled(float x) { return x * 3; }\n"),
            ("src/a.c", KERNELS),
        ]);
        let library = "--target=amdgcn-amd-amdhsa -nogpulib -O2 -c -emit-llvm library.c";
        sandbox.sh(&format!("{clang} {library}")).assert_success();
        for command in hip_commands(clang) {
            let run = sandbox.same(&format!("{command} -c src/a.c"));
            assert_eq!(count(&run, "backend", "ran"), 1, "`{}`: {:#?}", run.command, run.report);
        }
    }
}

#[test]
fn no_flag_counts_as_proven_that_those_tests_do_not_pass() {
    let sandbox = eager(&[("a.c", "")]);
    // A command that links is the one that has `-dumpdir`; the tests of cutoff have those.
    let mut words = sandbox.sh("clang-19 -### a.c").errors();
    for (clang, target) in CLANGS.iter().flat_map(|clang| targets().map(|it| (clang, it))) {
        for set in OPTIONS {
            words += &sandbox.sh(&format!("{} -### -c a.c", options(set, clang, &target))).errors();
        }
    }
    for command in ["clang-19", "clang-22"].into_iter().flat_map(hip_commands) {
        words += &sandbox.sh(&format!("{command} -### -c a.c")).errors();
    }
    let words = words.replace('"', "").replace('\n', " ");
    let unused: Vec<_> = braid::splittable_flags().filter(|flag| !words.contains(flag)).collect();
    assert_eq!(unused, [""; 0]);
}

#[test]
fn other_flags_mean_no_rewrite() {
    let source = "#include \"h.h\"\nint f(int *p) { return *p + 1; }\n";
    let sandbox =
        eager(&[("h.h", "int g(void);"), ("a.c", source), ("b.c", source), ("c.c", source)]);
    sandbox.write("profile.txt", "f:10:1\n 0: 10\n");
    let others = [
        "-fsanitize=address",
        "-fsanitize=undefined",
        "--coverage",
        "-fprofile-instr-generate -fcoverage-mapping",
        "-fprofile-sample-use=profile.txt",
        "-flto",
        "-flto=thin",
        "-mllvm -inline-threshold=1",
        "-Rpass=inline",
        "-ffast-math",
        "-ffp-contract=fast",
        "-g -gsplit-dwarf",
        "-g -fdebug-macro",
        "-fstack-usage",
        "-x objective-c",
        "--target=riscv64-linux-gnu",
        "-S",
    ];
    for flags in others {
        let run = sandbox.same(&format!("clang-19 -O2 {flags} -c a.c b.c c.c"));
        assert_eq!(run.report.jobs.len(), 3, "{flags}: {}", outline(&run));
    }
    let run = sandbox.same_failure("clang-19 -O2 -fpass-plugin=missing.so -c a.c b.c c.c");
    assert_eq!(run.report.jobs.len(), 3, "{}", outline(&run));
    assert_eq!(sandbox.same("gcc-12 -O2 -S a.c b.c c.c").report.jobs.len(), 3);
}
