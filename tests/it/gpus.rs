//! CUDA, HIP and OpenMP targets: a chain for each GPU, and the joins. No test needs a GPU.

use crate::support::{ReportedJob, Run, Sandbox, tool};

const CLANGS: [&str; 2] = ["clang-19", "clang-22"];
const DRIVERS: [&str; 2] = ["--no-offload-new-driver", "--offload-new-driver"];
const HIP: &str = "-nogpuinc -nogpulib --offload-arch=gfx90a --offload-arch=gfx1030";

/// It is both CUDA and HIP, and needs the headers of neither.
pub const KERNELS: &str = r#"
#define GLOBAL __attribute__((global))
#define DEVICE __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
#ifdef __HIP__
#define LANE __builtin_amdgcn_workitem_id_x()
#else
#define LANE __nvvm_read_ptx_sreg_tid_x()
#endif
struct Point { float x, y; double weight; };
__attribute__((constant)) float steps[8] = {1, 2, 3};
static DEVICE int hidden;
DEVICE __attribute__((noinline)) float walk(Point point, int n) {
    static int calls;
    for (int i = calls++; i < n; i++) point.x = point.x * point.y + steps[i & 7];
    return point.x + point.weight * point.y;
}
template <class T> GLOBAL void reduce(T *a, T *b, int n, Point point) {
    __attribute__((shared)) T sums[64];
    T sum = 0;
    for (int i = LANE; i < n; i += 64) {
        T product = a[i] * b[i];
        sum += product;
        b[i] = product - T(3);
    }
    sums[LANE] = sum;
    switch (n) {
    case 1: hidden = 3; break;
    case 2: hidden = __FILE__[n]; break;
    case 3: __atomic_fetch_add(&hidden, 1, __ATOMIC_RELAXED); break;
    }
    *a = sums[n] / a[1] + walk(point, n);
}
template GLOBAL void reduce(float *, float *, int, Point);
template GLOBAL void reduce(int *, int *, int, Point);
int *address() { return &hidden; }
int host() { return 1; }
"#;

const TARGET_REGION: &str =
    "int main(void) {\n  int x = 1;\n#pragma omp target map(x)\n  x--;\n  return x;\n}\n";

fn project() -> Sandbox {
    let wrong = "#if __gfx90a__\nint x = ;\n#endif\n#warning reached\n";
    Sandbox::new(&[
        ("k.hip", KERNELS),
        ("k.cu", KERNELS),
        ("small.hip", "#include \"h.h\"\n#warning reached\n"),
        ("h.h", "#ifdef __HIP_DEVICE_COMPILE__\n#include \"device.h\"\n#endif\n"),
        ("device.h", "__attribute__((device)) int counter;\n"),
        ("wrong.hip", wrong),
        ("plain.c", "#warning reached\n"),
        ("region.c", TARGET_REGION),
    ])
}

fn cuda() -> String {
    let gpus = "--offload-arch=sm_80 --offload-arch=sm_70";
    format!("--cuda-path={} -nogpuinc {gpus}", tool("cuda").display())
}

/// Each job that ran, as its action and its GPU if it has one.
fn ran(run: &Run) -> Vec<String> {
    let jobs = run.report.jobs.iter().filter(|job| job.outcome == "ran");
    let name = |job: &ReportedJob| match job.triple.split_once(':') {
        Some((_, gpu)) => format!("{} {gpu}", job.action),
        None => job.action.clone(),
    };
    let mut names: Vec<_> = jobs.map(name).collect();
    names.sort();
    names
}

/// Checks a command on an empty cache and on a full one, and gives the first run.
#[track_caller]
fn same_twice(sandbox: &Sandbox, line: &str) -> Run {
    let oracle = sandbox.oracle(line);
    let runs = [(); 2].map(|()| sandbox.trial(&format!("braid {line}")));
    runs.iter().for_each(|run| _ = run.assert_same(&oracle).assert_own());
    let [cold, warm] = runs;
    warm.assert_all("cached");
    cold
}

fn with_each_driver(options: &str, source: &str, gpus: [&str; 2]) {
    let sandbox = project();
    for (clang, driver) in CLANGS.iter().flat_map(|clang| DRIVERS.map(|it| (clang, it))) {
        for linkage in ["", "-fgpu-rdc"] {
            let line = format!("{clang} {options} {driver} {linkage} -O2 -MD -c {source}");
            let run = same_twice(&sandbox, &line);
            for gpu in gpus {
                let is_it = |job: &&ReportedJob| job.triple.ends_with(gpu);
                let compiles = run.report.jobs.iter().filter(is_it);
                assert_eq!(compiles.filter(|it| it.action == "compile").count(), 1, "{line}");
            }
            assert!(run.report.jobs.iter().any(|job| job.action == "bundle"), "{line}");
        }
    }
}

#[test]
fn hip_is_the_same_and_cached_under_each_driver() {
    with_each_driver(HIP, "k.hip", [":gfx90a", ":gfx1030"]);
}

#[test]
fn cuda_is_the_same_and_cached_under_each_driver() {
    with_each_driver(&cuda(), "k.cu", [":sm_70", ":sm_80"]);
}

#[test]
fn cuda_with_its_own_headers() {
    let source = "__global__ void k(float *p) { p[threadIdx.x] = sinf(*p); }\n\
                  void launch(float *p) { k<<<1, 8>>>(p); }\n";
    let sandbox = Sandbox::new(&[("k.cu", source)]);
    let path = tool("cuda").display().to_string();
    let options = format!("--cuda-path={path} --offload-arch=sm_80 -O2 -g -fPIC -shared");
    same_twice(&sandbox, &format!("clang++-22 {options} k.cu -o k.so -L{path}/lib64 -lcudart"));
}

#[test]
fn other_modes_and_spellings() {
    let sandbox = project();
    sandbox.write("options", "-DQ -Wall");
    sandbox.write("my.cfg", "-DR -Isomewhere");
    for clang in CLANGS {
        for options in [
            "-E",
            "-S",
            "-fsyntax-only",
            "-c --offload-device-only",
            "-c --offload-host-only",
            "-c -save-temps",
            "-c -g -cuid=mine --offload-arch=gfx908:xnack+,gfx908:xnack-",
            "-shared -fPIC -no-hip-rt -o small.so -L a -Lb -lm",
            "-c -DX -D Y -Ia -I b -isystem/c -MD -MP -MTx -MF rule -Xarch_device -DZ -oout.o",
            "-c @options --config=./my.cfg",
        ] {
            same_twice(&sandbox, &format!("{clang} {HIP} {options} small.hip"));
        }
        same_twice(&sandbox, &format!("{clang} {HIP} -c -MD small.hip plain.c k.hip"));
    }
}

#[test]
fn a_failure_ends_the_command_where_clang_ends_it() {
    let sandbox = project();
    for clang in CLANGS {
        for old in ["small.o", "wrong.o", "k.o"] {
            sandbox.write(old, "old");
        }
        let line = format!("{clang} {HIP} -c -MD small.hip wrong.hip k.hip");
        let run = sandbox.same_failure(&line);
        assert_eq!(run.file("k.o"), b"old");
        // Only clang knows whether it goes on to the C source, and what it says of a failed link.
        let calls = "__attribute__((device)) int f();\n__attribute__((global)) void k() { f(); }\n";
        sandbox.write("calls.hip", calls);
        for options in ["wrong.hip plain.c", "--offload-device-only calls.hip"] {
            let line = format!("{clang} {HIP} -c {options}");
            let oracle = sandbox.failing_oracle(&line);
            let run = sandbox.trial(&format!("braid {line}"));
            assert_eq!(run.assert_same(&oracle).report.handed_over.as_deref(), Some("offloading"));
            assert!(run.count("failed") > 1, "{:#?}", run.report);
        }
    }
}

#[test]
fn what_the_plan_does_not_show_is_left_to_clang() {
    let sandbox = project();
    for clang in CLANGS {
        for (options, reason) in [
            ("-c -ccc-print-phases", "query"),
            ("-c -ccc-print-bindings", "query"),
            ("-c -fuse-cuid=random", "offloading"),
            // The driver writes a source for the assembler itself.
            ("-fgpu-rdc --no-offload-new-driver -shared -fPIC -no-hip-rt", "offloading"),
        ] {
            let line = format!("{clang} {HIP} {options} small.hip");
            let run = sandbox.trial(&format!("braid {line}"));
            run.assert_like(&sandbox.oracle(&line));
            assert_eq!(run.report.handed_over.as_deref(), Some(reason), "{line}");
        }
    }
}

#[test]
fn a_new_gpu_costs_its_own_chain_and_the_joins() {
    for clang in CLANGS {
        let sandbox = project();
        let line = format!("{clang} {HIP} -fuse-cuid=none -O2 -c k.hip");
        sandbox.same(&line);
        let run = sandbox.same(&format!("{line} --offload-arch=gfx1100"));
        let chain = ["backend gfx1100", "bundle", "compile", "compile gfx1100", "link gfx1100"];
        assert_eq!(ran(&run), chain);

        // The id is in each GPU's flags, but not in CUDA's assembly.
        let line = format!("{clang} {} -O2 -c k.cu", cuda());
        sandbox.same(&line);
        let mut jobs = ran(&sandbox.same(&format!("{line} --offload-arch=sm_86")));
        jobs.retain(|job| !job.starts_with("compile"));
        assert_eq!(jobs, ["assemble sm_86", "bundle"]);
    }
}

#[test]
fn an_edit_to_host_code_reuses_the_gpus_code() {
    for clang in CLANGS {
        let sandbox = project();
        let lines = [(HIP.to_owned(), "k.hip"), (cuda(), "k.cu")]
            .map(|(options, source)| (format!("{clang} {options} -O2 -c {source}"), source));
        for (line, source) in lines {
            sandbox.same(&line);
            sandbox.write(source, KERNELS.replace("host() { return 1", "host() { return 2"));
            let run = sandbox.same(&line);
            assert!(ran(&run).iter().all(|job| job.starts_with("compile")), "{:#?}", run.report);
            let reused = if source == "k.hip" { "backend" } else { "assemble" };
            assert_eq!(run.report.jobs.iter().filter(|job| job.action == reused).count(), 2);

            sandbox.write(source, KERNELS.replace("T(3)", "T(4)"));
            sandbox.same(&line).assert_all("ran");
        }
    }
}

#[test]
fn openmp_targets() {
    let sandbox = project();
    let gpus = format!("-nogpulib --cuda-path={}", tool("cuda").display());
    for clang in CLANGS {
        let line = format!("{clang} -fopenmp {gpus} --offload-arch=gfx90a,sm_70 -O2 -c region.c");
        let jobs = ran(&same_twice(&sandbox, &line));
        assert!(["compile gfx90a", "assemble sm_70"].iter().all(|it| jobs.contains(&(*it).into())));
    }
    // Debian's runtimes for two releases exclude each other.
    let line = "clang-19 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu region.c -o app";
    same_twice(&sandbox, line);
    sandbox.braid(line);
    let run = "LD_LIBRARY_PATH=/usr/lib/llvm-19/lib OMP_TARGET_OFFLOAD=mandatory ./app";
    sandbox.sh(run).assert_success();
}

#[test]
fn names_that_hold_a_sources_inode_follow_it() {
    let sandbox = project();
    for (options, source) in [
        ("-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu".to_owned(), "region.c"),
        (format!("{HIP} -fgpu-rdc -fuse-cuid=none"), "k.hip"),
    ] {
        let line = format!("clang-22 {options} -c {source} -o out.o");
        let before = sandbox.same(&line);
        sandbox.sh(&format!("cp -p {source} copy && mv copy {source}")).assert_success();
        assert!(sandbox.same(&line).file("out.o") != before.file("out.o"), "{line}");
    }
}

#[test]
fn graphs_have_a_frame_and_an_offload_for_each_gpu() {
    let sandbox = project();
    let dumps = "--dot ../jobs.dot --dot-actions ../actions.dot";
    sandbox.braid(&format!("{dumps} clang-19 {HIP} -c small.hip")).assert_success();
    let (jobs, actions) = (sandbox.read("../jobs.dot"), sandbox.read("../actions.dot"));
    assert_eq!(jobs.matches("subgraph").count(), 3, "{jobs}");
    for gpu in ["amdgcn-amd-amdhsa:gfx90a", "amdgcn-amd-amdhsa:gfx1030"] {
        assert!(jobs.contains(gpu) && actions.contains(&format!("offload {gpu}")), "{actions}");
    }
    // The host has one chain, and the GPUs share the other.
    assert_eq!(actions.matches("backend").count(), 2, "{actions}");
    sandbox.sh("dot -Tsvg ../jobs.dot ../actions.dot").assert_success();
}

#[test]
fn through_ninja_and_a_database() {
    let sandbox = project();
    let commands = [
        (format!("clang++-22 {HIP} -MD -MF a.d -c k.hip -o a.o"), "k.hip"),
        (format!("clang++-19 {} -MD -MF b.d -c k.cu -o b.o", cuda()), "k.cu"),
    ];
    let edges = commands.iter().zip(["a", "b"]).map(|((line, source), name)| {
        format!("build {name}.o: run {source}\n  line = {line}\n  depfile = {name}.d\n")
    });
    sandbox
        .write("build.ninja", format!("rule run\n  command = $line\n{}", String::from_iter(edges)));
    let entries = commands.clone().map(|(line, source)| {
        serde_json::json!({"directory": sandbox.path(""), "command": line, "file": source})
    });
    sandbox.write("compile_commands.json", serde_json::to_string(&entries).unwrap());
    let oracle = sandbox.oracle("ninja");
    for (line, outcome) in [("braid-ninja", "ran"), ("braid build", "cached")] {
        let run = sandbox.trial(line);
        run.assert_success().assert_all(outcome);
        assert_eq!(run.report.jobs.len(), 12, "{:#?}", run.report);
        for file in ["a.o", "a.d", "b.o", "b.d"] {
            assert!(run.file(file) == oracle.file(file), "{file} differs after {line}");
        }
    }
}

#[test]
fn a_depfile_stays_where_the_object_is_no_file() {
    same_twice(&project(), &format!("clang-19 {HIP} -c k.hip -MMD -MF z.d -o /dev/null"));
}
