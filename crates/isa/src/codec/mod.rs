//! Instructions to bits and back.

pub(crate) mod dual;
pub(crate) mod image;
mod layout;
pub(crate) mod memory;
mod scalar;
mod source;
mod vector;
pub(crate) mod vop3;

use std::fmt;

use crate::{Encoding, Form, Generation, Inst, Operand, Target};

/// Why an instruction cannot be encoded or decoded, or is not legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub &'static str);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[inline]
pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error(otherwise)) }
}

/// The dwords of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 5],
    len: u8,
}

impl Encoded {
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len.into()]
    }

    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        self.words().iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
    }
}

/// `width` bits of `word`, from bit `low`.
#[inline]
fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

/// Collects an instruction's dwords, and the literal that follows them.
struct Writer<'a> {
    inst: &'a Inst,
    target: Target,
    out: Encoded,
    literal: Operand,
}

impl Writer<'_> {
    #[inline]
    fn push(&mut self, word: u32) {
        self.out.words[usize::from(self.out.len)] = word;
        self.out.len += 1;
    }

    #[inline]
    fn finish(mut self) -> Result<Encoded> {
        ensure(
            self.literal.is_none() || self.out.len <= 3,
            "this instruction cannot have a literal",
        )?;
        match self.literal {
            Operand::Literal(value) => self.push(value),
            Operand::Symbol(_) => self.push(0),
            Operand::Literal64(low) => {
                self.push(low);
                self.push(self.inst.offset as u32);
            }
            _ => {}
        }
        Ok(self.out)
    }
}

/// Hands out an instruction's dwords, and keeps track of its size.
struct Reader<'a> {
    bytes: &'a [u8],
    target: Target,
    /// Dwords before the literal.
    len: usize,
    literal_len: usize,
    literal_high: u32,
}

impl Reader<'_> {
    #[inline]
    fn peek(&self, index: usize) -> Result<u32> {
        let word =
            self.bytes.as_chunks().0.get(index).ok_or(Error("the instruction is cut short"))?;
        Ok(u32::from_le_bytes(*word))
    }

    /// Every dword must be taken before any operand that may be a literal is read.
    #[inline]
    fn next(&mut self) -> Result<u32> {
        self.len += 1;
        self.peek(self.len - 1)
    }

    #[inline]
    fn instruction(&mut self) -> Result<Inst> {
        use Generation::*;
        let word = self.next()?;
        match (word >> 26, self.target.generation()) {
            (..0x20, _) => self.vop32(word),
            (0x20..0x30, _) => self.salu(word),
            (0x30 | 0x31, Gfx6 | Gfx7) => self.smrd(word),
            (0x30, Gfx8 | Gfx9) | (0x3d, Gfx10 | Gfx11 | Gfx12) => self.smem(word),
            (0x31, Gfx8 | Gfx9) | (0x3e, Gfx6 | Gfx7 | Gfx10 | Gfx11 | Gfx12) => self.export(word),
            (0x32, Gfx6 | Gfx7 | Gfx10) | (0x35, Gfx8 | Gfx9) => self.vintrp(word),
            (0x32, Gfx11 | Gfx12) => self.vopd(word),
            (0x34, Gfx9) if word >> 23 & 7 == 7 => self.vop3p(word),
            (0x34, Gfx6 | Gfx7 | Gfx8 | Gfx9) | (0x35, Gfx10 | Gfx11 | Gfx12) => self.vop3(word),
            (0x33, Gfx10 | Gfx11 | Gfx12) => match word >> 24 & 3 {
                0 => self.vop3p(word),
                1 => self.vinterp(word),
                2 => self.ldsdir(word),
                _ => self.vopd3(word),
            },
            _ => self.memory(word),
        }
    }
}

impl Inst {
    /// Bytes in the encoding, for an instruction that has one.
    #[inline]
    pub fn size(&self, target: Target) -> usize {
        use Encoding::*;
        let literal = match self.src.iter().find(|src| src.is_literal()) {
            Some(Operand::Literal64(_)) => 8,
            Some(_) => 4,
            None => 0,
        };
        // Some operations exist only as half of a VOPD.
        let Ok(row) = target.row(self.op) else {
            return if self.form == Form::Vopd3 { 12 } else { 8 + literal };
        };
        match (row.form(self.form), row.encoding) {
            (Form::E32, _) | (_, Sop1 | Sop2 | Sopc) => 4 + literal,
            (Form::E64, Vop3p) if row.second_opcode.is_some() => 16,
            (Form::E64 | Form::Vopd | Form::Sdwa | Form::Dpp16 | Form::Dpp8, _) => 8 + literal,
            (Form::E64Dpp16 | Form::E64Dpp8 | Form::Vopd3, _) => 12,
            (_, Sopp | Ldsdir) => 4,
            (_, Ds | Export | Vinterp) => 8,
            (_, Smem) if target.generation() >= Generation::Gfx8 => 8,
            (_, Mubuf | Mtbuf | Flat | Scratch | Global)
                if target.generation() < Generation::Gfx12 =>
            {
                8
            }
            (_, Mubuf | Mtbuf | Flat | Scratch | Global) => 12,
            _ => self.encode(target).map_or(4, |encoded| 4 * encoded.words().len()),
        }
    }

    /// Refuses what does not fit the encoding. [`Inst::validate`] has the hardware's other rules.
    pub fn encode(&self, target: Target) -> Result<Encoded> {
        use Encoding::*;
        let mut writer =
            Writer { inst: self, target, out: Encoded::default(), literal: Operand::None };
        if self.form.is_vopd() {
            writer.dual()?;
            return writer.finish();
        }
        let row = target.row(self.op)?;
        match row.encoding {
            Sop1 | Sop2 | Sopk | Sopc | Sopp => writer.salu(row),
            Smem => writer.smem(row),
            Vop1 | Vop2 | Vopc | Vop3 | Vop3p | Vintrp => writer.valu(row),
            Vinterp => writer.vinterp(row),
            Ldsdir => writer.ldsdir(row),
            Export => writer.export(),
            Ds | Mubuf | Mtbuf | Flat | Scratch | Global | Image => writer.memory(row),
        }?;
        writer.finish()
    }

    /// The instruction that starts `bytes`, and its size in bytes.
    ///
    /// Bits that the hardware ignores are ignored here too, so encoding the result may differ in them.
    pub fn decode(bytes: &[u8], target: Target) -> Result<(Inst, usize)> {
        let mut reader = Reader { bytes, target, len: 0, literal_len: 0, literal_high: 0 };
        let mut inst = reader.instruction()?;
        if reader.literal_len == 2 {
            inst.offset = reader.literal_high as i32;
        }
        Ok((inst, 4 * (reader.len + reader.literal_len)))
    }
}
