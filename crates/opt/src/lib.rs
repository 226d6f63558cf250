//! The optimising and legalising passes of wavesmith.

mod canonical_loops;
mod dead_code;
pub mod legalize;

pub use canonical_loops::{canonicalize_loops, gather_edges};
pub use dead_code::{compact_blocks, remove_dead_code, remove_unreachable_blocks};
