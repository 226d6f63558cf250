//! Readers from LLVM text and bitcode to the IR of wavesmith.
//!
//! Reading has two stages. [`Inputs::open`] indexes each input: its types and symbols, and where
//! its function bodies and metadata are. [`Inputs::link`] then reads the bodies that are needed.
//!
//! The `text` and `bitcode` modules know syntax only. What an instruction, a constant, an
//! attribute or a metadata node means is decided once, in the modules beside them.

/// Returns an error that has no line yet.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::fault(format_args!($($message)*))) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => { if !$condition { bail!($($message)*) } };
}

mod attributes;
mod bitcode;
mod body;
mod budget;
mod builtin;
mod constant;
mod initializer;
mod link;
mod metadata;
mod text;
mod types;
mod unit;

pub use attributes::NamedTarget;
pub use bitcode::is_bitcode;
pub use link::{Input, InputError, Inputs, LinkOptions, Origins};

/// Boxed, so that a successful result fits in registers.
type Result<T> = std::result::Result<T, Box<wavesmith_ir::Error>>;

/// How deeply types and constants may nest.
const MAX_NESTING: u32 = 100;

#[cold]
fn fault(message: std::fmt::Arguments<'_>) -> Box<wavesmith_ir::Error> {
    Box::new(wavesmith_ir::Error::new(0, message.to_string()))
}

/// Gives a line to an error that has none.
fn at_line<T>(line: u32, result: Result<T>) -> Result<T> {
    result.map_err(|mut error| {
        if error.line == 0 {
            error.line = line;
        }
        error
    })
}

/// Reads one module, in which symbols may stay undefined, and verifies it.
pub fn read(input: Input<'_>) -> std::result::Result<wavesmith_ir::Module, wavesmith_ir::Error> {
    let options = LinkOptions { allow_undefined: true, ..LinkOptions::default() };
    let linked = Inputs::open(&[input], false).and_then(|inputs| inputs.link(&options));
    let verified = linked.and_then(|(module, origins)| match wavesmith_ir::verify(&module) {
        Ok(()) => Ok(module),
        Err(error) => Err(origins.locate(error)),
    });
    verified.map_err(|error| wavesmith_ir::Error::new(error.line, error.message))
}

/// [`read`], for text.
pub fn read_text(text: &str) -> std::result::Result<wavesmith_ir::Module, wavesmith_ir::Error> {
    read(Input::Text(text))
}
