//! Decides what is legal, and walks a function to replace what is not.

use wavesmith_ir::analysis::{Facts, reverse_postorder};
use wavesmith_ir::{Access, AddressSpace, Block, Error, Function, Op, Type, Value};

use super::parts::{carrier, is_legal_type};
use super::{Inst, Legalizer, Target, Values};
use crate::{remove_dead_code, remove_unreachable_blocks};

/// Says whether anything changed. A function that is legal already is only read.
pub fn legalize(function: &mut Function, target: &dyn Target) -> Result<bool, Error> {
    let signature_is_legal = function.is_kernel()
        || function.params.iter().all(|param| is_legal_type(param.ty))
            && function.returns.iter().all(|&ty| is_legal_type(ty));
    if signature_is_legal && function.insts().all(|inst| stays(function, target, inst)) {
        return Ok(false);
    }
    let order = reverse_postorder(function);
    if order.len() < function.blocks.len() {
        remove_unreachable_blocks(function);
    }
    let needs_ranges = |inst| match function.op(inst) {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => true,
        Op::UiToFp | Op::SiToFp => !stays(function, target, inst),
        _ => false,
    };
    let facts = function.insts().any(needs_ranges).then(|| Facts::compute(function, &order));
    let mut legalizer = Legalizer::new(function, target);
    legalizer.facts = facts;
    let mut split_phis = Vec::new();
    for &block in &order {
        legalizer.rewrite_block(block, &mut split_phis);
    }
    for (phi, incoming) in split_phis {
        legalizer.set_incoming(phi, &incoming);
    }
    if let Some(error) = legalizer.error {
        return Err(error);
    }
    function.call_params.iter_mut().flatten().for_each(|param| param.ty = carrier(param.ty));
    function.returns.iter_mut().for_each(|ty| *ty = carrier(*ty));
    for ty in function.inline_asm.iter_mut().flat_map(|asm| &mut asm.results) {
        *ty = carrier(*ty);
    }
    remove_dead_code(function);
    Ok(true)
}

#[inline]
fn stays(function: &Function, target: &dyn Target, value: Value) -> bool {
    let node = &function[value];
    let args = function.args(value);
    is_legal(
        function,
        target,
        Inst { op: node.op, ty: node.ty, args, imm: node.imm, flags: node.flags },
    )
}

#[inline]
pub(super) fn is_legal(function: &Function, target: &dyn Target, inst: Inst) -> bool {
    use Op::*;
    let Inst { op, ty, args, .. } = inst;
    if !is_legal_type(ty) || !args.iter().all(|&arg| is_legal_type(function.ty(arg))) {
        return false;
    }
    let space = || function.ty(args[0]).address_space().unwrap_or(AddressSpace::FLAT);
    let access = || Access::unpack(inst.imm);
    match op {
        Phi | Result | Vector | Bitcast | Freeze | Select | And | Or | Xor | Alloca | Fence
        | Call | InlineAsm | Intrinsic(_) | Jump | Branch | Switch | Return | Unreachable => true,
        Trunc | ZExt | SExt | AddrSpaceCast => !ty.is_vector(),
        PtrAdd => !ty.is_vector() && function.ty(args[1]) != Type::I1,
        Extract => {
            let lanes = u64::from(function.ty(args[0]).lanes());
            function.as_constant(args[1]).is_some_and(|lane| lane < lanes)
        }
        Insert | MemCopy | MemMove | MemSet => false,
        Load => ty != Type::I1,
        Store => function.ty(args[1]) != Type::I1,
        Atomic | CompareSwap => {
            let (space, access) = (space(), access());
            matches!(ty.bits(), 32 | 64)
                && space != AddressSpace::PRIVATE
                && !super::atomics::needs_private_test(target, space, ty, access)
                && (op == CompareSwap || target.has_atomic(space, ty, access))
        }
        _ => target.selects(op, ty, function.ty(args[0])),
    }
}

impl Legalizer<'_> {
    fn rewrite_block(&mut self, block: Block, split_phis: &mut Vec<(Value, Values)>) {
        let insts = std::mem::take(&mut self.function().blocks[block].insts);
        self.function().blocks[block].insts.reserve(2 * insts.len());
        self.builder.block = block;
        if block == Block::ENTRY {
            self.read_params();
        }
        for value in insts {
            if self.function().op(value) == Op::Replaced {
                continue;
            }
            self.function().resolve_args(value);
            let (function, node) = (&*self.builder.function, self.builder.function[value]);
            if stays(function, self.target, value) {
                self.keep(value);
                continue;
            }
            let args = Values::from_slice(function.args(value));
            self.builder.line = node.line;
            let new = if node.op == Op::Phi {
                let phi = self.phi(node.ty);
                split_phis.push((phi, args));
                phi
            } else {
                let args: Values = args.iter().map(|&arg| self.current(arg)).collect();
                let (imm, flags) = (node.imm, node.flags);
                self.emit(Inst { op: node.op, ty: node.ty, args: &args, imm, flags })
            };
            self.function().replace(value, new);
        }
    }

    /// Keeps an instruction, in its own block if it needs that and an expansion has ended it.
    fn keep(&mut self, value: Value) {
        let (function, current) = (&mut *self.builder.function, self.builder.block);
        let home = match function.op(value) {
            Op::Alloca => Block::ENTRY,
            Op::Result => function[function.arg(value, 0)].block,
            _ => current,
        };
        if home == current {
            return self.builder.keep(value);
        }
        function[value].block = home;
        let insts = &mut function.blocks[home].insts;
        insts.insert(insts.len() - 1, value);
    }

    pub(super) fn emit_result(&mut self, inst: Inst) -> Value {
        let function = self.function();
        let result =
            function.create(Block::ENTRY, Op::Result, carrier(inst.ty), inst.args, inst.imm);
        self.keep(result);
        self.unpack(result, inst.ty)
    }

    fn read_params(&mut self) {
        self.builder.line = self.function().line;
        for index in 0..self.function().params.len() {
            let ty = self.function().params[index].ty;
            if is_legal_type(ty) {
                continue;
            }
            let value = if self.function().is_kernel() {
                let address = self.target.kernel_argument(self, index);
                let align = ty.bytes().next_power_of_two().min(8);
                let access = Access::aligned(align);
                self.load(ty, address, Access { invariant: true, ..access })
            } else {
                self.function().params[index].ty = carrier(ty);
                let param = self.function().param(index);
                self.unpack(param, ty)
            };
            self.params.insert(index as u64, value);
        }
    }

    /// What stands for an argument of the original function now.
    pub(super) fn current(&self, value: Value) -> Value {
        let value = self.builder.function.resolve(value);
        let node = &self.builder.function[value];
        if node.op == Op::Param && !is_legal_type(node.ty) { self.params[&node.imm] } else { value }
    }
}
