//! `cargo xtask damage`: damaged text and bitcode must never make the compiler panic.

use std::path::PathBuf;

use wavesmith_tests::damage::{damaged, samples, survives_reading};

use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Text or bitcode to damage, besides the project's own samples
    files: Vec<PathBuf>,

    /// The first damaged input; each has the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many inputs to read
    #[arg(long, default_value_t = 1_000_000)]
    count: usize,

    /// Also compile the inputs that are still valid, for this processor
    #[arg(long)]
    target: Option<String>,

    /// Where each input that causes a panic is written
    #[arg(long, default_value = "target/fuzz")]
    out: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let mut samples = samples()?;
    for path in &args.files {
        samples.push(std::fs::read(path)?);
    }
    let options = args.target.as_ref().map(|target| wavesmith::Options::new().mcpu(target).jobs(1));
    let (mut accepted, mut failed) = (0, 0);
    for seed in (args.seed..).take(args.count) {
        let bytes = damaged(&samples, seed);
        let outcome = survives_reading(&bytes).and_then(|is_valid| {
            accepted += usize::from(is_valid);
            match options.as_ref().filter(|_| is_valid).map(|it| wavesmith::compile(&bytes, it)) {
                Some(Err(error)) if error.cause().contains("a bug in wavesmith") => {
                    Err(error.to_string())
                }
                _ => Ok(()),
            }
        });
        let Err(cause) = outcome else { continue };
        let path = args.out.join(format!("damaged-{seed}"));
        std::fs::create_dir_all(&args.out)?;
        std::fs::write(&path, bytes)?;
        println!("{}: {cause}", path.display());
        failed += 1;
        if failed == 10 {
            break;
        }
    }
    if failed > 0 {
        return Err("some inputs cause a panic".into());
    }
    println!("{} damaged inputs, {accepted} of them still valid, and no panic", args.count);
    Ok(())
}
