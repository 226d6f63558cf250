//! Atomic read-modify-writes. Legalisation has left only those that are one instruction.

use wavesmith_ir::{self as ir, AtomicOp, Type, Value};
use wavesmith_isa::Op;

use super::Selector;
use super::address::{Pointer, Route};
use super::ordering::{CachePolicy, Direction, ORDERED};
use super::word::Words;
use crate::ssa::{File, Slot};

/// The instruction, whose name is regular enough to be spelled out. `None` is compare-and-swap.
fn instruction(operation: Option<AtomicOp>, ty: Type, route: Route, returns: bool) -> Option<Op> {
    use AtomicOp::*;
    let is_lds = route == Route::Lds;
    let (verb, kind) = match operation {
        None => (if is_lds { "cmpstore" } else { "cmpswap" }, 'b'),
        Some(Exchange) => (if is_lds { "storexchg" } else { "swap" }, 'b'),
        Some(Add) => ("add", 'u'),
        Some(Sub) => ("sub", 'u'),
        Some(And) => ("and", 'b'),
        Some(Or) => ("or", 'b'),
        Some(Xor) => ("xor", 'b'),
        Some(SMax) => ("max", 'i'),
        Some(SMin) => ("min", 'i'),
        Some(UMax) => ("max", 'u'),
        Some(UMin) => ("min", 'u'),
        Some(FAdd) => (if ty.is_vector() { "pk_add" } else { "add" }, 'f'),
        Some(FMax) => ("max", 'f'),
        Some(FMin) => ("min", 'f'),
        Some(IncrementWrap) => ("inc", 'u'),
        Some(DecrementWrap) => ("dec", 'u'),
        Some(SubConditional) => ("cond_sub", 'u'),
        Some(SubSaturating) => (if is_lds { "sub_clamp" } else { "csub" }, 'u'),
        Some(Nand | FSub | FMaximum | FMinimum) => return None,
    };
    let suffix = match kind {
        'f' if ty.element() == Type::BF16 => "bf16".into(),
        'f' => format!("f{}", ty.element_bits()),
        _ => format!("{kind}{}", ty.bits()),
    };
    Op::by_name(&match route {
        Route::Lds => format!("ds_{verb}{}_{suffix}", if returns { "_rtn" } else { "" }),
        Route::Global => format!("global_atomic_{verb}_{suffix}"),
        Route::Buffer => format!("buffer_atomic_{verb}_{suffix}"),
        _ => format!("flat_atomic_{verb}_{suffix}"),
    })
}

impl Selector<'_> {
    pub(super) fn atomic(&mut self, inst: Value) {
        let (node, args) = (&self.function[inst], self.function.args(inst));
        let (access, pointer) = (node.access(), self.pointer(args[0]));
        let policy = self.cache_policy(access, Direction::Atomic, pointer.route);
        let (operation, operands) = match node.op {
            ir::Op::Atomic => (Some(access.atomic), &args[1..]),
            _ => (None, &[args[2], args[1]][..]),
        };
        self.ordered(access, Direction::Atomic, pointer.route, |this| {
            this.read_modify_write(inst, operation, operands, pointer, policy)
        });
    }

    /// For compare-and-swap, the operands are the new value and then the expected one.
    pub(super) fn read_modify_write(
        &mut self,
        inst: Value,
        operation: Option<AtomicOp>,
        operands: &[Value],
        pointer: Pointer,
        policy: CachePolicy,
    ) {
        let (ty, route) = (self.function.ty(operands[0]), pointer.route);
        let always_returns = route == Route::Lds && operation == Some(AtomicOp::Exchange)
            || operation == Some(AtomicOp::SubSaturating);
        let returns = self.uses[inst] > 0 || always_returns;
        let Some(op) = instruction(operation, ty, route, returns).filter(|_| !pointer.is_private)
        else {
            return self.unsupported(inst);
        };
        let dwords = ty.dwords() as usize;
        let words: Words = operands.iter().flat_map(|&operand| self.words(operand)).collect();
        let data = match words[..] {
            [only] => [self.in_file(only, File::Vector)][..].into(),
            _ => self.all_fresh(&words, File::Vector),
        };
        let mut address = self.addressed(op, pointer, 0);
        policy.apply(&mut address.template);
        let (first, second) = data.split_at(if route == Route::Lds { dwords } else { data.len() });
        // A buffer atomic returns the old value over its data.
        let overwrites = returns && route == Route::Buffer;
        let results = if overwrites { data.len() } else { dwords * usize::from(returns) };
        let (id, old) = self.access(&address, [first, second], results);
        if let Some(result) = self.binding(id, Slot::Dst(0)).filter(|_| overwrites) {
            result.tied = Some(u8::from(!address.vector.is_empty()));
        }
        self.ssa.insts[id].memory = self.memory_of(inst, true);
        self.append(id, ORDERED);
        if returns {
            self.define(inst, &old);
        }
    }
}
