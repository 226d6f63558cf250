//! `wavesmith fix`.

use std::path::PathBuf;

use wavesmith::Result;

use crate::check::RuleFlags;
use crate::files::{self, Input};
use crate::findings::counted;
use crate::{Status, tell};

#[derive(clap::Args)]
pub struct Args {
    /// An assembly file or a code object
    input: PathBuf,

    #[command(flatten)]
    rules: RuleFlags,

    /// Also remove the nops that no rule needs
    #[arg(long)]
    tighten: bool,

    /// The file to write
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<Status> {
    let mut options = args.rules.options()?;
    options.tighten = args.tighten;
    let input = Input::read(&args.input)?;
    let fixed = wavesmith::fix(&input.name, &input.bytes, &options)?;
    files::write(&args.output, &fixed.bytes)?;
    fixed.report.findings.iter().filter(|finding| finding.is_error).for_each(tell);
    tell(format!("{}: changed {}", input.name, counted(fixed.changes, "place")));
    Ok(if fixed.report.has_errors() { Status::Findings } else { Status::Success })
}
