//! The machine program: real instructions with real registers, in layout order.

use std::ops::Range;

use wavesmith_isa::{Inst, Op};

/// How a program is entered, which decides what may be in flight at its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Entry {
    /// Nothing is in flight.
    #[default]
    Kernel,
    /// Called by LLVM's convention: the callee drains the counters on entry and before it returns.
    Function,
    /// A graphics shader.
    Shader,
}

/// A block, by its place in the layout. Block 0 is the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which 32 bits of which address a symbolic literal stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relocation {
    /// `@rel32@lo`: the distance from the address that the latest `s_getpc_b64` in layout gave.
    RelativeLo,
    RelativeHi,
    /// `@gotpcrel32@lo`: the same distance, to the symbol's entry in the global offset table.
    GotLo,
    GotHi,
    /// `@abs32@lo`.
    AbsoluteLo,
    AbsoluteHi,
}

/// What an instruction refers to beyond its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reference {
    #[default]
    None,
    /// Where a branch goes. On `s_setpc_b64`, where the register is known to point.
    Block(BlockId),
    /// The meaning of the instruction's `Operand::Symbol`. `addend` is a plain byte offset from
    /// the symbol: [`crate::encode`] adds the customary 4 or 12, or whatever the distance from
    /// `s_getpc_b64` has become.
    Symbol { relocation: Relocation, addend: i32 },
    /// The literal is half of the distance from the latest `s_getpc_b64` to a block.
    BlockDistance { block: BlockId, high: bool },
}

bitflags::bitflags! {
    /// What the passes must know about an instruction and cannot see in it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Marks: u8 {
        /// The scheduler moves nothing across it. For inline assembly and `s_setprio`.
        const PINNED = 1 << 0;
        /// A volatile or atomic access: it keeps its order with every other memory access.
        const ORDERED = 1 << 1;
        /// See [`Instruction::soft_wait`].
        const SOFT = 1 << 2;
        /// Stands for no code, and [`crate::finish`] removes it.
        const PSEUDO = 1 << 3;
        /// A pass added it. Its origin is that of the instruction which it stands before.
        const INSERTED = 1 << 4;
        /// Stands for bytes that are no instruction.
        const UNDECODED = 1 << 5;
        /// On `s_setpc_b64`: a tail call. Otherwise a function's `s_setpc_b64 s[30:31]` returns.
        const TAIL_CALL = 1 << 6;
        /// On a `flat_*` access: its address is not in LDS, so it counts as a global one does.
        const NOT_LDS = 1 << 7;
    }
}

bitflags::bitflags! {
    /// Kinds of access to wait for, whichever counters the processor keeps them in.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Accesses: u16 {
        /// Vector memory loads of every kind, atomics that return, and gfx12's `global_inv`.
        const LOADS = 1 << 0;
        /// Vector memory stores, atomics that do not return, and gfx12's `global_wb`.
        const STORES = 1 << 1;
        /// LDS and GDS accesses, the LDS side of generic flat ones, and loads into LDS.
        const LDS = 1 << 2;
        /// Scalar memory accesses and messages.
        const SCALAR = 1 << 3;
        const EXPORTS = 1 << 4;
    }
}

/// The regions of memory that an access may touch, one bit each, numbered as the compiler likes.
///
/// Accesses with no bit in common may be reordered. So may those of different address spaces,
/// whatever their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias(pub u32);

impl Alias {
    pub const ANY: Alias = Alias(u32::MAX);
    /// Memory that nothing writes while the program runs.
    pub const CONSTANT: Alias = Alias(0);

    /// One region, such as a `noalias` argument. Numbers past 31 share bits with lower ones.
    pub const fn region(number: u32) -> Alias {
        Alias(1 << (number % 32))
    }

    pub const fn overlaps(self, other: Alias) -> bool {
        self.0 & other.0 != 0
    }
}

/// An instruction in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub inst: Inst,
    /// The owner's tag, such as a source line or an address. Passes carry it along.
    pub origin: u32,
    pub reference: Reference,
    pub alias: Alias,
    pub marks: Marks,
}

// Any larger, and each copy would be a call.
const _: () = assert!(size_of::<Instruction>() <= 128);

impl Instruction {
    #[inline]
    pub fn new(inst: Inst, origin: u32) -> Instruction {
        let (reference, alias, marks) = (Reference::None, Alias::ANY, Marks::empty());
        Instruction { inst, origin, reference, alias, marks }
    }

    /// `s_branch` or `s_cbranch_*`.
    pub fn branch(op: Op, target: BlockId, origin: u32) -> Instruction {
        Instruction::new(Inst::bare(op), origin).referring_to(Reference::Block(target))
    }

    /// The wait of a fence or barrier: every earlier access of these kinds must have finished.
    ///
    /// It becomes the loosest real wait that ensures this, or nothing if no such access can be in
    /// flight. No memory access moves across it.
    pub fn soft_wait(accesses: Accesses, origin: u32) -> Instruction {
        Instruction::new(Inst::with_imm(Op::S_WAITCNT, accesses.bits()), origin).marked(Marks::SOFT)
    }

    /// No code, but the scheduler moves nothing across it.
    pub fn schedule_barrier(origin: u32) -> Instruction {
        Instruction::new(Inst::bare(Op::S_NOP), origin).marked(Marks::PSEUDO | Marks::PINNED)
    }

    #[inline]
    pub fn marked(mut self, marks: Marks) -> Instruction {
        self.marks |= marks;
        self
    }

    #[inline]
    pub fn referring_to(mut self, reference: Reference) -> Instruction {
        self.reference = reference;
        self
    }

    #[inline]
    pub fn aliasing(mut self, alias: Alias) -> Instruction {
        self.alias = alias;
        self
    }

    /// The block that it may jump to.
    #[inline]
    pub fn target(&self) -> Option<BlockId> {
        match self.reference {
            Reference::Block(block) => Some(block),
            _ => None,
        }
    }
}

/// One kernel or function.
///
/// A block runs from one label to the next. It is entered only at its start, but a branch may
/// stand anywhere in it, it may be empty, and it falls through to the next unless it has jumped
/// or ended. Passes never add, remove or renumber blocks, except that [`crate::encode`] may add
/// some to relax a long branch.
///
/// A call is `s_swappc_b64` or `s_call_b64`. The compiler writes no waits for results, none at a
/// function's entry or return, and no nops or hints: [`crate::finish`] adds them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub entry: Entry,
    /// The most work-items that a workgroup can have, if that is declared.
    pub max_group_size: Option<u32>,
    pub instructions: Vec<Instruction>,
    /// The index of each block's first instruction, ascending from 0.
    pub block_starts: Vec<u32>,
}

impl Program {
    /// A program with no blocks yet.
    pub fn new(entry: Entry) -> Program {
        Program { entry, ..Program::default() }
    }

    /// Opens the next block in layout. Blocks are numbered in the order of these calls.
    pub fn start_block(&mut self) -> BlockId {
        self.block_starts.push(self.instructions.len() as u32);
        BlockId(self.block_starts.len() as u32 - 1)
    }

    /// Appends to the latest block.
    #[inline]
    pub fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.block_starts.len() as u32).map(BlockId)
    }

    /// The indices of a block's instructions.
    pub fn block_range(&self, block: BlockId) -> Range<usize> {
        let end = self.block_starts.get(block.index() + 1);
        self.block_starts[block.index()] as usize
            ..end.map_or(self.instructions.len(), |&end| end as usize)
    }

    pub fn block(&self, block: BlockId) -> &[Instruction] {
        &self.instructions[self.block_range(block)]
    }

    /// The block that holds an instruction.
    pub fn block_of(&self, index: usize) -> BlockId {
        BlockId(self.block_starts.partition_point(|&start| start as usize <= index) as u32 - 1)
    }
}
