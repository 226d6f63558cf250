//! Machine SSA: real instructions on virtual registers, between selection and allocation.
//!
//! Every [`Temp`] is one 32-bit register. A wide operand is a list of temps which the allocator
//! must make consecutive and aligned, so building, splitting and shuffling vectors take no
//! instruction. A list may repeat a temp, share temps with other lists, and hold [`Temp::undefined`].
//!
//! The blocks form two graphs. Scalar temps live on the *wave* edges, which the program counter
//! follows. Vector and accumulator temps live on the *lane* edges, which one thread follows. Each
//! file is in strict SSA form on its own graph. The invariants:
//!
//! - Block order is a reverse postorder of both graphs, and each loop is contiguous in it. A loop
//!   header has two predecessors: the preheader, then the latch.
//! - Neither graph has a critical edge.
//! - A block that is not [`BlockData::has_lanes`] has no lane edges and names no vector temp.
//! - EXEC is constant within a block that has lanes, after its [`Kind::SelectLanes`] if it has one.
//! - SCC and M0 are not allocated. Their writer is [`Marks::GLUED`] to their reader, and they are
//!   dead between blocks. Only code that leaves both alone may be put inside a glued run.
//! - A block with two wave successors ends in a conditional branch, taken to the first. One with
//!   none ends the program or returns. No other block has a terminator.

mod graph;
mod instruction;
mod print;
mod temp;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_isa::Inst;

pub use graph::{Edge, Graph};
pub use instruction::{Binding, Instruction, Kind, Marks, Memory, Slot};
pub use temp::{File, Span, Temp};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct InstId(u32);
entity_impl!(InstId, "i");

#[derive(Clone, Copy, Debug)]
pub struct Phi {
    pub result: Temp,
    /// One for each predecessor on the graph of the result's file, in that file or undefined.
    pub sources: Span,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: Vec<Phi>,
    /// Most blocks only stand for an edge or set EXEC.
    pub insts: SmallVec<[InstId; 4]>,
    pub has_lanes: bool,
    pub loop_depth: u16,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub wave: Graph,
    pub lane: Graph,
    pub insts: PrimaryMap<InstId, Instruction>,
    /// Each one's opcode, modifiers, constants and unallocated registers. Bindings fill in the other
    /// operands. A vector ALU instruction is in its long form, unless a literal needs the short one.
    /// They are large and few passes read them, so they lie apart. Allocation takes them at its end.
    pub templates: PrimaryMap<InstId, Inst>,
    pub bindings: Vec<Binding>,
    pub temps: Vec<Temp>,
    pub temp_count: u32,
    /// For each instruction that the allocator made by repeating another, the original.
    pub repeats: FxHashMap<InstId, InstId>,
}

impl Function {
    #[inline]
    pub fn new_temp(&mut self, file: File) -> Temp {
        self.temp_count += 1;
        Temp::new(self.temp_count, file)
    }

    /// Makes an instruction of the bindings from `first` on. It is in no block yet.
    #[inline]
    pub fn new_inst(&mut self, kind: Kind, template: Inst, first: u32, line: u32) -> InstId {
        self.templates.push(template);
        let bindings = Span { start: first, len: self.bindings.len() as u32 - first };
        let (marks, memory) = Default::default();
        let Inst { op, form, .. } = template;
        self.insts.push(Instruction { kind, op, form, bindings, marks, memory, line })
    }

    pub fn set_template(&mut self, inst: InstId, template: Inst) {
        (self.insts[inst].op, self.insts[inst].form) = (template.op, template.form);
        self.templates[inst] = template;
    }

    #[inline]
    pub fn list(&mut self, temps: &[Temp]) -> Span {
        let span = Span { start: self.temps.len() as u32, len: temps.len() as u32 };
        self.temps.extend_from_slice(temps);
        span
    }

    #[inline]
    pub fn temps(&self, list: Span) -> &[Temp] {
        &self.temps[list.range()]
    }

    #[inline]
    pub fn bindings(&self, inst: InstId) -> &[Binding] {
        &self.bindings[self.insts[inst].bindings.range()]
    }

    /// The temps that an instruction writes.
    #[inline]
    pub fn results(&self, inst: InstId) -> impl Iterator<Item = Temp> {
        self.temps_where(inst, true)
    }

    /// The temps that an instruction reads, undefined ones included.
    #[inline]
    pub fn sources(&self, inst: InstId) -> impl Iterator<Item = Temp> {
        self.temps_where(inst, false)
    }

    #[inline]
    fn temps_where(&self, inst: InstId, written: bool) -> impl Iterator<Item = Temp> {
        let bindings = self.bindings(inst).iter().filter(move |each| each.written == written);
        bindings.flat_map(|binding| self.temps(binding.temps).iter().copied())
    }

    /// The edges that temps of a file live on.
    #[inline]
    pub fn graph(&self, file: File) -> &Graph {
        if file == File::Scalar { &self.wave } else { &self.lane }
    }
}
