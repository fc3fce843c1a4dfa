//! Compilers that are laid out otherwise than Debian's own: conda-forge's, Apple's, and one for
//! bare metal.

use crate::driver::project;
use crate::support::{Sandbox, cxx, tool};

const CONDA: [&str; 2] = ["gcc-16", "clang-23"];

/// Checks that Braid does each line itself with the compiler's result, and then has all of it stored.
fn check(sandbox: &Sandbox, compiler: &str, lines: &[&str]) {
    for line in lines.iter().map(|line| format!("{compiler} {line}")) {
        let (oracle, line) = (sandbox.oracle(&line), format!("braid {line}"));
        sandbox.trial(&line).assert_same(&oracle).assert_own();
        sandbox.trial(&line).assert_same(&oracle).assert_all("cached");
    }
}

fn check_failures(sandbox: &Sandbox, compiler: &str) {
    for line in
        ["-Wall warn.c bad.c main.c", "-c wrong.s a.c", "-MD -c lost.c", "a.c main.c -lnowhere"]
    {
        let oracle = sandbox.failing_oracle(&format!("{compiler} {line}"));
        sandbox.trial(&format!("braid {}", oracle.command)).assert_same(&oracle).assert_own();
    }
}

const COMPILES: [&str; 10] = [
    "-E a.c main.c",
    "-MM a.c -MF deps -MP",
    "-fsyntax-only -Wall a.c warn.c",
    "-S -Os a.c main.c",
    "-O2 -g -Wall -MD -MT x -MF out/a.d -c warn.c -o out/a.o",
    "-g3 -c s.s u.S pre.i 'sp ace/é.c'",
    "-x c -std=c99 -c code.txt",
    "-pipe -g -c a.c u.S",
    "-save-temps -c a.c",
    "-ffunction-sections -fstack-usage -c a.c",
];

#[test]
fn conda_forges_c_compilers() {
    for compiler in CONDA {
        let sandbox = project();
        check(&sandbox, compiler, &COMPILES);
        sandbox.sh(&format!("{compiler} -c -fPIC a.c && ar rc liba.a a.o")).assert_success();
        let links = [
            "a.c main.c",
            "-O2 -g a.c s.s main.c -o app -lm -pthread -Wl,-z,now",
            "main.c -L. -la -o app",
            "-shared -fPIC a.c -o liba.so",
            "-static a.o main.c -o app",
            "-g -gsplit-dwarf -c a.c",
        ];
        check(&sandbox, compiler, &links);
        check_failures(&sandbox, compiler);
        sandbox.sh(&format!("{compiler} -O1 -c a.c && ar rc liba.a a.o")).assert_success();
        assert_eq!(sandbox.same(&format!("{compiler} main.c -L. -la -o app")).count("ran"), 1);
    }
    check(&project(), "gcc-16", &["-O2 -flto=auto -frandom-seed=1 a.c main.c -o app"]);
}

#[test]
fn conda_forges_cxx_compilers() {
    for compiler in CONDA.map(cxx) {
        let sandbox = project();
        sandbox.write("v.cc", "#include <vector>\nint t() { return std::vector{2, 4}[1]; }\n");
        check(&sandbox, &compiler, &["-O2 -g -std=c++20 v.cc main.cc -o app", "-c t.cpp -MMD"]);
    }
}

const SCRIPT: &str = "\
INCLUDE memory.ld
ENTRY(main)
SECTIONS {
  .text : { *(.text*) *(.rodata*) } > FLASH
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { *(.bss*) end = .; } > RAM
}
";

#[test]
fn gcc_for_bare_metal_with_specs_and_a_linker_script() {
    let (sandbox, cc) = (project(), "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb");
    let memory = |start: &str| {
        let flash = format!("FLASH (rx) : ORIGIN = {start}, LENGTH = 64K");
        sandbox.write(
            "ld/memory.ld",
            format!("MEMORY {{ {flash}\nRAM (rw) : ORIGIN = 0x20000000, LENGTH = 8K }}\n"),
        );
    };
    memory("0x8000000");
    sandbox.write("board.ld", SCRIPT);
    sandbox.write("board.specs", "*cpp:\n+ -DBOARD=1\n\n");
    sandbox.write(
        "board.c",
        "#include <string.h>\nint board(const char *s) { return strlen(s) + BOARD; }\n",
    );
    sandbox.write("s.s", ".thumb\n.word 1\n");
    sandbox.write("u.S", "#define N 2\n.file \"u.S\"\n.word N\n");
    check(&sandbox, cc, &COMPILES);
    check(
        &sandbox,
        cc,
        &["--specs=nosys.specs a.c main.c", "--specs=rdimon.specs -Os a.c main.c -lm"],
    );
    check(&sandbox, &cxx(cc), &["-fno-exceptions -Os -c t.cpp"]);
    check_failures(&sandbox, &format!("{cc} -specs=nosys.specs"));

    let firmware = "-mfloat-abi=hard -Os -g --specs=nano.specs -specs=board.specs -nostartfiles \
                    board.c a.c main.c -Lld -T board.ld -Wl,--gc-sections,-u,board,--print-memory-usage -o fw.elf";
    let image = || {
        check(&sandbox, cc, &[firmware]);
        sandbox.trial(&format!("braid {cc} {firmware}")).file("fw.elf").to_vec()
    };
    let first = image();
    memory("0x4000");
    let second = image();
    sandbox.write("board.specs", "*cpp:\n+ -DBOARD=2\n\n");
    assert!(first != second && second != image());

    sandbox.sh(&format!("{cc} -c a.c main.c")).assert_success();
    check(&sandbox, cc, &["-nostdlib a.o main.o -Lld -Tboard.ld -Wl,-Map=fw.map -o fw.elf"]);
}

#[test]
fn a_shim_like_apples_is_seen_through() {
    let sandbox = project();
    let shim = r#"const char *library = "/usr/lib/libxcselect.dylib";
        int main(int n, char **v) { setenv("SDKROOT", SDK, 0); return execvp(v[0] = "clang-19", v); }"#;
    sandbox.write("shim.c", shim);
    sandbox.write("say.c", "#include <stdio.h>\nint main(void) { puts(\"\"); }\n");
    let sdk = tool("macos-sdk");
    sandbox.sh(&format!("gcc-12 -w shim.c '-DSDK={sdk:?}' -o gcc")).assert_success();
    let cc = "./gcc --target=arm64-apple-macos12 -mlinker-version=1167 -fuse-ld=lld";
    check(&sandbox, cc, &["say.c a.c -o app"]);
    sandbox.same_failure(&format!("{cc} main.c"));

    // A Mac has no observation.
    for outcome in ["ran", "cached"] {
        sandbox.trial(&format!("BRAID_OBSERVE=0 braid {cc} -O1 -c say.c")).assert_all(outcome);
    }
    let run = sandbox.trial(&format!("DYLD_LIBRARY_PATH=lib braid {cc} -c a.c"));
    assert_eq!(run.assert_success().report.handed_over.as_deref(), Some("driver-does-work"));
}
