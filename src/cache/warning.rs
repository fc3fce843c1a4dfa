//! Says once that the cache cannot be written. Under make every source has a process of its own, so
//! a file elsewhere remembers that it was said.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::Cache;
use super::access::{lock, open_in_place};
use super::digest::Fields;
use crate::model::Invocation;
use crate::model::paths::bytes_of;

/// Trouble that recurs within this time is the same, and is not reported again.
const SAME_TROUBLE: Duration = Duration::from_secs(3600);

/// Other faults pass, such as a folder that is being cleared or a lack of descriptors.
const LASTING: [io::ErrorKind; 5] = {
    use io::ErrorKind::*;
    [PermissionDenied, ReadOnlyFilesystem, StorageFull, QuotaExceeded, NotADirectory]
};

/// Renews the mark at `path`, and says whether it is new. Of racing processes, one hears yes.
fn is_news(path: &Path) -> io::Result<bool> {
    let mut file = open_in_place(path, &mut File::options())?;
    lock(&file, Duration::from_millis(200))?;
    let before = file.metadata()?;
    file.write_all(b"1")?;
    Ok(before.len() == 0 || before.modified()?.elapsed().is_ok_and(|age| age > SAME_TROUBLE))
}

impl Cache {
    /// The line to print after `trouble`. Where that cannot be remembered, it is never printed.
    pub fn warning(&self, trouble: io::ErrorKind, invocation: &Invocation) -> Option<String> {
        let dir = &self.options.dir;
        let session = invocation.env.get("XDG_RUNTIME_DIR").map(Path::new).filter(|it| it.is_dir());
        let name = Fields::new("warning").bytes(bytes_of(dir)).value(&invocation.user).digest();
        let name = format!("braid-warned-{}", &name.to_string()[..16]);
        let is_due = LASTING.contains(&trouble)
            && is_news(&session.unwrap_or(&invocation.temp_dir).join(name)).ok()?;
        let dir = dir.display();
        is_due.then(|| {
            format!("braid: warning: the cache in {dir} cannot be written: {trouble}; nothing is stored\n")
        })
    }
}
