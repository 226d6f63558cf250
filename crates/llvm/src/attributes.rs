//! What the attributes of functions and parameters mean.

use smallvec::SmallVec;
use wavesmith_ir::{AddressSpace, Attributes, Extension, HiddenInputs, Param, Type};

use crate::Result;
use crate::types::{Ty, Types};

pub const NO_ENQUEUE: &str = "a kernel that the device enqueues is not supported";

#[derive(Clone, Copy, Default)]
pub struct ParamAttributes {
    pub no_alias: bool,
    pub read_only: bool,
    pub write_only: bool,
    pub in_register: bool,
    pub extension: Extension,
    pub align: u32,
    pub by_value: Option<Ty>,
    pub by_ref: Option<Ty>,
}

impl ParamAttributes {
    /// Whether they change how an argument is passed.
    pub fn affect_passing(&self) -> bool {
        self.in_register || self.by_value.is_some() || self.extension != Extension::None
    }

    /// Takes in `"key"`. Keys that mean nothing to a back end are passed over.
    pub fn check_key(key: &str) -> Result<()> {
        ensure!(key != "amdgpu-hidden-argument", "a preloaded hidden argument is not supported");
        Ok(())
    }

    pub fn param(&self, ty: Type, types: &mut Types<'_>) -> Result<Param> {
        let mut param = Param {
            no_alias: self.no_alias,
            read_only: self.read_only,
            write_only: self.write_only,
            in_register: self.in_register,
            extension: self.extension,
            align: self.align,
            ..Param::new(ty)
        };
        if let Some(pointee) = self.by_value.or(self.by_ref) {
            ensure!(ty.is_ptr() && !ty.is_vector(), "byval and byref need a pointer, not {ty}");
            let is_private = ty.address_space() == Some(AddressSpace::PRIVATE);
            ensure!(
                is_private || self.by_value.is_none(),
                "byval needs a private pointer, not {ty}"
            );
            let layout = types.layout(pointee)?;
            ensure!(layout.size < 1 << 24, "a parameter of {} bytes is too large", layout.size);
            let size = Some(layout.size as u32);
            (param.by_value, param.by_ref) =
                if self.by_value.is_some() { (size, None) } else { (None, size) };
            if param.align == 0 {
                param.align = layout.align;
            }
        }
        Ok(param)
    }
}

/// The attributes of a function while they are gathered, since some override others.
#[derive(Clone, Default)]
pub struct FunctionAttributes {
    pub known: Attributes,
    pub optimize_none: bool,
    pub denormals: DenormalMode,
    pub f32_denormals: Option<DenormalMode>,
    pub target: NamedTarget,
}

/// What a module says of the processor that it is for.
#[derive(Clone, Default)]
pub struct NamedTarget {
    pub processor: Option<String>,
    /// Those of the `target-features` that choose a mode, each with whether it is on.
    pub modes: SmallVec<[(&'static str, bool); 2]>,
}

const MODES: [&str; 6] =
    ["wavefrontsize32", "wavefrontsize64", "cumode", "tgsplit", "xnack", "sramecc"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum DenormalMode {
    #[default]
    Keep,
    Flush,
    Dynamic,
}

impl DenormalMode {
    /// Reads the treatment of results and then of inputs, in the old spelling or the new.
    /// Flushing a result is allowed but never required, so the inputs decide.
    pub fn parse(mode: &str) -> Result<Self> {
        let (results, inputs) = mode.split_once([',', '|']).unwrap_or((mode, mode));
        let [results, inputs] = [results, inputs].map(|part| match part.trim() {
            "preserve-sign" | "positive-zero" | "preservesign" | "positivezero" => Self::Flush,
            "dynamic" => Self::Dynamic,
            _ => Self::Keep,
        });
        ensure!(
            inputs != Self::Flush || results != Self::Keep,
            "the denormal mode `{mode}`, which flushes inputs but not results, is not supported"
        );
        Ok(inputs)
    }
}

impl FunctionAttributes {
    /// Takes in `"key"="value"`. Keys that mean nothing to a back end are passed over.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let known = &mut self.known;
        let mut unused = |input| known.unused_inputs.insert(input);
        match key {
            "amdgpu-no-implicitarg-ptr" => unused(HiddenInputs::IMPLICIT_ARGS),
            "amdgpu-no-hostcall-ptr" => unused(HiddenInputs::HOSTCALL),
            "amdgpu-no-multigrid-sync-arg" => unused(HiddenInputs::MULTIGRID_SYNC),
            "amdgpu-no-heap-ptr" => unused(HiddenInputs::HEAP),
            "amdgpu-no-default-queue" => unused(HiddenInputs::DEFAULT_QUEUE),
            "amdgpu-no-completion-action" => unused(HiddenInputs::COMPLETION_ACTION),
            "amdgpu-no-queue-ptr" => unused(HiddenInputs::QUEUE),
            "amdgpu-flat-work-group-size" => {
                let [least, most] = numbers(key, value)?;
                let is_range = least <= most && (1..=1024).contains(&most);
                ensure!(is_range, "\"{key}\" must be a range within 1,1024, not \"{value}\"");
                known.flat_group_size = Some([least, most]);
            }
            "amdgpu-waves-per-eu" => known.waves_per_eu = numbers(key, value)?,
            "amdgpu-num-vgpr" => [known.max_vgprs] = numbers(key, value)?,
            "amdgpu-num-sgpr" => [known.max_sgprs] = numbers(key, value)?,
            "amdgpu-max-num-workgroups" => {
                known.max_groups =
                    numbers(key, value)?.map(|it| if it == u32::MAX { 0 } else { it });
            }
            "amdgpu-lds-size" => [known.reserved_lds, _] = numbers(key, value)?,
            "amdgpu-implicitarg-num-bytes" => {
                let [size] = numbers(key, value)?;
                ensure!(size <= 4096, "\"{key}\" must be at most 4096, not {size}");
                known.hidden_size = Some(size);
            }
            "amdgpu-ieee" => known.no_ieee_mode = value == "false",
            "amdgpu-dx10-clamp" => known.no_dx10_clamp = value == "false",
            "enqueued-block" | "runtime-handle" => bail!("{NO_ENQUEUE}"),
            "amdgpu-unsafe-fp-atomics" => known.unsafe_float_atomics = value == "true",
            "device-init" => known.startup_kind = Some("init"),
            "device-fini" => known.startup_kind = Some("fini"),
            "uniform-work-group-size" => known.uniform_group_size = value != "false",
            "denormal-fp-math" => self.denormals = DenormalMode::parse(value)?,
            "denormal-fp-math-f32" => self.f32_denormals = Some(DenormalMode::parse(value)?),
            "target-cpu" if !matches!(value, "" | "generic" | "generic-hsa") => {
                self.target.processor = Some(value.to_owned());
            }
            "target-features" => {
                for (sign, name) in value.split(',').filter_map(|it| it.split_at_checked(1)) {
                    let mode = MODES.into_iter().find(|&mode| mode == name);
                    self.target.modes.extend(mode.map(|mode| (mode, sign == "+")));
                    match (sign, name) {
                        ("+", "wavefrontsize32") => known.wave_size = Some(32),
                        ("+", "wavefrontsize64") => known.wave_size = Some(64),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self, return_extension: Extension) -> Attributes {
        let f32_denormals = self.f32_denormals.unwrap_or(self.denormals);
        Attributes {
            no_inline: self.known.no_inline && !self.optimize_none,
            flush_f32_denormals: f32_denormals == DenormalMode::Flush,
            flush_f16_f64_denormals: self.denormals == DenormalMode::Flush,
            inherits_denormal_mode: f32_denormals == DenormalMode::Dynamic,
            return_extension,
            ..self.known
        }
    }
}

/// Up to `N` numbers; a missing one is 0.
fn numbers<const N: usize>(key: &str, value: &str) -> Result<[u32; N]> {
    let mut numbers = [0; N];
    for (number, text) in numbers.iter_mut().zip(value.splitn(N, ',')) {
        let Ok(parsed) = text.trim().parse() else {
            bail!("\"{key}\" must hold numbers, not \"{value}\"")
        };
        *number = parsed;
    }
    Ok(numbers)
}
