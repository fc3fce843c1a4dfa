//! Figures beside their targets, as Markdown.

use std::time::Duration;

use crate::rows::Row;

pub const HEADER: &str = "| Row | Work | Runs | Braid | Against | Result | Target | Met |\n\
                          |---|---|---|---|---|---|---|---|";

/// What Braid should reach against the fastest of the others.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast.
    Faster(f64),
    /// Slower by at most this many percent, or else by at most this many milliseconds.
    Slower(f64, Option<f64>),
    /// The figure is only reported.
    None,
}

/// The measured cells of one line of the table.
#[derive(Default)]
pub struct Line {
    pub braid: String,
    pub against: String,
    pub result: String,
    pub target: String,
    pub met: Option<bool>,
}

impl Line {
    pub fn compare(braid: Duration, others: &[(String, Duration)], target: Target) -> Self {
        let best = others.iter().map(|(_, time)| *time).min().expect("a row has a peer");
        let ratio = best.div_duration_f64(braid);
        let percent = (1.0 / ratio - 1.0) * 100.0;
        let millis = (braid.as_secs_f64() - best.as_secs_f64()) * 1e3;
        let times = format!("{ratio:.2}x");
        let (result, target, met) = match target {
            Target::Faster(goal) => (times, format!("{goal}x"), Some(ratio >= goal)),
            Target::Slower(most, None) => {
                (format!("{percent:+.1}%"), format!("at most +{most}%"), Some(percent <= most))
            }
            Target::Slower(most, Some(slack)) => (
                format!("{percent:+.1}%, {millis:+.1} ms"),
                format!("at most +{most}% or +{slack} ms"),
                Some(percent <= most || millis <= slack),
            ),
            Target::None => (times, String::new(), None),
        };
        let others = others.iter().map(|(name, time)| format!("{name} {}", duration(*time)));
        let against = others.collect::<Vec<_>>().join(", ");
        Self { braid: duration(braid), against, result, target, met }
    }

    /// A figure of Braid's own that must stay under `limit`.
    pub fn under(what: &str, figure: f64, limit: f64, unit: &str) -> Self {
        let (braid, target) =
            (format!("{what} {figure:.0} {unit}"), format!("under {limit} {unit}"));
        Self { braid, target, met: Some(figure < limit), ..Self::default() }
    }

    pub fn broken() -> Self {
        Self { result: "failed its checks".into(), met: Some(false), ..Self::default() }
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
    let Line { braid, against, result, target, met } = line;
    let met = met.map_or("", |met| if met { "yes" } else { "**no**" });
    let (name, work) = (&row.name, &row.work);
    println!("| `{name}` | {work} | {runs} | {braid} | {against} | {result} | {target} | {met} |");
}
