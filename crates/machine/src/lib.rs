//! AMD GPU machine programs and their passes: waits, hazards, clauses, scheduling.
//!
//! The compiler builds a [`Program`] for each function, then calls [`finish`] and [`encode`].

mod code;
mod effects;
mod encode;
mod finding;
mod finish;
mod flow;
mod hazards;
mod hints;
mod processors;
mod program;
mod rules;
mod waits;

pub use encode::{EncodeError, Encoded, Fixup, encode};
pub use finding::{Finding, Fix, Gap, Policy};
pub use finish::{Options, finish};
pub use program::{
    Accesses, Alias, BlockId, Entry, Instruction, Marks, Program, Reference, Relocation,
};
pub use rules::{Clock, Rule, manual};
