//! A processor with the options that change its code.

use std::fmt;

use crate::{Family, Feature, Generation, PROCESSORS, Processor, Reg};

/// The state of XNACK or SRAM ECC that code is built for. The values are those of `e_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported,
    /// The code must work either way.
    Any,
    Off,
    On,
}

impl Setting {
    pub fn may_be_on(self) -> bool {
        matches!(self, Setting::Any | Setting::On)
    }

    fn explicit(on: bool) -> Setting {
        if on { Setting::On } else { Setting::Off }
    }

    fn from_bits(bits: u32) -> Setting {
        [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][bits as usize & 3]
    }
}

/// A processor and its options. Displays as a target id, such as `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: &'static Processor,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u8,
    pub xnack: Setting,
    pub sramecc: Setting,
    /// A workgroup stays on one compute unit. Always so without [`Feature::WgpMode`].
    pub cumode: bool,
    /// A workgroup's waves may run on different compute units (gfx90a to gfx950).
    pub tgsplit: bool,
    /// Assembly text names 16-bit halves, as `v1.l` and `v1.h`. Changes printing only.
    pub real_true16: bool,
}

/// Why a processor name, a feature list or `e_flags` was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetError(String);

impl fmt::Display for TargetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TargetError {}

impl Target {
    /// The defaults: wave32 where it exists, XNACK and SRAM ECC "any".
    pub fn new(processor: &'static Processor) -> Target {
        let has = |feature: Feature| processor.features >> feature as u32 & 1 != 0;
        let setting = |feature| if has(feature) { Setting::Any } else { Setting::Unsupported };
        Target {
            processor,
            wave_size: if has(Feature::Wave32) { 32 } else { 64 },
            xnack: setting(Feature::Xnack),
            sramecc: setting(Feature::Sramecc),
            cumode: !has(Feature::WgpMode),
            tgsplit: false,
            real_true16: processor.generation == Generation::Gfx11,
        }
    }

    /// Reads `--mcpu` (`gfx90a`, or a target id such as `gfx90a:xnack+`) and `--mattr` (`+a,-b`, or empty).
    pub fn parse(mcpu: &str, mattr: &str) -> Result<Target, TargetError> {
        let mut parts = mcpu.split(':');
        let name = parts.next().unwrap_or_default();
        let mut target =
            Target::new(Processor::by_name(name).ok_or_else(|| unknown_processor(name))?);
        for part in parts {
            let (feature, on) = match part {
                "xnack+" | "xnack-" | "sramecc+" | "sramecc-" => {
                    (&part[..part.len() - 1], part.ends_with('+'))
                }
                _ => {
                    return Err(TargetError(format!(
                        "`{part}` in `{mcpu}` is not one of xnack+, xnack-, sramecc+ and sramecc-"
                    )));
                }
            };
            target.set_feature(feature, on)?;
        }
        target.with_features(mattr)
    }

    /// Applies a list such as `+wavefrontsize64,-xnack`. A feature that is not known is an error.
    pub fn with_features(mut self, mattr: &str) -> Result<Target, TargetError> {
        for item in mattr.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let name = item.strip_prefix(['+', '-']).unwrap_or(item);
            if !self.set_feature(name, !item.starts_with('-'))? {
                return Err(TargetError(format!(
                    "unknown feature `{name}`; the features are wavefrontsize32, wavefrontsize64, \
                     xnack, sramecc, cumode, tgsplit and real-true16"
                )));
            }
        }
        Ok(self)
    }

    /// Turns one of LLVM's features on or off. Returns false, changing nothing, for a name that is
    /// not an option, as most in a function's `"target-features"` are not.
    pub fn set_feature(&mut self, name: &str, on: bool) -> Result<bool, TargetError> {
        let needs = match name {
            "wavefrontsize32" => Feature::Wave32,
            "wavefrontsize64" => Feature::Wave64,
            "xnack" => Feature::Xnack,
            "sramecc" => Feature::Sramecc,
            "tgsplit" => Feature::UnifiedAgprs,
            "real-true16" => Feature::True16,
            "cumode" => {
                self.cumode = on || !self.has(Feature::WgpMode);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        if !self.has(needs) {
            let refusal = || TargetError(format!("{} does not have `{name}`", self.name()));
            return if on { Err(refusal()) } else { Ok(true) };
        }
        match needs {
            Feature::Wave32 if on => self.wave_size = 32,
            Feature::Wave64 if on => self.wave_size = 64,
            Feature::Xnack => self.xnack = Setting::explicit(on),
            Feature::Sramecc => self.sramecc = Setting::explicit(on),
            Feature::UnifiedAgprs => self.tgsplit = on,
            Feature::True16 => self.real_true16 = on,
            _ => {}
        }
        Ok(true)
    }

    /// The `e_flags` of a code object of version 4 or later.
    pub fn elf_flags(self) -> u32 {
        u32::from(self.processor.elf_machine)
            | (self.xnack as u32) << 8
            | (self.sramecc as u32) << 10
            | u32::from(self.processor.is_generic()) << 24
    }

    /// The inverse of [`Target::elf_flags`]. The flags do not hold the wave size: descriptors do.
    pub fn from_elf_flags(flags: u32) -> Result<Target, TargetError> {
        // gfx940 and gfx941 were early steppings of gfx942.
        let machine = if matches!(flags as u8, 0x40 | 0x4b) { 0x4c } else { flags as u8 };
        let processor = PROCESSORS.iter().find(|processor| processor.elf_machine == machine);
        let unknown =
            || TargetError(format!("unknown processor number {machine:#x} in the ELF header"));
        let mut target = Target::new(processor.ok_or_else(unknown)?);
        for (setting, bits) in [(&mut target.xnack, flags >> 8), (&mut target.sramecc, flags >> 10)]
        {
            if *setting != Setting::Unsupported && bits & 3 != 0 {
                *setting = Setting::from_bits(bits);
            }
        }
        Ok(target)
    }

    pub fn name(self) -> &'static str {
        self.processor.name
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    #[inline]
    pub fn family(self) -> Family {
        self.processor.family
    }

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.processor.features >> feature as u32 & 1 != 0
    }

    #[inline]
    pub fn is_wave64(self) -> bool {
        self.wave_size == 64
    }

    /// SGPRs in a lane mask: 1 or 2.
    #[inline]
    pub fn mask_dwords(self) -> u8 {
        self.wave_size / 32
    }

    /// `vcc_lo` in wave32, `vcc` in wave64.
    #[inline]
    pub fn vcc(self) -> Reg {
        Reg::VCC_LO.with_count(self.mask_dwords())
    }

    /// `exec_lo` in wave32, `exec` in wave64.
    #[inline]
    pub fn exec(self) -> Reg {
        Reg::EXEC_LO.with_count(self.mask_dwords())
    }
}

fn unknown_processor(name: &str) -> TargetError {
    let known: Vec<&str> = PROCESSORS.iter().map(|processor| processor.name).collect();
    TargetError(format!("unknown processor `{name}`; the processors are {}", known.join(", ")))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::On => write!(f, ":{name}+")?,
                Setting::Off => write!(f, ":{name}-")?,
                Setting::Any | Setting::Unsupported => {}
            }
        }
        Ok(())
    }
}
