//! Times `wavesmith as` beside `llvm-mc-22`, and compares the code that they make.
//!
//! Both run as whole processes and write a relocatable file. The times are CPU times.

use std::path::{Path, PathBuf};
use std::process::Command;

use wavesmith_object::{CodeObject, SectionKind};

use crate::Result;

/// The kernel counts CPU time in hundredths of a second, so a command is repeated up to this many.
const LEAST_TICKS: u64 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Assembly files
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// The wavesmith to time
    #[arg(long, default_value = "target/release/wavesmith")]
    bin: PathBuf,

    /// Flags for both assemblers, such as --mcpu=gfx942, -I DIR or --defsym NAME=1
    #[arg(last = true)]
    flags: Vec<String>,
}

/// The CPU time of all children that have ended.
fn children_ticks() -> Result<u64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    Ok(after_name
        .split_whitespace()
        .skip(13)
        .take(2)
        .map(str::parse::<u64>)
        .sum::<std::result::Result<_, _>>()?)
}

/// The milliseconds that one run takes, and the code in what it wrote to `output`.
fn measure(command: &mut Command, output: &Path) -> Result<(f64, Vec<u8>)> {
    let (start, mut runs) = (children_ticks()?, 0);
    command.arg("--filetype=obj").arg("-o").arg(output);
    while children_ticks()? - start < LEAST_TICKS {
        let result = command.output()?;
        if !result.status.success() {
            return Err(
                format!("{command:?} failed: {}", String::from_utf8_lossy(&result.stderr)).into()
            );
        }
        runs += 1;
    }
    let milliseconds = 10.0 * (children_ticks()? - start) as f64 / f64::from(runs);
    let sections = CodeObject::read(&std::fs::read(output)?)?.sections;
    Ok((
        milliseconds,
        sections
            .into_iter()
            .filter(|section| section.kind == SectionKind::Text)
            .flat_map(|section| section.bytes)
            .collect(),
    ))
}

pub fn run(args: &Args) -> Result<()> {
    let output = tempfile::NamedTempFile::new()?;
    let (mut our_total, mut their_total, mut differing) = (0.0, 0.0, 0);
    for file in &args.files {
        let (ours, our_code) =
            measure(Command::new(&args.bin).arg("as").arg(file).args(&args.flags), output.path())?;
        let (theirs, their_code) = measure(
            Command::new("llvm-mc-22").arg("-triple=amdgcn-amd-amdhsa").arg(file).args(&args.flags),
            output.path(),
        )?;
        let verdict = if our_code == their_code { "same code" } else { "DIFFERENT CODE" };
        println!(
            "{ours:8.1} ms {theirs:8.1} ms {:6.1}x  {verdict}  {}",
            theirs / ours,
            file.display()
        );
        (our_total, their_total, differing) = (
            our_total + ours,
            their_total + theirs,
            differing + usize::from(our_code != their_code),
        );
    }
    println!(
        "{our_total:8.1} ms {their_total:8.1} ms {:6.1}x  in all: wavesmith, then llvm-mc-22",
        their_total / our_total
    );
    if differing == 0 {
        Ok(())
    } else {
        Err(format!("{differing} files give different code").into())
    }
}
