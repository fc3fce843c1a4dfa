//! `--share-headers`: a compile is done as if it had `-include` for system headers that its source
//! includes anyway, so that sources which open differently can still share an image.

use std::sync::{Arc, LazyLock, Mutex};

use bstr::{BString, ByteSlice};
use foldhash::{HashMap, HashSet};

use super::split;
use crate::driver::flags::{Flags, Role};
use crate::driver::policy;
use crate::driver::text::includes::{Event, events};
use crate::driver::text::source;
use crate::execute::{Header, JobResult, Position, Shortcut, Verdict};
use crate::model::job::{File, Job, Word};
use crate::model::outcome::Outcome;
use crate::model::paths::as_path;
use crate::model::{Caching, Sharing};
use crate::process::{Launcher, Stamp};

/// The words of a header. Most sources of a build ask about the same few hundred.
fn words_in(path: &std::path::Path) -> Option<Arc<HashSet<BString>>> {
    static KNOWN: LazyLock<Mutex<HashMap<Stamp, Arc<HashSet<BString>>>>> =
        LazyLock::new(Mutex::default);
    let stamp = Stamp::at(path)?;
    let known = KNOWN.lock().unwrap().get(&stamp).cloned();
    known.or_else(|| {
        let text = std::fs::read(path).ok()?;
        let words = Arc::new(
            HashSet::from_iter(source::words(&text)).into_iter().map(Into::into).collect(),
        );
        KNOWN.lock().unwrap().insert(stamp, Arc::clone(&words));
        Some(words)
    })
}

/// The system headers that the source of a job includes, up to the first that mentions a macro which
/// the project has set by then.
pub(super) fn movable(flags: &Flags, cx: &Launcher) -> Vec<Header> {
    // A header that the user has put first must stay so.
    let is_forced = flags.iter().any(|flag| flag.role == Role::Source && !flag.name.is_empty());
    let output = (!is_forced).then(|| policy::includes(flags, cx)).flatten().unwrap_or_default();
    let (cwd, mut macros, mut headers) = (&flags.job.cwd, Vec::new(), Vec::<Header>::new());
    for event in events(&output) {
        let include = match event {
            Event::Include(include) => include,
            Event::Macro(name) => {
                macros.push(name.as_bstr());
                continue;
            }
        };
        let is_unaware = |file: &BString| {
            let words = || words_in(&cwd.join(as_path(file)));
            macros.is_empty()
                || words().is_some_and(|words| !macros.iter().any(|it| words.contains(*it)))
        };
        if !include.files.iter().all(is_unaware) {
            break;
        }
        // `-include` looks in the current folder first.
        if headers.iter().all(|it| it.name != include.name)
            && !cwd.join(as_path(include.name)).exists()
        {
            headers.push(Header { name: include.name.into(), size: include.size });
        }
    }
    headers
}

/// A compile with headers moved first, whole or split.
struct Moved {
    split: Option<Box<dyn Shortcut>>,
    whole: [Job; 1],
}

/// The shortcut for `job`, with the headers in `moved` included first.
pub(crate) fn shortcut(
    job: &Job,
    moved: &[BString],
    (is_wary, position): (bool, Position),
    cx: &Launcher,
) -> Option<Box<dyn Shortcut>> {
    if moved.is_empty() {
        return split::shortcut(job, is_wary, position, cx);
    }
    let mut job = job.clone();
    let words = moved.iter().flat_map(|name| ["-include".into(), as_path(name).into()]);
    job.args.extend(words.map(Word::Text));
    let split = split::shortcut(&job, is_wary, position, cx);
    let Position { command, step } = position;
    let temp = |index| File::Temp(format!("moved-{command}-{step}.{index}").into());
    job.outputs = (0..job.outputs.len()).map(temp).collect();
    policy::assign(&mut job, &cx.invocation);
    (job.cache.caching, job.cache.sharing) = (Caching::Facts, Sharing::Local);
    Some(Box::new(Moved { split, whole: [job] }))
}

impl Shortcut for Moved {
    fn jobs(&self) -> &[Job] {
        self.split.as_ref().map_or(&self.whole, |split| split.jobs())
    }

    fn outputs(&self) -> &[File] {
        self.split.as_ref().map_or(&self.whole[0].outputs, |split| split.outputs())
    }

    fn judge(&self, results: &[JobResult], cx: &Launcher) -> Verdict {
        if results[0].outcome == Outcome::Failed {
            Verdict::Refuse("it fails with headers moved first".into())
        } else {
            self.split.as_ref().map_or(Verdict::Accept, |split| split.judge(results, cx))
        }
    }
}
