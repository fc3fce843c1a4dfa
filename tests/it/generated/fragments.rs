//! The pieces that programs are made of. In each, `@` becomes a number that no other piece has, and
//! every `EXPR` a random expression in `x`.

/// What a fragment asks of the command that compiles it.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Cxx,
    Clang,
    /// An architecture, and the flag that turns on one of its features.
    Feature(&'static str, &'static str),
}

use Needs::{Clang, Cxx, Feature, Nothing};

/// Declares what the fragments call.
pub const PRELUDE: &str = r#"#ifdef __cplusplus
extern "C" {
#endif
int printf(const char *, ...);
int next(int);
void keep(const void *);
#ifdef __cplusplus
}
#endif
#define SAY(text) printf(text "\n")
"#;

/// These compile, in a header or in a source, though some draw warnings.
pub const VALID: &[(Needs, &str)] = &[
    // Code and data.
    (Nothing, "int f@(int x) { return EXPR; }"),
    (
        Nothing,
        "static inline int g@(int x) { return EXPR; }\nint f@(int x) { return g@(EXPR) + g@(x); }",
    ),
    (Nothing, "void f@(int *to, int n) { for (int x = 0; x < n; x++) to[x] += EXPR; }"),
    (
        Nothing,
        "int zero@;\nconst int table@[] = {@, 2, 3};\n__thread int local@ = @;\nint *alias@ = &zero@;",
    ),
    (Nothing, "__attribute__((constructor)) static void start@(void) { next(@); }"),
    (
        Nothing,
        "__attribute__((weak)) int w@(int x) { return EXPR; }\n__attribute__((used)) static int u@ = @;",
    ),
    (
        Nothing,
        "__attribute__((cold)) void rare@(void);\nint f@(int x) { if (x < 0) { rare@(); return EXPR; } return x; }",
    ),
    // Names that the compiler has to number.
    (
        Nothing,
        "int f@(int x) { { static int n; x += n++; } { static int n = 3; x += n++; } return x; }",
    ),
    (
        Nothing,
        "int f@(int x) {\n{ static struct { int a, b; } n; x += n.a++; x += n.b += x; }\n{ static int n; x += n++; }\nreturn x; }",
    ),
    (
        Nothing,
        "int f@(int x) {\n{ static int n; x += n++; }\n{ static struct { int a, b; } n; x += n.a++; x += n.b += x; }\nreturn x; }",
    ),
    (
        Nothing,
        "void f@(void) { keep(\"same\"); keep(\"same\"); keep(\"text @\"); keep(L\"wide\"); keep(__func__); }",
    ),
    (Nothing, "void f@(void) { printf(\"first @\\n\"); printf(\"second\\n\"); }"),
    (Nothing, "void f@(int x) { SAY(\"one\"); printf(\"%d\\n\", EXPR); SAY(\"two @\"); }"),
    (
        Nothing,
        "int f@(int x) { switch (x) { case 0: return 7; case 1: return @; case 2: return 99; case 3: return 41; } return 0; }",
    ),
    (
        Nothing,
        "const char *f@(int x) { switch (x) { case 0: return \"a\"; case 1: return \"bc\"; case 2: return \"d@\"; } return \"\"; }",
    ),
    (
        Nothing,
        "int f@(int x) { switch (x) { case 0: return EXPR; case 1: return next(1); case 2: keep(0); break; case 3: return EXPR; case 4: next(9); } return x; }",
    ),
    // Places.
    (
        Nothing,
        "int f@(void) { keep(__FILE__); return __LINE__ + __COUNTER__ + __INCLUDE_LEVEL__; }",
    ),
    (Nothing, "int size@ = sizeof __BASE_FILE__;"),
    // Assembly.
    (Nothing, "__asm__(\".globl label@\\nlabel@: .long @\");"),
    (Nothing, "__asm__(\".incbin \\\"data.bin\\\"\");"),
    (Nothing, "int f@(int x) { __asm__ volatile(\"nop\" : \"+r\"(x)); return EXPR; }"),
    (Nothing, "void f@(void) { __asm__ volatile(\"here%=: nop\" ::: \"memory\"); }"),
    (Nothing, "int renamed@(int) __asm__(\"other@\");\nint f@(int x) { return renamed@(EXPR); }"),
    (Clang, "void f@(void) { __asm__(\".warning \\\"from the assembler\\\"\"); }"),
    (Feature("aarch64", "-march=armv8-a+crc"), "__asm__(\"crc32cx w0, w0, x1\");"),
    (
        Feature("x86_64", "-msse4.2"),
        "unsigned f@(unsigned x) { return __builtin_ia32_crc32si(x, @); }",
    ),
    // Pragmas and warnings.
    (
        Nothing,
        "#pragma pack(push, 1)\nstruct P@ { char c; long n; };\n#pragma pack(pop)\nint size@ = sizeof(struct P@);",
    ),
    (Nothing, "#pragma pack(2)\nstruct P@ { char c; int n; } packed@ = {1, @};"),
    (
        Nothing,
        "#pragma GCC visibility push(hidden)\nint f@(int x) { return EXPR; }\n#pragma GCC visibility pop",
    ),
    (Nothing, "#pragma weak maybe@\nint maybe@(void);\nint f@(void) { return maybe@(); }"),
    (
        Nothing,
        "#define M@ 1\n#pragma push_macro(\"M@\")\n#undef M@\n#pragma pop_macro(\"M@\")\nint m@ = M@;",
    ),
    (Nothing, "#pragma GCC diagnostic warning \"-Wunused-function\"\nstatic void idle@(void) {}"),
    (Nothing, "#pragma message \"note @\""),
    (Nothing, "#warning mind @"),
    (Nothing, "int f@(int x) { int spare; if (x = 1) return EXPR; return 0; }"),
    (Nothing, "__attribute__((deprecated)) int old@(void);\nint f@(void) { return old@(); }"),
    (Nothing, "__attribute__((warning(\"late\"))) void late@(void);\nvoid f@(void) { late@(); }"),
    (Clang, "void f@(int n) {\n#pragma clang loop vectorize(enable)\nwhile (n--) next(n); }"),
    // Initialisers, whose order shows.
    (
        Cxx,
        "namespace n@ { inline int a = next(1); }\ninline int b@ = next(n@::a);\nstatic int c@ = next(b@);",
    ),
    (
        Cxx,
        "struct S@ { S@() { next(@); } ~S@() { keep(this); } static inline int n = next(2); };\nstatic S@ s@;",
    ),
    (Cxx, "template <int N> inline int v@ = next(N);\nint sum@ = v@<2> + v@<1>;"),
    (
        Cxx,
        "inline int &once@() { static int n = next(@); return n; }\nthread_local int t@ = once@();",
    ),
    // Templates, classes and lambdas.
    (
        Cxx,
        "template <class T> T t@(T x) { return EXPR; }\ntemplate <> char t@(char) { return 1; }\nlong f@(int x) { return t@(x) + t@(2L) + t@('c'); }",
    ),
    (
        Cxx,
        "template <class T> struct B@ { static int n; T get(T x) { return EXPR + n; } };\ntemplate <class T> int B@<T>::n = next(sizeof(T));\ntemplate struct B@<int>;",
    ),
    (
        Cxx,
        "struct V@ { virtual ~V@() {} virtual int get(int x) { return EXPR; } };\nV@ *f@() { return new V@; }",
    ),
    (
        Cxx,
        "static auto l@ = [](int x) { return EXPR; };\nint f@(int y) { return l@(y) + [&] { static int n; return n += y; }(); }",
    ),
    (
        Cxx,
        "template <class T> void name@(T) { keep(__PRETTY_FUNCTION__); }\nvoid f@() { name@([] {}); }",
    ),
    (
        Cxx,
        "namespace { struct E@ { int n; }; }\nint f@(int x) { try { if (next(x)) throw E@{x}; } catch (E@ &e) { return e.n; } return 0; }",
    ),
    (
        Cxx,
        "constexpr int h@(const char *s) { return *s ? *s ^ h@(s + 1) : 0; }\nint hash@ = h@(__FILE__);",
    ),
    (Cxx, "class C@ { int spare; public: C@() {} };"),
];

/// These fail, each at another stage.
pub const INVALID: &[&str] = &[
    "#include \"missing@.h\"",
    "#error stop @",
    "int f@(void) { return undeclared; }",
    "#pragma GCC diagnostic error \"-Wunused-variable\"\nvoid f@(void) { int spare; }",
    "__attribute__((error(\"never\"))) void never@(void);\nvoid f@(void) { never@(); }",
    "void f@(void) { __asm__(\"no_such_instruction\"); }",
    "__asm__(\".incbin \\\"missing@.bin\\\"\");",
];
