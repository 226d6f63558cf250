//! The `wavesmith` command. Each subcommand is one file, with an `Args` and a `run`.

mod assemble;
mod check;
mod compile;
mod completions;
mod disassemble;
mod explain;
mod fix;
mod llc;
mod report;
mod run;
mod schedule;

mod files;
mod findings;
mod heap;
mod r600;
mod target;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use wavesmith::Result;

#[derive(Parser)]
#[command(version, about)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile LLVM IR, as text or bitcode, to a code object
    Compile(compile::Args),
    /// Assemble a text file to a code object
    As(assemble::Args),
    /// Print a code object as assembly
    Dis(disassemble::Args),
    /// Run a kernel in the emulator, and compare its results with those expected
    Run(run::Args),
    /// Compile with the flags and defaults of LLVM's llc
    Llc(llc::Args),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
    /// Find hazards and missing waits in assembly text or binaries
    Check(check::Args),
    /// Repair what `check` finds, with the least change
    Fix(fix::Args),
    /// Describe a rule of `check`, or list them all
    Explain(explain::Args),
    /// Reorder assembly text to hide latency, and write its waits and nops anew
    Schedule(schedule::Args),
    /// Describe each kernel's registers, occupancy, instruction mix and modelled cycles
    Report(report::Args),
}

/// How a command ended on good input. Bad input is an `Err`, and exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    /// There are findings, the kernel has a fault, or a result differs.
    Findings = 1,
}

fn dispatch(command: Command) -> Result<Status> {
    match command {
        Command::Compile(args) => compile::run(&args),
        Command::As(args) => assemble::run(&args),
        Command::Dis(args) => disassemble::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Llc(args) => llc::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Fix(args) => fix::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Schedule(args) => schedule::run(&args),
        Command::Report(args) => report::run(&args),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn tell(message: impl std::fmt::Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// glibc gives a large block back to the system when it is freed, so each pass over a huge kernel
/// faults its tables in anew. Once it has seen a block this large freed, it keeps the smaller ones.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}

fn main() -> ExitCode {
    keep_freed_memory();
    let words = llc::respell(std::env::args_os().collect());
    match dispatch(CommandLine::parse_from(words).command) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            tell(error);
            ExitCode::from(2)
        }
    }
}
