//! The options of a compilation.

use std::str::FromStr;

use crate::{Error, Result};

/// What [`compile`](crate::compile()) writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// A code object that a runtime can load: `hsaco`.
    #[default]
    Loadable,
    /// An object for a linker: `obj`.
    Relocatable,
    /// Assembly in LLVM's syntax: `asm`.
    Assembly,
}

impl FromStr for FileType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "hsaco" => Ok(Self::Loadable),
            "obj" => Ok(Self::Relocatable),
            "asm" => Ok(Self::Assembly),
            _ => Err(Error::new(format!("the file types are hsaco, obj and asm, not `{name}`"))),
        }
    }
}

/// How to compile. Build it with its methods, or parse the flags of `wavesmith compile`.
///
/// ```
/// use wavesmith::{FileType, Options};
///
/// let built = Options::new().mcpu("gfx1100").file_type(FileType::Assembly);
/// assert_eq!(built, "--mcpu=gfx1100 --filetype=asm".parse()?);
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) mcpu: Option<String>,
    pub(crate) mattr: String,
    pub(crate) file_type: FileType,
    pub(crate) jobs: usize,
    pub(crate) code_object_version: Option<u8>,
    pub(crate) verify: bool,
    pub(crate) time_passes: bool,
    pub(crate) print_after: Vec<String>,
}

impl Options {
    /// A loadable code object, for the processor that the input names.
    pub fn new() -> Self {
        Self::default()
    }

    /// The processor, such as `gfx1100` or `gfx90a:xnack+`.
    pub fn mcpu(self, processor: impl Into<String>) -> Self {
        Self { mcpu: Some(processor.into()), ..self }
    }

    /// Adds features to turn on or off, such as `+wavefrontsize64,-xnack`.
    pub fn mattr(mut self, features: &str) -> Self {
        if !self.mattr.is_empty() {
            self.mattr.push(',');
        }
        self.mattr.push_str(features);
        self
    }

    /// What to write.
    pub fn file_type(self, file_type: FileType) -> Self {
        Self { file_type, ..self }
    }

    /// The most threads to use; 0, the default, is one for each core. The output is the same.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// The code object version, 4 to 6, of a module that does not state its own.
    pub fn code_object_version(self, version: u8) -> Self {
        Self { code_object_version: Some(version), ..self }
    }

    /// Has the compiler check its own work, which is slower. The input is always checked.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Puts the time of each pass in [`Output::log`](crate::Output::log).
    pub fn time_passes(self, time_passes: bool) -> Self {
        Self { time_passes, ..self }
    }

    /// Puts the program in [`Output::log`](crate::Output::log) after this pass, or after `all`.
    /// The names of passes and the printed form may change in any release.
    pub fn print_after(mut self, pass: impl Into<String>) -> Self {
        self.print_after.push(pass.into());
        self
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(flags: &str) -> Result<Self> {
        let mut options = Self::new();
        let mut words = flags.split_whitespace();
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            let mut value = || {
                let value = joined.or_else(|| words.next());
                value.ok_or_else(|| Error::new(format!("{flag} needs a value")))
            };
            options = match flag {
                "--mcpu" => options.mcpu(value()?),
                "--mattr" => options.mattr(value()?),
                "--filetype" => options.file_type(value()?.parse()?),
                "--jobs" => options.jobs(number(flag, value()?)?),
                "--code-object-version" => options.code_object_version(number(flag, value()?)?),
                "--print-after" => value()?.split(',').fold(options, Self::print_after),
                "--verify" if joined.is_none() => options.verify(true),
                "--time-passes" if joined.is_none() => options.time_passes(true),
                _ => return Err(Error::new(format!("unknown option `{word}`"))),
            };
        }
        Ok(options)
    }
}

fn number<T: FromStr>(flag: &str, value: &str) -> Result<T> {
    value.parse().map_err(|_| Error::new(format!("{flag} needs a number, not `{value}`")))
}
