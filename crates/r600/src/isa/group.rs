//! A group of ALU instructions: the slot that each runs in, and the ports that feed them.
//!
//! Sources are read over three cycles. In each cycle, each channel reads one register, for all the
//! slots together. An instruction's swizzle says in which cycle each of its sources is read.

use smallvec::SmallVec;

use super::{Alu, Source, Unit};
use crate::Generation;

/// The number of the fifth slot.
pub(crate) const TRANS: usize = 4;

/// The cycle of each source, by swizzle.
const VECTOR_CYCLES: [[u8; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS_CYCLES: [[u8; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Group {
    pub insts: SmallVec<[Alu; 5]>,
    /// None, two or four.
    pub literals: SmallVec<[u32; 4]>,
}

impl Group {
    /// How much of a clause it takes.
    pub fn size(&self) -> usize {
        self.insts.len() + self.literals.len() / 2
    }

    /// The slot of each instruction: its result's channel, or the fifth if that will not do.
    pub fn slots(&self, generation: Generation) -> SmallVec<[usize; 5]> {
        let mut slots = SmallVec::new();
        for inst in &self.insts {
            let (unit, channel) = (inst.op.unit(generation), usize::from(inst.channel));
            let is_trans = unit == Unit::Trans || unit == Unit::Any && slots.contains(&channel);
            slots.push(if is_trans { TRANS } else { channel });
        }
        slots
    }
}

/// What reading a source costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Read {
    #[default]
    Nothing,
    /// Equal names in one channel are the same register.
    Register { name: u32, channel: u8 },
    /// A literal, an inline constant or a cached one.
    Constant,
    /// A result of the group before.
    Forwarded,
}

impl Read {
    pub fn of(source: Source) -> Self {
        match source.select {
            ..Source::WINDOWS => Self::Register {
                name: u32::from(source.select) | u32::from(source.relative) << 7,
                channel: source.channel,
            },
            Source::PREVIOUS_VECTOR | Source::PREVIOUS_SCALAR => Self::Forwarded,
            Source::QUEUE => Self::Nothing,
            _ => Self::Constant,
        }
    }
}

/// The register that each channel reads in each cycle.
type Ports = [[u32; 4]; 3];
const IDLE: u32 = u32::MAX;

fn reserve(ports: &mut Ports, reads: &[Read; 3], is_trans: bool, swizzle: usize) -> bool {
    let Some(cycles) = (if is_trans { &TRANS_CYCLES[..] } else { &VECTOR_CYCLES }).get(swizzle)
    else {
        return false;
    };
    // The fifth slot reads its constants in the first cycles, and nothing else in those.
    let constants =
        if is_trans { reads.iter().filter(|&&read| read == Read::Constant).count() } else { 0 };
    for (index, (&read, &cycle)) in reads.iter().zip(cycles).enumerate() {
        match read {
            Read::Register { .. } | Read::Forwarded if usize::from(cycle) < constants => {
                return false;
            }
            Read::Register { .. } if !is_trans && index == 1 && read == reads[0] => {}
            Read::Register { name, channel } => {
                let port = &mut ports[usize::from(cycle)][usize::from(channel)];
                if *port != IDLE && *port != name {
                    return false;
                }
                *port = name;
            }
            _ => {}
        }
    }
    constants < 3
}

/// Whether the slots' reads fit the ports under these swizzles.
pub(crate) fn ports_suffice(reads: &[[Read; 3]; 5], swizzles: [u8; 5]) -> bool {
    let mut ports = [[IDLE; 4]; 3];
    (0..5).all(|slot| reserve(&mut ports, &reads[slot], slot == TRANS, swizzles[slot].into()))
}

/// Swizzles under which the slots' reads fit the ports.
pub(crate) fn find_swizzles(reads: &[[Read; 3]; 5]) -> Option<[u8; 5]> {
    fn search(reads: &[[Read; 3]; 5], left: usize, ports: Ports, found: &mut [u8; 5]) -> bool {
        let Some(slot) = left.checked_sub(1) else { return true };
        let mut tried = SmallVec::<[Ports; 6]>::new();
        (0..if slot == TRANS { 4 } else { 6 }).any(|swizzle| {
            let mut after = ports;
            if !reserve(&mut after, &reads[slot], slot == TRANS, swizzle) || tried.contains(&after)
            {
                return false;
            }
            tried.push(after);
            found[slot] = swizzle as u8;
            search(reads, slot, after, found)
        })
    }
    // No search can fit four registers of one channel, and most failures are that.
    let mut seen = [[IDLE; 3]; 4];
    for read in reads.as_flattened() {
        if let Read::Register { name, channel } = *read {
            *seen[usize::from(channel)]
                .iter_mut()
                .find(|port| **port == name || **port == IDLE)? = name;
        }
    }
    let mut found = [0; 5];
    search(reads, 5, [[IDLE; 4]; 3], &mut found).then_some(found)
}
