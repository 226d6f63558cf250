//! Gives each value a register. Channels are chosen already, so each is an interval graph of its
//! own, tied to the others only where a tuple's members must share a number.

use cranelift_entity::SecondaryMap;

use super::code::{Code, Reg};
use super::schedule::{Scheduled, VIRTUAL_REGISTER, VIRTUAL_SOURCE};
use crate::isa::{Control, Fetch};

/// The last four of the 128 numbers name the clause temporaries, which are not used.
pub(super) const REGISTERS: usize = 124;

/// Fills in the program's registers and gives their count, unless there are too few.
pub(super) fn allocate(code: &Code, scheduled: &mut Scheduled) -> Option<u32> {
    let lives = &scheduled.lives;
    let mut order: Vec<(u32, Reg)> = lives
        .iter()
        .filter(|(_, life)| life.is_needed)
        .map(|(reg, life)| (life.start, reg))
        .collect();
    order.sort_unstable();
    // The first time at which each channel of each register is free.
    let mut free_from = [[0; 4]; REGISTERS];
    for (channel, array) in code.arrays.iter().enumerate() {
        array.clone().for_each(|register| free_from[usize::from(register)][channel] = u32::MAX);
    }
    let inputs = code.tuples.values().filter(|tuple| tuple.fixed.is_some()).count() as u8;
    let mut count = code.arrays.iter().map(|array| array.end).fold(inputs.max(1), u8::max);
    let mut numbers = SecondaryMap::<Reg, Option<u8>>::with_capacity(code.regs.len());
    for (_, reg) in order {
        if numbers[reg].is_some() {
            continue;
        }
        let tuple = code.regs[reg].tuple.map(|tuple| code.tuples[tuple]);
        let members = tuple.map_or([Some(reg), None, None, None], |tuple| tuple.members);
        let members = || {
            members
                .iter()
                .flatten()
                .filter(|&&reg| lives[reg].is_needed)
                .map(|&reg| (reg, &lives[reg], usize::from(lives[reg].channel.unwrap_or(0))))
        };
        let mut starts = [u32::MAX; 4];
        members().for_each(|(_, life, channel)| starts[channel] = life.start);
        let is_free = |free: &[u32; 4]| (0..4).all(|channel| free[channel] <= starts[channel]);
        let number = tuple
            .and_then(|tuple| tuple.fixed)
            .or_else(|| free_from.iter().position(is_free).map(|number| number as u8))?;
        for (reg, life, channel) in members() {
            (numbers[reg], free_from[usize::from(number)][channel]) = (Some(number), life.end + 1);
        }
        count = count.max(number + 1);
    }
    fill_in(scheduled, &numbers);
    Some(count.into())
}

fn fill_in(scheduled: &mut Scheduled, numbers: &SecondaryMap<Reg, Option<u8>>) {
    let mut mentions = scheduled.mentions.iter();
    let mut next = || mentions.next().and_then(|&reg| numbers[reg?]);
    for control in &mut scheduled.program.control {
        let mut field = || u32::from(next().unwrap_or(0));
        match control {
            Control::Flow(_) => {}
            Control::Export(export) => export.register = field(),
            Control::Stream(stream) => stream.register = field(),
            Control::Rat(rat) => (rat.register, rat.index) = (field(), field()),
            Control::Fetch(_, fetches) => {
                for fetch in fetches {
                    match fetch {
                        Fetch::Vertex(inst) => (inst.source, inst.destination) = (field(), field()),
                        Fetch::Texture(inst) => {
                            (inst.source, inst.destination) = (field(), field())
                        }
                    }
                }
            }
            Control::Alu(_, groups) => {
                for inst in groups.iter_mut().flat_map(|group| &mut group.insts) {
                    for source in
                        inst.sources.iter_mut().filter(|source| source.select == VIRTUAL_SOURCE)
                    {
                        source.select = next().unwrap_or(0).into();
                    }
                    // A result that is only read through PV or PS is not written.
                    if inst.register == VIRTUAL_REGISTER {
                        let number = next();
                        (inst.register, inst.writes) = (number.unwrap_or(0), number.is_some());
                    }
                }
            }
        }
    }
}
