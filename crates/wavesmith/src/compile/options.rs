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

/// How hard the compiler looks for fast code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// One schedule: `default`.
    #[default]
    Default,
    /// A deterministic search over schedules and occupancies: `max`.
    Max,
}

impl FromStr for Effort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "default" => Ok(Self::Default),
            "max" => Ok(Self::Max),
            _ => Err(Error::new(format!("the efforts are default and max, not `{name}`"))),
        }
    }
}

/// An optimisation that can be switched off, to measure it or to find a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    /// Uniform loads of global memory on the scalar unit: `scalar-loads`.
    ScalarLoads,
    /// Both schedulers: `scheduling`.
    Scheduling,
    /// Bringing accesses from one base together: `clustering`.
    Clustering,
    /// Keeping neighbouring accesses together after allocation: `clause-keeping`.
    ClauseKeeping,
}

impl FromStr for Optimization {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "scalar-loads" => Ok(Self::ScalarLoads),
            "scheduling" => Ok(Self::Scheduling),
            "clustering" => Ok(Self::Clustering),
            "clause-keeping" => Ok(Self::ClauseKeeping),
            _ => Err(Error::new(format!(
                "scalar-loads, scheduling, clustering and clause-keeping can be disabled, not `{name}`"
            ))),
        }
    }
}

/// How the instructions of the R600 family are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// For full groups and few clauses: `clauses`.
    #[default]
    Clauses,
    /// As in the input, for comparison: `source`.
    Source,
}

impl FromStr for Scheduler {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "clauses" => Ok(Self::Clauses),
            "source" => Ok(Self::Source),
            _ => Err(Error::new(format!("the schedulers are clauses and source, not `{name}`"))),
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
    pub(crate) scheduler: Scheduler,
    pub(crate) jobs: usize,
    pub(crate) code_object_version: Option<u8>,
    pub(crate) effort: Effort,
    pub(crate) disabled: Vec<Optimization>,
    pub(crate) remarks: bool,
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

    /// How to order instructions, on the R600 family.
    pub fn scheduler(self, scheduler: Scheduler) -> Self {
        Self { scheduler, ..self }
    }

    /// The most threads to use; 0, the default, is one for each core. The output is the same.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// The code object version, 4 to 6, of a module that does not state its own.
    pub fn code_object_version(self, version: u8) -> Self {
        Self { code_object_version: Some(version), ..self }
    }

    /// How hard to look for fast code.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    /// Switches an optimisation off.
    pub fn disable(mut self, optimization: Optimization) -> Self {
        self.disabled.push(optimization);
        self
    }

    /// Says in [`Output::log`](crate::Output::log) why each uniform load stayed a vector load.
    pub fn remarks(self, remarks: bool) -> Self {
        Self { remarks, ..self }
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
                "--scheduler" => options.scheduler(value()?.parse()?),
                "--jobs" => options.jobs(number(flag, value()?)?),
                "--code-object-version" => options.code_object_version(number(flag, value()?)?),
                "--print-after" => value()?.split(',').fold(options, Self::print_after),
                "--effort" => options.effort(value()?.parse()?),
                "--disable" => value()?.split(',').try_fold(options, |options, name| {
                    name.parse().map(|it| options.disable(it))
                })?,
                "--remarks" if joined.is_none() => options.remarks(true),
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
