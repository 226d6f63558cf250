//! Registers, in one numbering for every generation.

use std::fmt;
use std::ops::Range;

/// Which 16 bits of a VGPR an operand names, as in `v1.l` and `v1.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Half {
    #[default]
    Full,
    Lo,
    Hi,
}

/// `count` consecutive 32-bit registers from `index`.
///
/// | Index | Registers |
/// |---|---|
/// | 0-105 | SGPRs |
/// | 106-127 | VCC, TTMP0-15, M0, null, EXEC |
/// | 128-255 | The other named constants of this type |
/// | 256-511 | VGPRs |
/// | 512-767 | AGPRs |
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg {
    pub index: u16,
    pub count: u8,
    pub half: Half,
}

impl Reg {
    /// One more than the highest index: the size of a table over all registers.
    pub const LIMIT: usize = 768;
    pub const FIRST_TTMP: u16 = 108;
    pub const FIRST_VGPR: u16 = 256;
    pub const FIRST_AGPR: u16 = 512;

    pub const VCC: Reg = Reg::new(106, 2);
    pub const VCC_LO: Reg = Reg::new(106, 1);
    pub const VCC_HI: Reg = Reg::new(107, 1);
    pub const M0: Reg = Reg::new(124, 1);
    /// Reads as zero and drops writes. Its count is 1 whatever the operand's width.
    pub const NULL: Reg = Reg::new(125, 1);
    pub const EXEC: Reg = Reg::new(126, 2);
    pub const EXEC_LO: Reg = Reg::new(126, 1);
    pub const EXEC_HI: Reg = Reg::new(127, 1);
    pub const FLAT_SCRATCH: Reg = Reg::new(128, 2);
    pub const FLAT_SCRATCH_LO: Reg = Reg::new(128, 1);
    pub const FLAT_SCRATCH_HI: Reg = Reg::new(129, 1);
    pub const XNACK_MASK: Reg = Reg::new(130, 2);
    pub const TBA: Reg = Reg::new(132, 2);
    pub const TMA: Reg = Reg::new(134, 2);
    /// The float modes. Never an explicit operand.
    pub const MODE: Reg = Reg::new(136, 1);
    // From here on, sources that can only be read. Their count is 1 whatever the operand's width.
    pub const FLAT_SCRATCH_BASE_LO: Reg = Reg::new(230, 1);
    pub const FLAT_SCRATCH_BASE_HI: Reg = Reg::new(231, 1);
    pub const SHARED_BASE: Reg = Reg::new(235, 1);
    pub const SHARED_LIMIT: Reg = Reg::new(236, 1);
    pub const PRIVATE_BASE: Reg = Reg::new(237, 1);
    pub const PRIVATE_LIMIT: Reg = Reg::new(238, 1);
    pub const POPS_EXITING_WAVE_ID: Reg = Reg::new(239, 1);
    pub const VCCZ: Reg = Reg::new(251, 1);
    pub const EXECZ: Reg = Reg::new(252, 1);
    /// The scalar condition code, both implicit and as `src_scc`.
    pub const SCC: Reg = Reg::new(253, 1);
    pub const LDS_DIRECT: Reg = Reg::new(254, 1);

    pub const fn new(index: u16, count: u8) -> Reg {
        Reg { index, count, half: Half::Full }
    }

    pub const fn sgpr(number: u16, count: u8) -> Reg {
        Reg::new(number, count)
    }

    pub const fn ttmp(number: u16, count: u8) -> Reg {
        Reg::new(Reg::FIRST_TTMP + number, count)
    }

    pub const fn vgpr(number: u16, count: u8) -> Reg {
        Reg::new(Reg::FIRST_VGPR + number, count)
    }

    pub const fn agpr(number: u16, count: u8) -> Reg {
        Reg::new(Reg::FIRST_AGPR + number, count)
    }

    pub const fn with_count(self, count: u8) -> Reg {
        Reg { count, ..self }
    }

    pub const fn with_half(self, half: Half) -> Reg {
        Reg { half, ..self }
    }

    /// `count` registers of this tuple, from its `first`.
    pub const fn part(self, first: u8, count: u8) -> Reg {
        Reg::new(self.index + first as u16, count)
    }

    /// One of `s0` to `s105`.
    pub const fn is_sgpr(self) -> bool {
        self.index < 106
    }

    /// Neither a VGPR nor an AGPR.
    pub const fn is_scalar(self) -> bool {
        self.index < Reg::FIRST_VGPR
    }

    /// A VGPR or an AGPR.
    pub const fn is_vector(self) -> bool {
        self.index >= Reg::FIRST_VGPR
    }

    pub const fn is_vgpr(self) -> bool {
        self.index >> 8 == 1
    }

    pub const fn is_agpr(self) -> bool {
        self.index >= Reg::FIRST_AGPR
    }

    /// The N of `sN`, `vN` or `aN`.
    pub const fn number(self) -> u16 {
        self.index & 0xff
    }

    /// One past the last index.
    pub const fn end(self) -> u16 {
        self.index + self.count as u16
    }

    pub const fn indices(self) -> Range<usize> {
        self.index as usize..self.end() as usize
    }

    /// Whether the two share a 32-bit register. Halves are not told apart.
    pub const fn overlaps(self, other: Reg) -> bool {
        self.index < other.end() && other.index < self.end()
    }

    pub const fn contains(self, other: Reg) -> bool {
        self.index <= other.index && other.end() <= self.end()
    }
}

/// The registers that have a name rather than a number. The first name of each is printed.
pub(crate) static NAMED: [(&str, Reg); 40] = [
    ("vcc", Reg::VCC),
    ("vcc_lo", Reg::VCC_LO),
    ("vcc_hi", Reg::VCC_HI),
    ("exec", Reg::EXEC),
    ("exec_lo", Reg::EXEC_LO),
    ("exec_hi", Reg::EXEC_HI),
    ("m0", Reg::M0),
    ("null", Reg::NULL),
    ("flat_scratch", Reg::FLAT_SCRATCH),
    ("flat_scratch_lo", Reg::FLAT_SCRATCH_LO),
    ("flat_scratch_hi", Reg::FLAT_SCRATCH_HI),
    ("xnack_mask", Reg::XNACK_MASK),
    ("xnack_mask_lo", Reg::XNACK_MASK.part(0, 1)),
    ("xnack_mask_hi", Reg::XNACK_MASK.part(1, 1)),
    ("tba", Reg::TBA),
    ("tba_lo", Reg::TBA.part(0, 1)),
    ("tba_hi", Reg::TBA.part(1, 1)),
    ("tma", Reg::TMA),
    ("tma_lo", Reg::TMA.part(0, 1)),
    ("tma_hi", Reg::TMA.part(1, 1)),
    ("src_flat_scratch_base_lo", Reg::FLAT_SCRATCH_BASE_LO),
    ("src_flat_scratch_base_hi", Reg::FLAT_SCRATCH_BASE_HI),
    ("src_shared_base", Reg::SHARED_BASE),
    ("src_shared_limit", Reg::SHARED_LIMIT),
    ("src_private_base", Reg::PRIVATE_BASE),
    ("src_private_limit", Reg::PRIVATE_LIMIT),
    ("src_pops_exiting_wave_id", Reg::POPS_EXITING_WAVE_ID),
    ("src_vccz", Reg::VCCZ),
    ("src_execz", Reg::EXECZ),
    ("src_scc", Reg::SCC),
    ("src_lds_direct", Reg::LDS_DIRECT),
    ("shared_base", Reg::SHARED_BASE),
    ("shared_limit", Reg::SHARED_LIMIT),
    ("private_base", Reg::PRIVATE_BASE),
    ("private_limit", Reg::PRIVATE_LIMIT),
    ("pops_exiting_wave_id", Reg::POPS_EXITING_WAVE_ID),
    ("vccz", Reg::VCCZ),
    ("execz", Reg::EXECZ),
    ("scc", Reg::SCC),
    ("lds_direct", Reg::LDS_DIRECT),
];

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, first) = match self.index {
            0..106 => ("s", self.index),
            108..124 => ("ttmp", self.index - Reg::FIRST_TTMP),
            256..512 => ("v", self.number()),
            512.. => ("a", self.number()),
            _ => {
                return match NAMED.iter().find(|(_, reg)| reg == self) {
                    Some((name, _)) => f.write_str(name),
                    None if *self == Reg::MODE => f.write_str("mode"),
                    None => write!(f, "special[{}:{}]", self.index, self.end() - 1),
                };
            }
        };
        match (self.count, self.half) {
            (0 | 1, Half::Full) => write!(f, "{prefix}{first}"),
            (0 | 1, Half::Lo) => write!(f, "{prefix}{first}.l"),
            (0 | 1, Half::Hi) => write!(f, "{prefix}{first}.h"),
            (count, _) => write!(f, "{prefix}[{first}:{}]", first + u16::from(count) - 1),
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
