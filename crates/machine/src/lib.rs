//! AMD GPU machine programs and their passes: waits, hazards, clauses, scheduling.
//!
//! The compiler builds a [`Program`] for each function, then calls [`finish`] and [`encode`].

mod encode;
mod finish;
mod program;

pub use encode::{EncodeError, Encoded, Fixup, encode};
pub use finish::{Options, finish};
pub use program::{
    Accesses, Alias, BlockId, Entry, Instruction, Marks, Program, Reference, Relocation,
};
