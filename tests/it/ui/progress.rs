//! The progress line, on the screen of a real terminal emulator.

use std::time::Duration;

use super::output;
use crate::support::Sandbox;

/// A tmux server of the test's own, which ends with it.
struct Screen(Sandbox);

impl Screen {
    /// Starts `line` in a project whose `slow.c` takes until [`Self::release`].
    fn start(line: &str) -> Self {
        let sandbox = Sandbox::new(&[
            ("early.c", "#warning early\n"),
            ("slow.c", "int slow =\n#include \"gate\"\n;\n"),
            ("late.c", "#warning late\n"),
            ("line.sh", &format!("unset BRAID_REPORT\n{line}\necho END\nexec cat\n")),
        ]);
        output(&sandbox, "mkfifo gate && tmux -S ../tmux new -d -x 80 -y 30 'exec sh line.sh'");
        Self(sandbox)
    }

    fn wait_for(&self, text: &str) -> String {
        let mut screen = String::new();
        for _ in 0..1200 {
            screen = output(&self.0, "tmux -S ../tmux capture-pane -p");
            if screen.contains(text) {
                return screen.trim_end().to_owned();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("`{text}` never showed on:\n{screen}");
    }

    /// Lets the build end, and returns the screen.
    fn release(&self) -> String {
        self.0.write("gate", "1\n");
        self.wait_for("END")
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.0.sh("tmux -S ../tmux kill-server");
    }
}

const COMMAND: &str = "gcc-12 -S early.c slow.c late.c";

#[test]
fn progress_shows_while_a_build_lasts_and_leaves_the_diagnostics_whole() {
    let screen = Screen::start(&format!("braid --no-cache -j2 {COMMAND}"));
    let during = screen.wait_for("2/3 done, 1 running, 0 cached, about ");
    assert!(during.contains("#warning early") && !during.contains("late"), "{during}");

    let after = screen.release();
    let (closing, others): (Vec<_>, Vec<_>) =
        after.lines().partition(|line| line.starts_with("braid: "));
    assert_eq!(others.join("\n"), Screen::start(COMMAND).release());
    assert!(matches!(closing[..], [line] if line.ends_with(": 3 ran")), "{after}");
}

#[test]
fn there_is_none_in_a_pipe_under_make_or_for_one_file() {
    let lines = [
        format!("braid --no-cache -j2 {COMMAND} 2>&1 | cat"),
        format!("braid --no-cache -j2 {COMMAND} | cat"),
        format!("echo 'all:; @braid --no-cache -j2 {COMMAND}' | make -f -"),
        "braid --no-cache gcc-12 -c slow.c".into(),
    ];
    let screens = lines.map(|line| Screen::start(&line));
    // Long enough for it to show, if it were going to.
    std::thread::sleep(Duration::from_millis(1500));
    for screen in screens {
        let text = screen.release();
        assert!(!text.contains("braid"), "{text}");
    }
}
