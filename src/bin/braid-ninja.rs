//! The `braid-ninja` command, for the tools that take the path of a ninja and no arguments.

fn main() -> std::process::ExitCode {
    braid::ui::app::ninja()
}
