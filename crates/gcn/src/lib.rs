//! The back end of wavesmith for GCN, CDNA and RDNA.

pub mod allocate;
pub mod expand;
pub mod ssa;
