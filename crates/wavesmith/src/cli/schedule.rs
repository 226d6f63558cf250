//! `wavesmith schedule`.

use std::path::PathBuf;

use wavesmith::Result;

use crate::check::CodeFlags;
use crate::files::{self, Input};
use crate::{Status, tell};

#[derive(clap::Args)]
pub struct Args {
    /// An assembly file
    input: PathBuf,

    #[command(flatten)]
    code: CodeFlags,

    /// Let neighbouring memory instructions of one kind be parted
    #[arg(long)]
    part_clauses: bool,

    /// The file to write
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<Status> {
    let mut options = args.code.options();
    options.part_clauses = args.part_clauses;
    let input = Input::read(&args.input)?;
    let scheduled = wavesmith::schedule(&input.name, &input.bytes, &options)?;
    files::write(&args.output, &scheduled.bytes)?;
    scheduled.notes.iter().for_each(|note| tell(format!("{}: note: {note}", input.name)));
    let (before, after) = (scheduled.cycles_before, scheduled.cycles_after);
    tell(format!("{}: {before} modelled cycles before, {after} after", input.name));
    Ok(Status::Success)
}
