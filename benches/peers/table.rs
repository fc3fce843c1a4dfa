//! The figures, as Markdown.

use std::time::Duration;

use crate::rows::Row;

pub const HEADER: &str =
    "| Row | Work | Runs | Braid | Against | Result |\n|---|---|---|---|---|---|";

/// The measured cells of one line of the table.
#[derive(Default)]
pub struct Line {
    /// Which part of the row's work it is of, if the row does not say.
    pub step: &'static str,
    pub braid: String,
    pub against: String,
    pub result: String,
}

impl Line {
    /// The result is how many times as fast as the fastest of the others Braid is.
    pub fn compare(braid: Duration, others: &[(String, Duration)]) -> Self {
        let best = others.iter().map(|(_, time)| *time).min().expect("a row has a peer");
        let result = format!("{:.2}x", best.div_duration_f64(braid));
        let others = others.iter().map(|(name, time)| format!("{name} {}", duration(*time)));
        let against = others.collect::<Vec<_>>().join(", ");
        Self { step: "", braid: duration(braid), against, result }
    }

    /// A figure of Braid's own.
    pub fn alone(what: &str, figure: f64, unit: &str) -> Self {
        Self { braid: format!("{what} {figure:.0} {unit}"), ..Self::default() }
    }

    pub fn broken() -> Self {
        Self { result: "failed its checks".into(), ..Self::default() }
    }
}

pub fn duration(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    match time.as_millis() {
        0..10 => format!("{:.2} ms", seconds * 1e3),
        10..1000 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub fn print(row: &Row, runs: usize, line: &Line) {
    let (Row { name, work, .. }, Line { step, braid, against, result }) = (row, line);
    let work = if step.is_empty() { work.clone() } else { format!("{work}: {step}") };
    println!("| `{name}` | {work} | {runs} | {braid} | {against} | {result} |");
}
