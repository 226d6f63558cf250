//! `wavesmith llc`: the flags and defaults of LLVM's `llc`, for build scripts that call it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wavesmith::{Error, FileType, Options, Result, Source};

use crate::files::{self, Input};
use crate::target::TargetFlags;
use crate::{Status, heap};

#[derive(clap::Args)]
#[command(args_override_self = true, version)]
pub struct Args {
    /// LLVM IR, as text or bitcode
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,

    /// The file to write [default: IN as .s or .o, or standard output for standard input]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    target: TargetFlags,

    /// amdgcn-amd-amdhsa or r600
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,

    /// The architecture, which must be that of the processor
    #[arg(long, value_parser = ["amdgcn", "r600"])]
    march: Option<String>,

    /// Assembly, a relocatable object, or nothing
    #[arg(long, default_value = "asm", value_parser = ["asm", "obj", "null"])]
    filetype: String,

    /// Every level gives the same, optimised code
    #[arg(short = 'O', value_parser = ["0", "1", "2", "3"])]
    level: Option<String>,

    /// Code for a GPU is always position-independent
    #[arg(long, value_name = "MODEL", value_parser = ["pic", "static", "dynamic-no-pic"])]
    relocation_model: Option<String>,

    /// The code object version, where the module does not state one
    #[arg(long, value_name = "4|5|6")]
    amdhsa_code_object_version: Option<u8>,

    /// Check the compiler's own work, which is slower
    #[arg(long)]
    verify_machineinstrs: bool,
}

/// The command line of the process, with `llc` put in if the program goes by that name, and a
/// second dash on the long flags that `llc` takes with one.
pub fn respell(mut words: Vec<OsString>) -> Vec<OsString> {
    let name = words.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    if name.is_some_and(|name| name == "llc" || name.starts_with("llc-")) {
        words.insert(1, "llc".into());
    }
    if words.get(1).is_none_or(|command| command != "llc") {
        return words;
    }
    let mut is_value = false;
    for word in &mut words[2..] {
        let text = word.to_string_lossy().into_owned();
        let flag = text.split('=').next().unwrap_or_default();
        let is_long = matches!(flag.as_bytes(), [b'-', b'a'..=b'z', _, ..]);
        if is_long && !is_value {
            *word = format!("-{text}").into();
        }
        is_value = matches!(text.as_str(), "-o" | "-mattr" | "--mattr");
    }
    words
}

pub fn run(args: &Args) -> Result<Status> {
    check_architecture(args)?;
    let (file_type, extension) = match args.filetype.as_str() {
        "asm" => (FileType::Assembly, "s"),
        _ => (FileType::Relocatable, "o"),
    };
    let options = args.target.options().file_type(file_type).verify(args.verify_machineinstrs);
    let options =
        args.amdhsa_code_object_version.into_iter().fold(options, Options::code_object_version);
    let input = Input::read(&args.input)?;
    heap::prepare_for(&input);
    let output = wavesmith::compile_sources(&[Source::new(&input.name, &input.bytes)], &options)?;
    if args.filetype != "null" {
        let path = args.output.clone().unwrap_or_else(|| default_output(&args.input, extension));
        files::write(&path, output.bytes())?;
    }
    Ok(Status::Success)
}

/// The processor decides everything, so the triple and the architecture have only to agree.
fn check_architecture(args: &Args) -> Result<()> {
    let mut triple = args.mtriple.iter().flat_map(|triple| triple.split('-'));
    let (architecture, system) = (triple.next(), triple.nth(1).unwrap_or_default());
    if architecture == Some("amdgcn") && !matches!(system, "" | "unknown" | "amdhsa") {
        return Err(Error::new(format!("only the amdhsa ABI is supported, not {system}")));
    }
    let is_gcn = args.target.mcpu.as_ref().map(|mcpu| mcpu.starts_with("gfx"));
    for architecture in architecture.into_iter().chain(args.march.as_deref()) {
        match (architecture, is_gcn) {
            ("amdgcn", None | Some(true)) | ("r600", None | Some(false)) => {}
            ("amdgcn" | "r600", _) => {
                return Err(Error::new(format!("-mcpu names no processor of {architecture}")));
            }
            _ => return Err(Error::new(format!("{architecture} is not amdgcn or r600"))),
        }
    }
    Ok(())
}

fn default_output(input: &Path, extension: &str) -> PathBuf {
    match input.extension() {
        _ if files::is_standard_stream(input) => input.to_owned(),
        Some(old) if old == "ll" || old == "bc" => input.with_extension(extension),
        _ => input.with_added_extension(extension),
    }
}
