//! Instructions whose lanes read each other, and the few whose operands are too wide for rows.

use wavesmith_isa::{DppControl, Form, Generation, Inst, Op, Reg, Target};

use crate::alu::{Name, WideConversion};
use crate::counters::{Event, Queue};
use crate::fault::{Outcome, forbidden, implemented};
use crate::wave::{
    MAX_LANES, PERMUTED_SLOTS, PerLane, Uniform, Wave, lanes, scalar_destination, slot, vector_slot,
};

/// The first source of a DPP instruction.
pub struct DataParallel {
    source: Reg,
    /// The lane that each lane reads, if there is one.
    from: PerLane<Option<u8>>,
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    zero_if_invalid: bool,
    fetch_inactive: bool,
}

fn dpp16_lane(control: DppControl, lane: u8) -> Option<u8> {
    let (row, column) = (lane & !15, lane & 15);
    match control {
        DppControl::QuadPerm(selects) => Some(lane & !3 | selects >> (2 * (lane & 3)) & 3),
        DppControl::RowShl(count) => (column + count < 16).then_some(lane + count),
        DppControl::RowShr(count) => column.checked_sub(count).map(|column| row | column),
        DppControl::RowRor(count) => Some(row | column.wrapping_sub(count) & 15),
        DppControl::WaveShl1 => (lane < 63).then_some(lane + 1),
        DppControl::WaveRol1 => Some((lane + 1) % 64),
        DppControl::WaveShr1 => lane.checked_sub(1),
        DppControl::WaveRor1 => Some((lane + 63) % 64),
        DppControl::RowMirror => Some(lane ^ 15),
        DppControl::RowHalfMirror => Some(lane ^ 7),
        DppControl::RowBcast15 => row.checked_sub(1),
        DppControl::RowBcast31 => (lane >= 32).then_some(31),
        DppControl::RowShare(column) => Some(row | column),
        DppControl::RowXmask(mask) => Some(lane ^ mask),
    }
}

impl DataParallel {
    pub fn prepare(inst: &Inst) -> Outcome<DataParallel> {
        let source = inst.src[0]
            .reg()
            .filter(|reg| reg.is_vector())
            .ok_or_else(|| forbidden("DPP reads a VGPR"))?;
        let (dpp, fetch_inactive) = (inst.dpp, inst.dpp.fetch_inactive);
        if matches!(inst.form, Form::Dpp8 | Form::E64Dpp8) {
            let from = std::array::from_fn(|lane| {
                Some((lane & !7 | dpp.control as usize >> (3 * (lane & 7)) & 7) as u8)
            });
            return Ok(DataParallel {
                source,
                from,
                enabled: u64::MAX,
                zero_if_invalid: true,
                fetch_inactive,
            });
        }
        let control =
            DppControl::from_bits(dpp.control).ok_or_else(|| forbidden("unknown DPP control"))?;
        let is_enabled =
            |lane: &usize| dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 != 0;
        let enabled = (0..MAX_LANES).filter(is_enabled).fold(0, |mask, lane| mask | 1 << lane);
        let from = std::array::from_fn(|lane| dpp16_lane(control, lane as u8));
        Ok(DataParallel { source, from, enabled, zero_if_invalid: dpp.bound_ctrl, fetch_inactive })
    }

    /// Moves the source between lanes, and returns the lanes that write a result.
    pub fn permute(&self, wave: &mut Wave) -> u64 {
        let readable = if self.fetch_inactive { wave.all_lanes() } else { wave.exec() };
        let mut valid = 0;
        for dword in 0..usize::from(self.source.count.min(2)) {
            let values = wave.snapshot(slot(self.source) + dword);
            for (lane, (value, from)) in
                wave.vector_mut(PERMUTED_SLOTS + dword).iter_mut().zip(self.from).enumerate()
            {
                let from = from.filter(|&from| readable >> from & 1 != 0);
                *value = from.map_or(0, |from| values[usize::from(from)]);
                valid |= u64::from(from.is_some()) << lane;
            }
        }
        wave.exec() & self.enabled & if self.zero_if_invalid { u64::MAX } else { valid }
    }
}

/// Which lane each lane reads.
pub enum Pattern {
    Fixed(Box<PerLane<u8>>),
    /// Within rows of 16, or from the neighbouring row, by a nibble of two scalars for each column.
    Nibbles {
        selects: [Uniform; 2],
        other_row: usize,
    },
    /// The same, by a VGPR.
    Columns {
        selects: usize,
        other_row: usize,
    },
    /// By a byte address, within groups of `span` lanes.
    Addresses {
        addresses: usize,
        offset: u32,
        span: usize,
    },
}

/// What a lane that names an inactive lane does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inactive {
    Fetch,
    Zero,
    Skip,
}

pub enum CrossLane {
    /// From the given lane, or the first active one.
    Read {
        dst: Reg,
        src: usize,
        lane: Option<Uniform>,
    },
    Write {
        dst: usize,
        value: Uniform,
        lane: Uniform,
    },
    /// Each lane reads the lane that the pattern names, or with `push` writes to it.
    Permute {
        dst: Reg,
        src: usize,
        pattern: Pattern,
        inactive: Inactive,
        push: bool,
        through_lds: bool,
    },
    /// The lanes of `first` with `bit` set in their number, with those of `second` without.
    Swap {
        first: usize,
        second: usize,
        bit: usize,
    },
    Convert {
        dst: Reg,
        sources: [Result<usize, Uniform>; 3],
        conversion: WideConversion,
    },
}

impl CrossLane {
    pub fn prepare(inst: &Inst, target: Target) -> Outcome<Option<CrossLane>> {
        let (uniform, vector) = (
            |index| Uniform::source(inst, index, target),
            |index: usize| vector_slot(inst.src[index]),
        );
        let dst = || vector_slot(inst.dst[0]);
        Ok(Some(match inst.op {
            Op::V_READFIRSTLANE_B32 => CrossLane::Read {
                dst: scalar_destination(inst.dst[0])?,
                src: vector(0)?,
                lane: None,
            },
            Op::V_READLANE_B32 => CrossLane::Read {
                dst: scalar_destination(inst.dst[0])?,
                src: vector(0)?,
                lane: Some(uniform(1)?),
            },
            Op::V_WRITELANE_B32 => {
                CrossLane::Write { dst: dst()?, value: uniform(0)?, lane: uniform(1)? }
            }
            Op::V_PERMLANE16_SWAP_B32 => {
                CrossLane::Swap { first: dst()?, second: vector(0)?, bit: 16 }
            }
            Op::V_PERMLANE32_SWAP_B32 => {
                CrossLane::Swap { first: dst()?, second: vector(0)?, bit: 32 }
            }
            op => match WideConversion::lookup(Name::parse(
                op.name().trim_start_matches("v_"),
                target,
            )) {
                Some(conversion) => {
                    let source = |index| {
                        Ok::<_, crate::fault::Stop>(match vector(index) {
                            Ok(slot) => Ok(slot),
                            Err(_) => Err(uniform(index)?),
                        })
                    };
                    CrossLane::Convert {
                        dst: implemented(inst.dst[0].reg())?,
                        sources: [source(0)?, source(1)?, source(2)?],
                        conversion,
                    }
                }
                None => return permutation(inst, target),
            },
        }))
    }

    pub fn run(&self, wave: &mut Wave) {
        let exec = wave.exec();
        match *self {
            CrossLane::Read { dst, src, lane } => {
                let lane = lane
                    .map_or(exec.trailing_zeros() as usize, |lane| lane.read(wave) as usize)
                    % wave.size();
                wave.set(dst, wave.vector(src)[lane].into());
            }
            CrossLane::Write { dst, value, lane } => {
                let (lane, value) = (lane.read(wave) as usize % wave.size(), value.read(wave));
                wave.vector_mut(dst)[lane] = value as u32;
            }
            CrossLane::Permute { dst, src, ref pattern, inactive, push, through_lds } => {
                permute(wave, slot(dst), src, pattern, inactive, push);
                if through_lds {
                    wave.counters.issue(Queue::Lds, Event::new(wave.pc, dst));
                }
            }
            CrossLane::Swap { first, second, bit } => {
                let old = [wave.snapshot(first), wave.snapshot(second)];
                for lane in lanes(exec) {
                    let (dst, other) =
                        if lane & bit != 0 { (first, &old[1]) } else { (second, &old[0]) };
                    wave.vector_mut(dst)[lane] = other[lane ^ bit];
                }
            }
            CrossLane::Convert { dst, sources, conversion } => {
                for lane in lanes(exec) {
                    let result = conversion.apply(wave.mode(), |source, position, width| {
                        match sources[source] {
                            Ok(slot) => wave.bit_field(slot, lane, position, width),
                            Err(uniform) => uniform.read(wave) >> (position % 32),
                        }
                    });
                    (0..dst.count.into())
                        .for_each(|dword| wave.vector_mut(slot(dst) + dword)[lane] = result[dword]);
                }
            }
        }
    }
}

fn permutation(inst: &Inst, target: Target) -> Outcome<Option<CrossLane>> {
    let vector = |index: usize| vector_slot(inst.src[index]);
    let fixed = |from: &dyn Fn(usize) -> usize| {
        Pattern::Fixed(Box::new(std::array::from_fn(|lane| from(lane) as u8)))
    };
    let other_row =
        if matches!(inst.op, Op::V_PERMLANEX16_B32 | Op::V_PERMLANEX16_VAR_B32) { 16 } else { 0 };
    let by_op_sel = [Inactive::Skip, Inactive::Fetch, Inactive::Zero, Inactive::Fetch]
        [usize::from(inst.op_sel & 3)];
    let (src, pattern, inactive) = match inst.op {
        Op::V_PERMLANE16_B32 | Op::V_PERMLANEX16_B32 => {
            let selects = [Uniform::source(inst, 1, target)?, Uniform::source(inst, 2, target)?];
            (vector(0)?, Pattern::Nibbles { selects, other_row }, by_op_sel)
        }
        Op::V_PERMLANE16_VAR_B32 | Op::V_PERMLANEX16_VAR_B32 => {
            (vector(0)?, Pattern::Columns { selects: vector(1)?, other_row }, by_op_sel)
        }
        Op::V_PERMLANE64_B32 if target.is_wave64() => {
            (vector(0)?, fixed(&|lane| lane ^ 32), Inactive::Fetch)
        }
        Op::V_PERMLANE64_B32 => (vector_slot(inst.dst[0])?, fixed(&|lane| lane), Inactive::Fetch),
        Op::DS_SWIZZLE_B32 => (
            vector(0).or_else(|_| vector(1))?,
            fixed(&|lane| swizzled(inst.offset as usize, lane)),
            Inactive::Zero,
        ),
        Op::DS_PERMUTE_B32 | Op::DS_BPERMUTE_B32 | Op::DS_BPERMUTE_FI_B32 => {
            // On gfx10 and gfx11, the two halves of a 64-lane wave permute separately.
            let in_halves = matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11);
            let span = if in_halves { 32 } else { target.wave_size.into() };
            let inactive =
                if inst.op == Op::DS_BPERMUTE_FI_B32 { Inactive::Fetch } else { Inactive::Zero };
            (
                vector(1)?,
                Pattern::Addresses { addresses: vector(0)?, offset: inst.offset as u32, span },
                inactive,
            )
        }
        _ => return Ok(None),
    };
    let (push, through_lds) = (inst.op == Op::DS_PERMUTE_B32, inst.is(wavesmith_isa::Class::DS));
    Ok(Some(CrossLane::Permute {
        dst: implemented(inst.dst[0].reg())?,
        src,
        pattern,
        inactive,
        push,
        through_lds,
    }))
}

fn swizzled(mode: usize, lane: usize) -> usize {
    let (mask, middle) = (mode & 31, mode >> 5 & 31);
    let within = match mode {
        0xe000.. => {
            usize::from((lane as u8).reverse_bits() >> 3) >> mask.count_ones() | lane & mask
        }
        0xc000.. => {
            lane & mask | (lane + if mode & 0x400 != 0 { 32 - middle } else { middle }) & !mask
        }
        0x8000.. => lane & !3 | mode >> (2 * (lane & 3)) & 3,
        _ => (lane & mask | middle) ^ mode >> 10,
    };
    lane & 32 | within & 31
}

fn permute(
    wave: &mut Wave,
    dst: usize,
    src: usize,
    pattern: &Pattern,
    inactive: Inactive,
    push: bool,
) {
    let (exec, values, mut result) = (wave.exec(), wave.snapshot(src), wave.snapshot(dst));
    if push {
        lanes(exec).for_each(|lane| result[lane] = 0);
    }
    for lane in lanes(exec) {
        let other = match *pattern {
            Pattern::Fixed(ref from) => from[lane].into(),
            Pattern::Nibbles { selects, other_row } => {
                (lane & !15 ^ other_row)
                    | (selects[lane / 8 % 2].read(wave) >> (4 * (lane % 8)) & 15) as usize
            }
            Pattern::Columns { selects, other_row } => {
                (lane & !15 ^ other_row) | wave.vector(selects)[lane] as usize & 15
            }
            Pattern::Addresses { addresses, offset, span } => {
                lane & !(span - 1)
                    | (wave.vector(addresses)[lane].wrapping_add(offset) as usize / 4 % span)
            }
        };
        match (exec >> other & 1 != 0 || inactive == Inactive::Fetch, push) {
            (true, true) => result[other] = values[lane],
            (true, false) => result[lane] = values[other],
            (false, false) if inactive == Inactive::Zero => result[lane] = 0,
            (false, _) => {}
        }
    }
    let size = wave.size();
    wave.vector_mut(dst).copy_from_slice(&result[..size]);
}
