//! Operands: registers and constants.

use crate::{Feature, Reg, Target, Type};

/// What fills one slot of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An unused slot, or `off`.
    #[default]
    None,
    Reg(Reg),
    Inline(Inline),
    /// The dword that follows the instruction. It is the high half of an `f64`.
    Literal(u32),
    /// The low dword of a 64-bit literal (gfx1250). [`crate::Inst::offset`] holds the high dword.
    Literal64(u32),
    /// A literal, or a branch's destination, that the owner of the program knows by this number.
    /// It encodes as zero: a literal in the last dword, a destination in the low half of the first.
    Symbol(u32),
    /// More address registers of an image instruction, when they are not consecutive.
    Vgprs(VgprList),
}

/// A constant that costs no literal, by its code in a source field (128 to 208, 240 to 248).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inline(pub(crate) u8);

const FIRST_FLOAT: u8 = 240;
// 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi).
const F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const F32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const F64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

fn float_bits(ty: Type) -> &'static [u64; 9] {
    match ty {
        Type::F16 | Type::PkF16 => &F16,
        Type::Bf16 | Type::PkBf16 => &BF16,
        Type::I64 | Type::F64 | Type::Mask => &F64,
        _ => &F32,
    }
}

impl Inline {
    /// The integers from -16 to 64.
    pub const fn int(value: i64) -> Option<Inline> {
        match value {
            0..=64 => Some(Inline(128 + value as u8)),
            -16..0 => Some(Inline((192 - value) as u8)),
            _ => None,
        }
    }

    pub const fn from_code(code: u8) -> Option<Inline> {
        if matches!(code, 128..=208 | 240..=248) { Some(Inline(code)) } else { None }
    }

    pub const fn code(self) -> u8 {
        self.0
    }

    /// The value, unless this is one of the floats.
    pub const fn as_int(self) -> Option<i64> {
        match self.0 {
            ..=192 => Some(self.0 as i64 - 128),
            193..=208 => Some(192 - self.0 as i64),
            _ => None,
        }
    }

    /// The inline constant for which [`Inline::bits`] gives `bits`, in the bits that `ty` reads.
    pub fn from_bits(bits: u64, ty: Type, target: Target) -> Option<Inline> {
        let unused = 64 - ty.constant_bits(target);
        let signed = (bits << unused) as i64 >> unused;
        Inline::int(signed).or_else(|| {
            let usable = if target.has(Feature::InlineInv2Pi) { 9 } else { 8 };
            let floats = &float_bits(ty)[..usable];
            let position = floats.iter().position(|&float| float == bits << unused >> unused)?;
            Some(Inline(FIRST_FLOAT + position as u8))
        })
    }

    /// What an operand of type `ty` reads, before `op_sel` and other modifiers.
    ///
    /// Integers are sign-extended to 32 bits, or to 64 for 64-bit types. A float for a packed
    /// 16-bit type is in the low half only; for a 16-bit integer type it has the bits of an `f32`.
    pub fn bits(self, ty: Type) -> u64 {
        match self.as_int() {
            Some(value) if matches!(ty, Type::I64 | Type::F64 | Type::Mask) => value as u64,
            Some(value) => u64::from(value as u32),
            None => float_bits(ty)[usize::from(self.0 - FIRST_FLOAT)],
        }
    }
}

/// Up to six single VGPRs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VgprList {
    len: u8,
    numbers: [u8; 6],
}

impl VgprList {
    /// Keeps the first six of `numbers`.
    pub fn new(numbers: &[u8]) -> VgprList {
        let mut list = VgprList { len: numbers.len().min(6) as u8, numbers: [0; 6] };
        list.numbers[..list.len.into()].copy_from_slice(&numbers[..list.len.into()]);
        list
    }

    pub fn numbers(&self) -> &[u8] {
        &self.numbers[..self.len.into()]
    }
}

impl Operand {
    pub const ZERO: Operand = Operand::Inline(Inline(128));

    /// A 32-bit integer: inline from -16 to 64, and otherwise a literal.
    pub const fn int(value: i32) -> Operand {
        match Inline::int(value as i64) {
            Some(inline) => Operand::Inline(inline),
            None => Operand::Literal(value as u32),
        }
    }

    /// The cheapest operand of type `ty` that reads as `bits`, or `None` if no 32-bit literal can.
    ///
    /// A 64-bit integer literal is offered only where zero and sign extension agree. For packed
    /// 16-bit types `bits` holds both halves, as they are read under the default `op_sel_hi`.
    pub fn constant(bits: u64, ty: Type, target: Target) -> Option<Operand> {
        if let Some(inline) = Inline::from_bits(bits, ty, target) {
            return Some(Operand::Inline(inline));
        }
        match (ty, ty.constant_bits(target)) {
            (Type::F64, _) => (bits as u32 == 0).then_some(Operand::Literal((bits >> 32) as u32)),
            (_, 64) => (bits >> 31 == 0).then_some(Operand::Literal(bits as u32)),
            (_, 16) => Some(Operand::Literal(bits as u32 & 0xffff)),
            _ => Some(Operand::Literal(bits as u32)),
        }
    }

    /// What an inline constant or a 32-bit literal reads as. A 64-bit integer's literal is
    /// zero-extended here; the hardware sign-extends it for signed operations.
    pub fn constant_bits(self, ty: Type) -> Option<u64> {
        match self {
            Operand::Inline(inline) => Some(inline.bits(ty)),
            Operand::Literal(high) if ty == Type::F64 => Some(u64::from(high) << 32),
            Operand::Literal(bits) => Some(bits.into()),
            _ => None,
        }
    }

    #[inline]
    pub const fn reg(self) -> Option<Reg> {
        if let Operand::Reg(reg) = self { Some(reg) } else { None }
    }

    pub const fn is_none(self) -> bool {
        matches!(self, Operand::None)
    }

    pub const fn is_some(self) -> bool {
        !self.is_none()
    }

    pub const fn is_vgpr(self) -> bool {
        matches!(self, Operand::Reg(reg) if reg.is_vgpr())
    }

    /// Whether it takes a literal dword.
    pub const fn is_literal(self) -> bool {
        matches!(self, Operand::Literal(_) | Operand::Literal64(_) | Operand::Symbol(_))
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}
