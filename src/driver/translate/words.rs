//! Matches the lines of a listing to bindings, and tells the paths in each line from its text.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, Finder};
use foldhash::{HashMap, HashSet};

use super::{Context, Step, cuid};
use crate::driver::HandOver::{self, PlanMismatch};
use crate::driver::bind::{Binding, Bindings, Destination, Source};
use crate::driver::compiler::find_program;
use crate::driver::flags::{Flags, Trust};
use crate::driver::parse::Opt;
use crate::driver::probe::{Line, Parts, output_position, position_after};
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};

/// Hands out names for temporaries, no two alike in a build.
pub(super) struct TempNames {
    serial: usize,
    taken: HashSet<PathBuf>,
}

impl TempNames {
    pub fn new(serial: usize) -> Self {
        Self { serial, taken: HashSet::default() }
    }

    /// `wanted` itself if it is free, and otherwise a file of that name in a numbered folder: the
    /// name of a Mach-O program is part of its signature.
    pub fn like(&mut self, wanted: &Path) -> PathBuf {
        // Long enough for any stem, and short enough for any file system with an ending added.
        let wanted = wanted.as_os_str().as_bytes();
        let wanted = Path::new(OsStr::from_bytes(&wanted[wanted.len().saturating_sub(200)..]));
        let mut name = match self.serial {
            0 => wanted.to_owned(),
            serial => {
                OsString::from_iter([format!("{serial}~").as_ref(), wanted.as_os_str()]).into()
            }
        };
        if self.taken.contains(&name) {
            name = Path::new(&format!("{}.{}", self.serial, self.taken.len())).join(wanted);
        }
        self.taken.insert(name.clone());
        name
    }
}

struct Translator<'a> {
    context: Context<'a>,
    temp_dir: Finder<'a>,
    names: &'a mut TempNames,
    steps: Vec<Step>,
    /// For each binding so far: its last step, and its output as the listing spells it.
    results: Vec<(usize, OsString)>,
    programs: HashMap<OsString, Option<PathBuf>>,
}

/// One step for each line.
pub(super) fn steps(
    bindings: &Bindings,
    lines: Vec<Line>,
    context: Context,
    names: &mut TempNames,
) -> Result<Vec<Step>, HandOver> {
    let (steps, results, programs) = Default::default();
    let temp_dir = Finder::new(context.temp_dir);
    let mut translator = Translator { context, temp_dir, names, steps, results, programs };
    let mut slices: HashMap<_, Vec<usize>> = HashMap::default();
    let mut lines = lines.into_iter().peekable();
    for binding in &bindings.0 {
        let index = translator.steps.len();
        let spelled = translator.step(binding, lines.next().ok_or(PlanMismatch)?)?;
        if binding.triple.gpu().is_none() {
            let twins = slices.entry(binding.action).or_default();
            translator.steps[index].twins = twins.clone();
            twins.push(index);
        }
        if let Some(extract) = lines.next_if(|line| line.starts_with("--extract-dwo")) {
            let strip =
                lines.next_if(|line| line.starts_with("--strip-dwo")).ok_or(PlanMismatch)?;
            translator.split_dwarf(extract, strip)?;
        }
        translator.results.push((translator.steps.len() - 1, spelled));
    }
    if lines.next().is_some() { Err(PlanMismatch) } else { Ok(translator.steps) }
}

/// `word` with `path` for the part of it that is one.
fn with_path(tool: Tool, word: &OsStr, path: Word) -> Word {
    match Parts::of(tool, word) {
        Parts { prefix, .. } if prefix.is_empty() => path,
        Parts { prefix, suffix, .. } => {
            Word::Joined { prefix: prefix.into(), path: path.into(), suffix: suffix.into() }
        }
    }
}

impl Translator<'_> {
    /// Adds the step for `binding`, and returns its output as the line spells it.
    fn step(&mut self, binding: &Binding, line: Line) -> Result<OsString, HandOver> {
        self.check_tool(binding.tool, &line)?;
        let Line { mut words, env, piped } = line;
        let called = words.remove(0);
        let job = self.job(binding.phase, binding.triple.clone(), binding.tool, called, env)?;
        let mut step = Step::new(job, binding.origin.clone());
        let fed = binding.tool == Tool::Assembler && self.steps.last().is_some_and(|it| it.piped);
        let fed = fed && self.results.last().is_some_and(|(_, spelled)| spelled == "-");
        (step.piped, step.on_failure) = (piped || fed, binding.on_failure);
        if fed {
            words.push("-".into());
        }
        if piped && position_after(&words, &["-o"]).is_none() {
            words.extend(["-o".into(), "-".into()]);
        }
        if matches!(binding.tool, Tool::Clang | Tool::ClangAs) {
            self.adjust_clang(&mut words, &mut step)?;
        }
        let mut paths = HashMap::default();
        let spelled = self.outputs(binding, &words, piped, &mut step, &mut paths)?;
        self.inputs(binding, &words, &mut step, &mut paths)?;
        let typed = |(at, word): (_, OsString)| match paths.remove(&at) {
            Some(path) => with_path(binding.tool, &word, path),
            None => self.plain(word),
        };
        step.job.args = words.into_iter().enumerate().map(typed).collect();
        if fed && !self.ignores_input_name(&step.job) {
            return Err(HandOver::TroubleInPipe);
        }
        self.join(&mut step);
        self.steps.push(step);
        Ok(spelled)
    }

    /// Whether an assembler is known to give the same result from a file as from a pipe.
    fn ignores_input_name(&self, assembler: &Job) -> bool {
        let flags = Flags::of(assembler);
        // Without line markers or `-g`, debug information would name the assembler's own input.
        let is_marked = self.steps.last().is_some_and(|it| !Flags::of(&it.job).has("-P"));
        let has_lines =
            is_marked && self.context.args.switch(Opt::Debug, Opt::NoDebug) == Some(true);
        let makes_lines =
            flags.iter().any(|flag| flag.name == "-g" || flag.name.starts_with("--gdwarf"));
        flags.trust > Trust::Unknown && (has_lines || !makes_lines)
    }

    fn check_tool(&self, tool: Tool, line: &Line) -> Result<(), HandOver> {
        // The linker and the tools after it can have any name.
        let is_late = !matches!(tool, Tool::Clang | Tool::ClangAs | Tool::Gcc | Tool::Assembler);
        if line.tool().map_or(is_late, |found| found == tool) { Ok(()) } else { Err(PlanMismatch) }
    }

    fn job(
        &mut self,
        phase: Phase,
        triple: Triple,
        tool: Tool,
        mut called: OsString,
        mut env: Vec<(OsString, Option<OsString>)>,
    ) -> Result<Job, HandOver> {
        let cwd = self.context.whole.cwd.clone();
        let (Context { compiler, invocation, .. }, mut on_path) = (self.context, None);
        env.extend_from_slice(&self.context.whole.env);
        let mut find = |name: &OsStr| {
            self.programs
                .entry(name.to_owned())
                .or_insert_with(|| find_program(name, &cwd, &invocation.env))
                .clone()
        };
        if matches!(tool, Tool::Lipo | Tool::Dsymutil) && find("lipo".as_ref()).is_none() {
            let lipo = compiler.real.with_file_name("llvm-lipo").into_os_string();
            match tool {
                Tool::Lipo if called == "lipo" => called = lipo,
                Tool::Dsymutil => on_path = Some(("lipo".into(), lipo.into())),
                _ => {}
            }
        }
        let program = find(&called).ok_or(HandOver::ToolDied)?;
        // A driver that runs another compiler's front end may have changed more than its words.
        let foreign = match tool {
            Tool::Clang => program != compiler.real && !compiler.is_shim(),
            _ => env
                .iter()
                .any(|it| it.0 == "COLLECT_GCC" && it.1.as_ref() != Some(&compiler.called)),
        };
        if foreign && program.canonicalize().ok().as_ref() != Some(&compiler.real) {
            return Err(HandOver::Wrapper);
        }
        // gcc asks stdin for the terminal's width, and a warm tool's stdin is empty.
        if self.context.whole.tool == Tool::GccDriver && invocation.env.get("COLUMNS").is_none() {
            env.extend(
                invocation.stdin_width.map(|it| ("COLUMNS".into(), Some(it.to_string().into()))),
            );
        }
        let mut job = Job { called, env, ..Job::new(phase, triple, tool, program, cwd) };
        job.launch.on_path = on_path;
        Ok(job)
    }

    fn adjust_clang(&self, words: &mut Vec<OsString>, step: &mut Step) -> Result<(), HandOver> {
        let (Step { job, origin, .. }, args) = (step, self.context.args);
        if words.windows(2).any(|pair| pair[1] == "-v" && pair[0] != "-target-feature") {
            return Err(HandOver::Query);
        }
        if let Some(at) = position_after(words, &["-triple"]).filter(|_| job.triple.gpu().is_none())
        {
            job.triple = Triple::new(&words[at].to_string_lossy());
        }
        // These record the command in the object, and the probe's own option is no part of it.
        for option in ["-dwarf-debug-flags", "-record-command-line"] {
            if let Some(at) = position_after(words, &[option]) {
                words[at] = OsString::from_vec(words[at].as_bytes().replacen(" -###", "", 1));
            }
        }
        cuid::restore(words, origin, args, &job.cwd).ok_or(HandOver::Offloading)?;
        // A pass plugin's own options exist only once it is loaded.
        if job.tool == Tool::Clang && args.has(Opt::Llvm) {
            let plugins =
                words.iter().filter_map(|it| it.as_bytes().strip_prefix(b"-fpass-plugin="));
            let loads =
                plugins.flat_map(|plugin| ["-load".into(), OsStr::from_bytes(plugin).into()]);
            words.splice(1..1, loads.collect::<Vec<_>>());
        }
        Ok(())
    }

    fn outputs(
        &mut self,
        binding: &Binding,
        words: &[OsString],
        piped: bool,
        step: &mut Step,
        paths: &mut HashMap<usize, Word>,
    ) -> Result<OsString, HandOver> {
        let header = position_after(words, &["--output-pch=", "--output-pch"]);
        let named = |name: &Path| words.windows(2).position(|it| it[0] == "-o" && it[1] == name);
        let main = header.or_else(|| match &binding.output {
            // `-Xlinker -o` and its like can add a second one, which is not the driver's.
            Destination::Named(name) if named(name).is_some() => named(name).map(|at| at + 1),
            _ => output_position(binding.tool, words),
        });
        let path = |at: usize| Parts::of(binding.tool, &words[at]).path;
        let depfile = match binding.tool {
            Tool::Clang => position_after(words, &["-dependency-file"]),
            Tool::Gcc => {
                position_after(words, &["-MF"]).or_else(|| position_after(words, &["-MD", "-MMD"]))
            }
            _ => None,
        };
        let is_file = |at: &usize| path(*at) != "-" && path(*at) != "/dev/null";
        let outputs = &mut step.job.outputs;
        match (main.filter(|at| piped || is_file(at)), &binding.output) {
            (Some(at), Destination::Temp(name)) if piped || self.is_temp(path(at)) => {
                paths.insert(at, Word::Output(0));
                outputs.push(File::Temp(self.names.like(name)));
            }
            (Some(at), _) if !self.is_temp(path(at)) => {
                paths.insert(at, Word::Output(0));
                outputs.push(File::Named(path(at).into()));
                let gcc = self.context.whole.tool == Tool::GccDriver;
                let kept = self.context.args.has(Opt::SaveTemps);
                // gcc leaves the output of a failed link to the linker.
                let is_left = gcc && binding.tool == Tool::Linker;
                step.removes_output = !is_left && (!kept || gcc && binding.is_result);
            }
            // gcc leaves the default name to the linker.
            (_, Destination::Named(name)) if main.is_none() && binding.tool == Tool::Linker => {
                outputs.push(File::Named(name.clone()));
            }
            (_, Destination::Temp(_)) => return Err(PlanMismatch),
            _ => {}
        }
        if let Some(at) = depfile.filter(is_file) {
            paths.insert(at, Word::Output(outputs.len()));
            outputs.push(File::Named(words[at].clone().into()));
        }
        Ok(main.map(path).unwrap_or_default().into())
    }

    fn inputs(
        &self,
        binding: &Binding,
        words: &[OsString],
        step: &mut Step,
        paths: &mut HashMap<usize, Word>,
    ) -> Result<(), HandOver> {
        let (mut spellings, mut places) = (Vec::new(), HashMap::<&OsStr, Vec<usize>>::default());
        for source in &binding.inputs {
            let (spelled, file) = match source {
                Source::LinkerOption => continue,
                Source::File(path) => (path.as_os_str(), File::Named(path.clone())),
                Source::Binding(index) => {
                    let (producer, spelled) = &self.results[*index];
                    step.needs.push(*producer);
                    let output = self.steps[*producer].job.outputs.first();
                    let null = File::Named(spelled.into());
                    (spelled.as_os_str(), output.cloned().unwrap_or(null))
                }
            };
            places.entry(spelled).or_default();
            spellings.push(spelled);
            step.job.inputs.push(file);
        }
        for (at, word) in words.iter().enumerate() {
            let path = Parts::of(binding.tool, word).path;
            if let Some(places) = places.get_mut(path).filter(|_| !paths.contains_key(&at)) {
                places.push(at);
            }
        }
        for (index, spelled) in spellings.into_iter().enumerate() {
            let places = places.get_mut(spelled).filter(|it| !it.is_empty()).ok_or(PlanMismatch)?;
            // clang's front end ends with its input, and gcc's names it before `-dumpbase` does.
            let which = if binding.tool == Tool::Gcc { 0 } else { places.len() - 1 };
            paths.insert(places.remove(which), Word::Input(index));
        }
        Ok(())
    }

    /// What a join takes from the steps before it, beyond the files on its command line.
    fn join(&self, step: &mut Step) {
        let Some(&first) = step.needs.first() else { return };
        let earlier = &self.steps[first].job.triple;
        step.job.triple = match step.job.tool {
            Tool::Lipo => earlier.with_arch("universal"),
            Tool::Clang | Tool::ClangAs => return,
            _ if step.job.phase == Phase::Bundle => return,
            _ => earlier.clone(),
        };
        match step.job.tool {
            // It reads the objects that the program's debug map names.
            Tool::Dsymutil => {
                let links = self.steps.iter().filter(|step| step.job.tool == Tool::Linker);
                step.job.inputs.extend(links.flat_map(|link| link.job.inputs.iter().cloned()));
            }
            // gcc links nothing once anything has failed, even a header.
            Tool::Linker if self.context.whole.tool == Tool::GccDriver => {
                let headers = self.steps.iter().enumerate();
                let headers = headers.filter(|(_, step)| step.job.phase == Phase::Precompile);
                step.needs.extend(headers.map(|(index, _)| index));
            }
            _ => {}
        }
    }

    /// Adds the two runs of `objcopy` that follow the last step. The driver has the second change
    /// the object in place; here the object starts as a temporary, so that each job can be cached.
    fn split_dwarf(&mut self, extract: Line, strip: Line) -> Result<(), HandOver> {
        let producer = self.steps.len() - 1;
        let [_, _, _, dwo] = &extract.words[..] else { return Err(PlanMismatch) };
        let dwo = File::Named(dwo.into());
        let whole = File::Temp(self.names.like(Path::new("unsplit.o")));
        let slot = self.steps[producer].job.outputs.first_mut().ok_or(PlanMismatch)?;
        let object = std::mem::replace(slot, whole.clone());
        for (mut line, output) in [(extract, dwo), (strip, object)] {
            let earlier = &self.steps[producer];
            let (triple, origin) = (earlier.job.triple.clone(), earlier.origin.clone());
            let called = line.words.remove(0);
            let mut job = self.job(Phase::Assemble, triple, Tool::Objcopy, called, line.env)?;
            job.args = vec![Word::Text(line.words.remove(0)), Word::Input(0), Word::Output(0)];
            (job.inputs, job.outputs) = (vec![whole.clone()], vec![output]);
            let needs = (producer..self.steps.len()).collect();
            self.steps.push(Step { needs, ..Step::new(job, origin) });
        }
        Ok(())
    }

    fn temp_at(&self, word: &OsStr) -> Option<usize> {
        self.temp_dir.find(word.as_bytes())
    }

    fn is_temp(&self, word: &OsStr) -> bool {
        self.temp_at(word) == Some(0)
    }

    fn plain(&mut self, word: OsString) -> Word {
        let Some(at) = self.temp_at(&word) else { return Word::Text(word) };
        let extension = Path::new(&word).extension().unwrap_or_default();
        let name = self.names.like(&Path::new("private").with_extension(extension));
        Word::Private { prefix: OsStr::from_bytes(&word.as_bytes()[..at]).into(), name }
    }
}
