//! Sets of processors, as rules name them.

use wavesmith_isa::{Family, Target};

bitflags::bitflags! {
    /// Families of processors, and the modes that some rules need besides.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(crate) struct Processors: u32 {
        const GFX6 = Family::Gfx6.bit() as u32;
        const GFX7 = Family::Gfx7.bit() as u32;
        const GFX8 = Family::Gfx8.bit() as u32;
        const GFX900 = Family::Gfx9.bit() as u32;
        const GFX908 = Family::Gfx908.bit() as u32;
        const GFX90A = Family::Gfx90a.bit() as u32;
        const GFX942 = Family::Gfx942.bit() as u32;
        const GFX950 = Family::Gfx950.bit() as u32;
        const GFX10_1 = Family::Gfx101.bit() as u32;
        const GFX10_3 = Family::Gfx103.bit() as u32;
        const GFX11_0 = Family::Gfx110.bit() as u32;
        const GFX11_5 = Family::Gfx115.bit() as u32;
        const GFX12_0 = Family::Gfx120.bit() as u32;
        const GFX12_5 = Family::Gfx125.bit() as u32;

        const XNACK = 1 << 16;
        const WAVE64 = 1 << 17;

        const CDNA3 = Self::GFX942.bits() | Self::GFX950.bits();
        const GFX9 = Self::GFX900.bits() | Self::GFX908.bits() | Self::GFX90A.bits()
            | Self::CDNA3.bits();
        const GCN = Self::GFX6.bits() | Self::GFX7.bits() | Self::GFX8.bits() | Self::GFX9.bits();
        const GFX10 = Self::GFX10_1.bits() | Self::GFX10_3.bits();
        const GFX11 = Self::GFX11_0.bits() | Self::GFX11_5.bits();
        const GFX12 = Self::GFX12_0.bits() | Self::GFX12_5.bits();
    }
}

/// The union of the named families, for use in constants.
macro_rules! on {
    ($($flag:ident)|+) => {
        $crate::processors::Processors::from_bits_retain(
            0 $(| $crate::processors::Processors::$flag.bits())+
        )
    };
}
pub(crate) use on;

impl Processors {
    /// Every family that the target's code may run on, and the target's modes.
    pub(crate) fn of(target: Target) -> Processors {
        let mut set = Processors::from_bits_retain(target.processor.families().into());
        set.set(Processors::XNACK, target.xnack.may_be_on());
        set.set(Processors::WAVE64, target.is_wave64());
        set
    }

    /// The shortest list of names for the set.
    pub(crate) fn names(self) -> String {
        let names = [
            (Self::GFX6, "gfx6"),
            (Self::GFX7, "gfx7"),
            (Self::GFX8, "gfx8"),
            (Self::GFX9, "gfx9"),
            (Self::GFX900, "gfx900-906"),
            (Self::GFX908, "gfx908"),
            (Self::GFX90A, "gfx90a"),
            (Self::GFX942, "gfx942"),
            (Self::GFX950, "gfx950"),
            (Self::GFX10, "gfx10"),
            (Self::GFX10_1, "gfx10.1"),
            (Self::GFX10_3, "gfx10.3"),
            (Self::GFX11, "gfx11"),
            (Self::GFX11_0, "gfx11.0"),
            (Self::GFX11_5, "gfx11.5"),
            (Self::GFX12, "gfx12"),
            (Self::GFX12_0, "gfx12.0"),
            (Self::GFX12_5, "gfx12.5"),
            (Self::XNACK, "with XNACK"),
            (Self::WAVE64, "in wave64"),
        ];
        if self == Self::GCN | Self::GFX10 | Self::GFX11 | Self::GFX12 {
            return "all".to_owned();
        }
        let (mut left, mut listed) = (self, Vec::new());
        for (group, name) in names {
            if left.contains(group) {
                left -= group;
                listed.push(name);
            }
        }
        listed.join(", ")
    }
}
