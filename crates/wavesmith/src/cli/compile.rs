//! `wavesmith compile`.

use std::path::PathBuf;
use std::str::FromStr;

use wavesmith::{Effort, Error, FileType, Optimization, Options, Result, Scheduler, Source};

use crate::files::{self, Input};
use crate::target::TargetFlags;
use crate::{Status, heap, tell};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, as text or bitcode. Those after the first are libraries to link with
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,

    /// The file to write
    #[arg(short, value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    target: TargetFlags,

    /// A loadable code object (hsaco), a relocatable one (obj), or assembly (asm)
    #[arg(long, value_name = "TYPE", default_value = "hsaco", value_parser = named::<FileType>)]
    filetype: FileType,

    /// The code object version, where the module does not state one
    #[arg(long, value_name = "4|5|6")]
    code_object_version: Option<u8>,

    /// On the R600 family: pack groups and clauses, or keep source order for comparison
    #[arg(long, value_name = "clauses|source", default_value = "clauses", value_parser = named::<Scheduler>)]
    scheduler: Scheduler,

    /// The most threads to use; the output is the same [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,

    /// With `max`, search many schedules and occupancies, which is slower
    #[arg(long, value_name = "default|max", default_value = "default", value_parser = named::<Effort>)]
    effort: Effort,

    /// Switch off scalar-loads, scheduling, clustering or clause-keeping
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = named::<Optimization>)]
    disable: Vec<Optimization>,

    /// Say why each uniform load stayed a vector load
    #[arg(long)]
    remarks: bool,

    /// Check the compiler's own work, which is slower
    #[arg(long)]
    verify: bool,

    /// Print the time of each pass
    #[arg(long)]
    time_passes: bool,

    /// Print the program after these passes of --time-passes, or after `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,
}

fn named<T: FromStr<Err = Error>>(name: &str) -> Result<T, String> {
    name.parse().map_err(|error: Error| error.cause().to_owned())
}

pub fn run(args: &Args) -> Result<Status> {
    let inputs = args.inputs.iter().map(|path| Input::read(path)).collect::<Result<Vec<_>>>()?;
    inputs.first().into_iter().for_each(heap::prepare_for);
    let sources: Vec<_> =
        inputs.iter().map(|input| Source::new(&input.name, &input.bytes)).collect();
    let mut options = args
        .target
        .options()
        .file_type(args.filetype)
        .scheduler(args.scheduler)
        .jobs(args.jobs.unwrap_or(0))
        .effort(args.effort)
        .remarks(args.remarks)
        .verify(args.verify)
        .time_passes(args.time_passes);
    options = args.code_object_version.into_iter().fold(options, Options::code_object_version);
    options = args.disable.iter().copied().fold(options, Options::disable);
    options = args.print_after.iter().fold(options, Options::print_after);
    let output = wavesmith::compile_sources(&sources, &options)?;
    if !output.log().is_empty() {
        tell(output.log().trim_end());
    }
    files::write(&args.output, output.bytes())?;
    Ok(Status::Success)
}
