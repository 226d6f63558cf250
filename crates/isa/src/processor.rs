//! The table of processors.

use crate::feature::feature_bits;

/// The major version of the instruction set, which decides the layout of the encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6 = 6,
    Gfx7,
    Gfx8,
    /// Vega, and CDNA 1 to 4.
    Gfx9,
    Gfx10,
    Gfx11,
    /// RDNA4, and gfx1250.
    Gfx12,
}

/// Processors that share their hazards and nearly all of their instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Gfx6,
    Gfx7,
    Gfx8,
    /// gfx900 to gfx906, gfx909 and gfx90c.
    Gfx9,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    /// gfx1010 to gfx1013.
    Gfx101,
    /// gfx1030 to gfx1036.
    Gfx103,
    /// gfx1100 to gfx1103.
    Gfx110,
    /// gfx1150 to gfx1153.
    Gfx115,
    /// gfx1200 and gfx1201.
    Gfx120,
    /// gfx1250 and gfx1251.
    Gfx125,
}

impl Family {
    pub const fn generation(self) -> Generation {
        use Family::*;
        match self {
            Gfx6 => Generation::Gfx6,
            Gfx7 => Generation::Gfx7,
            Gfx8 => Generation::Gfx8,
            Gfx9 | Gfx908 | Gfx90a | Gfx942 | Gfx950 => Generation::Gfx9,
            Gfx101 | Gfx103 => Generation::Gfx10,
            Gfx110 | Gfx115 => Generation::Gfx11,
            Gfx120 | Gfx125 => Generation::Gfx12,
        }
    }

    /// This family's bit in a set of families, such as [`Processor::families`].
    pub const fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// One value of `--mcpu`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub elf_machine: u8,
    /// For a generic target, the oldest family that it covers.
    pub family: Family,
    pub generation: Generation,
    pub(crate) features: u128,
    /// Which opcode table applies: a line number, from 0, of `tables/sets.txt`.
    pub(crate) set: u8,
}

impl Processor {
    pub fn by_name(name: &str) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// The [`Family::bit`] of every family that this processor's code may run on.
    pub fn families(&self) -> u16 {
        match self.family {
            Family::Gfx942 if self.is_generic() => Family::Gfx942.bit() | Family::Gfx950.bit(),
            Family::Gfx110 if self.is_generic() => Family::Gfx110.bit() | Family::Gfx115.bit(),
            family => family.bit(),
        }
    }
}

const fn row(name: &'static str, elf_machine: u8, family: Family, set: u8) -> Processor {
    let generation = family.generation();
    let mut processor = Processor { name, elf_machine, family, generation, features: 0, set };
    processor.features = feature_bits(&processor);
    processor
}

/// Every GCN, CDNA and RDNA processor.
pub static PROCESSORS: [Processor; 53] = [
    row("gfx600", 0x20, Family::Gfx6, 0),
    row("gfx601", 0x21, Family::Gfx6, 0),
    row("gfx602", 0x3a, Family::Gfx6, 0),
    row("gfx700", 0x22, Family::Gfx7, 1),
    row("gfx701", 0x23, Family::Gfx7, 1),
    row("gfx702", 0x24, Family::Gfx7, 1),
    row("gfx703", 0x25, Family::Gfx7, 1),
    row("gfx704", 0x26, Family::Gfx7, 1),
    row("gfx705", 0x3b, Family::Gfx7, 1),
    row("gfx801", 0x28, Family::Gfx8, 2),
    row("gfx802", 0x29, Family::Gfx8, 2),
    row("gfx803", 0x2a, Family::Gfx8, 2),
    row("gfx805", 0x3c, Family::Gfx8, 2),
    row("gfx810", 0x2b, Family::Gfx8, 3),
    row("gfx900", 0x2c, Family::Gfx9, 4),
    row("gfx902", 0x2d, Family::Gfx9, 4),
    row("gfx904", 0x2e, Family::Gfx9, 5),
    row("gfx906", 0x2f, Family::Gfx9, 6),
    row("gfx909", 0x31, Family::Gfx9, 4),
    row("gfx90c", 0x32, Family::Gfx9, 4),
    row("gfx9-generic", 0x51, Family::Gfx9, 7),
    row("gfx908", 0x30, Family::Gfx908, 8),
    row("gfx90a", 0x3f, Family::Gfx90a, 9),
    row("gfx942", 0x4c, Family::Gfx942, 10),
    row("gfx9-4-generic", 0x5f, Family::Gfx942, 11),
    row("gfx950", 0x4f, Family::Gfx950, 12),
    row("gfx1010", 0x33, Family::Gfx101, 13),
    row("gfx1011", 0x34, Family::Gfx101, 14),
    row("gfx1012", 0x35, Family::Gfx101, 14),
    row("gfx1013", 0x42, Family::Gfx101, 15),
    row("gfx10-1-generic", 0x52, Family::Gfx101, 13),
    row("gfx1030", 0x36, Family::Gfx103, 16),
    row("gfx1031", 0x37, Family::Gfx103, 16),
    row("gfx1032", 0x38, Family::Gfx103, 16),
    row("gfx1033", 0x39, Family::Gfx103, 16),
    row("gfx1034", 0x3e, Family::Gfx103, 16),
    row("gfx1035", 0x3d, Family::Gfx103, 16),
    row("gfx1036", 0x45, Family::Gfx103, 16),
    row("gfx10-3-generic", 0x53, Family::Gfx103, 16),
    row("gfx1100", 0x41, Family::Gfx110, 17),
    row("gfx1101", 0x46, Family::Gfx110, 17),
    row("gfx1102", 0x47, Family::Gfx110, 17),
    row("gfx1103", 0x44, Family::Gfx110, 17),
    row("gfx11-generic", 0x54, Family::Gfx110, 17),
    row("gfx1150", 0x43, Family::Gfx115, 18),
    row("gfx1151", 0x4a, Family::Gfx115, 18),
    row("gfx1152", 0x55, Family::Gfx115, 18),
    row("gfx1153", 0x58, Family::Gfx115, 18),
    row("gfx1200", 0x48, Family::Gfx120, 19),
    row("gfx1201", 0x4e, Family::Gfx120, 19),
    row("gfx12-generic", 0x59, Family::Gfx120, 19),
    row("gfx1250", 0x49, Family::Gfx125, 20),
    row("gfx1251", 0x5a, Family::Gfx125, 20),
];
