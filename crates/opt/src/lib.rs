//! The optimising and legalising passes of wavesmith.
//!
//! A module goes through [`optimize_module`]. Each function then goes through [`optimize`], the
//! passes of [`legalize`], [`tidy`] if those expanded anything, and [`finish`].

mod address_spaces;
mod addresses;
mod canonical_loops;
mod clobbers;
mod context;
mod control_flow;
mod cost;
mod dead_code;
mod inline;
pub mod legalize;
mod merge;
mod motion;
mod pair;
mod parameter_access;
mod pipeline;
mod rotate;
mod simplify;
mod slots;
mod symbols;
mod unroll;
mod vector_phis;

pub use canonical_loops::{canonicalize_loops, gather_edges};
pub use context::{Context, Remark, Tuning};
pub use dead_code::{compact_blocks, remove_dead_code, remove_unreachable_blocks};
pub use pipeline::{finish, optimize, optimize_module, tidy};
