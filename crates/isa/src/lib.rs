//! AMD GPU processors, and one instruction at a time: encode, decode, print, parse.
//!
//! - [`Target`] is a processor with its options. Ask it for a [`Feature`], never for its name.
//! - [`Op`] names an operation once for all generations. `tables/ops.txt` lists them, and
//!   [`OpInfo`] holds what is true of one on every processor.
//! - [`Inst`] is an instruction, with its [`Operand`]s in slots fixed by role.
//! - [`imm`] packs and unpacks the immediates of waits, delays and hardware registers.

mod access;
mod codec;
mod feature;
pub mod imm;
mod inst;
mod limits;
mod modifiers;
mod op;
mod operand;
mod processor;
mod reg;
mod rewrite;
mod table;
mod target;
mod text;
mod validate;

pub use access::Regs;
pub use codec::{Encoded, Error};
pub use feature::Feature;
pub use inst::{Form, Inst, slot};
pub use limits::OffsetKind;
pub use modifiers::{Dpp, DppControl, Flags, Omod, Scope, Sdwa, Select, Unused};
pub use op::{Class, Element, Encoding, Implicit, Matrix, Op, OpInfo, Type};
pub use operand::{Inline, Operand, VgprList};
pub use processor::{Family, Generation, PROCESSORS, Processor};
pub use reg::{Half, Reg};
pub use target::{Setting, Target, TargetError};
pub use text::{NoSymbols, ParseError, Resolver, Value, integer_prefix};
