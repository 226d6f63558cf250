//! The verifier. Every input passes through it, so later passes may rely on all of this:
//!
//! - The entry block has no predecessors, and both ends of each edge agree.
//! - A block is empty and has no edges, or is phis, then other instructions, then one terminator.
//! - A terminator has as many successors as its kind needs, and a switch has no case twice.
//! - An instruction is in one list, that of the block that it names. Allocas are in the entry.
//! - An argument has not been replaced. Its definition dominates the use, or for a phi, the end of
//!   the matching predecessor. This is not asked of blocks that cannot be reached.
//! - Each operation has the number and types of arguments that it documents. Arguments of
//!   intrinsics that become fields of an instruction are constants.
//! - A tuple is used only by `Result`s in its own block.
//! - A kernel returns nothing and is never called.

mod intrinsics;
mod types;

use cranelift_entity::EntityRef;

use crate::analysis::Dominators;
use crate::{Block, Edge, Error, Function, Module, Op, Symbol, Value};

pub fn verify(module: &Module) -> Result<(), Error> {
    module.functions.values().try_for_each(|function| Verifier::run(function, Some(module)))
}

/// Checks all that does not concern other functions.
pub fn verify_function(function: &Function) -> Result<(), Error> {
    Verifier::run(function, None)
}

struct Verifier<'f> {
    function: &'f Function,
    module: Option<&'f Module>,
    /// For each value that is in a block's list, one more than its index there.
    places: Vec<u32>,
    dominators: Option<Dominators>,
}

impl<'f> Verifier<'f> {
    fn run(function: &'f Function, module: Option<&'f Module>) -> Result<(), Error> {
        let whole = |cause: &str| Error::new(function.line, format!("@{}: {cause}", function.name));
        if function.is_kernel() && !function.returns.is_empty() {
            return Err(whole("a kernel must return void"));
        }
        let Some(entry) = function.blocks.get(Block::ENTRY) else { return Ok(()) };
        if entry.insts.is_empty() || !entry.preds.is_empty() {
            return Err(whole("the entry block must not be empty or have predecessors"));
        }
        let places = vec![0; function.value_count()];
        let mut verifier = Self { function, module, places, dominators: None };
        for block in function.blocks.keys() {
            verifier.check_edges(block).map_err(|cause| whole(&format!("{block} {cause}")))?;
            verifier.check_list(block)?;
        }
        verifier.dominators = (function.blocks.len() > 1).then(|| Dominators::compute(function));
        for (block, data) in &function.blocks {
            for &inst in &data.insts {
                verifier.check_inst(block, inst).map_err(|cause| verifier.error(inst, cause))?;
            }
        }
        Ok(())
    }

    #[cold]
    fn error(&self, inst: Value, cause: &str) -> Error {
        let function = self.function;
        let (node, args) = (&function[inst], function.args(inst));
        let types: Vec<_> = args.iter().take(12).map(|&arg| function.ty(arg).to_string()).collect();
        let message = format!("{cause}: {} ({}) -> {}", node.op, types.join(", "), node.ty);
        Error::new(if node.line == 0 { function.line } else { node.line }, message)
    }

    fn check_edges(&self, block: Block) -> Result<(), &'static str> {
        let blocks = &self.function.blocks;
        let data = &blocks[block];
        if data.insts.is_empty() && !(data.preds.is_empty() && data.succs.is_empty()) {
            return Err("is empty, but has edges");
        }
        let mirror = |index| Some(Edge { block, index });
        let succs = (0..).zip(&data.succs).all(|(index, edge)| {
            blocks[edge.block].preds.get(edge.index as usize).copied() == mirror(index)
        });
        let preds = (0..).zip(&data.preds).all(|(index, edge)| {
            blocks[edge.block].succs.get(edge.index as usize).copied() == mirror(index)
        });
        require(succs && preds, "has an edge whose two ends disagree")
    }

    fn check_list(&mut self, block: Block) -> Result<(), Error> {
        let insts = &self.function.blocks[block].insts;
        let mut among_phis = true;
        for (place, &inst) in (1..).zip(insts) {
            let node = &self.function[inst];
            among_phis &= node.op == Op::Phi;
            let cause = if std::mem::replace(&mut self.places[inst.index()], place) != 0 {
                "the instruction is listed twice"
            } else if node.block != block || node.op.is_floating() {
                "the instruction does not belong to the block that lists it"
            } else if node.op == Op::Phi && !among_phis {
                "phis must come first in their block"
            } else if node.op.is_terminator() != (place as usize == insts.len()) {
                "a block must have one terminator, at its end"
            } else {
                continue;
            };
            return Err(self.error(inst, cause));
        }
        Ok(())
    }

    #[inline]
    fn check_inst(&self, block: Block, inst: Value) -> Result<(), &'static str> {
        let function = self.function;
        let (op, args) = (function.op(inst), function.args(inst));
        if op == Op::Phi {
            let preds = &function.blocks[block].preds;
            require(
                args.len() == preds.len(),
                "a phi must have one argument for each predecessor",
            )?;
            for (&arg, edge) in args.iter().zip(preds) {
                self.check_use(arg, edge.block, u32::MAX)?;
            }
        } else {
            for &arg in args {
                self.check_use(arg, block, self.places[inst.index()])?;
            }
        }
        if op == Op::Call
            && let (Some(module), Some(&callee)) = (self.module, args.first())
            && let Some(Symbol::Function(callee)) = function.as_symbol(callee)
        {
            require(!module.functions[callee].is_kernel(), "a kernel cannot be called")?;
        }
        types::check(function, inst)
    }

    #[inline]
    fn check_use(&self, arg: Value, block: Block, place: u32) -> Result<(), &'static str> {
        let (node, defined_at) = (&self.function[arg], self.places[arg.index()]);
        let available = if defined_at == 0 {
            require(node.op != Op::Replaced, "an argument has been replaced")?;
            node.op.is_floating()
        } else if node.block == block {
            defined_at < place
        } else {
            self.dominators.as_ref().is_some_and(|tree| tree.dominates(node.block, block))
        };
        let excused = || self.dominators.as_ref().is_some_and(|tree| !tree.is_reachable(block));
        require(available || excused(), "an argument is not defined on every path to this use")
    }
}

#[inline]
fn require(holds: bool, cause: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(cause) }
}
