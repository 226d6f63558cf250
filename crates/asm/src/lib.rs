//! AMD GPU assembly files: macros, expressions, directives, listings.
//!
//! [`assemble`] turns text into a code object, and can say which line made each of its bytes.
//! [`listing`] turns a code object into text that assembles to the same code.
//!
//! ```
//! use wavesmith_asm::{Options, assemble, listing};
//!
//! let options = Options { mcpu: Some("gfx1100"), ..Options::default() };
//! let assembly = assemble("nops.s", ".rept 2\n  s_nop 1\n.endr\n", &options)?;
//! assert_eq!(assembly.object.sections[0].bytes, [1, 0, 0x80, 0xbf].repeat(2));
//! assert!(listing(&assembly.object).contains("s_nop 1"));
//! # Ok::<(), wavesmith_asm::Error>(())
//! ```

mod assembler;
mod assembly;
mod error;
mod inline;
mod listing;
mod scan;

pub use assembler::{Options, assemble};
pub use assembly::{Assembly, Content, Expansion, Label, Place, SourceFile, Statement};
pub use error::{Error, Location};
pub use inline::{InlineInstruction, assemble_inline};
pub use listing::{listing, listing_with_addresses};
