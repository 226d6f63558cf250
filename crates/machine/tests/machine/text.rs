//! Programs from and to text: one instruction or label a line.

use wavesmith_isa::{Class, Inst, NoSymbols, Op, Target};
use wavesmith_machine::{Accesses, BlockId, Entry, Instruction, Marks, Program, Routine, decode};

pub fn target(cpu: &str) -> Target {
    let (cpu, features) = cpu.split_once(' ').unwrap_or((cpu, ""));
    Target::parse(cpu, features).unwrap()
}

/// `3 * v_nop` stands for three lines.
fn lines(text: &str) -> Vec<&str> {
    let repeat = |line: &'_ str| line.split_once(" * ").map(|(count, _)| count.parse().unwrap());
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines
        .flat_map(|line| vec![line.rsplit(" * ").next().unwrap(); repeat(line).unwrap_or(1)])
        .collect()
}

/// Beyond instructions, `fence KIND|KIND` is a soft wait and `barrier` a scheduling barrier.
pub fn program(target: Target, entry: Entry, text: &str) -> Program {
    let lines = lines(text);
    let labels: Vec<&str> = lines.iter().filter_map(|line| line.strip_suffix(':')).collect();
    let mut program = Program::new(entry);
    program.start_block();
    for (line, origin) in lines.iter().zip(0..) {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let label = labels.iter().position(|label| *label == rest);
        let instruction = match (name, label) {
            _ if line.ends_with(':') => {
                program.start_block();
                continue;
            }
            ("fence", _) => {
                let kinds = rest.split('|').map(|kind| Accesses::from_name(kind).unwrap());
                Instruction::soft_wait(kinds.collect(), origin)
            }
            ("barrier", _) => Instruction::schedule_barrier(origin),
            (".long", _) => {
                Instruction::new(Inst::bare(Op::S_NOP), origin).marked(Marks::UNDECODED)
            }
            (_, Some(label)) => {
                Instruction::branch(Op::by_name(name).unwrap(), BlockId(label as u32 + 1), origin)
            }
            _ => {
                let inst = Inst::parse(line, target, &mut NoSymbols);
                Instruction::new(inst.unwrap_or_else(|error| panic!("{line}: {error}")), origin)
            }
        };
        program.push(instruction);
    }
    program
}

/// The bytes exactly as written, with none of the encoder's repairs.
pub fn bytes(target: Target, program: &Program) -> Vec<u8> {
    let mut offsets = vec![0];
    for instruction in &program.instructions {
        offsets.push(offsets[offsets.len() - 1] + instruction.inst.size(target) as i32);
    }
    let mut bytes = Vec::new();
    for (index, instruction) in program.instructions.iter().enumerate() {
        let mut inst = instruction.inst;
        if let Some(block) = instruction.target().filter(|_| inst.op.is(Class::BRANCH)) {
            let destination = offsets[program.block_starts[block.index()] as usize];
            inst.imm = ((destination - offsets[index + 1]) / 4) as u16;
        }
        match instruction.marks.contains(Marks::UNDECODED) {
            true => bytes.extend([0xff; 4]),
            false => inst.encode(target).unwrap().append_to(&mut bytes),
        }
    }
    bytes
}

pub fn decoded(target: Target, entry: Entry, section: &[u8]) -> Program {
    let range = 0..section.len() as u32;
    let (roots, labels, relocated, neighbours) = Default::default();
    let routine =
        Routine { section, range, entry: Some(entry), roots, labels, relocated, neighbours };
    decode(target, &routine).program
}

/// The listing, with `|` for each label and no encoding suffixes.
pub fn listing(target: Target, program: &Program) -> Vec<String> {
    let mut lines = Vec::new();
    for block in program.blocks() {
        lines.extend((block.0 > 0).then(|| "|".to_owned()));
        lines.extend(program.block(block).iter().map(|instruction| match instruction.target() {
            Some(_) => instruction.inst.op.name().to_owned(),
            None => {
                instruction.inst.display(target).to_string().replace("_e32", "").replace("_e64", "")
            }
        }));
    }
    lines
}
