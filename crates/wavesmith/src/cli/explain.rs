//! `wavesmith explain`.

use wavesmith::Result;

use crate::{Status, files};

#[derive(clap::Args)]
pub struct Args {
    /// The id that a finding shows [default: list every rule]
    id: Option<String>,
}

pub fn run(args: &Args) -> Result<Status> {
    files::print(match &args.id {
        Some(id) => wavesmith::explain(id)?,
        None => wavesmith::rules().map(|(id, summary)| format!("{id:26}{summary}\n")).collect(),
    })?;
    Ok(Status::Success)
}
