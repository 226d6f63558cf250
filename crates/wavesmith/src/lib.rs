//! A compiler back end, hazard checker and emulator for AMD GPUs, with no LLVM inside.

mod c;
mod compile;
mod error;

pub use compile::{FileType, Options, Output, Source, compile, compile_sources};
pub use error::{Error, Result};
