//! A whole function's code: the control instructions, then their clauses. Addresses count 64-bit words.

use super::{Alu, Control, Fetch, Flow, Group, Source};
use crate::Generation;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Program {
    pub control: Vec<Control>,
}

impl Program {
    /// Refuses anything that would not encode to the same bytes again, so nothing is lost.
    pub fn decode(bytes: &[u8], generation: Generation) -> Result<Self, String> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let (mut control, mut end, mut claimed) = (Vec::new(), words.len(), 0);
        while control.len() < end {
            let at = control.len();
            let mut inst = Control::decode(words[at], generation).ok_or_else(|| unknown(at, words[at]))?;
            let mut clause = |address: u32, length: u32| {
                end = end.min(address as usize);
                claimed += length as usize;
                let body = words.get(address as usize..(address + length) as usize);
                body.filter(|_| end > at && claimed <= words.len()).ok_or_else(|| format!("the clause called at {at} overlaps other code or lies outside it"))
            };
            match &mut inst {
                Control::Alu(call, groups) => {
                    *groups = decode_groups(clause(call.address, call.count + 1)?, call.address as usize, generation)?;
                }
                Control::Fetch(call, fetches) => {
                    for (pair, at) in clause(call.address, 2 * call.count + 2)?.chunks(2).zip((call.address as usize..).step_by(2)) {
                        let fetch = Fetch::decode(u128::from(pair[0]) | u128::from(pair[1]) << 64);
                        fetches.push(fetch.ok_or_else(|| unknown(at, pair[0]))?);
                    }
                }
                _ => {}
            }
            control.push(inst);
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
            Control::Alu(call, _) => (call.address + call.count + 1) as usize,
            Control::Fetch(call, _) => (call.address + 2 * call.count + 2) as usize,
            _ => 0,
        };
        self.control.iter().map(end).fold(self.control.len(), usize::max)
    }

    pub fn encode(&self, generation: Generation) -> Vec<u8> {
        let mut bytes = vec![0; 8 * self.size()];
        for (index, inst) in self.control.iter().enumerate() {
            bytes[8 * index..][..8].copy_from_slice(&inst.encode(generation).to_le_bytes());
            let (Control::Alu(super::AluCall { address, .. }, _) | Control::Fetch(Flow { address, .. }, _)) = inst else {
                continue;
            };
            let mut at = 8 * *address as usize;
            let mut put = |part: &[u8]| {
                bytes[at..][..part.len()].copy_from_slice(part);
                at += part.len();
            };
            match inst {
                Control::Fetch(_, fetches) => fetches.iter().for_each(|fetch| put(&fetch.encode().to_le_bytes())),
                Control::Alu(_, groups) => {
                    for group in groups {
                        for (index, alu) in group.insts.iter().enumerate() {
                            put(&alu.encode(index + 1 == group.insts.len(), generation).to_le_bytes());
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

fn decode_groups(words: &[u64], address: usize, generation: Generation) -> Result<Vec<Group>, String> {
    let (mut groups, mut group, mut at) = (Vec::new(), Group::default(), 0);
    let cut_short = || format!("the clause at {address} ends within a group");
    while at < words.len() {
        let (inst, last) = Alu::decode(words[at], generation).ok_or_else(|| unknown(address + at, words[at]))?;
        group.insts.push(inst);
        at += 1;
        if last {
            let literals = group.insts.iter().flat_map(Alu::used_sources).filter(|source| source.select == Source::LITERAL);
            let pairs = literals.map(|source| usize::from(source.channel) / 2 + 1).max().unwrap_or(0);
            for &pair in words.get(at..at + pairs).ok_or_else(cut_short)? {
                group.literals.extend([pair as u32, (pair >> 32) as u32]);
            }
            at += pairs;
            groups.push(std::mem::take(&mut group));
        }
    }
    if group.insts.is_empty() { Ok(groups) } else { Err(cut_short()) }
}
