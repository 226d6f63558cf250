//! Builds the opcode tables from sweeps of `llvm-mc-22`, and checks `wavesmith-isa` against it.

mod check;
mod mc;
mod ops;
mod rows;
mod rules;
mod spaces;
mod sweep;
mod tables;

use std::path::{Path, PathBuf};

use crate::Result;

/// An instruction set, named after one processor that has it.
struct Set {
    cpu: String,
    generation: u32,
}

impl Set {
    fn new(cpu: &str) -> Set {
        let digits = if cpu.starts_with("gfx1") { &cpu[3..5] } else { &cpu[3..4] };
        Set {
            cpu: cpu.into(),
            generation: digits.parse().expect("a processor's name starts with its generation"),
        }
    }

    fn all(folder: &Path) -> Result<Vec<Set>> {
        Ok(std::fs::read_to_string(folder.join("sets.txt"))?.lines().map(Set::new).collect())
    }

    fn mc(&self) -> mc::Mc {
        mc::Mc {
            cpu: self.cpu.clone(),
            features: if self.generation >= 11 { "+real-true16" } else { "" },
        }
    }
}

fn tables_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/isa/tables")
}

/// Rewrites the files in `crates/isa/tables`.
pub fn write_tables() -> Result<()> {
    tables::generate(&tables_folder())
}

/// Prints a line for each instruction set and each disagreement.
pub fn check(sets: &[String]) -> Result<()> {
    let mut disagreements = 0;
    for set in
        Set::all(&tables_folder())?.iter().filter(|set| sets.is_empty() || sets.contains(&set.cpu))
    {
        let tally = check::check(set)?;
        tally.disagreements.iter().for_each(|line| println!("  {}: {line}", set.cpu));
        println!(
            "{}: {} opcodes, {} lines, {} disagreements ({} varied lines refused, {} known faults of LLVM)",
            set.cpu,
            tally.opcodes,
            tally.lines,
            tally.disagreements.len(),
            tally.refused,
            tally.excused
        );
        disagreements += tally.disagreements.len();
    }
    if disagreements == 0 {
        Ok(())
    } else {
        Err(format!("{disagreements} disagreements with LLVM").into())
    }
}
