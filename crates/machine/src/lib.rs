//! AMD GPU machine programs and their passes: waits, hazards, clauses, scheduling.
//!
//! The compiler builds a [`Program`] for each function, then calls [`finish`] and [`encode`].

mod code;
mod decode;
mod effects;
mod encode;
mod finding;
mod finish;
mod flow;
mod hazards;
mod hints;
mod processors;
mod profile;
mod program;
mod relax;
mod review;
mod rules;
mod scalars;
mod schedule;
mod timing;
mod waits;

pub use decode::{Decoded, PcRelative, Routine, decode};
pub use encode::{EncodeError, Encoded, Fixup, encode};
pub use finding::{Finding, Fix, Gap, Policy};
pub use finish::{Options, finish};
pub use profile::{Profile, profile};
pub use program::{
    Accesses, Alias, BlockId, Entry, Instruction, Marks, Program, Reference, Relocation,
};
pub use relax::relax_likely;
pub use review::{Change, Edit, Rescheduled, check, fix, offending_path, reschedule};
pub use rules::{Clock, Rule, manual};
pub use timing::{Estimate, estimate};
