//! The one error type of the library.

use std::fmt;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an input was refused, and where. It prints as `FILE:LINE: error: CAUSE`.
///
/// ```
/// let error = wavesmith::Error::new("unknown type").at_line(3).in_file("k.ll");
/// assert_eq!(error.to_string(), "k.ll:3: error: unknown type");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: Option<String>,
    line: u32,
    cause: String,
}

impl Error {
    /// An error that has no place yet.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { file: None, line: 0, cause: cause.to_string() }
    }

    /// Names the file, unless the error names one already.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// Sets the line. Lines count from 1, and 0 stands for none.
    #[must_use]
    pub fn at_line(self, line: u32) -> Self {
        Self { line, ..self }
    }

    /// The name of the input at fault.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line at fault, if the input has lines and one of them is.
    pub fn line(&self) -> Option<u32> {
        (self.line != 0).then_some(self.line)
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        write!(f, "error: {}", self.cause)
    }
}

impl std::error::Error for Error {}
