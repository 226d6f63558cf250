//! `cargo xtask interpret`: one launch in the IR interpreter, and as our code.

use std::path::PathBuf;

use wavesmith_emu::launch::Launch;
use wavesmith_tests::{compare, compile, emulate, interpret, wave_size};

use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// LLVM text
    input: PathBuf,

    /// A launch file. If it expects results, the interpreter must give them
    launch: PathBuf,

    /// Also compile for this processor, with any features after a comma, and compare every bit
    #[arg(long)]
    target: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (ir, json) =
        (std::fs::read_to_string(&args.input)?, std::fs::read_to_string(&args.launch)?);
    let launch = Launch::parse(&json, args.launch.parent().unwrap_or(&args.launch))?;
    let wave_size = args.target.as_deref().map_or(Ok(64), wave_size)?;
    let interpreted = interpret(&ir, &launch, wave_size)?;
    if let Some(difference) = interpreted.differences().first() {
        return Err(format!("in the interpreter, {difference}").into());
    }
    if let Some(target) = &args.target {
        compare(&emulate(&compile(&ir, target)?, &launch)?, &interpreted)?;
    }
    println!("{}: the results agree", args.input.display());
    Ok(())
}
