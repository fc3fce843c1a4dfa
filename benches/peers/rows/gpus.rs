//! One HIP source for several GPUs, which clang compiles for one after another.

use std::fs;

use super::Row;
use crate::contender::Driver;
use crate::contender::Launcher::{self, Braid, Ccache};
use crate::corpus::Corpus;
use crate::race::Race;
use crate::report::Expect;
use crate::site::{Site, run};
use crate::table::Line;

const SOURCE: &str = "kernels.hip";
const GPUS: [&str; 5] = ["gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100"];
/// Enough for each GPU to take over a second.
const KERNELS: usize = 24;
const HOST: &str = "int host(int x) {\n";

/// Stencils, each unrolled with its own constants. They need nothing of ROCm's.
const TEMPLATE: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
template <int N> __attribute__((global)) void stencil(float *to, const float *from, int width) {
    int lane = __builtin_amdgcn_workitem_id_x();
    float sums[8] = {};
#pragma unroll
    for (int row = 0; row < 16; row++)
#pragma unroll
        for (int column = 0; column < 8; column++)
            sums[column] += from[(lane + row) * width + column * N] / (sums[(column + row) % 8] + N);
    for (int column = 0; column < 8; column++) to[lane * 8 + column] = sums[column];
}
"#;

/// By default clang hashes the list of GPUs into the code of each, so no cache could reuse any.
fn site(gpus: usize) -> Site {
    let gpus: String = GPUS[..gpus].iter().map(|gpu| format!(" --offload-arch={gpu}")).collect();
    let flags = format!("-O3 -nogpuinc -nogpulib -fuse-cuid=none{gpus}");
    let site = Site::new(Corpus::Generated(1).with(&flags).only(SOURCE));
    let instance = |n| {
        format!(
            "template __attribute__((global)) void stencil<{n}>(float *, const float *, int);\n"
        )
    };
    let kernels: String = (1..=KERNELS).map(instance).collect();
    fs::write(site.path(SOURCE), format!("{TEMPLATE}{kernels}{HOST}return x;\n}}\n")).unwrap();
    site
}

fn race(site: &Site, peer: Launcher) -> Race<'_> {
    Race::new(site, [Braid, peer].map(|launcher| launcher.by(Driver::Command)))
}

fn four(runs: usize) -> Vec<Line> {
    vec![race(&site(4), Launcher::None).cold(runs).compare()]
}

fn fifth(runs: usize) -> Vec<Line> {
    let site = site(5);
    let mut race = race(&site, Ccache);
    for _ in 0..runs {
        race.round(Expect::Some("cached"), |entrant| {
            drop(fs::remove_dir_all(&entrant.cache));
            let mut earlier = entrant.argv.clone();
            earlier.retain(|word| !word.ends_with(GPUS[4]));
            run(&mut entrant.command(&earlier));
            site.remove_outputs();
        });
    }
    vec![race.compare()]
}

fn host_edit(runs: usize) -> Vec<Line> {
    let site = site(4);
    let mut race = race(&site, Ccache);
    race.warm_up();
    for edit in 0..runs {
        site.insert(SOURCE, HOST, &format!("if (x == {edit}) return 7;\n"));
        race.round(Expect::Some("cached"), |_| ());
    }
    vec![race.compare()]
}

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("gpus/four", "a HIP source for four GPUs, `-O3`, empty cache", 3, four),
        Row::new("gpus/fifth", "the same once a fifth GPU is added", 3, fifth),
        Row::new("gpus/host-edit", "the same after an edit to host code only", 3, host_edit),
    ]
}
