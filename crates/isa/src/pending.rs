//! The signatures of the table-driven functions. Until the opcode tables land, each refuses.

use std::fmt;

use crate::{Form, Inst, Op, Target};

/// Why an instruction cannot be encoded or decoded, or is not legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub &'static str);

const NO_TABLES: Error = Error("there is no opcode table for this processor");

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Error {}

/// The dwords of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 5],
    len: u8,
}

impl Encoded {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len.into()]
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        self.words().iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
    }
}

/// The value of an expression in an operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Int(i64),
    /// Not known yet. It becomes [`crate::Operand::Symbol`].
    Symbol(u32),
}

/// Evaluates the expressions in an instruction's text.
pub trait Resolver {
    /// Evaluates the longest expression that starts `text`, and returns its length in bytes too.
    /// With `primary`, binary operators are left unread, as inside `|...|`.
    fn expression(&mut self, text: &str, primary: bool) -> Result<(Value, usize), String>;
}

/// A [`Resolver`] for text whose expressions are all plain integers.
pub struct NoSymbols;

impl Resolver for NoSymbols {
    fn expression(&mut self, _: &str, _: bool) -> Result<(Value, usize), String> {
        Err(NO_TABLES.to_string())
    }
}

/// Why text is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Bytes from the start of the text.
    pub offset: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ParseError {}

impl Target {
    /// Whether this processor has the operation.
    pub fn supports(self, _op: Op) -> bool {
        false
    }

    /// Whether this processor has the operation in exactly this form.
    pub fn supports_form(self, _op: Op, _form: Form) -> bool {
        false
    }

    /// This processor's spelling of the operation.
    pub fn mnemonic(self, op: Op) -> &'static str {
        op.name()
    }

    /// Registers in destination slot `index`; 0 if it is unused or varies with the modifiers.
    pub fn dst_dwords(self, _op: Op, _index: usize) -> u8 {
        0
    }

    /// Registers in source slot `index`; 0 if it is unused or varies with the modifiers.
    pub fn src_dwords(self, _op: Op, _index: usize) -> u8 {
        0
    }
}

impl Inst {
    /// Bytes in the encoding.
    pub fn size(&self, _target: Target) -> usize {
        4
    }

    /// Refuses what does not fit the encoding. [`Inst::validate`] has the hardware's other rules.
    pub fn encode(&self, _target: Target) -> Result<Encoded, Error> {
        Err(NO_TABLES)
    }

    /// The instruction that starts `bytes`, and its size in bytes.
    pub fn decode(_bytes: &[u8], _target: Target) -> Result<(Inst, usize), Error> {
        Err(NO_TABLES)
    }

    /// Checks that the hardware allows the instruction: its encoding, the widths and alignment of
    /// its registers, the constant bus, and the register banks of a VOPD.
    pub fn validate(&self, _target: Target) -> Result<(), Error> {
        Err(NO_TABLES)
    }

    /// The shortest form that does the same, exchanging the sources if that helps.
    pub fn shrink(&self, _target: Target) -> Inst {
        *self
    }

    /// One VOPD that does both, if there is one. `second` must not read what `first` writes, and
    /// that is checked. Sources and the two operations may be exchanged to make it fit.
    pub fn pair(_first: &Inst, _second: &Inst, _target: Target) -> Option<Inst> {
        None
    }

    /// The text in LLVM's syntax, with symbol N written as `symbolN`.
    pub fn display(&self, _target: Target) -> impl fmt::Display {
        self.op.name()
    }

    /// Appends the text in LLVM's syntax. `symbol` appends the text of an [`crate::Operand::Symbol`].
    pub fn print(&self, _target: Target, out: &mut String, _symbol: &dyn Fn(u32, &mut String)) {
        out.push_str(self.op.name());
    }

    /// Reads one instruction, without label or comment, and validates it.
    pub fn parse(
        _text: &str,
        _target: Target,
        _resolver: &mut dyn Resolver,
    ) -> Result<Inst, ParseError> {
        Err(ParseError { offset: 0, message: NO_TABLES.to_string() })
    }
}
