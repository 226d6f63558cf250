//! A compiler back end, hazard checker and emulator for AMD GPUs, with no LLVM inside.

mod error;

pub use error::{Error, Result};
