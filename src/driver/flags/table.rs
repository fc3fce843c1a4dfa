//! The one table of the tools' flags. It says what is known of each; of any other, nothing is.
//!
//! | Entry | Matches |
//! |---|---|
//! | `-a` | that word |
//! | `-a*`, `-a#`, `-a{x\|y}` | `-a` joined to any text, to a number, or to `x` or `y` |
//! | `-a_`, `-a_{x\|y}` | `-a`, and then any word, or `x` or `y` |
//! | `-a~` | `-a*` or `-a_` |
//!
//! For gcc, an entry also matches with `no-` after its first letter.

use super::Role::{self, *};
use super::Trust::{self, *};
use crate::model::job::Tool::{self, Assembler, Clang, ClangAs, Gcc, Linker, Ptxas};

/// Flags of the same tools, of which the same is known.
pub(super) type Group = (&'static [Tool], Trust, Role, &'static str);

const COMPILERS: &[Tool] = &[Clang, ClangAs, Gcc];
const LLVM: &[Tool] = &[Clang, ClangAs];
const DEBUG_MAP: Role = Map { debug_info: true, macros: false };

#[rustfmt::skip]
pub(super) const TABLE: &[Group] = &[
    // What the compilers have in common.
    (&[Clang, ClangAs, Gcc, Assembler, Linker], Splittable, Output, "-o_"),
    (COMPILERS, Splittable, Search, "-I~ -F~ -iquote_ -isystem_ -idirafter_"),
    (COMPILERS, Splittable, Source, "-include_"),
    (LLVM, Splittable, Source, "-imacros_"),
    (COMPILERS, Splittable, Target, "-MT_"),
    (COMPILERS, Splittable, Language, "-D~ -U~ -MP -std=* -isysroot_ -nostdinc++"),
    (COMPILERS, Splittable, Diagnostic, "-w -pedantic -pedantic-errors"),
    (LLVM, Splittable, Diagnostic, "-W*"),
    (COMPILERS, Splittable, DEBUG_MAP, "-fdebug-prefix-map=*"),
    (COMPILERS, Splittable, Map { debug_info: false, macros: true }, "-fmacro-prefix-map=*"),
    (COMPILERS, Splittable, OutputFolder, "-dumpdir_"),

    // clang. The tests compile under each splittable entry, split and plainly, and compare the bytes.
    (&[Clang], Splittable, Action, "-emit-obj -x_{c|c++}"),
    (&[Clang], Splittable, Depfile, "-dependency-file_"),
    (&[Clang], Splittable, Display, "-fcolor-diagnostics -fmessage-length=#"),
    (&[Clang], Splittable, Map { debug_info: false, macros: false }, "-fcoverage-prefix-map=*"),
    (&[Clang], Splittable, UnusedFolder, "-fcoverage-compilation-dir=*"),
    (LLVM, Splittable, DebugFolder, "-fdebug-compilation-dir=*"),
    (LLVM, Splittable, Diagnostic, "
        -ferror-limit_ -fno-caret-diagnostics -fno-diagnostics-show-option -fmacro-backtrace-limit_
        -fmacro-backtrace-limit=# -ftemplate-backtrace-limit_ -ftemplate-backtrace-limit=#"),
    (LLVM, Splittable, Language, "
        -main-file-name_ -internal-isystem_ -internal-externc-isystem_ -internal-iframework_
        -resource-dir_ -nostdsysteminc -nobuiltininc -stdlib=* -sys-header-deps -fgnuc-version=*
        -ftemplate-depth_ -ftemplate-depth=# -fconstexpr-depth_ -fconstexpr-depth=#
        -fconstexpr-steps_ -fconstexpr-steps=# -fstrict-flex-arrays=# -fmax-type-align=#
        -flax-vector-conversions=*"),
    // Whatever their values, the flags that describe the target reach the backend as they are.
    (LLVM, Splittable, Code, "
        -cc1 -triple_ -target-cpu_ -tune-cpu_ -target-feature_ -target-abi_ -target-sdk-version=*
        -O{0|1|2|3|g|s|z} -mllvm_{-treat-scalable-fixed-error-as-warning}
        -disable-free -clear-ast-before-backend -disable-llvm-verifier -discard-value-names
        -mrelocation-model_{pic|static} -pic-level_{1|2} -pic-is-pie -fhalf-no-semantic-interposition
        -fno-plt --mrelax-relocations -mrelax-all -mnoexecstack -mcmodel={small} -enable-tlsdesc
        -ftls-model={initial-exec} -faddrsig -Qn -ffunction-sections -fdata-sections -fcommon
        -mconstructor-aliases -fvisibility_{hidden} -fvisibility={hidden} -fvisibility-inlines-hidden
        -fvisibility-inlines-hidden-static-local-var -funwind-tables={1|2} -fdwarf2-cfi-asm
        -mframe-pointer={none|all|non-leaf|non-leaf-no-reserve} -disable-red-zone -fmath-errno
        -fno-rounding-math -ffp-contract={on|off} -ffp-exception-behavior={ignore} -vectorize-loops
        -vectorize-slp -funroll-loops -fno-unroll-loops -fno-inline -finline-functions
        -fno-jump-tables -fno-optimize-sibling-calls -mdisable-tail-calls
        -fextend-variable-liveness={all} -relaxed-aliasing -fwrapv -fwrapv-pointer
        -fno-delete-null-pointer-checks -ftrivial-auto-var-init={pattern|zero} -ffreestanding
        -fno-builtin -fno-builtin-* -fno-signed-char -fshort-enums -stack-protector_{1|2|3}
        -stack-protector-buffer-size_ -fstack-clash-protection -fcf-protection={full}
        -mbranch-target-enforce -mguarded-control-stack -msign-return-address={non-leaf}
        -msign-return-address-key={a_key} -fwarn-stack-size=# -fexceptions -fcxx-exceptions -fno-rtti
        -fno-threadsafe-statics -fsized-deallocation -fno-sized-deallocation -faligned-allocation
        -fregister-global-dtors-with-atexit -fdeprecated-macro -pthread -fblocks
        -fallow-half-arguments-and-returns -fencode-extended-block-signature -fconst-strings
        -fcompatibility-qualified-id-block-type-checking -fdefine-target-os-macros
        -fbuiltin-headers-in-system-modules -fno-implicit-modules -fskip-odr-check-in-gmf
        -fmerge-all-constants -debug-info-kind={constructor|standalone|line-tables-only}
        -dwarf-version={4|5} -debugger-tuning={gdb|lldb} -gno-column-info -gkey-instructions"),
    (&[Clang], Pathless, Action, "-x_{ir}"),
    (LLVM, Pathless, Code, "
        -Ofast -ffast-math -fapprox-func -ffinite-math-only -fno-signed-zeros -freciprocal-math
        -funsafe-math-optimizations -menable-no-infs -menable-no-nans -menable-unsafe-fp-math
        -mreassociate -complex-range={basic|improved|promoted|full} -ffp-contract={fast}
        -fdenormal-fp-math=* -frounding-math -ffp-exception-behavior={strict|maytrap} -fchar8_t
        -fno-char8_t -fms-extensions -fdeclspec -fno-elide-constructors -fstrict-enums -ftrapv
        -fno-access-control -fno-operator-names -fcoroutines-ts -fgnu89-inline -fshort-wchar
        -fwchar-type=* -fno-signed-wchar -fno-use-cxa-atexit -fno-zero-initialized-in-bss
        -fno-unique-section-names -fsemantic-interposition -no-integrated-as
        -fno-dwarf-directory-asm -fno-verbose-asm -mstackrealign -mfloat-abi_ -msoft-float -mfpmath_
        -function-alignment_ -fbracket-depth_ -fbracket-depth=# -fexperimental-library
        -mcmodel={tiny|kernel|medium|large} -ftls-model={global-dynamic|local-dynamic|local-exec}
        -fvisibility_{default|protected} -fvisibility={default|protected}
        -fcf-protection={none|branch|return} -mrelocation-model_{dynamic-no-pic}
        -debug-info-kind={limited|unused-types|line-directives-only} -dwarf-version={2|3} -gstrict-dwarf
        -ggnu-pubnames -gpubnames -generate-arange-section --compress-debug-sections=*
        -source-date-epoch_ -finput-charset=* -fexec-charset=* -fno-show-column
        -fno-diagnostics-fixit-info -fansi-escape-codes -fdiagnostics-show-template-tree
        -fno-spell-checking -fno-elide-type -massembler-fatal-warnings"),
    (&[Clang], Pausable, Action, "
        -emit-llvm-bc -emit-llvm-uselists -disable-llvm-passes -x_{objective-c|objective-c++}"),
    (&[Clang], Pausable, Code, "
        -fobjc-arc -fobjc-arc-exceptions -fobjc-weak -fobjc-exceptions -fobjc-runtime=*
        -fobjc-dispatch-method=* -fobjc-encode-cxx-class-template-spec -flto={full|thin} -flto-unit
        -fsplit-lto-unit -fsanitize=* -fsanitize-recover=* -fsanitize-trap=* -fsanitize-merge=*
        -fsanitize-system-ignorelist=* -fsanitize-ignorelist=* -fdepfile-entry=*
        -fno-assume-sane-operator-new -fsanitize-address-globals-dead-stripping
        -fsanitize-address-use-after-scope -fno-sanitize-address-use-odr-indicator
        -fno-sanitize-memory-param-retval -fsanitize-memory-use-after-dtor
        -fsanitize-memory-track-origins=#"),
    (LLVM, SelfContained, Action, "
        -cc1as -filetype_ -S -E -Eonly -P -C -dD -dM -fsyntax-only -emit-llvm
        -x_{cpp-output|c++-cpp-output|assembler-with-cpp}
        -x_{objective-c-cpp-output|objective-c++-cpp-output|c-header|c++-header}"),
    (LLVM, SelfContained, Code, "
        -fdiagnostics-absolute-paths -fdiagnostics-parseable-fixits -fdiagnostics-format_
        -dwarf-debug-producer_ -dwarf-debug-flags_ -record-command-line_ -object-file-name=*
        -debug-info-macro -generate-type-units -mllvm_{-generate-type-units|-generate-arange-section}
        -fopenmp -fopenmp-simd -fopenmp-target-new-runtime -fopenmp-version=# -pg
        -finstrument-functions -ffat-lto-objects -fwhole-program-vtables -fsanitize-coverage-type=#
        -fsanitize-coverage-indirect-calls -fsanitize-coverage-inline-8bit-counters
        -fsanitize-coverage-pc-table -fsanitize-coverage-stack-depth -fsanitize-coverage-trace-cmp
        -fsanitize-coverage-trace-pc -fsanitize-coverage-trace-pc-guard -fsanitize-coverage-ignorelist=*
        -fprofile-instrument=* -fprofile-instrument-path=* -fprofile-instrument-use-path=*
        -fprofile-sample-use=* -fprofile-update=* -fcoverage-mapping -mllvm_{-enable-name-compression=false}
        -Rpass=* -Rpass-missed=* -Rpass-analysis=*"),
    // Xcode's driver adds these by itself.
    (LLVM, SelfContained, Code, "
        -target-linker-version_ -clang-vendor-feature=* -fno-strict-return -fstack-check
        -mdarwin-stkchk-strong-link -fno-odr-hash-protocols -fno-cxx-modules -fno-assume-unique-vtables
        -fno-modulemap-allow-subdirectory-search -fobjc-msgsend-selector-stubs -fobjc-constant-literals
        -fconstant-{nsnumber-literals|nsarray-literals|nsdictionary-literals}
        -mllvm_{-disable-aligned-alloc-awareness=1}"),
    (LLVM, Nameless, Code, "
        -fprofile-arcs -ftest-coverage -coverage-data-file_ -coverage-data-file=* -split-dwarf-file_
        -fno-pch-timestamp -fpch-instantiate-templates -opt-record-format_ -save-temps={obj|cwd}"),
    (LLVM, Nameless, SideOutput, "
        -coverage-notes-file_ -coverage-notes-file=* -split-dwarf-output_ -stack-usage-file_
        -opt-record-file_"),
    (&[Clang], Nameless, Precompiled, "-include-pch_ -fmodule-file=* -fprebuilt-module-path=* -x_{pcm}"),
    (&[Clang], Known, SideOutput, "-fmodule-output=*"),
    (&[Clang], Known, Language, "-module-file-deps"),
    (&[Clang], Known, Action, "
        -emit-pch -emit-module-interface -fmodules-reduced-bmi -x_{c++-module|objective-c-header}"),

    // Offloading. Only the compile for a GPU is split, and it has the host's triple as the other one.
    (&[Clang], Nameless, Language, "
        -aux-triple_ -fgpu-rdc -fcuda-include-gpubinary_ -fembed-offload-object=* -fopenmp-targets=*
        --offload-targets=* -fopenmp-is-target-device -fopenmp-host-ir-file-path_ -fopenmp-cuda-mode
        -fopenmp-offload-mandatory -fopenmp-assume-no-thread-state -mlink-bitcode-file_"),
    (&[Clang], SelfContained, Action, "-x_{cuda|cuda-cpp-output|hip-cpp-output}"),
    (&[Clang], SelfContained, Code, "
        -mllvm_{-enable-memcpyopt-without-libcalls|-amdgpu-early-inline-all=true}
        -mllvm_{-amdgpu-function-calls=false} -mcode-object-version=#
        -mllvm_{--amdhsa-code-object-version=4|--amdhsa-code-object-version=5}
        -mllvm_{--amdhsa-code-object-version=6} -munsafe-fp-atomics -fcuda-short-ptr
        -fgpu-flush-denormals-to-zero -fdenormal-fp-math-f32=* -fgpu-approx-transcendentals
        -fgpu-defer-diag -fgpu-default-stream=* --gpu-max-threads-per-block=#
        -ffp-contract={fast-honor-pragmas} -fno-hip-fp32-correctly-rounded-divide-sqrt"),
    (&[Clang], Splittable, Action, "-x_{hip}"),
    (&[Clang], Splittable, Language, "
        -aux-triple_{x86_64-pc-linux-gnu|x86_64-unknown-linux-gnu|aarch64-unknown-linux-gnu}
        -aux-target-cpu_ -aux-target-feature_ -cuid=* -fcuda-is-device -fcuda-allow-variadic-functions
        -fapply-global-visibility-to-externs -mlink-builtin-bitcode_ -nogpulib --no-offloadlib
        --offload-new-driver -fhip-new-launch-api"),
    (&[Clang], Splittable, Code, "-mllvm_{-amdgpu-internalize-symbols} -fno-autolink"),
    (&[Ptxas], Known, Output, "--output-file_"),
    (&[Ptxas], Known, Code, "
        -m64 -O# --gpu-name_ -c -g -lineinfo --dont-merge-basicblocks --return-at-end -v --verbose
        -maxrregcount=# --maxrregcount=# -warn-spills --warn-on-spills -Werror -w"),
    (&[Linker], Known, Code, "
        -flavor_ -m_ -shared --no-undefined --whole-archive --no-whole-archive --lto-CGO#
        --lto-partitions=# -plugin-opt=O# -plugin-opt=mcpu* -plugin-opt=-mattr*
        -plugin-opt={-amdgpu-internalize-symbols|-amdgpu-early-inline-all=true}
        -plugin-opt={-amdgpu-function-calls=false}"),

    // clang for Microsoft's targets.
    (LLVM, SelfContained, Code, "
        -mincremental-linker-compatible -mllvm_{-x86-asm-syntax=intel} -gcodeview -gcodeview-ghash
        -gno-codeview-command-line --dependent-lib=* --show-includes -fms-volatile -fms-compatibility
        -fms-compatibility-version=* -fdelayed-template-parsing -fexternc-nounwind -fasync-exceptions
        -flto-visibility-public-std -fno-rtti-data -fdefault-calling-conv=* -fms-memptr-rep=*
        -fno-dllexport-inlines -finline-hint-functions -fpack-struct=# -cfguard -cfguard-no-checks
        -ehcontguard -fms-hotpatch -fwritable-strings -fno-wchar -ftrigraphs -fno-trigraphs
        -fms-tls-guards -fms-define-stdc -fno-aligned-allocation"),

    // gcc.
    (&[Gcc], Splittable, Depfile, "-MD_ -MMD_ -MF_"),
    (&[Gcc], Splittable, Target, "-MQ_"),
    (&[Gcc], Splittable, OutputName, "-dumpbase_ -dumpbase-ext_"),
    (&[Gcc], Splittable, Map { debug_info: true, macros: true }, "-ffile-prefix-map=*"),
    (&[Gcc], Splittable, Language, "
        -quiet -imultiarch_ -imultilib_ -iprefix_ -nostdinc -undef -ansi -trigraphs
        -fpermissive -fms-extensions -fgnu89-inline -fchar8_t -fconcepts -fcoroutines -frtti -fasm
        -faligned-new -fsized-deallocation -fthreadsafe-statics -felide-constructors -foperator-names
        -faccess-control -fuse-cxa-atexit -fimplicit-templates -fgnu-keywords -fgnu-unique
        -fext-numeric-literals -fdollars-in-identifiers -ffreestanding -fhosted -fbuiltin -fbuiltin-*
        -fsigned-char -funsigned-char -fshort-enums -fshort-wchar -fstrict-enums -fcheck-new
        -ftemplate-depth=# -ftemplate-depth-# -fconstexpr-depth=# -fconstexpr-ops-limit=#
        -fexec-charset=* -fstrict-flex-arrays=# -flax-vector-conversions -fcanonical-system-headers"),
    (&[Gcc], Splittable, Diagnostic, "
        -fdiagnostics-color -fdiagnostics-color=* -fdiagnostics-urls=* -fdiagnostics-show-caret
        -fdiagnostics-show-template-tree -fshow-column -fmessage-length={0} -fmax-errors=#
        -ftemplate-backtrace-limit=# -fconcepts-diagnostics-depth=# -ftrack-macro-expansion=#
        -felide-type"),
    // These warnings look at no comment or spacing, and keep nothing outside a precompiled header.
    (&[Gcc], Splittable, Diagnostic, "
        -Wno-* -W -Wall -Wextra -Wpedantic -Werror -Wfatal-errors -Waddress -Waggregate-return
        -Walloca -Warray-bounds -Wbad-function-cast -Wcast-align -Wcast-function-type -Wcast-qual
        -Wchar-subscripts -Wconversion -Wctor-dtor-privacy -Wdate-time -Wdeclaration-after-statement
        -Wdelete-non-virtual-dtor -Wdeprecated -Wdeprecated-declarations -Wdisabled-optimization
        -Wdouble-promotion -Wduplicated-branches -Wduplicated-cond -Weffc++ -Wempty-body
        -Wendif-labels -Wenum-compare -Wenum-conversion -Wextra-semi -Wfloat-conversion -Wfloat-equal
        -Wformat -Wformat=# -Wformat-nonliteral -Wformat-overflow -Wformat-security
        -Wformat-signedness -Wformat-truncation -Wframe-larger-than=# -Wignored-qualifiers
        -Wimplicit-fallthrough -Wimplicit-fallthrough=# -Wimplicit-function-declaration -Winit-self
        -Winline -Winvalid-pch -Wjump-misses-init -Wlogical-op -Wlong-long -Wmaybe-uninitialized
        -Wmisleading-indentation -Wmissing-braces -Wmissing-declarations -Wmissing-field-initializers
        -Wmissing-format-attribute -Wmissing-include-dirs -Wmissing-noreturn -Wmissing-prototypes
        -Wnarrowing -Wnested-externs -Wnon-virtual-dtor -Wnull-dereference -Wold-style-cast
        -Wold-style-definition -Woverloaded-virtual -Wpacked -Wparentheses -Wpointer-arith
        -Wpointer-sign -Wredundant-decls -Wreorder -Wreturn-type -Wshadow -Wshadow=* -Wsign-compare
        -Wsign-conversion -Wsign-promo -Wstack-protector -Wstrict-aliasing -Wstrict-aliasing=#
        -Wstrict-overflow -Wstrict-overflow=# -Wstrict-prototypes -Wsuggest-override -Wswitch
        -Wswitch-default -Wswitch-enum -Wtrampolines -Wtype-limits -Wundef -Wuninitialized
        -Wunreachable-code -Wunused -Wunused-but-set-parameter -Wunused-but-set-variable
        -Wunused-function -Wunused-label -Wunused-local-typedefs -Wunused-parameter -Wunused-result
        -Wunused-value -Wunused-variable -Wuseless-cast -Wvla -Wwrite-strings
        -Wzero-as-null-pointer-constant
        -Werror={format|format-security|implicit|implicit-function-declaration|implicit-int|vla}
        -Werror={date-time|incompatible-pointer-types|int-conversion|missing-prototypes|undef}
        -Werror={all|extra|pedantic|sign-compare|uninitialized|unused-function|unused-variable}
        -Wimplicit-int -Wcast-align={strict}
        -Werror={non-virtual-dtor|return-type|shadow|strict-prototypes|switch|unused-result}"),
    (&[Gcc], Pathless, Diagnostic, "-W* -fdiagnostics-show-option -fmessage-length=#"),
    (&[Gcc], Pathless, Source, "-imacros_"),
    (&[Gcc], Pathless, Language, "-dD -fabi-version=# -finput-charset=*"),
    // Only dropping unused types puts the debug strings in an order that saving has not changed.
    (&[Gcc], Pathless, Code, "-g{3} -ggdb{3} -feliminate-unused-debug-types"),
    // Taking an instruction set away, or setting a number for the optimiser, changes only the code.
    (&[Gcc], Splittable, Code, "
        -O -O{0|1|2|3|g|s|z|fast} -g -g{0|1|2} -ggdb -ggdb{1|2} -gdwarf -gdwarf-# -gz -gz=*
        -gstrict-dwarf -gcolumn-info -grecord-gcc-switches -ggnu-pubnames -gpubnames --param_ --param=*
        -fpic -fPIC -fpie -fPIE -fplt -fcommon -fident -fsemantic-interposition -fvisibility=*
        -fvisibility-inlines-hidden -ffunction-sections -fdata-sections -ftls-model=* -fexceptions
        -fnon-call-exceptions -funwind-tables -fasynchronous-unwind-tables -fdwarf2-cfi-asm
        -fomit-frame-pointer -fstack-protector -fstack-protector-strong -fstack-protector-all
        -fstack-clash-protection -fstack-check -fcf-protection -fcf-protection=* -fzero-call-used-regs=*
        -ftrivial-auto-var-init=* -fstrict-aliasing -fstrict-overflow -fwrapv -ftrapv
        -fdelete-null-pointer-checks -flifetime-dse -flifetime-dse=# -fzero-initialized-in-bss
        -ffast-math -fmath-errno -ftrapping-math -frounding-math -fsigned-zeros -ffinite-math-only
        -funsafe-math-optimizations -fassociative-math -freciprocal-math -fsignaling-nans
        -ffloat-store -fcx-limited-range -ffp-contract=* -fexcess-precision=* -fsingle-precision-constant
        -finline -finline-functions -finline-small-functions -finline-functions-called-once
        -finline-limit=# -fkeep-inline-functions -fdefault-inline -funroll-loops -funroll-all-loops
        -fpeel-loops -ftree-vectorize -ftree-loop-vectorize -ftree-slp-vectorize -fvect-cost-model=*
        -ftree-loop-distribute-patterns -ftree-vrp -ftree-pre -ftree-sra -fipa-sra -fipa-icf -fipa-pta
        -fipa-cp-clone -fipa-ra -fgcse -fcrossjumping -fivopts -fweb -frename-registers -ftracer
        -fschedule-insns -fschedule-insns2 -foptimize-sibling-calls -fjump-tables -freorder-blocks
        -freorder-functions -freorder-blocks-and-partition -ftoplevel-reorder -fdevirtualize
        -fmerge-constants -fmerge-all-constants -fguess-branch-probability -fconserve-stack
        -faggressive-loop-optimizations -fallow-store-data-races -fexpensive-optimizations
        -falign-functions -falign-functions=* -falign-jumps=* -falign-loops=* -falign-labels=*
        -fvar-tracking -fvar-tracking-assignments -fopenmp-simd
        -march=* -mtune=* -mcpu=* -mabi=* -mfpu=* -mfloat-abi=* -mfpmath=* -mcmodel=* -mtls-dialect=*
        -mbranch-protection=* -mprefer-vector-width=* -mpreferred-stack-boundary=# -mno-*
        -m{32|64|x32|arm|thumb|little-endian|big-endian|red-zone|stackrealign|general-regs-only}
        -m{omit-leaf-frame-pointer|outline-atomics|strict-align|soft-float|hard-float|relax}
        -m{mmx|sse|sse2|sse3|ssse3|sse4|sse4.1|sse4.2|sse4a|avx|avx2|fma|f16c|bmi|bmi2|abm|adx|aes}
        -m{popcnt|lzcnt|movbe|pclmul|vpclmulqdq|vaes|gfni|sha|crc32|cx16|sahf|fxsr|fsgsbase|prfchw}
        -m{rdrnd|rdseed|rdpid|pku|shstk|clflushopt|clwb|clzero|wbnoinvd|mwaitx|rtm|hle|sgx|pconfig}
        -m{xsave|xsavec|xsaveopt|xsaves|movdiri|movdir64b|serialize|waitpkg|ptwrite|cldemote|enqcmd}
        -m{tsxldtrk|uintr|hreset|kl|widekl} -mavx512* -mavxvnni* -mamx-*"),
    (&[Gcc], SelfContained, Action, "-E -P -C -dM -M -MM -fsyntax-only -lang-asm -fpreprocessed"),
    (&[Gcc], SelfContained, Code, "
        -fworking-directory -fdirectives-only -fpch-preprocess -fverbose-asm -frecord-gcc-switches
        -fdebug-types-section -fdiagnostics-parseable-fixits -flto -flto=* -flto-partition=*
        -ffat-lto-objects -fuse-linker-plugin -fuse-ld=* -frandom-seed=* -fopenmp -fsanitize=*
        -fsanitize-recover=* -fsanitize-address-use-after-scope -finstrument-functions -p -pg
        -fgnu-runtime -fobjc-exceptions -mlibarch=* -mthumb-interwork"),
    (&[Gcc], Nameless, Code, "-fstack-usage -fcallgraph-info -fcallgraph-info=*"),
    (&[Gcc], Known, Code, "
        -gsplit-dwarf -fprofile-arcs -ftest-coverage -fprofile-abs-path -fprofile-update=*
        -fprofile-generate -fprofile-generate=* -fprofile-use -fprofile-use=* -fprofile-correction
        -fprofile-prefix-map=* -fdeps-format=* -fdeps-target=*"),
    (&[Gcc], Known, Output, "--output-pch=_ --output-pch_"),
    (&[Gcc], Known, SideOutput, "-fdeps-file=*"),
    (&[Gcc], Known, Precompiled, "-fmodules-ts -fmodules -fmodule-mapper=*"),

    // The system's assembler.
    (&[Assembler], Pathless, Search, "-I~"),
    (&[Assembler], Pathless, DEBUG_MAP, "--debug-prefix-map_"),
    (&[Assembler], Pathless, Code, "
        --32 --64 --x32 -EL -EB -W --noexecstack --fatal-warnings --gdwarf2 --gdwarf-# -march=* -mabi=*"),
    (&[Assembler], SelfContained, Code, "
        -g --compress-debug-sections --compress-debug-sections=*
        --nocompress-debug-sections -mcpu=* -mfpu=* -mfloat-abi=* -meabi=# -mthumb -mthumb-interwork
        -mbranches-within-32B-boundaries -mrelax-relocations=* -msse2avx -mbig-obj --defsym_ --defsym=*
        -a32 -a64 --no-warn --execstack --traditional-format --gsframe -fpic -fno-pic"),

    // Linkers, for a command that has several links.
    (&[Linker], Known, Code, "
        -demangle -dynamic -dylib -bundle -arch_ -arch_multiple -final_output_ -platform_version_
        -syslibroot_ -l* -L* -lto_library_ -no_deduplicate -dead_strip -framework_ -rpath_
        -install_name_ -macosx_version_min_ -mllvm_{-enable-linkonceodr-outlining}"),
];
