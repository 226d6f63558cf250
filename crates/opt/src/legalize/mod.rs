//! Rewrites a function into the operations and types that a [`Target`] selects.
//!
//! # What is left afterwards, on every target
//!
//! - **Control flow.** After [`normalize_control_flow`] there is no `Switch` and every cycle has
//!   one entry. After [`unify_returns`] there is no `Unreachable` and at most one `Return`, which
//!   every block reaches unless it leads only into an endless loop.
//! - **Scalars** are `i1`, `i8`, `i16`, `i32`, `i64`, the four floats, and pointers. A kernel keeps
//!   parameters of other types in its list, but reads them from memory. Across a call, another
//!   integer travels as an `i32`, an `i64` or a `<4 x i32>`, and a vector of them or of `i1` as a
//!   vector of those.
//! - **Vectors** of any length of those scalars but `i1` are data, packed as in memory. They pass
//!   through `Phi`, `Vector`, `Extract` at a constant index, `Bitcast`, `Freeze`, `Select` on a
//!   scalar condition, `And`, `Or`, `Xor`, loads and stores of any size and alignment, atomics of
//!   up to 64 bits, calls, returns, inline assembly and intrinsics. There is no `Insert`.
//! - **Always kept** on those scalars: `Trunc`, `ZExt`, `SExt`, `AddrSpaceCast`, `PtrAdd`, `Alloca`
//!   and `Fence`. No `i1` is in memory, and there is no `MemCopy`, `MemMove` or `MemSet`.
//! - **Arithmetic** is what [`Target::selects`] accepts, on scalars or on two lanes.
//! - **Atomics** are those that [`Target::has_atomic`] accepts, and compare-and-swap of 32 or 64
//!   bits. None is on private memory.
//!
//! # How
//!
//! One walk in reverse postorder hands each illegal instruction to [`Legalizer::emit`], which
//! expands it into simpler ones through itself until all are legal.

mod atomics;
mod control_flow;
mod convert;
mod divide;
mod emit;
mod floats;
mod integers;
mod irreducible;
mod memory;
mod parts;
mod split;
mod vectors;
mod walk;

use wavesmith_ir::{Access, AddressSpace, Flags, Op, Type, Value};

pub use control_flow::{normalize_control_flow, unify_returns};
pub use emit::Legalizer;
pub use walk::legalize;

/// What a processor has.
pub trait Target {
    /// Whether this arithmetic is selected as it is. `operand` is the type of the first argument.
    fn selects(&self, op: Op, ty: Type, operand: Type) -> bool;

    /// Whether one instruction does this [`Op::Atomic`].
    fn has_atomic(&self, space: AddressSpace, ty: Type, access: Access) -> bool;

    /// Whether an atomic on a flat pointer goes wrong where the pointer is private.
    fn flat_atomic_misses_private(&self, ty: Type) -> bool;

    /// Expands scalar arithmetic that is not selected, or leaves it to the general rules. Those
    /// have no `FDiv`, `Sqrt` or transcendental function of `f32` or `f64`, and they need an
    /// `FDiv` of 1.0 under [`Flags::APPROXIMATE`] to be within an ulp.
    fn expand(&self, legalizer: &mut Legalizer, inst: Inst) -> Option<Value>;

    /// The address of a kernel's parameter.
    fn kernel_argument(&self, legalizer: &mut Legalizer, index: usize) -> Value;
}

/// An instruction that has not been made yet.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'a> {
    pub op: Op,
    pub ty: Type,
    pub args: &'a [Value],
    pub imm: u64,
    pub flags: Flags,
}

impl<'a> Inst<'a> {
    pub fn new(op: Op, ty: Type, args: &'a [Value]) -> Self {
        Self { op, ty, args, imm: 0, flags: Flags::empty() }
    }
}

type Values = smallvec::SmallVec<[Value; 8]>;
