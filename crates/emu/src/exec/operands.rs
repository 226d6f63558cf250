//! The vector unit's sources and destinations, with their selections and modifiers.

use wavesmith_isa::{Class, Form, Half, Inst, Op, Operand, Select, Target, Type, Unused};

use crate::alu::Num;
use crate::alu::rows::{LANES, Row, from_half, merge};
use crate::fault::Outcome;
use crate::wave::{PERMUTED_SLOTS, Uniform, Wave, slot, vector_slot};

/// `abs` and `neg`, as the bits that they clear and then flip.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Signs {
    pub clear: u32,
    pub flip: u32,
}

fn bit_if(bits: u8, index: usize, value: u32) -> u32 {
    if bits >> index & 1 != 0 { value } else { 0 }
}

impl Signs {
    pub fn of(inst: &Inst, index: usize, sign: u32) -> Signs {
        Signs { clear: bit_if(inst.abs, index, sign), flip: bit_if(inst.neg, index, sign) }
    }
}

/// A 32-bit literal is sign-extended for a signed 64-bit operation.
pub fn widened_constant(value: Uniform, inst: &Inst, index: usize, ty: Num) -> Uniform {
    match inst.src[index] {
        Operand::Literal(bits) if ty == Num::Signed(64) && inst.src_type(index) == Type::I64 => {
            Uniform::Constant(bits as i32 as u64)
        }
        _ => value,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    Vector(usize),
    /// A value, and how far to shift it down.
    Uniform(Uniform, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Pick {
    Whole,
    Field {
        shift: u32,
        width: u32,
        signed: bool,
    },
    /// Where each half of the result comes from.
    Halves {
        low: u32,
        high: u32,
    },
    /// An `f16`, as an `f32`.
    Widened {
        shift: u32,
    },
}

fn sdwa_field(select: Select) -> (u32, u32) {
    [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)][select as usize]
}

fn half(is_high: bool) -> Pick {
    if is_high { Pick::Field { shift: 16, width: 16, signed: false } } else { Pick::Whole }
}

/// One dword of a source.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    origin: Origin,
    pick: Pick,
    signs: Signs,
}

impl Source {
    /// A dword of source `index` as it is.
    pub fn plain(
        inst: &Inst,
        index: usize,
        dword: usize,
        ty: Num,
        target: Target,
    ) -> Outcome<Source> {
        let origin = match inst.src[index].reg().filter(|reg| reg.is_vector()) {
            Some(_) if index == 0 && inst.form.is_dpp() => Origin::Vector(PERMUTED_SLOTS + dword),
            Some(reg) => Origin::Vector(slot(reg) + dword.min(usize::from(reg.count) - 1)),
            None => Origin::Uniform(
                widened_constant(Uniform::source(inst, index, target)?, inst, index, ty),
                32 * dword as u32,
            ),
        };
        Ok(Source { origin, pick: Pick::Whole, signs: Signs::default() })
    }

    /// With the instruction's SDWA selection, if it has one.
    pub fn selected(self, inst: &Inst, index: usize) -> Source {
        match inst
            .sdwa
            .src_sel
            .get(index)
            .filter(|&&select| inst.form == Form::Sdwa && select != Select::Dword)
        {
            Some(&select) => {
                let (shift, width) = sdwa_field(select);
                Source {
                    pick: Pick::Field { shift, width, signed: inst.sdwa.sext >> index & 1 != 0 },
                    ..self
                }
            }
            None => self,
        }
    }

    /// With the selection and the signs of an operation that is not split into halves.
    pub fn modified(self, inst: &Inst, index: usize) -> Source {
        let (ty, is_high) = (inst.src_type(index), inst.src_is_high(index));
        let is_vop3p = inst.op.encoding() == wavesmith_isa::Encoding::Vop3p;
        let (pick, signs) = match ty {
            _ if inst.is(Class::MIX) => {
                let widened = Pick::Widened { shift: 16 * u32::from(is_high) };
                (
                    if inst.op_sel_hi >> index & 1 != 0 { widened } else { Pick::Whole },
                    Signs::of(inst, index, 1 << 31),
                )
            }
            Type::PkF16 | Type::PkBf16 | Type::PkI16 if is_vop3p => {
                let flip = bit_if(inst.neg, index, 1 << 15) | bit_if(inst.neg_hi, index, 1 << 31);
                let pick = Pick::Halves {
                    low: bit_if(inst.op_sel, index, 16),
                    high: bit_if(inst.op_sel_hi, index, 16),
                };
                (pick, Signs { clear: 0, flip })
            }
            Type::PkF16 | Type::PkBf16 => (Pick::Whole, Signs::of(inst, index, 0x8000_8000)),
            Type::I32 if is_vop3p => (Pick::Whole, Signs::default()),
            // Only their lowest bits count, and `op_sel` says of which half.
            Type::I32
                if index == 2
                    && matches!(inst.op, Op::V_ALIGNBIT_B32 | Op::V_ALIGNBYTE_B32)
                    && is_high =>
            {
                (half(true), Signs::default())
            }
            _ if ty.is_16_bit() => (half(is_high), Signs::of(inst, index, 1 << 15)),
            _ => (Pick::Whole, Signs::of(inst, index, 1 << 31)),
        };
        Source { pick, signs, ..self }.selected(inst, index)
    }

    /// The source of the low or the high operation of a packed instruction.
    pub fn packed(
        inst: &Inst,
        index: usize,
        is_high: bool,
        ty: Num,
        target: Target,
    ) -> Outcome<Source> {
        let (selects, negations) =
            if is_high { (inst.op_sel_hi, inst.neg_hi) } else { (inst.op_sel, inst.neg) };
        let takes_high = selects >> index & 1 != 0;
        let signs = Signs { clear: 0, flip: bit_if(negations, index, 1 << (ty.bits() - 1)) };
        Ok(match ty.bits() {
            32 => Source { signs, ..Source::plain(inst, index, takes_high.into(), ty, target)? },
            _ => Source {
                signs,
                pick: half(takes_high),
                ..Source::plain(inst, index, 0, ty, target)?
            },
        })
    }

    /// The slot of a source that is a register just as it is.
    pub fn unchanged(&self) -> Option<usize> {
        let Origin::Vector(slot) = self.origin else { return None };
        (self.pick == Pick::Whole && self.signs == Signs::default()).then_some(slot)
    }

    /// The value of a source that no register decides.
    pub fn constant(&self) -> Option<u32> {
        let Origin::Uniform(Uniform::Constant(value), shift) = self.origin else { return None };
        Some(self.adjusted([(value >> shift) as u32])[0])
    }

    /// Works the source out, into slot `into`.
    #[inline(always)]
    pub fn stage<const HALVES: usize>(&self, wave: &mut Wave, into: usize) {
        match self.origin {
            Origin::Vector(slot) => {
                let rows = wave.rows.of::<HALVES>();
                let source = rows[slot];
                for (row, values) in rows[into].iter_mut().zip(source) {
                    *row = self.adjusted(values);
                }
            }
            Origin::Uniform(value, shift) => {
                let [value] = self.adjusted([(value.read(wave) >> shift) as u32]);
                wave.rows.of::<HALVES>()[into] = [[value; LANES]; HALVES];
            }
        }
    }

    #[inline(always)]
    fn adjusted<const N: usize>(&self, values: [u32; N]) -> [u32; N] {
        match self.pick {
            Pick::Whole => self.signed(values, |v| v),
            Pick::Field { shift, width, signed: false } => {
                self.signed(values, |v| v.wrapping_shr(shift) & !u32::MAX.wrapping_shl(width))
            }
            Pick::Field { shift, width, signed: true } => {
                let (above, below) = (32 - shift - width, 32 - width);
                self.signed(values, |v| (v as i32).wrapping_shl(above).wrapping_shr(below) as u32)
            }
            Pick::Halves { low, high } => {
                self.signed(values, |v| v.wrapping_shr(low) & 0xffff | v.wrapping_shr(high) << 16)
            }
            Pick::Widened { shift } => {
                self.signed(values, |v| from_half(v.wrapping_shr(shift)).to_bits())
            }
        }
    }

    #[inline(always)]
    fn signed<const N: usize>(&self, mut values: [u32; N], pick: impl Fn(u32) -> u32) -> [u32; N] {
        for value in &mut values {
            *value = pick(*value) & !self.signs.clear ^ self.signs.flip;
        }
        values
    }
}

/// Where a dword of a result goes, and what becomes of the rest of the register.
#[derive(Debug, Clone, Copy)]
pub struct Destination {
    slot: u16,
    shift: u8,
    width: u8,
    rest: Unused,
}

impl Destination {
    fn new(slot: usize, shift: u32, width: u32, rest: Unused) -> Destination {
        Destination { slot: slot as u16, shift: shift as u8, width: width as u8, rest }
    }

    pub fn whole(slot: usize) -> Destination {
        Destination::new(slot, 0, 32, Unused::Pad)
    }

    /// The `index`th field of `width` bits, leaving the others as they are.
    pub fn field(slot: usize, index: u32, width: u32) -> Destination {
        Destination::new(slot, index * width, width, Unused::Preserve)
    }

    /// The first destination of an operation that is not split into halves.
    pub fn of(inst: &Inst, target: Target) -> Outcome<Destination> {
        let slot = vector_slot(inst.dst[0])?;
        let is_narrow = inst.op.info().dst[0].is_16_bit() || inst.is(Class::DST_LO | Class::DST_HI);
        let result_width = if is_narrow { 16 } else { 32 };
        Ok(match inst.written_half(target) {
            _ if inst.form == Form::Sdwa && inst.sdwa.dst_sel != Select::Dword => {
                let (shift, width) = sdwa_field(inst.sdwa.dst_sel);
                Destination::new(slot, shift, width, inst.sdwa.dst_unused)
            }
            _ if is_narrow && inst.dst_is_high() => Destination::field(slot, 1, 16),
            Half::Lo => Destination::field(slot, 0, 16),
            _ => Destination { width: result_width, ..Destination::whole(slot) },
        })
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        self.slot.into()
    }

    #[inline(always)]
    pub fn commit(&self, row: &mut Row, result: &mut Row, taken: &Row) {
        if self.width < 32 {
            self.place(result, row);
        }
        merge(row, result, taken);
    }

    #[inline(always)]
    fn place(&self, result: &mut Row, old: &Row) {
        let (unused, shift) = (32 - u32::from(self.width), u32::from(self.shift));
        let field = u32::MAX >> unused << shift;
        let (taken, kept) = match self.rest {
            Unused::Pad => (field, 0),
            Unused::Sext => (u32::MAX, 0),
            Unused::Preserve => (field, !field),
        };
        for (value, old) in result.iter_mut().zip(old) {
            let extended = (*value as i32).wrapping_shl(unused).wrapping_shr(unused) as u32;
            *value = extended.wrapping_shl(shift) & taken | old & kept;
        }
    }
}
