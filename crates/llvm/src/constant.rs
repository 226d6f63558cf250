//! Constants as LLVM states them, before they become values or the bytes of an initialiser.

use wavesmith_ir::{Flags, Op};

use crate::Result;
use crate::body::{Assembly, Cast};
use crate::types::Ty;
use crate::unit::SymbolIndex;

/// An index into [`Constants`].
pub type ConstantId = u32;

#[derive(Clone)]
pub enum Form {
    Undef,
    Zero,
    /// A scalar, or the same in every lane.
    Bits(u128),
    /// The elements of an array or vector of scalars, each in its whole bytes, least first.
    Bytes(Vec<u8>),
    /// The fields of a structure, or the elements of an array or vector.
    Elements(Vec<ConstantId>),
    Splat(ConstantId),
    Symbol(SymbolIndex),
    Expression(Operation, Vec<ConstantId>),
    Assembly(Box<Assembly>),
    /// It is an error to use it; this says why.
    Unsupported(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Cast(Cast),
    /// Arithmetic or a comparison.
    Binary(Op),
    Select,
    /// `getelementptr`, of a base and indices.
    Address {
        pointee: Ty,
        flags: Flags,
    },
}

#[derive(Clone)]
pub struct Constant {
    pub ty: Ty,
    pub form: Form,
}

#[derive(Default)]
pub struct Constants(pub Vec<Constant>);

impl Constants {
    pub fn add(&mut self, ty: Ty, form: Form) -> ConstantId {
        self.0.push(Constant { ty, form });
        self.0.len() as ConstantId - 1
    }

    pub fn get(&self, id: ConstantId) -> Result<&Constant> {
        match self.0.get(id as usize) {
            Some(constant) => Ok(constant),
            None => bail!("a constant refers to something that is not one"),
        }
    }

    /// The symbol that a constant is the address of, through any casts.
    pub fn as_symbol(&self, mut id: ConstantId) -> Option<SymbolIndex> {
        for _ in 0..crate::MAX_NESTING {
            match self.get(id).ok()?.form {
                Form::Symbol(symbol) => return Some(symbol),
                Form::Expression(
                    Operation::Cast(Cast::Plain(Op::Bitcast | Op::AddrSpaceCast)),
                    ref operands,
                ) => id = *operands.first()?,
                _ => break,
            }
        }
        None
    }
}

/// The integer whose bytes these are, least first.
pub fn from_bytes(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

/// The low `width` bits, taken as signed.
pub fn sign_extend(bits: u128, width: u32) -> i128 {
    let spare = 128u32.saturating_sub(width.max(1));
    (bits << spare) as i128 >> spare
}
