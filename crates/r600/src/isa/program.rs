//! A whole function's code: the control instructions, then their clauses. Addresses count 64-bit words.

use super::{Alu, CLAUSE_SLOTS, Control, Fetch, Flow, Group, Source};
use crate::Generation;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Program {
    pub control: Vec<Control>,
}

impl Program {
    /// Refuses anything that would not encode to the same bytes again, so nothing is lost.
    pub fn decode(bytes: &[u8], generation: Generation) -> Result<Self, String> {
        let words: Vec<u64> =
            bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let (mut control, mut starts, mut end) = (Vec::new(), vec![words.len()], words.len());
        while control.len() < end {
            let at = control.len();
            let inst =
                Control::decode(words[at], generation).ok_or_else(|| unknown(at, words[at]))?;
            starts.extend(inst.clause().map(|(address, _)| address));
            end = end.min(starts[starts.len() - 1]);
            control.push(inst);
        }
        starts.sort_unstable();
        let first_free = control.len();
        for (at, inst) in control.iter_mut().enumerate() {
            let Some((address, length)) = inst.clause() else { continue };
            let next = starts.get(starts.partition_point(|&start| start < address) + 1);
            let room = next.map(|next| next.min(&words.len()).saturating_sub(address));
            let Some(room) = room.filter(|&room| room >= length && address >= first_free) else {
                return Err(format!(
                    "the clause called at {at} overlaps other code or lies outside it"
                ));
            };
            if let Control::Alu(_, groups) = inst {
                // A count that has overflowed its field is kept for `check` to report.
                let length =
                    if (room - length).is_multiple_of(CLAUSE_SLOTS) { room } else { length };
                *groups = decode_groups(&words[address..][..length], address, generation)?;
            } else if let Control::Fetch(_, fetches) = inst {
                for at in (address..address + length).step_by(2) {
                    let fetch =
                        Fetch::decode(u128::from(words[at]) | u128::from(words[at + 1]) << 64);
                    fetches.push(fetch.ok_or_else(|| unknown(at, words[at]))?);
                }
            }
        }
        let program = Self { control };
        let again = program.encode(generation);
        match (0..bytes.len()).find(|&at| again.get(at) != Some(&bytes[at])) {
            Some(at) => Err(unknown(at / 8, words.get(at / 8).copied().unwrap_or_default())),
            None => Ok(program),
        }
    }

    /// Gives each clause its address and size: fetch clauses first, as they need an even address.
    pub fn lay_out(&mut self) {
        if self.control.len() % 2 == 1 {
            self.control.push(Control::Flow(Flow::default()));
        }
        let mut next = self.control.len() as u32;
        for inst in &mut self.control {
            if let Control::Fetch(call, fetches) = inst {
                (call.address, call.count) = (next, fetches.len() as u32 - 1);
                next += 2 * fetches.len() as u32;
            }
        }
        for inst in &mut self.control {
            if let Control::Alu(call, groups) = inst {
                let size = groups.iter().map(Group::size).sum::<usize>() as u32;
                (call.address, call.count) = (next, size - 1);
                next += size;
            }
        }
    }

    /// The number of words.
    pub fn size(&self) -> usize {
        let end = |inst: &Control| match inst {
            Control::Alu(call, groups) => {
                call.address as usize + groups.iter().map(Group::size).sum::<usize>()
            }
            _ => inst.clause().map_or(0, |(address, length)| address + length),
        };
        self.control.iter().map(end).fold(self.control.len(), usize::max)
    }

    pub fn encode(&self, generation: Generation) -> Vec<u8> {
        let mut bytes = vec![0; 8 * self.size()];
        for (index, inst) in self.control.iter().enumerate() {
            bytes[8 * index..][..8].copy_from_slice(&inst.encode(generation).to_le_bytes());
            let Some((address, _)) = inst.clause() else { continue };
            let mut at = 8 * address;
            let mut put = |part: &[u8]| {
                bytes[at..][..part.len()].copy_from_slice(part);
                at += part.len();
            };
            match inst {
                Control::Fetch(_, fetches) => {
                    fetches.iter().for_each(|fetch| put(&fetch.encode().to_le_bytes()))
                }
                Control::Alu(_, groups) => {
                    for group in groups {
                        for (index, alu) in group.insts.iter().enumerate() {
                            put(&alu
                                .encode(index + 1 == group.insts.len(), generation)
                                .to_le_bytes());
                        }
                        group.literals.iter().for_each(|literal| put(&literal.to_le_bytes()));
                    }
                }
                _ => {}
            }
        }
        bytes
    }
}

fn unknown(at: usize, word: u64) -> String {
    format!("the word {word:#018x} at {at} is no instruction that wavesmith knows")
}

fn decode_groups(
    words: &[u64],
    address: usize,
    generation: Generation,
) -> Result<Vec<Group>, String> {
    let (mut groups, mut group, mut at) = (Vec::new(), Group::default(), 0);
    let cut_short = || format!("the clause at {address} ends within a group");
    while at < words.len() {
        let (inst, last) =
            Alu::decode(words[at], generation).ok_or_else(|| unknown(address + at, words[at]))?;
        group.insts.push(inst);
        at += 1;
        if last {
            let literals = group
                .insts
                .iter()
                .flat_map(Alu::used_sources)
                .filter(|source| source.select == Source::LITERAL);
            let pairs =
                literals.map(|source| usize::from(source.channel) / 2 + 1).max().unwrap_or(0);
            for &pair in words.get(at..at + pairs).ok_or_else(cut_short)? {
                group.literals.extend([pair as u32, (pair >> 32) as u32]);
            }
            at += pairs;
            groups.push(std::mem::take(&mut group));
        }
    }
    if group.insts.is_empty() { Ok(groups) } else { Err(cut_short()) }
}
