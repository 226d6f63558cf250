//! Instruction selection: legal IR to machine SSA, in one walk over the wave's layout.
//!
//! Every IR instruction is selected when it is met. A user that folds an earlier one, as `v_fma`
//! does a multiply, just reads that one's arguments; dead code removal drops what is left unused.
//! Only the sums of pointers that [`folded`] picks are put off.
//! An operation runs on the scalar unit exactly if it can and none of its sources is in a vector
//! register, so nothing is moved between the files afterwards.

mod address;
mod alu;
mod arithmetic_intrinsics;
mod atomic;
mod bits;
mod buffer;
mod build;
mod call;
mod compare;
mod convert;
mod entry;
mod float;
mod flow;
mod flow_plan;
mod folded;
mod halves;
mod inline_asm;
mod integer;
mod intrinsic;
mod lanes;
mod load_store;
mod materialize;
mod matrix;
mod ordering;
mod pack;
mod packed;
mod phi;
mod pointer;
mod scalar_load;
mod value;
mod wide;
mod word;

use std::fmt::Display;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_ir::analysis::{self, Loops, Uniformity, UseCounts};
use wavesmith_ir::{self as ir, Error, Function, Op, Type, Value};
use wavesmith_isa::Target;

use crate::abi::{FunctionAbi, ModuleAbi};
use crate::deferred::Deferred;
use crate::ssa::{self, Span};
use materialize::Shared;
pub use scalar_load::forbid_scalar_loads;
use value::Home;
use word::Word;

/// A function in machine SSA.
pub struct Selected {
    pub ssa: ssa::Function,
    /// What each [`ssa::Kind::Deferred`] stands for.
    pub deferred: Vec<Deferred>,
    /// The bytes of the frame that stack arguments and private variables take.
    pub frame_size: u32,
}

/// The analyses that selection rests on.
pub struct Facts {
    pub loops: Loops,
    pub uniformity: Uniformity,
    pub known: analysis::Facts,
}

struct Selector<'a> {
    target: Target,
    module: &'a ModuleAbi,
    abi: &'a FunctionAbi,
    function: &'a Function,
    loops: &'a Loops,
    uniformity: &'a Uniformity,
    known: &'a analysis::Facts,
    uses: UseCounts,

    ssa: ssa::Function,
    deferred: Vec<Deferred>,
    frame_size: u32,
    error: Option<Error>,

    /// The IR block being selected, and its position in the layout.
    ir_block: ir::Block,
    position: u32,
    /// Where instructions are appended, and the line that they get.
    block: ssa::Block,
    line: u32,

    homes: Vec<Home>,
    pool: Vec<Word>,
    /// The vector copies of the values that are read outside their divergent loop.
    escaped: FxHashMap<Value, Home>,
    /// With the position in the layout up to which each may be used.
    shared: FxHashMap<Shared, (Span, u32)>,
    /// Set while code goes to a block that the current one's later code cannot rely on.
    unshared: bool,
    inputs: entry::Inputs,
    flow: flow::State,
    open_loops: Vec<flow::OpenLoop>,
    objects: address::Objects,
    /// Of the 16-bit values of the current block that should share a register.
    partners: FxHashMap<Value, halves::Partner>,
    sign_extended: FxHashSet<Value>,
    /// The results of each instruction that has several.
    tuples: FxHashMap<Value, Vec<word::Words>>,
    /// The matrix intrinsic met last, and its instruction.
    last_matrix: Option<(u64, wavesmith_isa::Op)>,
    /// The minima and maxima that were selected with three sources.
    of_three: FxHashSet<Value>,
}

pub fn select(
    function: &Function,
    facts: &Facts,
    target: Target,
    module: &ModuleAbi,
    abi: &FunctionAbi,
) -> Result<Selected, Error> {
    let values = function.value_count();
    let mut selector = Selector {
        target,
        module,
        abi,
        function,
        loops: &facts.loops,
        uniformity: &facts.uniformity,
        known: &facts.known,
        uses: UseCounts::compute(function),
        ssa: ssa::Function::default(),
        deferred: Vec::new(),
        frame_size: 0,
        error: None,
        ir_block: ir::Block::ENTRY,
        position: 0,
        block: ssa::Block::default(),
        line: function.line,
        homes: vec![Home::default(); values],
        pool: vec![Word::Undef],
        escaped: FxHashMap::default(),
        shared: FxHashMap::default(),
        unshared: false,
        inputs: entry::Inputs::default(),
        flow: flow::State::new(function, facts, target),
        open_loops: Vec::new(),
        objects: address::Objects::default(),
        partners: FxHashMap::default(),
        sign_extended: FxHashSet::default(),
        tuples: FxHashMap::default(),
        last_matrix: None,
        of_three: FxHashSet::default(),
    };
    selector.run()?;
    let Selector { ssa, deferred, frame_size, .. } = selector;
    Ok(Selected { ssa, deferred, frame_size })
}

impl Selector<'_> {
    fn run(&mut self) -> Result<(), Error> {
        let (function, uniformity) = (self.function, self.uniformity);
        let count = function.blocks.values().map(|block| block.insts.len()).sum::<usize>();
        let (insts, blocks) = (count + 4 * function.blocks.len() + 32, 4 * function.blocks.len());
        self.ssa.blocks.reserve(blocks);
        self.ssa.insts.reserve(insts);
        // Room to spare saves a small function a move, but costs a huge one fresh memory.
        let spare = count.min(4096);
        self.ssa.templates.reserve(insts + spare);
        self.ssa.bindings.reserve(5 * insts / 2 + spare);
        self.ssa.temps.reserve(4 * insts);
        self.pool.reserve(2 * count);

        let escaping = escaping_values(function, uniformity);
        let folding_uses = self.count_folding_uses();
        for (position, &block) in uniformity.layout.order().iter().enumerate() {
            (self.ir_block, self.position) = (block, position as u32);
            self.enter_block();
            if block == ir::Block::ENTRY {
                self.receive_inputs();
            }
            self.ssa.blocks[self.block].insts.reserve(function.blocks[block].insts.len());
            self.find_partners();
            for &inst in &function.blocks[block].insts {
                let escapes = escaping.get(inst.index()) == Some(&true);
                if folding_uses[inst.index()] == self.uses[inst].max(1) && !escapes {
                    continue;
                }
                self.line = function[inst].line;
                self.instruction(inst);
                if let Some(error) = self.error.take() {
                    return Err(error);
                }
                if escapes {
                    self.prepare_escape(inst);
                }
            }
        }
        self.put_blocks_in_order();
        Ok(())
    }

    fn instruction(&mut self, inst: Value) {
        let ty = self.function.ty(inst);
        match self.function.op(inst) {
            // Defined by the block, and by the instruction that gives the tuple.
            Op::Phi => {}
            Op::Result => self.result(inst),
            Op::Freeze => self.freeze(inst),
            Op::Bitcast => self.bitcast(inst),
            Op::Vector => self.vector(inst),
            Op::Extract => self.extract(inst),
            Op::Select => self.select(inst),
            Op::ICmp(_) | Op::FCmp(_) | Op::IsClass => self.compare(inst),
            Op::And | Op::Or | Op::Xor => self.logic(inst),
            Op::Trunc | Op::ZExt | Op::SExt => self.resize(inst),
            Op::FpTrunc | Op::FpExt => self.resize_float(inst),
            Op::FpToUi | Op::FpToSi | Op::FpToUiSat | Op::FpToSiSat => self.float_to_integer(inst),
            Op::UiToFp | Op::SiToFp => self.integer_to_float(inst),
            Op::PtrAdd => self.pointer_add(inst),
            Op::AddrSpaceCast => self.address_space_cast(inst),
            Op::Alloca => self.alloca(inst),
            Op::Load => self.load(inst),
            Op::Store => self.store(inst),
            Op::Atomic | Op::CompareSwap => self.atomic(inst),
            Op::Fence => self.fence(self.function[inst].access()),
            Op::Call => self.call(inst),
            Op::InlineAsm => self.inline_asm(inst),
            Op::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic),
            Op::Jump | Op::Branch | Op::Return | Op::Unreachable => self.leave_block(inst),
            _ if ty.is_vector() => self.packed(inst),
            _ if ty.is_float() => self.float(inst),
            _ if ty == Type::I64 => self.integer64(inst),
            _ => self.integer(inst),
        }
    }

    /// Records the first error. Selection goes on to the end of the IR instruction.
    fn fail(&mut self, message: impl Display) {
        self.error.get_or_insert_with(|| Error::new(self.line, message.to_string()));
    }

    fn lacks(&mut self, what: impl Display) {
        let processor = self.target.name();
        self.fail(format_args!("{what} is not supported on {processor}"));
    }

    fn unsupported(&mut self, inst: Value) {
        let node = &self.function[inst];
        let first = self.function.args(inst).first().map(|&arg| self.function.ty(arg));
        let ty = first.filter(|_| node.ty == Type::VOID || node.ty == Type::I1).unwrap_or(node.ty);
        match node.op {
            Op::Intrinsic(intrinsic) => {
                self.lacks(format_args!("`llvm.{}` on `{ty}`", intrinsic.name()))
            }
            op => self.lacks(format_args!("{op:?} on `{ty}`")),
        }
    }

    /// The arguments of an instruction whose count the verifier has checked.
    #[inline]
    fn args<const N: usize>(&self, inst: Value) -> [Value; N] {
        *self.function.args(inst).first_chunk().expect("the verifier counts arguments")
    }

    /// An argument that must be a constant.
    fn immediate(&mut self, value: Value) -> u32 {
        let constant = self.function.as_constant(value);
        if constant.is_none() {
            self.fail("an argument of this intrinsic must be a constant");
        }
        constant.unwrap_or(0) as u32
    }
}

/// By value: whether it is read outside a divergent loop that defines it. Empty if none is.
fn escaping_values(function: &Function, uniformity: &Uniformity) -> Vec<bool> {
    if !uniformity.has_divergent_loop() {
        return Vec::new();
    }
    let mut escaping = vec![false; function.value_count()];
    for inst in function.insts() {
        let node = &function[inst];
        for (index, &arg) in function.args(inst).iter().enumerate() {
            let preds = &function.blocks[node.block].preds;
            let user = if node.op == Op::Phi { preds[index].block } else { node.block };
            escaping[arg.index()] |= uniformity.escapes(function[arg].block, user);
        }
    }
    escaping
}
