//! `wavesmith report`.

use std::path::{Path, PathBuf};

use wavesmith::{Result, SurveyFormat};

use crate::Status;
use crate::check::CodeFlags;
use crate::files::{self, Input};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, assembly, a code object, or a file that holds code objects
    #[arg(value_name = "FILE")]
    input: PathBuf,

    #[command(flatten)]
    code: CodeFlags,

    /// Another such file, whose kernels are put beside their namesakes
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,

    #[arg(long, value_enum, default_value_t)]
    format: SurveyFormat,

    /// The file to write
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<Status> {
    let survey = |path: &Path| {
        let input = Input::read(path)?;
        wavesmith::survey(&input.name, &input.bytes, &args.code.options())
    };
    let (first, other) = (survey(&args.input)?, args.against.as_deref().map(survey).transpose()?);
    files::write(&args.output, first.render(args.format, other.as_ref()))?;
    Ok(Status::Success)
}
