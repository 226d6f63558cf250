//! Atomics that the processor lacks, from compare-and-swap or from plain loads and stores.

use wavesmith_ir::{
    Access, AddressSpace, AtomicOp, IntPredicate, Intrinsic, Op, Ordering, Type, Value,
};

use super::{Inst, Legalizer, Target};

pub(super) fn needs_private_test(
    target: &dyn Target,
    space: AddressSpace,
    ty: Type,
    access: Access,
) -> bool {
    space == AddressSpace::FLAT && !access.not_private && target.flat_atomic_misses_private(ty)
}

impl Legalizer<'_> {
    pub(super) fn expand_atomic(&mut self, inst: Inst) -> Option<Value> {
        let (pointer, access) = (inst.args[0], Access::unpack(inst.imm));
        let space = self.ty(pointer).address_space()?;
        if space == AddressSpace::PRIVATE {
            let plain = Access { volatile: access.volatile, ..Access::aligned(access.align()) };
            let old = self.load(inst.ty, pointer, plain);
            let new = self.updated(inst, old);
            self.store(pointer, new, plain);
            return Some(old);
        }
        if !matches!(inst.ty.bits(), 8 | 16 | 32 | 64) {
            return None;
        }
        if needs_private_test(self.target, space, inst.ty, access) {
            return Some(self.atomic_by_aperture(inst));
        }
        let added = Access { atomic: AtomicOp::Add, ..access };
        let subtracts = inst.op == Op::Atomic && access.atomic == AtomicOp::Sub;
        if subtracts && inst.ty.bits() >= 32 && self.target.has_atomic(space, inst.ty, added) {
            let args = [pointer, self.negate(inst.args[1])];
            return Some(self.emit(Inst { args: &args, imm: added.pack(), ..inst }));
        }
        Some(if inst.ty.bits() < 32 {
            self.atomic_within_word(inst)
        } else {
            self.atomic_loop(inst)
        })
    }

    fn atomic_by_aperture(&mut self, inst: Inst) -> Value {
        let test = Op::Intrinsic(Intrinsic::IsPrivate);
        let is_private = self.emit(Inst::new(test, Type::I1, &inst.args[..1]));
        let imm = Access { not_private: true, ..Access::unpack(inst.imm) }.pack();
        self.either(is_private, |this, is_private| {
            let mut args = super::Values::from_slice(inst.args);
            if is_private {
                args[0] = this.cast(Op::AddrSpaceCast, Type::ptr(AddressSpace::PRIVATE), args[0]);
            }
            this.emit(Inst { args: &args, imm, ..inst })
        })
    }

    fn atomic_loop(&mut self, inst: Inst) -> Value {
        let word = Type::int(inst.ty.bits());
        let old = self.retry(inst.args[0], word, Access::unpack(inst.imm), |this, bits| {
            let old = this.cast(Op::Bitcast, inst.ty, bits);
            let new = this.updated(inst, old);
            this.cast(Op::Bitcast, word, new)
        });
        self.cast(Op::Bitcast, inst.ty, old)
    }

    /// Updates 8 or 16 bits by swapping the aligned word around them.
    fn atomic_within_word(&mut self, inst: Inst) -> Value {
        let (access, narrow) = (Access::unpack(inst.imm), Type::int(inst.ty.bits()));
        let (mut pointer, mut shift) = (inst.args[0], self.int32(0));
        if access.align() < 4 {
            let address = self.as_int(pointer);
            let address = self.cast(Op::Trunc, Type::I32, address);
            let excess = self.with_bits(Op::And, address, 3u32);
            let back = self.negate(excess);
            (pointer, shift) = (self.advance(pointer, back), self.with_bits(Op::Shl, excess, 3u32));
        }
        let field = |this: &mut Self, word: Value| {
            let moved = this.apply(Op::LShr, &[word, shift]);
            this.cast(Op::Trunc, narrow, moved)
        };
        let word =
            self.retry(pointer, Type::I32, Access { align_log2: 2, ..access }, |this, word| {
                let old_bits = field(this, word);
                let old = this.cast(Op::Bitcast, inst.ty, old_bits);
                let new = this.updated(inst, old);
                let new_bits = this.cast(Op::Bitcast, narrow, new);
                let change = this.apply(Op::Xor, &[old_bits, new_bits]);
                let change = this.cast(Op::ZExt, Type::I32, change);
                let change = this.apply(Op::Shl, &[change, shift]);
                this.apply(Op::Xor, &[word, change])
            });
        let old = field(self, word);
        self.cast(Op::Bitcast, inst.ty, old)
    }

    /// Swaps in `update` of the word until nothing has come between, and gives the old word.
    fn retry(
        &mut self,
        pointer: Value,
        ty: Type,
        access: Access,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        // The first value is only a guess, but it must not be merged with an earlier load.
        let first = Access {
            ordering: Ordering::Monotonic,
            scope: wavesmith_ir::Scope::Thread,
            ..Access::aligned(access.align())
        };
        let guess = self.load(ty, pointer, first);
        let [old] = self.repeat([guess], |this, [expected]| {
            let args = [pointer, expected, update(this, expected)];
            let found =
                this.emit(Inst { imm: access.pack(), ..Inst::new(Op::CompareSwap, ty, &args) });
            ([found], this.icmp(IntPredicate::Ne, found, expected))
        });
        old
    }

    /// What an atomic leaves in memory that held `old`.
    fn updated(&mut self, inst: Inst, old: Value) -> Value {
        use AtomicOp::*;
        let operand = inst.args[1];
        if inst.op == Op::CompareSwap {
            let matches = self.icmp(IntPredicate::Eq, old, operand);
            return self.select(matches, inst.args[2], old);
        }
        let op = match Access::unpack(inst.imm).atomic {
            Exchange => return operand,
            Nand => {
                let both = self.apply(Op::And, &[old, operand]);
                return self.not(both);
            }
            IncrementWrap => {
                let wraps = self.icmp(IntPredicate::Uge, old, operand);
                let (zero, next) = (self.bits_like(old, 0), self.with_bits(Op::Add, old, 1u32));
                return self.select(wraps, zero, next);
            }
            DecrementWrap => {
                let previous = self.with_bits(Op::Sub, old, 1u32);
                return self.apply(Op::UMin, &[previous, operand]);
            }
            SubConditional => {
                let less = self.apply(Op::Sub, &[old, operand]);
                return self.apply(Op::UMin, &[less, old]);
            }
            Add => Op::Add,
            Sub => Op::Sub,
            And => Op::And,
            Or => Op::Or,
            Xor => Op::Xor,
            SMax => Op::SMax,
            SMin => Op::SMin,
            UMax => Op::UMax,
            UMin => Op::UMin,
            FAdd => Op::FAdd,
            FSub => Op::FSub,
            FMax => Op::FMax,
            FMin => Op::FMin,
            FMaximum => Op::FMaximum,
            FMinimum => Op::FMinimum,
            SubSaturating => Op::USubSat,
        };
        self.apply(op, &[old, operand])
    }
}
