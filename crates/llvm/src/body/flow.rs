//! Blocks, terminators and phis. Edges are made at the end, when every label has its block.

use cranelift_entity::EntityRef;
use wavesmith_ir::{Block, Error, Flags, Function, Op, Type, Value};

use super::{Body, Item, Values};
use crate::Result;
use crate::types::Ty;

/// One of LLVM's blocks. Readers number them densely, in any order.
pub type Label = u32;

#[derive(Clone, Copy)]
enum Target {
    Label(Label),
    Block(Block),
}

#[derive(Default)]
pub(super) struct Flow {
    /// The first block of each label.
    starts: Vec<Option<Block>>,
    /// For each block, the label that it is part of, and where its successors start in `targets`.
    blocks: Vec<(Label, u32)>,
    targets: Vec<Target>,
    /// Each phi, and where the labels of its arguments start in `phi_labels`.
    phis: Vec<(Value, u32)>,
    phi_labels: Vec<Label>,
    /// Whether the current block still lacks a terminator.
    open: bool,
    /// The block and line of each alloca outside the entry block.
    pub late_allocas: Vec<(Block, u32)>,
}

impl Body<'_, '_> {
    #[inline]
    pub fn is_in_block(&self) -> bool {
        self.flow.open
    }

    pub fn start_block(&mut self, label: Label) -> Result<()> {
        ensure!(!self.flow.open, "the block before this has no terminator");
        if self.flow.starts.len() <= label as usize {
            self.flow.starts.resize(label as usize + 1, None);
        }
        ensure!(self.flow.starts[label as usize].is_none(), "this label is defined twice");
        self.open_block(label);
        self.flow.starts[label as usize] = Some(self.block);
        Ok(())
    }

    fn open_block(&mut self, label: Label) {
        self.block = self.function.add_block();
        self.function.blocks[self.block].insts.reserve(16);
        self.flow.blocks.push((label, self.flow.targets.len() as u32));
        self.flow.open = true;
    }

    /// Ends the block with a jump, a branch, a switch or `unreachable`.
    pub fn terminate(&mut self, op: Op, operands: &[Item], targets: &[Label]) -> Result<()> {
        let mut args = Values::new();
        for &item in operands {
            args.push(self.value(item)?);
        }
        self.end_block(op, &args, targets.iter().map(|&label| Target::Label(label)));
        Ok(())
    }

    pub fn ret(&mut self, result: Item) -> Result<()> {
        let args = self.members(result)?;
        self.end_block(Op::Return, &args, []);
        Ok(())
    }

    fn end_block(&mut self, op: Op, args: &[Value], targets: impl IntoIterator<Item = Target>) {
        self.emit(op, Type::VOID, args, Flags::empty());
        self.flow.targets.extend(targets);
        self.flow.open = false;
    }

    /// Runs what `emit` makes only where `condition` holds. If it gives a value and an
    /// alternative, the result is the one or the other.
    pub(super) fn only_if(
        &mut self,
        condition: Value,
        emit: impl FnOnce(&mut Self) -> Option<[Value; 2]>,
    ) -> Option<Value> {
        let label = self.flow.blocks[self.block.index()].0;
        let [taken, join] = [1, 2].map(|step| Target::Block(Block::new(self.block.index() + step)));
        self.end_block(Op::Branch, &[condition], [taken, join]);
        self.open_block(label);
        let values = emit(self);
        self.end_block(Op::Jump, &[], [join]);
        self.open_block(label);
        let [value, otherwise] = values?;
        Some(self.emit(Op::Phi, self.function.ty(value), &[otherwise, value], Flags::empty()))
    }

    pub fn phi(&mut self, ty: Ty, incoming: &[(Item, Label)], flags: Flags) -> Result<Item> {
        let mut members = Values::new();
        for &(item, _) in incoming {
            self.expect_type(item, ty)?;
            self.flatten(item, &mut members)?;
        }
        let labels = self.flow.phi_labels.len() as u32;
        self.flow.phi_labels.extend(incoming.iter().map(|&(_, label)| label));
        let stride = members.len() / incoming.len().max(1);
        self.for_each_member(ty, |body, ty, _, at| {
            let args: Values =
                (0..incoming.len()).map(|edge| members[edge * stride + at]).collect();
            let phi = body.emit(Op::Phi, ty, &args, flags);
            body.flow.phis.push((phi, labels));
            phi
        })
    }

    pub fn finish(mut self) -> Result<Function> {
        ensure!(!self.function.blocks.is_empty(), "a function must have a block");
        ensure!(!self.flow.open, "the last block has no terminator");
        self.function.blocks[Block::ENTRY].insts.splice(0..0, self.prologue.drain(..));
        let targets = self.flow.resolve_targets()?;
        let reached = self.flow.reached(&targets);
        for block in self.function.blocks.keys() {
            if !reached[block.index()] {
                self.function.blocks[block].insts.clear();
                continue;
            }
            for &to in self.flow.successors(&targets, block) {
                self.function.add_edge(block, to);
            }
        }
        self.order_phi_arguments(&reached)?;
        self.check_late_allocas()?;
        if self.has_early_use {
            self.function.resolve_replacements();
        }
        Ok(self.function)
    }

    /// Puts the arguments of each phi in the order of its block's predecessors.
    fn order_phi_arguments(&mut self, reached: &[bool]) -> Result<()> {
        let Self { flow, function, .. } = self;
        // For each label, the phi that last named it and the value that it gave.
        let mut by_label = vec![None; if flow.phis.is_empty() { 0 } else { flow.starts.len() }];
        let mut args = Values::new();
        for &(phi, labels) in &flow.phis {
            let (block, line) = (function[phi].block, function[phi].line);
            if !reached[block.index()] {
                continue;
            }
            let mismatch = || {
                Box::new(Error::new(
                    line,
                    "a phi must name each predecessor of its block, and no other",
                ))
            };
            let mut from_reached = 0;
            for (&value, &label) in
                function.args(phi).iter().zip(&flow.phi_labels[labels as usize..])
            {
                let start =
                    flow.starts.get(label as usize).copied().flatten().ok_or_else(mismatch)?;
                from_reached += usize::from(reached[start.index()]);
                by_label[label as usize] = Some((phi, function.resolve(value)));
            }
            args.clear();
            for pred in function.predecessors(block) {
                match by_label[flow.blocks[pred.index()].0 as usize] {
                    Some((owner, value)) if owner == phi => args.push(value),
                    _ => return Err(mismatch()),
                }
            }
            if args.len() != from_reached {
                return Err(mismatch());
            }
            function.set_args(phi, &args);
        }
        Ok(())
    }

    /// An alloca has moved to the entry, which is right only if it could run no more than once.
    fn check_late_allocas(&self) -> Result<()> {
        let mut allocas = self.flow.late_allocas.iter().peekable();
        // A cycle through a block has an edge from it or a later one to it or an earlier one.
        let mut loop_end = None;
        for block in self.function.blocks.keys().take_while(|_| !self.flow.late_allocas.is_empty())
        {
            loop_end = loop_end.max(self.function.predecessors(block).max());
            while let Some(&(_, line)) = allocas.next_if(|alloca| alloca.0 == block) {
                if loop_end >= Some(block) {
                    return Err(Box::new(Error::new(line, "an alloca in a loop is not supported")));
                }
            }
        }
        Ok(())
    }
}

impl Flow {
    fn resolve_targets(&self) -> Result<Vec<Block>> {
        let resolve = |&target| match target {
            Target::Block(block) => Some(block),
            Target::Label(label) => *self.starts.get(label as usize)?,
        };
        match self.targets.iter().map(resolve).collect() {
            Some(blocks) => Ok(blocks),
            None => bail!("a branch names a block that does not exist"),
        }
    }

    fn successors<'t>(&self, targets: &'t [Block], block: Block) -> &'t [Block] {
        let end = self.blocks.get(block.index() + 1).map_or(targets.len(), |next| next.1 as usize);
        &targets[self.blocks[block.index()].1 as usize..end]
    }

    fn reached(&self, targets: &[Block]) -> Vec<bool> {
        let mut reached = vec![false; self.blocks.len()];
        let mut stack = vec![Block::ENTRY];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut reached[block.index()], true) {
                stack.extend_from_slice(self.successors(targets, block));
            }
        }
        reached
    }
}
