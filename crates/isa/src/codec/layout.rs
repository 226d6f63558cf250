//! Where each generation keeps the fields of its vector memory and LDS instructions.

use crate::{Encoding, Family, Flags, Generation, Target};

/// The lowest bit and the width of a field. A field of no width is absent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Field(pub u8, pub u8);

impl Field {
    pub fn exists(self) -> bool {
        self.1 != 0
    }

    #[inline]
    pub fn get(self, bits: u128) -> u32 {
        (bits >> self.0) as u32 & ((1 << self.1) - 1)
    }

    /// `value`, cut to the field's width and moved into place.
    #[inline]
    pub fn place(self, value: u32) -> u128 {
        u128::from(value & ((1 << self.1) - 1)) << self.0
    }
}

pub(super) struct Layout {
    pub prefix: u32,
    pub dwords: u8,
    pub opcode: Field,
    /// The opcode's top bit, where it is apart from the rest.
    pub opcode_top: Field,
    pub address: Field,
    pub data: Field,
    pub data1: Field,
    pub dst: Field,
    /// A scalar address or a descriptor. A 5-bit field counts in fours.
    pub base: Field,
    pub soffset: Field,
    pub sampler: Field,
    pub offset: Field,
    pub th: Field,
    pub scope: Field,
    pub format: Field,
    pub dmask: Field,
    pub dim: Field,
    /// The data is in AGPRs.
    pub agprs: Field,
    /// A scratch access has a vector address.
    pub has_address: Field,
    /// How many dwords of image addresses follow.
    pub more_addresses: Field,
    pub flags: &'static [(Flags, u32)],
}

const NO: Field = Field(0, 0);
#[rustfmt::skip]
const EMPTY: Layout = Layout {
    prefix: 0, dwords: 2, opcode: NO, opcode_top: NO, address: Field(32, 8), data: Field(40, 8), data1: NO,
    dst: Field(40, 8), base: NO, soffset: NO, sampler: NO, offset: NO, th: NO, scope: NO, format: NO, dmask: NO,
    dim: NO, agprs: NO, has_address: NO, more_addresses: NO, flags: &[],
};

const GLC: Flags = Flags::GLC;
const SLC: Flags = Flags::SLC;
const DLC: Flags = Flags::DLC;
const SCC: Flags = Flags::SCC;
const LDS: Flags = Flags::LDS;
const TFE: Flags = Flags::TFE;
const LWE: Flags = Flags::LWE;
const NV: Flags = Flags::NV;
const OFFEN: Flags = Flags::OFFEN;
const IDXEN: Flags = Flags::IDXEN;
const UNORM: Flags = Flags::UNORM;
const R128: Flags = Flags::R128;
const A16: Flags = Flags::A16;
const D16: Flags = Flags::D16;
const DA: Flags = Flags::DA;

#[rustfmt::skip]
const DS: Layout = Layout {
    prefix: 0xd800_0000, opcode: Field(18, 8), data1: Field(48, 8), dst: Field(56, 8),
    offset: Field(0, 16), flags: &[(Flags::GDS, 17)], ..EMPTY
};
const DS_8: Layout = Layout { opcode: Field(17, 8), flags: &[(Flags::GDS, 16)], ..DS };
const DS_90A: Layout = Layout { agprs: Field(25, 1), ..DS_8 };
const DS_12: Layout = Layout { flags: &[], ..DS };

#[rustfmt::skip]
const BUFFER: Layout = Layout {
    prefix: 0xe000_0000, opcode: Field(18, 7), base: Field(48, 5), soffset: Field(56, 8),
    offset: Field(0, 12), ..EMPTY
};
#[rustfmt::skip]
const MUBUF_6: Layout = Layout {
    flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (Flags::ADDR64, 15), (LDS, 16), (SLC, 54),
    (TFE, 55)], ..BUFFER
};
#[rustfmt::skip]
const MUBUF_8: Layout = Layout {
    flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (LDS, 16), (SLC, 17), (TFE, 55)], ..BUFFER
};
#[rustfmt::skip]
const MUBUF_90A: Layout = Layout {
    agprs: Field(55, 1), flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (SCC, 15), (LDS, 16),
    (SLC, 17)], ..BUFFER
};
#[rustfmt::skip]
const MUBUF_10: Layout = Layout {
    opcode: Field(18, 8), flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (DLC, 15), (LDS, 16),
    (SLC, 54), (TFE, 55)], ..BUFFER
};
#[rustfmt::skip]
const MUBUF_11: Layout = Layout {
    flags: &[(SLC, 12), (DLC, 13), (GLC, 14), (TFE, 53), (OFFEN, 54), (IDXEN, 55)], ..MUBUF_10
};

#[rustfmt::skip]
const TYPED: Layout = Layout {
    prefix: 0xe800_0000, opcode: Field(15, 4), format: Field(19, 7), ..BUFFER
};
#[rustfmt::skip]
const MTBUF_6: Layout = Layout {
    opcode: Field(16, 3), flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (Flags::ADDR64, 15),
    (SLC, 54)], ..TYPED
};
#[rustfmt::skip]
const MTBUF_8: Layout = Layout {
    flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (SLC, 54)], ..TYPED
};
#[rustfmt::skip]
const MTBUF_90A: Layout = Layout {
    agprs: Field(55, 1), flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (SCC, 53), (SLC, 54)],
    ..TYPED
};
#[rustfmt::skip]
const MTBUF_10: Layout = Layout {
    opcode: Field(16, 3), opcode_top: Field(53, 1), flags: &[(OFFEN, 12), (IDXEN, 13), (GLC, 14),
    (DLC, 15), (SLC, 54)], ..TYPED
};
const MTBUF_11: Layout = Layout { flags: MUBUF_11.flags, ..TYPED };

#[rustfmt::skip]
const WIDE: Layout = Layout {
    dwords: 3, opcode: Field(14, 8), address: Field(64, 8), data: Field(32, 8), dst: Field(32, 8),
    scope: Field(50, 2), th: Field(52, 3), ..EMPTY
};
#[rustfmt::skip]
const MUBUF_12: Layout = Layout {
    prefix: 0xc400_0000, opcode: Field(14, 7), base: Field(41, 7), soffset: Field(0, 7),
    offset: Field(72, 24), format: Field(55, 7), flags: &[(NV, 7), (TFE, 22), (OFFEN, 62),
    (IDXEN, 63)], ..WIDE
};
const MTBUF_12: Layout = Layout { prefix: 0xc420_0000, ..MUBUF_12 };

#[rustfmt::skip]
const FLAT_7: Layout = Layout {
    prefix: 0xdc00_0000, opcode: Field(18, 7), dst: Field(56, 8), flags: &[(GLC, 16), (SLC, 17)],
    ..EMPTY
};
#[rustfmt::skip]
const FLAT_9: Layout = Layout {
    base: Field(48, 7), offset: Field(0, 13), flags: &[(LDS, 13), (GLC, 16), (SLC, 17)], ..FLAT_7
};
#[rustfmt::skip]
const FLAT_90A: Layout = Layout {
    agprs: Field(55, 1), flags: &[(LDS, 13), (GLC, 16), (SLC, 17), (SCC, 25)], ..FLAT_9
};
#[rustfmt::skip]
const FLAT_942: Layout = Layout {
    has_address: Field(13, 1), flags: &[(GLC, 16), (SLC, 17), (SCC, 25)], ..FLAT_90A
};
#[rustfmt::skip]
const FLAT_10: Layout = Layout {
    offset: Field(0, 12), flags: &[(DLC, 12), (LDS, 13), (GLC, 16), (SLC, 17)], ..FLAT_9
};
#[rustfmt::skip]
const FLAT_11: Layout = Layout {
    has_address: Field(55, 1), flags: &[(DLC, 13), (GLC, 14), (SLC, 15)], ..FLAT_9
};
#[rustfmt::skip]
const FLAT_12: Layout = Layout {
    prefix: 0xec00_0000, data: Field(55, 8), base: Field(0, 7), offset: Field(72, 24),
    has_address: Field(49, 1), flags: &[(NV, 7), (Flags::SCALE_OFFSET, 48)], ..WIDE
};

#[rustfmt::skip]
const IMAGE_6: Layout = Layout {
    prefix: 0xf000_0000, opcode: Field(18, 7), opcode_top: Field(0, 1), base: Field(48, 5),
    sampler: Field(53, 5), dmask: Field(8, 4), flags: &[(UNORM, 12), (GLC, 13), (DA, 14),
    (R128, 15), (TFE, 16), (LWE, 17), (SLC, 25), (D16, 63)], ..EMPTY
};
#[rustfmt::skip]
const IMAGE_9: Layout = Layout {
    flags: &[(UNORM, 12), (GLC, 13), (DA, 14), (A16, 15), (TFE, 16), (LWE, 17), (SLC, 25),
    (D16, 63)], ..IMAGE_6
};
#[rustfmt::skip]
const IMAGE_90A: Layout = Layout {
    agprs: Field(16, 1), flags: &[(SCC, 7), (UNORM, 12), (GLC, 13), (DA, 14), (A16, 15),
    (LWE, 17), (SLC, 25), (D16, 63)], ..IMAGE_6
};
#[rustfmt::skip]
const IMAGE_10: Layout = Layout {
    more_addresses: Field(1, 2), dim: Field(3, 3), flags: &[(DLC, 7), (UNORM, 12), (GLC, 13),
    (R128, 15), (TFE, 16), (LWE, 17), (SLC, 25), (A16, 62), (D16, 63)], ..IMAGE_6
};
#[rustfmt::skip]
const IMAGE_11: Layout = Layout {
    opcode: Field(18, 8), opcode_top: NO, more_addresses: Field(0, 1), dim: Field(2, 3),
    sampler: Field(58, 5), flags: &[(UNORM, 7), (SLC, 12), (DLC, 13), (GLC, 14), (R128, 15),
    (A16, 16), (D16, 17), (TFE, 53), (LWE, 54)], ..IMAGE_6
};
#[rustfmt::skip]
const IMAGE_12: Layout = Layout {
    prefix: 0xd000_0000, base: Field(41, 7), dim: Field(0, 3), dmask: Field(22, 4),
    flags: &[(R128, 4), (D16, 5), (A16, 6), (NV, 7), (TFE, 55)], ..WIDE
};
#[rustfmt::skip]
const SAMPLE_12: Layout = Layout {
    prefix: 0xe400_0000, sampler: Field(55, 7), flags: &[(TFE, 3), (R128, 4), (D16, 5), (A16, 6),
    (NV, 7), (UNORM, 13), (LWE, 40)], ..IMAGE_12
};

/// gfx12's sampling operations have an encoding of their own. The tables add this to their opcodes.
pub(super) const SAMPLE_OPCODES: u32 = 256;

/// The layout of a vector memory or LDS encoding.
#[inline]
pub(super) fn layout(encoding: Encoding, opcode: u32, target: Target) -> &'static Layout {
    let [ds, untyped, typed, flat, image] = match target.family() {
        Family::Gfx6 | Family::Gfx7 => [&DS, &MUBUF_6, &MTBUF_6, &FLAT_7, &IMAGE_6],
        Family::Gfx8 => [&DS_8, &MUBUF_8, &MTBUF_8, &FLAT_7, &IMAGE_6],
        Family::Gfx9 | Family::Gfx908 => [&DS_8, &MUBUF_8, &MTBUF_8, &FLAT_9, &IMAGE_9],
        Family::Gfx90a => [&DS_90A, &MUBUF_90A, &MTBUF_90A, &FLAT_90A, &IMAGE_90A],
        Family::Gfx942 | Family::Gfx950 => [&DS_90A, &MUBUF_90A, &MTBUF_90A, &FLAT_942, &IMAGE_90A],
        Family::Gfx101 | Family::Gfx103 => [&DS, &MUBUF_10, &MTBUF_10, &FLAT_10, &IMAGE_10],
        Family::Gfx110 | Family::Gfx115 => [&DS, &MUBUF_11, &MTBUF_11, &FLAT_11, &IMAGE_11],
        Family::Gfx120 | Family::Gfx125 => [&DS_12, &MUBUF_12, &MTBUF_12, &FLAT_12, &IMAGE_12],
    };
    match encoding {
        Encoding::Ds => ds,
        Encoding::Mubuf => untyped,
        Encoding::Mtbuf => typed,
        Encoding::Image if opcode >= SAMPLE_OPCODES => &SAMPLE_12,
        Encoding::Image => image,
        _ => flat,
    }
}

/// The field that tells flat, scratch and global instructions apart.
pub(super) fn segment(target: Target) -> Field {
    match target.generation() {
        Generation::Gfx9 | Generation::Gfx10 => Field(14, 2),
        Generation::Gfx11 => Field(16, 2),
        Generation::Gfx12 => Field(24, 2),
        _ => NO,
    }
}
