//! Code that selection asks for, but that can only be written once registers and frame are known.

use wavesmith_ir::Symbol;

use crate::allocate::RegSet;

pub enum Deferred {
    /// Gives a symbol's address, or that of its slot in the global offset table if it has one.
    Address(Symbol),
    /// Gives the stack pointer that a callee will get.
    StackTop,
    /// The callee's address is in the registers of the return address.
    Call,
    Return,
    InlineAsm {
        text: String,
        operands: Vec<AsmOperand>,
        clobbers: RegSet,
    },
}

/// What `$N` stands for.
#[derive(Clone, Copy)]
pub enum AsmOperand {
    /// The registers of that binding of the instruction.
    Binding(usize),
    Immediate(i64),
}
