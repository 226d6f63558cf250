//! `cargo xtask agree`: holds our output against LLVM 22's, for a folder of IR.

mod buffers;
mod fields;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use wavesmith::{FileType, Options, Source};
use wavesmith_object::{CodeObject, SectionKind};

use crate::Result;

const TRIPLE: &str = "amdgcn-amd-amdhsa";

#[derive(clap::Args)]
pub struct Args {
    /// Folders to search for IR files that are named after their processor, such as gfx942.ll
    #[arg(required = true)]
    folders: Vec<PathBuf>,

    /// Only these processors
    #[arg(long, value_delimiter = ',')]
    mcpu: Vec<String>,

    /// Features for both compilers, such as +cumode
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    mattr: String,
}

struct Case<'a> {
    path: PathBuf,
    cpu: String,
    features: &'a str,
    ir: String,
}

pub fn run(args: &Args) -> Result<()> {
    let mut paths = Vec::new();
    args.folders.iter().try_for_each(|folder| find_ir(folder, &mut paths))?;
    paths.sort();
    let (mut total, mut failed) = (0, 0);
    for path in paths {
        let cpu = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if cpu.starts_with("gfx") && (args.mcpu.is_empty() || args.mcpu.contains(&cpu)) {
            let case =
                Case { ir: std::fs::read_to_string(&path)?, path, cpu, features: &args.mattr };
            let complaints = case.complaints().unwrap_or_else(|error| vec![error.to_string()]);
            complaints
                .iter()
                .for_each(|complaint| println!("{}: {complaint}", case.path.display()));
            (total, failed) = (total + 1, failed + usize::from(!complaints.is_empty()));
        }
    }
    println!("{} agree, {failed} differ", total - failed);
    if failed > 0 || total == 0 { Err("not every file agrees with LLVM".into()) } else { Ok(()) }
}

fn find_ir(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in
        std::fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?
    {
        match entry?.path() {
            path if path.is_dir() => find_ir(&path, paths)?,
            path if path.extension().is_some_and(|extension| extension == "ll") => paths.push(path),
            _ => {}
        }
    }
    Ok(())
}

impl Case<'_> {
    fn complaints(&self) -> Result<Vec<String>> {
        let (ours, theirs) = (self.ours(FileType::Relocatable)?, self.llvm()?);
        let object = CodeObject::read(&ours)?;
        let listed = CodeObject::read(&self.tool(
            "llvm-mc-22",
            &["-filetype=obj"],
            &self.ours(FileType::Assembly)?,
        )?)?;
        let mut complaints = fields::differences(&object, &CodeObject::read(&theirs)?)?;
        complaints.extend(listing_differences(&object, &listed)?);
        if !self.has_launch_file()? {
            complaints.extend(buffers::differences(
                &self.ir,
                &self.ours(FileType::Loadable)?,
                &theirs,
            )?);
        }
        Ok(complaints)
    }

    fn has_launch_file(&self) -> Result<bool> {
        let mut neighbours =
            std::fs::read_dir(self.path.parent().unwrap_or(Path::new(".")))?.flatten();
        Ok(neighbours
            .any(|entry| entry.path().extension().is_some_and(|extension| extension == "json")))
    }

    fn ours(&self, file_type: FileType) -> Result<Vec<u8>> {
        let options = Options::new().mcpu(&self.cpu).mattr(self.features).file_type(file_type);
        let name = self.path.display().to_string();
        Ok(wavesmith::compile_sources(&[Source::new(&name, self.ir.as_bytes())], &options)?
            .into_bytes())
    }

    /// IR with no triple comes raw from its front end, which has LLVM optimise it first.
    fn llvm(&self) -> Result<Vec<u8>> {
        if self.ir.contains("target triple") {
            return self.tool("llc-22", &["-O3", "-filetype=obj"], self.ir.as_bytes());
        }
        let optimised = self.tool(
            "opt-22",
            &["-disable-verify", "-data-layout=e", "-passes=default<O2>"],
            self.ir.as_bytes(),
        )?;
        self.tool("llc-22", &["-O2", "-filetype=obj"], &optimised)
    }

    fn tool(&self, name: &str, flags: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let triple = if name == "llvm-mc-22" { "-triple" } else { "-mtriple" };
        let mut command = Command::new(name);
        command
            .args([triple, TRIPLE, "-mcpu", &self.cpu, "-o", "-"])
            .arg(format!("-mattr={}", self.features))
            .args(flags);
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| format!("{name}: {error}"))?;
        // These tools read all of their input before they write anything.
        child.stdin.take().ok_or("no pipe")?.write_all(input)?;
        let output = child.wait_with_output()?;
        let said =
            String::from_utf8_lossy(&output.stderr).lines().take(2).collect::<Vec<_>>().join(" ");
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("{name}: {said}").into())
        }
    }
}

/// How LLVM's assembly of our listing differs from our own object.
fn listing_differences(ours: &CodeObject, listed: &CodeObject) -> Result<Vec<String>> {
    let code = |object: &CodeObject| -> Vec<u8> {
        object
            .sections
            .iter()
            .filter(|section| section.kind == SectionKind::Text)
            .flat_map(|section| section.bytes.clone())
            .collect()
    };
    let (our_code, listed_code) = (code(ours), code(listed));
    let mut complaints = Vec::new();
    if our_code != listed_code {
        let at = our_code.iter().zip(&listed_code).take_while(|(a, b)| a == b).count();
        complaints.push(format!(
            "the listing assembles to other code, from byte {at:#x} of {:#x}",
            our_code.len()
        ));
    }
    let descriptors = |object: &CodeObject| {
        Ok::<_, wavesmith_object::Error>(
            object
                .kernels()?
                .iter()
                .map(|k| (k.name.to_owned(), k.descriptor))
                .collect::<std::collections::BTreeMap<_, _>>(),
        )
    };
    if descriptors(ours)? != descriptors(listed)? {
        complaints.push("the listing assembles to other descriptors".into());
    }
    if ours.metadata != listed.metadata {
        complaints.push("the listing assembles to other metadata".into());
    }
    Ok(complaints)
}
