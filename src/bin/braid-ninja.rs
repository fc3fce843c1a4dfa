//! The `braid-ninja` command, for the tools that take the path of a ninja and no arguments.

fn main() -> std::process::ExitCode {
    braid::ui::ninja::main(std::env::args_os().skip(1).collect())
}
