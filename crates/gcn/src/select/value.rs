//! The words that stand for each IR value. Vectors are packed as in memory, so bitcasts are free.

use cranelift_entity::EntityRef;
use smallvec::smallvec;
use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::Op;

use super::Selector;
use super::word::{Field, Pair, Upper, Word, Words, constant_pair, sources};
use crate::ssa::File;

/// Where a value's words start in the selector's pool, and how a narrow one lies in its word.
#[derive(Clone, Copy, Default)]
pub struct Home {
    /// 0 until the value is selected.
    first: u32,
    byte: u8,
    upper: Upper,
}

impl Selector<'_> {
    /// How many words a type takes. An `i1` is a lane mask, even when it is uniform.
    #[inline]
    pub(super) fn width(&self, ty: Type) -> usize {
        if ty == Type::I1 { self.target.mask_dwords().into() } else { ty.dwords() as usize }
    }

    fn pooled(&mut self, words: &[Word]) -> Home {
        let first = self.pool.len() as u32;
        self.pool.extend_from_slice(words);
        Home { first, ..Home::default() }
    }

    /// Surplus words are ignored, so a [`Pair`] serves for any scalar.
    #[inline]
    pub(super) fn define(&mut self, value: Value, words: &[Word]) {
        self.homes[value.index()] = self.pooled(&words[..self.width(self.function.ty(value))]);
    }

    pub(super) fn define_field(&mut self, value: Value, Field { word, byte, upper }: Field) {
        self.homes[value.index()] = Home { byte, upper, ..self.pooled(&[word]) };
    }

    /// Gives `value` the bits of `source`.
    pub(super) fn define_as(&mut self, value: Value, source: Value) {
        self.homes[value.index()] = self.home(source);
    }

    pub(super) fn is_selected(&self, value: Value) -> bool {
        self.homes[value.index()].first != 0
    }

    #[inline]
    fn home(&mut self, value: Value) -> Home {
        let home = self.homes[value.index()];
        if home.first == 0 {
            self.floating_home(value)
        } else if self.uniformity.escapes(self.function[value].block, self.ir_block) {
            self.escaped_home(value)
        } else {
            home
        }
    }

    fn floating_home(&mut self, value: Value) -> Home {
        let function = self.function;
        let node = &function[value];
        let words: Words = match node.op {
            ir::Op::Const if node.ty == Type::I1 => {
                smallvec![Word::Const(0u32.wrapping_sub(node.imm as u32)); 2]
            }
            ir::Op::Const => {
                let rest = std::iter::repeat(Word::ZERO);
                constant_pair(node.imm).into_iter().chain(rest).take(self.width(node.ty)).collect()
            }
            ir::Op::ConstVector => self.constant_vector(value),
            // The register that holds an address is not at hand everywhere, so it is not kept.
            ir::Op::Address => {
                let words = self.symbol_address(ir::Symbol::unpack(node.imm));
                return self.pooled(&words);
            }
            // It was put off, and what is made here is at hand only in its own block.
            ir::Op::PtrAdd => {
                self.pointer_add(value);
                let home = &mut self.homes[value.index()];
                return if node.block == self.ir_block { *home } else { std::mem::take(home) };
            }
            _ => smallvec![Word::Undef; self.width(node.ty)],
        };
        let upper = if node.op == ir::Op::Const { Upper::Zeros } else { Upper::Unknown };
        self.homes[value.index()] = Home { upper, ..self.pooled(&words) };
        self.homes[value.index()]
    }

    fn constant_vector(&self, value: Value) -> Words {
        let ty = self.function.ty(value);
        let bits = ty.element_bits() as usize;
        let mut words: Words = smallvec![Word::Undef; ty.dwords() as usize];
        for (lane, &element) in self.function.args(value).iter().enumerate() {
            let Some(number) = self.function.as_wide_constant(element) else { continue };
            for part in 0..bits.div_ceil(32) {
                let word = &mut words[lane * bits / 32 + part];
                let shifted = ((number >> (32 * part)) as u32) << (lane * bits % 32);
                *word = Word::Const(word.constant().unwrap_or(0) | shifted);
            }
        }
        words
    }

    /// Lanes leave a divergent loop in different iterations, so what is read outside it is copied
    /// to vector registers, where each lane keeps the last value that it saw.
    pub(super) fn prepare_escape(&mut self, value: Value) {
        let home = self.homes[value.index()];
        let words: Words = if self.function.ty(value) == Type::I1 {
            let mask = self.pair(value);
            smallvec![self.op(Op::V_CNDMASK_B32, sources![0, 1, mask])]
        } else {
            let words = self.raw_words(home, self.function.ty(value));
            let copy = |word: Word| match word {
                Word::Temp(_) => Word::Temp(self.fresh(word, File::Vector)),
                _ => word,
            };
            words.into_iter().map(copy).collect()
        };
        let escaped = Home { first: self.pooled(&words).first, ..home };
        self.escaped.insert(value, escaped);
    }

    fn escaped_home(&mut self, value: Value) -> Home {
        let home = self.escaped[&value];
        if self.function.ty(value) != Type::I1 {
            return home;
        }
        let flag = self.pool[home.first as usize];
        let mask = self.wide(Op::V_CMP_NE_U32, sources![0, flag]);
        self.pooled(&mask)
    }

    fn raw_words(&self, home: Home, ty: Type) -> Words {
        Words::from_slice(&self.pool[home.first as usize..][..self.width(ty)])
    }

    /// All words of a value, with a narrow scalar at the bottom of its word.
    pub(super) fn words(&mut self, value: Value) -> Words {
        let home = self.home(value);
        match home.byte {
            0 => self.raw_words(home, self.function.ty(value)),
            _ => smallvec![self.word(value)],
        }
    }

    /// One word of a value of at least 32 bits, or of a vector.
    #[inline]
    pub(super) fn word_at(&mut self, value: Value, index: usize) -> Word {
        let first = self.home(value).first as usize;
        self.pool[first + index]
    }

    /// The first word, with a narrow scalar at its bottom and any bits above.
    #[inline]
    pub(super) fn word(&mut self, value: Value) -> Word {
        let field = self.field(value);
        self.lowered(field)
    }

    /// The words of a scalar or lane mask; the second is undefined if there is only one.
    #[inline]
    pub(super) fn pair(&mut self, value: Value) -> Pair {
        if self.width(self.function.ty(value)) == 1 {
            return [self.word(value), Word::Undef];
        }
        let first = self.home(value).first as usize;
        [self.pool[first], self.pool[first + 1]]
    }

    #[inline]
    pub(super) fn field(&mut self, value: Value) -> Field {
        let Home { first, byte, upper } = self.home(value);
        Field { word: self.pool[first as usize], byte, upper }
    }

    #[inline]
    pub(super) fn lowered(&mut self, field: Field) -> Word {
        if field.byte == 0 {
            return field.word;
        }
        let amount = Word::Const(8 * u32::from(field.byte));
        self.remembered(field.word, field.byte, |this| this.shift(ir::Op::LShr, field.word, amount))
    }

    /// An integer of at most 32 bits, zero- or sign-extended to a word.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Word {
        let (field, bits) = (self.field(value), self.function.ty(value).bits());
        if bits == 32 || field.byte == 0 && field.upper == Upper::of_extension(signed) {
            return field.word;
        }
        self.bit_field(field.word, 8 * u32::from(field.byte), bits, signed)
    }

    /// What defines `value`, if its arguments still have here the values that they had there.
    #[inline]
    pub(super) fn visible(&self, value: Value) -> ir::Op {
        let node = &self.function[value];
        if self.uniformity.escapes(node.block, self.ir_block) { ir::Op::Undef } else { node.op }
    }

    /// The arguments of `value`, if it is an `op` that folding into its one user does away with.
    #[inline]
    pub(super) fn sole_use<const N: usize>(&self, value: Value, op: ir::Op) -> Option<[Value; N]> {
        let node = &self.function[value];
        let folds = node.op == op && node.block == self.ir_block && self.uses.is_single(value);
        folds.then(|| self.function.args(value).try_into().ok()).flatten()
    }

    /// Whether the value has no word in a vector register.
    pub(super) fn is_scalar(&mut self, value: Value) -> bool {
        let home = self.home(value);
        let words = &self.pool[home.first as usize..][..self.width(self.function.ty(value))];
        words.iter().all(|word| word.is_scalar())
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.uniformity.is_uniform_in(self.function, value, self.ir_block)
    }
}
