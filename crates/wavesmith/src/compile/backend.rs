//! Chooses the back end for a processor, and runs it.

use wavesmith_ir::{Module, Trace};
use wavesmith_isa::Target;
use wavesmith_llvm::{LinkOptions, NamedTarget};
use wavesmith_object::FileKind;
use wavesmith_opt::Remark;
use wavesmith_r600::Processor;

use crate::{Effort, Error, FileType, Optimization, Options, Result, Scheduler};

pub enum Backend {
    Gcn(Target),
    R600(&'static Processor),
}

impl Backend {
    /// Whether a processor is of the VLIW family.
    pub fn is_r600(processor: &str) -> bool {
        Processor::by_name(processor).is_some()
    }

    /// The options win over what the module says of its processor and its modes.
    pub fn choose(options: &Options, named: &NamedTarget, is_r600: bool) -> Result<Self> {
        let Some(mcpu) = options.mcpu.as_deref().or(named.processor.as_deref()) else {
            return Err(Error::new("the input names no processor: choose one with --mcpu"));
        };
        if options.code_object_version.is_some_and(|version| !(4..=6).contains(&version)) {
            return Err(Error::new("the code object versions are 4, 5 and 6"));
        }
        if let Some(processor) = Processor::by_name(mcpu) {
            return match (is_r600, options.mattr.is_empty()) {
                (true, true) => Ok(Self::R600(processor)),
                (true, false) => Err(Error::new(format!("{mcpu} has no features to choose"))),
                _ => Err(Error::new(format!("the module is not for R600, the family of {mcpu}"))),
            };
        }
        if options.scheduler == Scheduler::Source {
            return Err(Error::new("--scheduler=source is for the R600 family only"));
        }
        let mut target = Target::parse(mcpu, "").map_err(Error::new)?;
        if is_r600 {
            return Err(Error::new(format!(
                "the module is for R600, and {mcpu} is not of that family"
            )));
        }
        for &(mode, is_on) in named.modes.iter().filter(|(mode, _)| !mcpu.contains(mode)) {
            // The IR may have been built round its wave size, so that holds on another processor
            // too. The other modes mean nothing to a processor that lacks them.
            let outcome = target.set_feature(mode, is_on);
            if mode.starts_with("wavefrontsize") {
                outcome.map_err(Error::new)?;
            }
        }
        Ok(Self::Gcn(target.with_features(&options.mattr).map_err(Error::new)?))
    }

    /// What ROCm's device libraries are told about the processor.
    pub fn link_options(&self) -> LinkOptions {
        match self {
            Self::Gcn(target) => LinkOptions {
                isa_version: isa_version(target.name()).unwrap_or(0),
                wave64: target.is_wave64(),
                ..LinkOptions::default()
            },
            Self::R600(_) => LinkOptions::default(),
        }
    }

    pub fn generate(
        &self,
        module: Module,
        options: &Options,
        trace: &Trace,
        remarks: &mut Vec<Remark>,
    ) -> Result<Vec<u8>, wavesmith_ir::Error> {
        match self {
            Self::R600(processor) => {
                let source_order = options.scheduler == Scheduler::Source;
                let choices = wavesmith_r600::Options { source_order, verify: options.verify };
                let object = wavesmith_r600::compile(module, processor, choices, trace)?;
                Ok(match options.file_type {
                    FileType::Assembly => object.to_string().into_bytes(),
                    _ => object.to_elf(),
                })
            }
            Self::Gcn(target) => {
                let output = wavesmith_gcn::compile(module, *target, &gcn_options(options), trace)?;
                let object = output.object;
                *remarks = output.remarks;
                let mut watch = trace.stopwatch();
                let bytes = match options.file_type {
                    FileType::Loadable => object.write(FileKind::Loadable),
                    FileType::Relocatable => object.write(FileKind::Relocatable),
                    FileType::Assembly => Ok(wavesmith_asm::listing(&object).into_bytes()),
                };
                let bytes = bytes.map_err(|error| wavesmith_ir::Error::new(0, error.to_string()));
                watch.after("write", &"");
                bytes
            }
        }
    }
}

fn gcn_options(options: &Options) -> wavesmith_gcn::Options {
    let keeps = |optimization| !options.disabled.contains(&optimization);
    wavesmith_gcn::Options {
        jobs: options.jobs,
        verify: options.verify,
        remarks: options.remarks,
        max_effort: options.effort == Effort::Max,
        scalar_loads: keeps(Optimization::ScalarLoads),
        schedule: keeps(Optimization::Scheduling),
        cluster: keeps(Optimization::Clustering),
        keep_clauses: keeps(Optimization::ClauseKeeping),
    }
}

/// Thousands, hundreds and units from the three parts of a name: gfx90a is 9010, and
/// gfx10-3-generic is 10300.
fn isa_version(name: &str) -> Option<u32> {
    let digits = name.strip_prefix("gfx")?;
    let (major, minor, stepping) = match digits.strip_suffix("-generic") {
        Some(generic) => {
            generic.split_once('-').map_or((generic, "0", "0"), |it| (it.0, it.1, "0"))
        }
        None => {
            let (major, rest) = digits.split_at(digits.len().checked_sub(2)?);
            (major, &rest[..1], &rest[1..])
        }
    };
    let (major, minor) = (major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?);
    Some(major * 1000 + minor * 100 + u32::from_str_radix(stepping, 16).ok()?)
}
