//! Development tasks: `cargo xtask --help`. Each task is one module, with an `Args` and a `run`.

mod agree;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
#[command(about)]
struct CommandLine {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Hold our listings, descriptors, metadata and results against LLVM's, for folders of IR
    Agree(agree::Args),
}

fn dispatch(task: Task) -> Result<()> {
    match task {
        Task::Agree(args) => agree::run(&args),
    }
}

fn main() -> ExitCode {
    match dispatch(CommandLine::parse().task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
