//! `wavesmith dis`.

use std::path::PathBuf;

use wavesmith::{Error, Result};
use wavesmith_isa::Target;
use wavesmith_object::{CodeObject, fat};

use crate::Status;
use crate::files::{self, Input};
use crate::target::TargetFlags;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, an offload bundle, or a host library with device code. Of the last two,
    /// --mcpu picks the code objects to print
    #[arg(value_name = "OBJECT")]
    input: PathBuf,

    /// The file to write
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,

    #[command(flatten)]
    target: TargetFlags,

    /// Leave out the comments with each instruction's address and encoding
    #[arg(long)]
    no_addresses: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let input = Input::read(&args.input)?;
    if let Some(object) = crate::r600::read(&input.bytes, &input)? {
        return files::write(&args.output, object.to_string()).map(|()| Status::Success);
    }
    let wanted = args
        .target
        .mcpu
        .as_ref()
        .map(|mcpu| Target::parse(mcpu, ""))
        .transpose()
        .map_err(Error::new)?;
    let (mut listings, mut others) = (Vec::new(), Vec::new());
    let mut visit = |member: fat::Member| match CodeObject::read(member.bytes) {
        Ok(object) if wanted.is_some_and(|wanted| wanted.processor != object.target.processor) => {
            others.push(object.target.name())
        }
        Ok(object) => listings.push(listing(object, member.id, args)),
        Err(error) => listings.push(Err(Error::new(error))),
    };
    fat::for_each_member(&input.bytes, fat::DEFAULT_LIMIT, &mut visit)
        .map_err(|error| input.error(0, error))?;
    if listings.is_empty() {
        others.sort_unstable();
        others.dedup();
        let found = if others.is_empty() { "no processor".into() } else { others.join(", ") };
        return Err(input.error(0, format!("there is nothing to print: it has code for {found}")));
    }
    let text: Result<String> = listings.into_iter().collect();
    files::write(&args.output, text.map_err(|error| error.in_file(&input.name))?)?;
    Ok(Status::Success)
}

fn listing(mut object: CodeObject, id: &str, args: &Args) -> Result<String> {
    object.target = object.target.with_features(&args.target.features()).map_err(Error::new)?;
    let print = if args.no_addresses {
        wavesmith_asm::listing
    } else {
        wavesmith_asm::listing_with_addresses
    };
    let heading = if id.is_empty() { String::new() } else { format!("; {}\n", id.escape_debug()) };
    Ok(heading + &print(&object))
}
