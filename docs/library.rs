//! Plans a compiler command, walks its graph and runs it.
//!
//! ```sh
//! cargo run --example library -- cc docs/example/*.c -lm -o target/shapes
//! ```

use std::error::Error;
use std::process::ExitCode;

use braid::execute::Mode;
use braid::outcome::Printed;
use braid::{Command, Engine, Settings};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut words = std::env::args_os().skip(1);
    let compiler = words.next().ok_or("name a compiler and its arguments")?;
    let cwd = std::env::current_dir()?;
    let (settings, _warnings) = Settings::load(&cwd);
    let engine = Engine::new(settings);

    let planned = engine.plan(&Command { compiler, args: words.collect(), cwd: cwd.into() });
    if let Some(actions) = &planned.actions {
        for (id, action) in actions.dag.iter() {
            let inputs: Vec<_> = actions.dag.inputs(id).map(|input| input.index()).collect();
            println!("action {}: {} of {inputs:?}", id.index(), action.phase.name());
        }
    }
    for (index, step) in planned.plans.iter().flat_map(|plan| &plan.steps).enumerate() {
        println!("job {index}: {} after {:?}", step.job.program.display(), step.needs);
    }

    let mut printed = Printed::default();
    let built = engine.run(planned.plans, Mode::KeepGoing, &mut printed);
    eprint!("{}", String::from_utf8_lossy(&printed.stderr));
    for job in &built.record.jobs {
        println!("{:?}: {:?} in {:?}", job.outputs, job.outcome, job.time);
    }
    Ok(if built.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
