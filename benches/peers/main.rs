//! Braid beside ninja, ccache, sccache and zccache: `cargo bench --bench peers -- [FILTER...]`.
//!
//! Prints a Markdown table. Every run is checked: Braid's report must show that it did the work or
//! hit its cache, and its outputs must equal the peers'.

mod contender;
mod corpus;
mod library;
mod race;
mod report;
mod rows;
mod site;
mod table;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use clap::Parser;

/// Times Braid and its peers in turns. BRAID_BENCH_BINARY names another binary to measure.
#[derive(Parser)]
struct Options {
    /// Run only the rows whose names hold one of these
    filters: Vec<String>,
    /// Timed runs of each contender, in place of each row's own number
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<usize>>,
    /// List the rows instead of running them
    #[arg(long)]
    list: bool,
    /// Passed by `cargo bench`, and not by `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

/// A path in the checkout.
fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == library::OPTION) {
        return library::build(std::env::args_os().skip(2).collect());
    }
    let options = Options::parse();
    let mut rows = rows::all();
    let filters = &options.filters;
    rows.retain(|row| filters.is_empty() || filters.iter().any(|part| row.name.contains(part)));
    if rows.is_empty() {
        eprintln!("no row matches {filters:?}: see --list");
        return ExitCode::FAILURE;
    }
    if options.list || !options.bench {
        rows.iter().for_each(|row| println!("{:32} {}", row.name, row.work));
        return ExitCode::SUCCESS;
    }

    let mut install = Command::new(checkout("tests/install"));
    install.args(["system", "tools", "corpus", "peers"]).stdout(std::io::stderr());
    assert!(install.status().unwrap().success(), "could not fetch the corpus and the peers");

    println!("{}", table::HEADER);
    let (began, mut status) = (Instant::now(), ExitCode::SUCCESS);
    for row in rows {
        let runs = options.runs.map_or(row.runs, NonZero::get);
        // A row whose checks fail has said why, and should not cost the rows after it.
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (row.measure)(runs))) {
            Ok(lines) => lines.iter().for_each(|line| table::print(&row, runs, line)),
            Err(_) => {
                table::print(&row, runs, &table::Line::broken());
                status = ExitCode::FAILURE;
            }
        }
    }
    eprintln!("took {} s", began.elapsed().as_secs());
    status
}
