//! `wavesmith as`.

use std::path::PathBuf;

use wavesmith::{Error, Result};
use wavesmith_asm::{Assembly, Options};
use wavesmith_object::FileKind;

use crate::files::{self, Input};
use crate::target::TargetFlags;
use crate::{Status, tell};

#[derive(clap::Args)]
pub struct Args {
    /// The assembly file
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// The file to write
    #[arg(short, value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    target: TargetFlags,

    /// A loadable code object (hsaco) or a relocatable one (obj)
    #[arg(long, value_name = "TYPE", default_value = "hsaco", value_parser = ["hsaco", "obj"])]
    filetype: String,

    #[command(flatten)]
    source: SourceFlags,
}

/// The flags of every command that reads assembly text.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct SourceFlags {
    /// A folder in which `.include` looks for files
    #[arg(short = 'I', value_name = "DIR")]
    pub include_folders: Vec<PathBuf>,

    /// Give a symbol a value before the first line
    #[arg(long = "defsym", value_name = "NAME=NUMBER", value_parser = definition)]
    pub definitions: Vec<(String, i64)>,
}

fn definition(text: &str) -> Result<(String, i64), String> {
    let (name, number) = text.split_once('=').ok_or("expected NAME=NUMBER")?;
    let digits = number.strip_prefix('-').unwrap_or(number);
    match wavesmith_isa::integer_prefix(digits) {
        Some((value, length)) if length == digits.len() => {
            Ok((name.into(), if digits == number { value } else { value.wrapping_neg() }))
        }
        _ => Err(format!("`{number}` is not an integer")),
    }
}

impl SourceFlags {
    /// Assembles `input`. With `trace`, the result says which line made each instruction.
    pub fn assemble(&self, input: &Input, target: &TargetFlags, trace: bool) -> Result<Assembly> {
        let options = Options {
            mcpu: target.mcpu.as_deref(),
            mattr: &target.features(),
            include_folders: &self.include_folders,
            definitions: &self.definitions,
            trace,
            ..Options::default()
        };
        wavesmith_asm::assemble(&input.name, &input.text(), &options).map_err(|error| {
            Error::new(error.cause()).at_line(error.location.line).in_file(&error.location.file)
        })
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let input = Input::read(&args.input)?;
    let assembly = args.source.assemble(&input, &args.target, false)?;
    assembly.warnings.iter().for_each(tell);
    let kind = if args.filetype == "obj" { FileKind::Relocatable } else { FileKind::Loadable };
    files::write(
        &args.output,
        assembly.object.write(kind).map_err(|error| input.error(0, error))?,
    )?;
    Ok(Status::Success)
}
