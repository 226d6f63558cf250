//! Instructions to text in LLVM's syntax, and back.

mod cursor;
mod immediates;
mod names;
mod operands;
mod parse;
mod parse_modifiers;
mod print;
mod print_modifiers;
mod syntax;

use std::fmt;

pub use cursor::integer_prefix;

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
    fn expression(&mut self, text: &str, _: bool) -> Result<(Value, usize), String> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let (value, length) = integer_prefix(digits).ok_or("expected a register or a number")?;
        let sign = text.len() - digits.len();
        Ok((Value::Int(if sign == 1 { value.wrapping_neg() } else { value }), sign + length))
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
