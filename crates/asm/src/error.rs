//! Errors, with the macro calls that led to them.

use std::fmt;

/// A position in a file. Lines and columns count from 1; line 0 stands for the whole file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Why a text could not be assembled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub location: Location,
    pub message: String,
    /// The macros, repeats and includes around the line, innermost first, each with where it starts.
    pub calls: Vec<(String, Location)>,
}

/// Deep recursion would bury the message under its calls.
const MAX_CALLS_SHOWN: usize = 8;

impl Error {
    /// The message, and then a line for each call.
    pub fn cause(&self) -> String {
        let call = |(name, at): &(String, Location)| {
            format!("\n  in `{name}`, from {}:{}", at.file, at.line)
        };
        let mut lines: Vec<String> = self.calls.iter().map(call).collect();
        if lines.len() > MAX_CALLS_SHOWN {
            let hidden = MAX_CALLS_SHOWN / 2..lines.len() - MAX_CALLS_SHOWN / 2;
            lines.splice(hidden.clone(), [format!("\n  ... and {} more", hidden.len())]);
        }
        self.message.clone() + &lines.concat()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { file, line, column } = &self.location;
        write!(f, "{file}:{line}:{column}: error: {}", self.cause())
    }
}

impl std::error::Error for Error {}
