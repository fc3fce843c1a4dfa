//! Shell completions and the man page, both generated from the command line's definition.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::cli::Cli;

pub(super) fn completions(shell: Shell, out: &mut impl Write) -> io::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "braid", &mut script);
    out.write_all(&script)
}

/// One page for everything: the generator's own would refer to a page for each subcommand.
pub(super) fn man_page(out: &mut impl Write) -> io::Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let subcommands: Vec<_> = command.get_subcommands().cloned().collect();
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let usage = command.render_usage().to_string();
    let page = Man::new(command);
    page.render_title(out)?;
    page.render_name_section(out)?;
    verbatim(
        ".SH SYNOPSIS",
        usage.lines().map(|line| line.trim_start_matches("Usage:").trim()),
        out,
    )?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for subcommand in subcommands {
        let name = format!("braid {}", subcommand.get_name());
        let plain =
            subcommand.bin_name(&name).disable_help_flag(true).disable_help_subcommand(true);
        verbatim(&format!(".SS {name}"), plain.clone().render_help().to_string().lines(), out)?;
    }
    verbatim(".SH EXAMPLES", examples.lines().skip(1).map(str::trim), out)
}

fn verbatim<'a>(
    heading: &str,
    lines: impl Iterator<Item = &'a str>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut text = clap_mangen::roff::Roff::new();
    text.control("nf", []);
    for line in lines {
        text.text([clap_mangen::roff::roman(line)]);
    }
    text.control("fi", []);
    write!(out, "{heading}\n{}", text.to_roff())
}
