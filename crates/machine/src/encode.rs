//! Lays a program out as bytes.

use std::fmt;

use wavesmith_isa::{Class, Family, Inst, Op, Operand, Reg, Target};

use crate::program::{BlockId, Instruction, Marks, Program, Reference, Relocation};
use crate::relax::relax;

/// A literal that the linker or loader has to fill in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// The index of its instruction in the program.
    pub instruction: u32,
    /// Bytes from the program's start to the literal.
    pub offset: u32,
    /// The number in the instruction's `Operand::Symbol`.
    pub symbol: u32,
    pub relocation: Relocation,
    /// As ELF and assembly text want it: the 4 of `symbol@rel32@lo+4` is included.
    pub addend: i64,
}

/// A program as machine code.
#[derive(Clone, Debug, Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// The byte offset of each instruction, and then the size of the whole.
    pub offsets: Vec<u32>,
}

/// Why an instruction cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodeError {
    pub origin: u32,
    pub message: String,
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for EncodeError {}

/// The one offset that gfx10.1 cannot branch by.
pub(crate) const FAULTY_OFFSET: i64 = 0x3f;

/// Encodes a finished program, and writes each branch's distance into its instruction.
///
/// A branch past 16 bits goes through `spare`, an aligned SGPR pair that is dead at every branch,
/// as SCC must be. That, and gfx10.1's faulty offset, add instructions and blocks to `program`,
/// so print it only afterwards.
pub fn encode(
    target: &Target,
    program: &mut Program,
    spare: Option<Reg>,
) -> Result<Encoded, EncodeError> {
    loop {
        let (mut encoded, referring) = lay_out(*target, program)?;
        let (mut far, mut faulty) = (Vec::new(), Vec::new());
        for (index, distance) in branch_distances(program, &referring, &encoded.offsets) {
            if i16::try_from(distance).is_err() {
                far.push(index);
            } else if distance == FAULTY_OFFSET && target.family() == Family::Gfx101 {
                faulty.push(index);
            }
        }
        if let Some(&first) = far.first() {
            let origin = program.instructions[first].origin;
            let message = "a branch goes past 128 KiB, and no SGPR pair is free for it".to_owned();
            let spare = spare.ok_or(EncodeError { origin, message })?;
            relax(*target, program, &far, |index| encoded.offsets[index] as usize, spare);
            crate::finish::repair_again(*target, program);
        } else if !faulty.is_empty() {
            pad_branches(program, &faulty);
        } else {
            resolve(program, &referring, &mut encoded);
            return Ok(encoded);
        }
    }
}

/// Also lists the instructions that depend on the layout.
fn lay_out(target: Target, program: &Program) -> Result<(Encoded, Vec<usize>), EncodeError> {
    let count = program.instructions.len();
    let (mut bytes, mut offsets) = (Vec::with_capacity(count * 8), Vec::with_capacity(count + 1));
    let (mut words, mut referring) = (wavesmith_isa::Encoded::default(), Vec::new());
    for (index, Instruction { inst, origin, reference, .. }) in
        program.instructions.iter().enumerate()
    {
        offsets.push(bytes.len() as u32);
        let refuse = |cause| EncodeError {
            origin: *origin,
            message: format!("cannot encode `{}`: {cause}", inst.display(target)),
        };
        inst.encode_in_place(&mut words, target).map_err(refuse)?;
        words.append_to(&mut bytes);
        if !matches!(reference, Reference::None) || inst.op == Op::S_GETPC_B64 {
            referring.push(index);
        }
    }
    offsets.push(bytes.len() as u32);
    Ok((Encoded { bytes, fixups: Vec::new(), offsets }, referring))
}

fn block_offset(program: &Program, offsets: &[u32], block: BlockId) -> i64 {
    offsets[program.block_starts[block.index()] as usize].into()
}

/// Each short branch, with its distance in dwords.
fn branch_distances<'a>(
    program: &'a Program,
    referring: &'a [usize],
    offsets: &'a [u32],
) -> impl Iterator<Item = (usize, i64)> + 'a {
    referring.iter().filter_map(|&index| {
        let instruction = &program.instructions[index];
        let block = instruction.target().filter(|_| instruction.inst.op.is(Class::BRANCH))?;
        Some((index, (block_offset(program, offsets, block) - i64::from(offsets[index + 1])) / 4))
    })
}

/// Fills in everything that depends on the layout.
fn resolve(program: &mut Program, referring: &[usize], encoded: &mut Encoded) {
    let mut pc = 0;
    for &index in referring {
        let end = encoded.offsets[index + 1] as usize;
        if program.instructions[index].inst.op == Op::S_GETPC_B64 {
            pc = end as i64;
        }
        match program.instructions[index].reference {
            Reference::Block(block) if program.instructions[index].inst.op.is(Class::BRANCH) => {
                let dwords = (block_offset(program, &encoded.offsets, block) - end as i64) / 4;
                program.instructions[index].inst.imm = dwords as u16;
                encoded.bytes[end - 4..end - 2].copy_from_slice(&(dwords as u16).to_le_bytes());
            }
            Reference::BlockDistance { block, high } => {
                let distance = block_offset(program, &encoded.offsets, block) - pc;
                let half = (distance >> if high { 32 } else { 0 }) as u32;
                program.instructions[index].inst.src[1] = literal_half(half, high);
                if !high {
                    encoded.bytes[end - 4..end].copy_from_slice(&half.to_le_bytes());
                }
            }
            Reference::Symbol { relocation, addend } => {
                let offset = end as u32 - 4;
                let from_pc = match relocation {
                    Relocation::AbsoluteLo | Relocation::AbsoluteHi => 0,
                    _ => i64::from(offset) - pc,
                };
                let (instruction, addend) = (index as u32, i64::from(addend) + from_pc);
                let symbols = program.instructions[index].inst.src.into_iter();
                encoded.fixups.extend(symbols.filter_map(|operand| match operand {
                    Operand::Symbol(symbol) => {
                        Some(Fixup { instruction, offset, symbol, relocation, addend })
                    }
                    _ => None,
                }));
            }
            Reference::None | Reference::Block(_) => {}
        }
    }
}

/// The high half of a distance is 0 or -1, an inline constant, and relaxing cannot change its sign.
fn literal_half(half: u32, high: bool) -> Operand {
    if high { Operand::int(half as i32) } else { Operand::Literal(half) }
}

fn pad_branches(program: &mut Program, branches: &[usize]) {
    let mut padded = Vec::with_capacity(program.instructions.len() + branches.len());
    let mut copied = 0;
    for &index in branches {
        let nop = Instruction::new(Inst::bare(Op::S_NOP), program.instructions[index].origin);
        padded.extend_from_slice(&program.instructions[copied..=index]);
        padded.push(nop.marked(Marks::INSERTED));
        copied = index + 1;
    }
    padded.extend_from_slice(&program.instructions[copied..]);
    program.instructions = padded;
    for start in &mut program.block_starts {
        *start += branches.partition_point(|&index| index < *start as usize) as u32;
    }
}
