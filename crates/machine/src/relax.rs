//! Branches that are too far for their 16 bits.

use rustc_hash::FxHashMap;
use wavesmith_isa::{Generation, Inst, Op, Operand, Reg, Target};

use crate::program::{BlockId, Instruction, Program, Reference};

/// How many bytes ahead a branch looks for another's jump to the same block: half its reach, which
/// leaves room for the jumps in between.
const SHARING_DISTANCE: usize = 1 << 16;

/// About what an instruction will take, with its share of the waits and nops to come.
const LIKELY_BYTES: usize = 8;

/// Relaxes the branches of unfinished code that are likely to be too far, and says whether there
/// were any. [`crate::encode`] would find them too, but then has to repair all the code again.
pub fn relax_likely(target: Target, program: &mut Program, spare: Reg) -> bool {
    let reach = 4 * i16::MAX as usize / LIKELY_BYTES;
    let is_far = |&index: &usize| {
        let block = program.instructions[index].target();
        block.is_some_and(|it| index.abs_diff(program.block_range(it).start) > reach)
    };
    let count = program.instructions.len();
    let far: Vec<usize> = (0..if count > reach { count } else { 0 }).filter(is_far).collect();
    if !far.is_empty() {
        relax(target, program, &far, |index| index * LIKELY_BYTES, spare);
    }
    !far.is_empty()
}

/// Rewrites the branches at the ascending indices `far`. Some become jumps through `spare`, and
/// the others branch to one of those.
pub(crate) fn relax(
    target: Target,
    program: &mut Program,
    far: &[usize],
    offset: impl Fn(usize) -> usize,
    spare: Reg,
) {
    let (mut next_jump, mut jumps, mut sharers) = (FxHashMap::default(), Vec::new(), Vec::new());
    for &index in far.iter().rev() {
        let jump = next_jump.entry(program.instructions[index].target()).or_insert(index);
        if *jump != index && offset(*jump) - offset(index) < SHARING_DISTANCE {
            sharers.push((index, *jump));
        } else {
            *jump = index;
            jumps.push(index);
        }
    }
    jumps.reverse();

    // Each jump starts a block, and so does what follows it.
    let old_starts = std::mem::take(&mut program.block_starts);
    let jumps_before = |index: usize| jumps.partition_point(|&jump| jump < index);
    let renumber = |block: BlockId| {
        BlockId(block.0 + 2 * jumps_before(old_starts[block.index()] as usize) as u32)
    };
    let block_of_jump = |jump: usize| {
        let labels = old_starts.partition_point(|&start| start as usize <= jump);
        BlockId((labels + 2 * jumps_before(jump)) as u32)
    };
    for instruction in &mut program.instructions {
        if let Reference::Block(block) | Reference::BlockDistance { block, .. } =
            &mut instruction.reference
        {
            *block = renumber(*block);
        }
    }
    for (index, jump) in sharers {
        program.instructions[index].reference = Reference::Block(block_of_jump(jump));
    }

    let (mut replacements, mut growth, mut labels) = (Vec::new(), 0, old_starts.iter().peekable());
    for &index in &jumps {
        let earlier = std::iter::from_fn(|| labels.next_if(|&&start| start as usize <= index));
        program.block_starts.extend(earlier.map(|start| start + growth));
        let (branch, own) = (&program.instructions[index], block_of_jump(index));
        let skip = branch
            .inst
            .op
            .opposite_branch()
            .map(|op| Instruction::branch(op, BlockId(own.0 + 1), branch.origin));
        let code: Vec<_> = skip.into_iter().chain(jump(target, branch, own, spare)).collect();
        let start = index as u32 + growth;
        program.block_starts.extend([start + u32::from(skip.is_some()), start + code.len() as u32]);
        growth += code.len() as u32 - 1;
        replacements.push((index, code));
    }
    program.block_starts.extend(labels.map(|start| start + growth));
    replace(&mut program.instructions, &replacements, growth as usize);
}

/// Puts code in place of the instructions at ascending indices, moving each other one only once.
fn replace(
    instructions: &mut Vec<Instruction>,
    replacements: &[(usize, Vec<Instruction>)],
    mut growth: usize,
) {
    let mut end = instructions.len();
    instructions.resize(end + growth, instructions[0]);
    for (index, code) in replacements.iter().rev() {
        instructions.copy_within(index + 1..end, index + 1 + growth);
        (end, growth) = (*index, growth + 1 - code.len());
        instructions[index + growth..][..code.len()].copy_from_slice(code);
    }
}

/// The code of block `own`, which goes where `branch` does.
fn jump(target: Target, branch: &Instruction, own: BlockId, spare: Reg) -> Vec<Instruction> {
    let Some(block) = branch.target() else { return vec![*branch] };
    let (low, high) = (Operand::Reg(spare.part(0, 1)), Operand::Reg(spare.part(1, 1)));
    let sign = Operand::int(if block < own { -1 } else { 0 });
    let mut code = Vec::new();
    let mut push = |op, dst: &[Operand], src: &[Operand], reference| {
        code.push(Instruction::new(Inst::new(op, dst, src), branch.origin).referring_to(reference));
    };
    push(Op::S_GETPC_B64, &[spare.into()], &[], Reference::None);
    if target.generation() >= Generation::Gfx12 {
        // There `s_getpc_b64` leaves the address's upper bits zero instead of extending its sign.
        push(Op::S_SEXT_I32_I16, &[high], &[high], Reference::None);
    }
    let distance = |high| Reference::BlockDistance { block, high };
    push(Op::S_ADD_U32, &[low], &[low, Operand::Literal(1 << 20)], distance(false));
    push(Op::S_ADDC_U32, &[high], &[high, sign], distance(true));
    push(Op::S_SETPC_B64, &[], &[spare.into()], Reference::Block(block));
    code
}
