//! `wavesmith compile`.

use std::path::PathBuf;

use wavesmith::Result;

use crate::Status;
use crate::files::Input;
use crate::target::TargetFlags;

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, as text or bitcode
    input: PathBuf,

    #[command(flatten)]
    target: TargetFlags,

    /// The file to write
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<Status> {
    Err(Input::read(&args.input)?.error(0, "this build has no back end"))
}
