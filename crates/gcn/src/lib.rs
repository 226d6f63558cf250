//! The back end of wavesmith for GCN, CDNA and RDNA. `pipeline.rs` lists its passes.

mod abi;
pub mod allocate;
mod deferred;
mod emit;
pub mod expand;
mod lds_pairs;
mod lines;
mod link;
mod modes;
mod pipeline;
mod search;
mod select;
mod short_division;
pub mod ssa;
mod tuning;
mod waterfall;

pub use pipeline::{Options, Output, compile};
