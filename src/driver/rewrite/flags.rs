//! The `clang -cc1` flags under which a job may be rewritten. A flag that is not here means no.
//!
//! The tests compile under every entry, with and without the rewrites, and compare the bytes.

/// What a flag is for, which decides the stand-ins that get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It may shape the IR or the code: every stand-in gets it.
    Code,
    /// It chooses or shapes diagnostics. A backend is better without: it then hides nothing.
    Diagnostic,
    /// It says where headers are.
    Search,
    /// It acts before the first line of the source, and so is inside a precompiled header.
    Prelude,
    /// It is about one source's names and depfile.
    Own,
}

/// In these lists a final `*` stands for any text, and a final `_` for a value in the next word.
const CODE: &str = "
    -cc1 -triple_ -target-cpu_ -tune-cpu_ -target-feature_ -target-abi_ -target-sdk-version=*
    -O0 -O1 -O2 -O3 -Og -Os -Oz -std=*
    -disable-free -clear-ast-before-backend -disable-llvm-verifier -discard-value-names
    -mrelocation-model_ -pic-level_ -pic-is-pie -fhalf-no-semantic-interposition -fno-plt
    --mrelax-relocations -mrelax-all -mnoexecstack -mcmodel=* -ftls-model=* -enable-tlsdesc -faddrsig -Qn
    -ffunction-sections -fdata-sections -fcommon -mconstructor-aliases
    -fvisibility_ -fvisibility=* -fvisibility-inlines-hidden
    -fvisibility-inlines-hidden-static-local-var
    -mframe-pointer=* -funwind-tables=* -fdwarf2-cfi-asm -disable-red-zone
    -fmath-errno -fno-rounding-math -ffp-contract=on -ffp-contract=off
    -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops -fno-inline -finline-functions
    -fno-jump-tables -fno-optimize-sibling-calls -mdisable-tail-calls -fextend-variable-liveness=*
    -relaxed-aliasing -fwrapv -fwrapv-pointer -fno-delete-null-pointer-checks
    -fstrict-flex-arrays=* -ftrivial-auto-var-init=* -flax-vector-conversions=*
    -ffreestanding -fno-builtin -fno-builtin-* -fno-signed-char -fshort-enums -fmax-type-align=*
    -stack-protector_ -stack-protector-buffer-size_ -fstack-clash-protection -fcf-protection=*
    -mbranch-target-enforce -mguarded-control-stack -msign-return-address=*
    -msign-return-address-key=* -fwarn-stack-size=*
    -fexceptions -fcxx-exceptions -fno-rtti -fno-threadsafe-statics -fsized-deallocation
    -faligned-allocation -fregister-global-dtors-with-atexit -fdeprecated-macro -pthread
    -ftemplate-depth_ -ftemplate-depth=* -fconstexpr-depth_ -fconstexpr-depth=*
    -fconstexpr-steps_ -fconstexpr-steps=* -fgnuc-version=* -fallow-half-arguments-and-returns
    -fblocks -fencode-extended-block-signature -fcompatibility-qualified-id-block-type-checking
    -fdefine-target-os-macros -fbuiltin-headers-in-system-modules -fno-implicit-modules
    -fskip-odr-check-in-gmf -fconst-strings -fmerge-all-constants -fno-sized-deallocation
    -ffp-exception-behavior=ignore
    -debug-info-kind=* -dwarf-version=* -debugger-tuning=* -gno-column-info -gkey-instructions
    -fdebug-compilation-dir=* -fcoverage-compilation-dir=*
    -fdebug-prefix-map=* -fmacro-prefix-map=* -fcoverage-prefix-map=*";
const DIAGNOSTIC: &str = "
    -W* -w -pedantic -pedantic-errors -ferror-limit_ -fcolor-diagnostics -fmessage-length=*
    -fno-caret-diagnostics -fno-diagnostics-show-option -fdiagnostics-absolute-paths
    -fmacro-backtrace-limit_ -fmacro-backtrace-limit=* -ftemplate-backtrace-limit_
    -ftemplate-backtrace-limit=*";
const SEARCH: &str = "
    -I_ -iquote_ -isystem_ -idirafter_ -internal-isystem_ -internal-externc-isystem_
    -internal-iframework_ -F* -isysroot_ -resource-dir_ -nostdsysteminc -nobuiltininc -nostdinc++
    -stdlib=* -sys-header-deps";
const PRELUDE: &str = "-D_ -D__GCC_HAVE_DWARF2_CFI_ASM=1 -U_ -include_ -imacros_";
const OWN: &str = "-emit-obj -main-file-name_ -dumpdir_ -MT_ -MP";

/// The only option for LLVM itself that is let through. clang 14's driver always passes it.
pub(super) const HARMLESS_LLVM_OPTION: &str = "-treat-scalable-fixed-error-as-warning";

/// A flag, or a family of them, under which rewritten jobs are shown to give the same bytes.
#[derive(Clone, Copy, Debug)]
pub struct ProvenFlag {
    /// The flag, or how its family begins.
    pub name: &'static str,
    is_prefix: bool,
    pub(super) takes_value: bool,
    pub(super) role: Role,
}

impl ProvenFlag {
    /// Every such flag.
    pub fn all() -> &'static [Self] {
        static ALL: std::sync::LazyLock<Vec<ProvenFlag>> = std::sync::LazyLock::new(|| {
            let lists = [
                (CODE, Role::Code),
                (DIAGNOSTIC, Role::Diagnostic),
                (SEARCH, Role::Search),
                (PRELUDE, Role::Prelude),
                (OWN, Role::Own),
            ];
            let flags = |(list, role): (&'static str, Role)| {
                list.split_ascii_whitespace().map(move |entry| ProvenFlag {
                    name: entry.trim_end_matches(['*', '_']),
                    is_prefix: entry.ends_with('*'),
                    takes_value: entry.ends_with('_'),
                    role,
                })
            };
            lists.into_iter().flat_map(flags).collect()
        });
        &ALL
    }

    /// Whether `word` is this flag.
    pub fn matches(&self, word: &[u8]) -> bool {
        let rest = word.strip_prefix(self.name.as_bytes());
        rest.is_some_and(|rest| rest.is_empty() != self.is_prefix)
    }
}
