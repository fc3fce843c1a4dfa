//! Passes a build's output to the process's own streams.

use std::io::{self, Write};

use crate::execute::Console;
use crate::model::outcome::Printed;

pub(super) struct Terminal;

impl Console for Terminal {
    fn print(&mut self, printed: &Printed) -> io::Result<()> {
        io::stderr().write_all(&printed.stderr)?;
        io::stdout().write_all(&printed.stdout)?;
        io::stdout().flush()
    }
}
