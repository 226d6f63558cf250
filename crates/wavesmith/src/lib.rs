//! A compiler back end, hazard checker and emulator for AMD GPUs, with no LLVM inside.

mod c;
mod compile;
mod error;
mod review;

pub use compile::{
    Effort, FileType, Optimization, Options, Output, Scheduler, Source, compile, compile_sources,
};
pub use error::{Error, Result};
pub use review::{
    CheckOptions, Entry, Finding, Fixed, Place, Report, RuleGroup, Scheduled, Survey, SurveyFormat,
    check, explain, fix, holds_machine_code, rules, schedule, survey,
};
