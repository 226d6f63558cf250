//! `wavesmith completions`.

use clap::CommandFactory;
use wavesmith::Result;

use crate::{CommandLine, Status, files};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut CommandLine::command(), "wavesmith", &mut script);
    files::print(script)?;
    Ok(Status::Success)
}
