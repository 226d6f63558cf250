//! The SSA IR of wavesmith, with its analyses, verifier and interpreter.
//!
//! The IR is close to LLVM's, minus what a back end has no use for. There are no aggregates:
//! readers flatten them into their scalar and vector members. There are no constant expressions:
//! readers emit them as instructions. Addresses are computed in bytes by [`Op::PtrAdd`].
//!
//! There are no use lists either. A pass walks blocks in dominance order, calls
//! [`Function::replace`] on what it supersedes, and [`Function::resolve_replacements`] at its end.

mod access;
pub mod analysis;
mod builder;
mod edges;
mod evaluate;
mod function;
pub mod interpret;
mod intrinsic;
mod matrix;
mod module;
mod op;
mod print;
mod trace;
mod types;
mod verify;

pub use access::{Access, AtomicOp, Ordering, Scope};
pub use builder::Builder;
pub use edges::Edge;
pub use evaluate::{decode_float, encode_float, evaluate};
pub use function::{Block, BlockData, Function, Node, Value};
pub use intrinsic::{Effect, Intrinsic, Lanes};
pub use matrix::{MatrixElement, MatrixFamily, MatrixOp};
pub use module::{
    Attributes, CallingConvention, Extension, FuncId, Global, GlobalId, HiddenInputs, InlineAsm,
    KernelArgInfo, Linkage, Module, Param, Pointer, SourceLocation, Symbol, Visibility,
};
pub use op::{Flags, FloatPredicate, IntPredicate, Op};
pub use trace::{Record, Stopwatch, Trace};
pub use types::{AddressSpace, Scalar, Type};
pub use verify::{verify, verify_function};

/// A cause, and the line of the input that it concerns (0 where the input has no lines).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub line: u32,
    pub message: String,
}

impl Error {
    pub fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
