//! The `braid` command.

fn main() -> std::process::ExitCode {
    braid::ui::app::main()
}
