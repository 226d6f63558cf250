//! Building vectors and taking them apart. Whole words cost nothing; bytes and halves are gathered
//! with as few permutes as will do.

use smallvec::SmallVec;
use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::Op;

use super::Selector;
use super::word::{Field, Upper, Word, Words, sources};

/// The `v_perm_b32` selector byte that gives zero.
const ZERO_BYTE: u32 = 0x0c;

/// A byte of a word. `Word::Undef` is any byte at all.
pub type Byte = (Word, u8);

impl Selector<'_> {
    pub(super) fn freeze(&mut self, inst: Value) {
        let words = self.words(self.function.arg(inst, 0));
        let words: Words = words
            .into_iter()
            .map(|word| if word == Word::Undef { Word::ZERO } else { word })
            .collect();
        self.define(inst, &words);
    }

    pub(super) fn bitcast(&mut self, inst: Value) {
        let [value] = self.args(inst);
        if self.function.ty(inst).is_vector() && self.field(value).byte != 0 {
            let word = self.word(value);
            return self.define(inst, &[word]);
        }
        self.define_as(inst, value);
    }

    pub(super) fn extract(&mut self, inst: Value) {
        let ([vector, index], ty) = (self.args(inst), self.function.ty(inst));
        let Some(lane) = self.function.as_constant(index).filter(|_| ty.bits() % 8 == 0) else {
            return self.unsupported(inst);
        };
        if lane >= self.function.ty(vector).lanes().into() {
            return self.define(inst, &[Word::Undef; 5]);
        }
        let start = lane as u32 * ty.bytes();
        if ty.bits() < 32 {
            let word = self.word_at(vector, start as usize / 4);
            return self.define_field(inst, Field::at(word, start % 4));
        }
        let words: Words =
            (0..ty.dwords()).map(|at| self.word_at(vector, (start / 4 + at) as usize)).collect();
        self.define(inst, &words);
    }

    pub(super) fn vector(&mut self, inst: Value) {
        let (lanes, element) = (self.function.args(inst), self.function.ty(inst).element());
        let mut words = SmallVec::<[Word; 16]>::new();
        match element.bits() {
            8 => words.extend(lanes.chunks(4).map(|group| self.pack_lanes(group, 1))),
            16 => {
                words.extend(lanes.chunks(2).map(|group| {
                    self.narrow_both(group).unwrap_or_else(|| self.pack_lanes(group, 2))
                }))
            }
            32 => words.extend(lanes.iter().map(|&lane| self.word_at(lane, 0))),
            64 | 128 => lanes.iter().for_each(|&lane| words.extend(self.words(lane))),
            _ => return self.unsupported(inst),
        }
        self.define(inst, &words);
    }

    /// The instruction that narrows two `float`s into one word, if the processor has one.
    pub(super) fn paired_narrowing(&self, ty: Type) -> Option<Op> {
        let op = if ty == Type::BF16 { Op::V_CVT_PK_BF16_F32 } else { Op::V_CVT_PK_F16_F32 };
        self.target.supports(op).then_some(op)
    }

    fn narrow_both(&mut self, lanes: &[Value]) -> Option<Word> {
        let op = self.paired_narrowing(self.function.ty(lanes[0]))?;
        let wide = |&lane: &Value| {
            let [value] = self.sole_use(lane, ir::Op::FpTrunc)?;
            (self.function.ty(value) == Type::F32).then_some(value)
        };
        let sources =
            [wide(&lanes[0])?, wide(lanes.get(1)?)?].map(|value| self.float_source(value));
        Some(self.op(op, &sources))
    }

    fn pack_lanes(&mut self, lanes: &[Value], size: usize) -> Word {
        let mut fields = [Field::low(Word::Undef); 4];
        for (field, &lane) in fields.iter_mut().zip(lanes) {
            *field = self.field(lane);
        }
        self.pack_fields(&fields[..4 / size])
    }

    /// A word of two halves or four bytes.
    pub(super) fn pack_fields(&mut self, fields: &[Field]) -> Word {
        if let &[low @ Field { byte: 0, upper: Upper::Zeros, .. }, high @ Field { byte: 0, .. }] =
            fields
            && !low.word.is_scalar()
            && !high.word.is_scalar()
            && self.target.supports(Op::V_LSHL_OR_B32)
        {
            return self.op(Op::V_LSHL_OR_B32, sources![high.word, 16, low.word]);
        }
        let size = 4 / fields.len();
        self.gather(std::array::from_fn(|at| {
            (fields[at / size].word, fields[at / size].byte + (at % size) as u8)
        }))
    }

    pub(super) fn gather(&mut self, mut bytes: [Byte; 4]) -> Word {
        // Constant bytes become one word, each in its place.
        let constant = |(at, &(word, byte)): (usize, &Byte)| {
            (word.constant().unwrap_or(0) >> (8 * byte) & 0xff) << (8 * at)
        };
        let constants = Word::Const(bytes.iter().enumerate().map(constant).sum());
        let mut origins = SmallVec::<[Word; 4]>::new();
        for (at, byte) in bytes.iter_mut().enumerate().filter(|(_, byte)| byte.0 != Word::Undef) {
            if let Word::Const(_) = byte.0 {
                *byte = (constants, at as u8);
            }
            if !origins.contains(&byte.0) {
                origins.push(byte.0);
            }
        }
        let mut distances = bytes
            .iter()
            .zip(0..)
            .filter(|(byte, _)| byte.0 != Word::Undef)
            .map(|(byte, at)| i32::from(byte.1) - at);
        let Some(distance) = distances.next() else { return Word::Undef };
        if origins.len() == 1 && distances.all(|other| other == distance) {
            let direction = if distance < 0 { ir::Op::Shl } else { ir::Op::LShr };
            return self.shift(direction, origins[0], Word::Const(8 * distance.unsigned_abs()));
        }
        if origins.iter().all(|word| word.is_scalar()) {
            return self.gather_scalar(bytes);
        }
        origins.retain(|word| *word != Word::ZERO);
        let mut result = Word::ZERO;
        for two in origins.chunks(2) {
            let part = self.permute(bytes, two[0], two[two.len() - 1]);
            result = self.bitwise(ir::Op::Or, result, part);
        }
        result
    }

    /// The bytes that come from these two words, and zeros for the others.
    fn permute(&mut self, bytes: [Byte; 4], low: Word, high: Word) -> Word {
        let selector = |(word, byte): Byte| match word {
            _ if word == low => u32::from(byte),
            _ if word == high => 4 + u32::from(byte),
            _ => ZERO_BYTE,
        };
        let selectors = bytes.into_iter().rev().fold(0, |all, byte| all << 8 | selector(byte));
        self.op(Op::V_PERM_B32, sources![high, low, selectors])
    }

    fn gather_scalar(&mut self, bytes: [Byte; 4]) -> Word {
        let is_half = |at: usize| {
            bytes[at].1.is_multiple_of(2) && bytes[at + 1] == (bytes[at].0, bytes[at].1 + 1)
        };
        let op = match (bytes[0].1, bytes[2].1) {
            (0, 0) => Op::S_PACK_LL_B32_B16,
            (0, _) => Op::S_PACK_LH_B32_B16,
            (_, 0) => Op::S_PACK_HL_B32_B16,
            _ => Op::S_PACK_HH_B32_B16,
        };
        if is_half(0) && is_half(2) && self.target.supports(op) {
            return self.op(op, sources![bytes[0].0, bytes[2].0]);
        }
        let (mut result, mut at) = (Word::ZERO, 0);
        while at < 4 {
            let ((word, byte), size) = (bytes[at], if at % 2 == 0 && is_half(at) { 2 } else { 1 });
            let field = self.bit_field(word, 8 * u32::from(byte), 8 * size as u32, false);
            let placed = self.shift(ir::Op::Shl, field, Word::Const(8 * at as u32));
            result = self.bitwise(ir::Op::Or, result, placed);
            at += size;
        }
        result
    }
}
