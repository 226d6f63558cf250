//! An instruction of machine SSA, and the constraints on its registers.

use wavesmith_isa::{Form, Op};

use super::Span;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub kind: Kind,
    /// Those of its template.
    pub op: Op,
    pub form: Form,
    pub bindings: Span,
    pub marks: Marks,
    pub memory: Memory,
    /// The line of the input that it came from.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The template, as it stands.
    Real,
    /// The first instruction of a function. It writes its inputs, each to a fixed register.
    Entry,
    /// Copies a list to a list of the same length, between any files but from vector to scalar.
    Copy,
    /// Makes its block stand for one edge of a divergent branch: the block's vector code, which
    /// must come after it, runs only in the active lanes whose bit in the mask it reads is `taken`.
    /// It costs nothing if there is no such code, as is usual. Scalar instructions between it and
    /// the block's last vector instruction may see the narrowed EXEC, so must not read it.
    SelectLanes { taken: bool },
    /// Keeps instructions from being scheduled across it, but for the kinds that the mask of
    /// `llvm.amdgcn.sched.barrier` lets through.
    ScheduleBarrier { mask: u16 },
    /// `llvm.amdgcn.sched.group.barrier`: asks for `size` instructions of the kinds in the mask.
    ScheduleGroup { mask: u16, size: u16, pipeline: u16 },
    /// Code that is written out after allocation, by its index in a table that selection keeps:
    /// a call, a return, inline assembly, an address. It may clobber registers.
    Deferred(u32),
    /// Made by the spiller: stores its list to consecutive spill slots, from the one given.
    Spill(u32),
    /// Made by the spiller: loads its list from consecutive spill slots, from the one given.
    Reload(u32),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// The next instruction must follow at once: this one hands it SCC or M0.
        const GLUED = 1 << 0;
        /// It runs even if its results are unused.
        const KEPT = 1 << 1;
        /// It keeps its place among memory accesses and other ordered instructions.
        const ORDERED = 1 << 2;
        /// Nothing moves across it: it writes EXEC or the mode, branches or calls.
        const BOUNDARY = 1 << 3;
        /// It reads no temp and leaves SCC alone, so it may be repeated in place of a spill.
        const REMATERIALIZABLE = 1 << 4;
        /// A wait that only orders memory: the wait pass may loosen it to what can be pending.
        const SOFT_WAIT = 1 << 5;
    }
}

/// What an access may touch. Two conflict if one writes, their `spaces` meet, they do not name
/// different `object`s, and they are not disjoint ranges from one `base`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// No bits for an instruction that is not an access, or reads what never changes.
    pub spaces: u8,
    pub writes: bool,
    /// Accesses to different non-zero objects never overlap.
    pub object: u16,
    /// Equal and non-zero for accesses whose addresses differ only by `offset`.
    pub base: u32,
    pub offset: i32,
    pub bytes: u32,
}

impl Memory {
    pub const GLOBAL: u8 = 1 << 0;
    pub const LOCAL: u8 = 1 << 1;
    pub const PRIVATE: u8 = 1 << 2;
}

/// The operand of the template that a binding fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Dst(u8),
    Src(u8),
    /// None: the operand is implicit, or belongs to a pseudo-instruction.
    Unnamed,
}

/// A list of temps of one file, which must be in consecutive, aligned registers.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub temps: Span,
    pub slot: Slot,
    pub written: bool,
    /// The first register, numbered within its file; VCC is scalar register 106.
    pub fixed: Option<u16>,
    /// On a result: the index, among the instruction's bindings, of the source whose registers it
    /// must take.
    pub tied: Option<u8>,
    /// On a result: it shares no register with a source, other than the one it is tied to.
    pub early_clobber: bool,
}
