//! A compiler back end, hazard checker and emulator for AMD GPUs, with no LLVM inside.

mod c;
mod compile;
mod error;

pub use compile::{
    Effort, FileType, Optimization, Options, Output, Scheduler, Source, compile, compile_sources,
};
pub use error::{Error, Result};
