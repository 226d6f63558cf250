//! Making pointers: arithmetic, casts, private slots and the addresses of symbols.

use smallvec::smallvec;
use wavesmith_ir::analysis::{Known, constant_step};
use wavesmith_ir::{self as ir, AddressSpace, Flags, Symbol, Value};
use wavesmith_isa::{Feature, Inst, Op, Reg};
use wavesmith_object::Version;

use super::Selector;
use super::materialize::{Shared, Temps};
use super::wide::{LARGEST_FUSED_SHIFT, is_scalar};
use super::word::{Pair, Word, Words, constant_pair, sources};
use crate::deferred::Deferred;
use crate::ssa::{File, Kind, Marks, Slot};

/// The largest frame that a lane's share of a wave's scratch memory can hold on every processor.
const LARGEST_FRAME: u32 = 128 * 1024 - 4096;

impl Selector<'_> {
    pub(super) fn pointer_add(&mut self, inst: Value) {
        let (node, [base, index]) = (&self.function[inst], self.args(inst));
        let (pointer, scale) = (self.pair(base), node.imm as i64);
        let result = match (node.ty.bits(), constant_step(self.function, inst)) {
            (32, Some(step)) => [self.add(pointer[0], Word::Const(step as u32)); 2],
            (64, Some(step)) => self.add64(pointer, constant_pair(step as u64)),
            (32, None) => {
                let word = self.index_word(inst, index);
                [self.scaled_add(word, self.known(index), scale as u32, pointer[0]); 2]
            }
            (64, None) => self.scaled_add64(inst, pointer, index, scale),
            _ => return self.unsupported(inst),
        };
        self.define(inst, &result);
    }

    fn index_word(&mut self, inst: Value, index: Value) -> Word {
        match self.function.ty(index).bits() {
            64 => self.word_at(index, 0),
            _ => self.extended(index, !self.function[inst].flags.contains(Flags::UNSIGNED_INDEX)),
        }
    }

    /// `index * scale + base`.
    fn scaled_add(&mut self, index: Word, known: Known, scale: u32, base: Word) -> Word {
        let fused = match Self::fits_24_bits(known, Known::exactly(scale.into(), 32)) {
            _ if scale == 1 || index.is_scalar() => None,
            _ if scale.is_power_of_two() => Some((Op::V_LSHL_ADD_U32, scale.trailing_zeros())),
            Some(signed) => {
                Some((if signed { Op::V_MAD_I32_I24 } else { Op::V_MAD_U32_U24 }, scale))
            }
            None => None,
        };
        match fused {
            Some((Op::V_LSHL_ADD_U32, _)) if base == Word::ZERO => {
                self.multiply(index, Word::Const(scale))
            }
            Some((op, operand)) if self.target.supports(op) => {
                self.op(op, sources![index, operand, base])
            }
            _ => {
                let offset = self.multiply(index, Word::Const(scale));
                self.add(base, offset)
            }
        }
    }

    fn scaled_add64(&mut self, inst: Value, base: Pair, index: Value, scale: i64) -> Pair {
        let (known, bits) = (self.known(index), self.function.ty(index).bits());
        let zero_extends = self.function[inst].flags.contains(Flags::UNSIGNED_INDEX) && bits < 64;
        let is_unsigned_word = zero_extends || known.fits_unsigned(32) && known.is_non_negative();
        let is_signed_word = !is_unsigned_word && (bits < 64 || known.fits_signed(32));
        let low = self.index_word(inst, index);
        let largest = known.unsigned_range(bits).1.checked_mul(scale as u64);
        if is_unsigned_word
            && largest.is_some_and(|bytes| bytes <= u32::MAX.into())
            && (scale == 1 || low.is_scalar())
        {
            let offset = self.multiply(low, Word::Const(scale as u32));
            return self.add64(base, [offset, Word::ZERO]);
        }
        let wide = match bits {
            _ if is_unsigned_word => [low, Word::ZERO],
            64 => self.pair(index),
            _ => self.widened(low, true),
        };
        let shift = (scale as u64).is_power_of_two().then(|| scale.trailing_zeros());
        let is_word = is_unsigned_word || is_signed_word;
        match shift {
            Some(shift @ ..=LARGEST_FUSED_SHIFT)
                if self.target.supports(Op::V_LSHL_ADD_U64)
                    && !(is_scalar(wide) && is_scalar(base))
                    && bits == 64
                    && !is_word =>
            {
                self.wide(Op::V_LSHL_ADD_U64, sources![wide, shift, base])
            }
            Some(shift)
                if !is_word
                    || is_scalar(wide)
                        && (shift == 0 || !self.target.supports(Op::S_MUL_HI_I32)) =>
            {
                let offset = self.shift64(ir::Op::Shl, wide, Word::Const(shift));
                self.add64(base, offset)
            }
            _ => {
                let signed_words = is_signed_word && i32::try_from(scale).is_ok();
                self.multiply_add64(wide, constant_pair(scale as u64), signed_words, base)
            }
        }
    }

    pub(super) fn alloca(&mut self, inst: Value) {
        let (size, align) = self.function[inst].slot();
        // A function's frame is only aligned to 16 bytes, so a slot that needs more is found in a larger one.
        let slack = if self.function.is_kernel() { 0 } else { align.saturating_sub(16) };
        let start = self.frame_size.next_multiple_of(align - slack);
        self.frame_size = start.saturating_add(size).saturating_add(slack).min(LARGEST_FRAME + 1);
        if self.frame_size > LARGEST_FRAME {
            self.fail(format_args!("private variables take more than {LARGEST_FRAME} bytes"));
        }
        let mut address = self.add(self.inputs.frame, Word::Const(start + slack));
        if slack > 0 {
            address = self.bitwise(ir::Op::And, address, Word::Const(align.wrapping_neg()));
        }
        self.define(inst, &[address]);
    }

    pub(super) fn symbol_address(&mut self, symbol: Symbol) -> Words {
        if let Symbol::Global(id) = symbol
            && self.module.is_lds(id)
        {
            return smallvec![
                self.abi.lds.address(id).map_or(self.inputs.dynamic_lds, Word::Const)
            ];
        }
        let compute = |this: &mut Self| {
            let address = this.deferred_result(Deferred::Address(symbol), 2);
            if !this.module.is_preemptible(symbol) {
                return address;
            }
            let loaded =
                this.load_constants([Word::Temp(address[0]), Word::Temp(address[1])], 0, 2);
            this.all_fresh(&loaded, File::Scalar)
        };
        self.shared(Shared::Symbol(symbol.pack()), &[], File::Scalar, compute)
            .into_iter()
            .map(Word::Temp)
            .collect()
    }

    /// Appends code that is written after allocation, reads nothing and gives scalar registers.
    pub(super) fn deferred_result(&mut self, deferred: Deferred, count: usize) -> Temps {
        let results = self.new_temps(count, File::Scalar);
        let first = self.first_binding();
        self.bind_result(Slot::Unnamed, &results);
        // The template only tells the scheduler that SCC is overwritten.
        self.close_deferred(deferred, Inst::bare(Op::S_ADD_U32), first, Marks::empty());
        results
    }

    pub(super) fn close_deferred(
        &mut self,
        deferred: Deferred,
        template: Inst,
        first: u32,
        marks: Marks,
    ) {
        let id = self.close(Kind::Deferred(self.deferred.len() as u32), template, first);
        self.deferred.push(deferred);
        self.append(id, marks);
    }

    /// The high word of the flat addresses of LDS or private memory.
    pub(super) fn aperture(&mut self, space: AddressSpace) -> Word {
        let is_lds = space == AddressSpace::LOCAL;
        if self.target.has(Feature::ApertureRegs) {
            let register = if is_lds { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
            return self.wide(Op::S_MOV_B64, sources![register])[1];
        }
        let (base, offset) = match self.module.version {
            Version::V4 => (self.inputs.queue, if is_lds { 0x40 } else { 0x44 }),
            _ => (self.implicit_args(), if is_lds { 196 } else { 192 }),
        };
        self.load_constants(base, offset, 1)[0]
    }

    pub(super) fn address_space_cast(&mut self, inst: Value) {
        let [pointer] = self.args(inst);
        let (from, to) = (self.function.ty(pointer), self.function.ty(inst));
        let is_segment = |ty: ir::Type| {
            matches!(ty.address_space(), Some(AddressSpace::LOCAL | AddressSpace::PRIVATE))
        };
        let words = self.pair(pointer);
        let is_object = matches!(self.function.op(pointer), ir::Op::Alloca | ir::Op::Address);
        let result = match (from.bits(), to.bits()) {
            _ if from.is_vector() => return self.unsupported(inst),
            (64, 64) => words,
            // The null pointer of LDS and private memory is all ones.
            (32, 64) if is_segment(from) => {
                let flat = [
                    words[0],
                    self.aperture(from.address_space().unwrap_or(AddressSpace::PRIVATE)),
                ];
                if is_object {
                    flat
                } else {
                    self.unless_equal([words[0], Word::ONES], flat, Word::ZERO)
                }
            }
            (64, 32) if is_segment(to) => {
                let any_bit = self.bitwise(ir::Op::Or, words[0], words[1]);
                self.unless_equal([any_bit, Word::ZERO], [words[0], Word::ONES], Word::ONES)
            }
            (32, 64) => [words[0], Word::ZERO],
            (64, 32) => words,
            _ => return self.unsupported(inst),
        };
        self.define(inst, &result);
    }

    /// `words`, or `instead` twice where the two compared words are equal.
    fn unless_equal(&mut self, [left, right]: Pair, words: Pair, instead: Word) -> Pair {
        if left.is_scalar() && is_scalar(words) {
            return words.map(|word| {
                let test = self.build(Inst::bare(Op::S_CMP_LG_U32), sources![left, right]);
                let choice = self.build(Inst::bare(Op::S_CSELECT_B32), sources![word, instead]);
                self.glue(test, choice)[0]
            });
        }
        let differs = self.wide(Op::V_CMP_NE_U32, sources![right, left]);
        words.map(|word| self.op(Op::V_CNDMASK_B32, sources![instead, word, differs]))
    }
}
