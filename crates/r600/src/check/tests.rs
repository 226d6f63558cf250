use super::*;
use crate::Stage;
use crate::isa::{Flow, Program, Texture, Vertex};

fn source(select: u16, channel: u8) -> Source {
    Source { select, channel, ..Source::default() }
}

fn alu(op: Opcode, channel: u8, sources: &[Source]) -> Alu {
    let mut inst = Alu { channel, register: channel, writes: !op.is_lds(), ..Alu::new(op) };
    inst.sources[..sources.len()].copy_from_slice(sources);
    inst
}

fn clause(groups: &[&[Alu]]) -> Control {
    let groups = groups.iter().map(|&insts| Group { insts: insts.into(), ..Group::default() });
    Control::Alu(AluCall { op: flow::ALU, first_lines: 1, ..AluCall::default() }, groups.collect())
}

fn fetches(fetches: &[Fetch]) -> Control {
    Control::Fetch(Flow { op: flow::TEX, ..Flow::default() }, fetches.to_vec())
}

fn messages(cpu: &str, inst: Control) -> String {
    let mut program =
        Program { control: vec![inst, Control::Flow(Flow { ends: 1, ..Flow::default() })] };
    program.lay_out();
    let (name, stage) = (String::new(), Stage::Pixel);
    let function = Function {
        name,
        stage,
        registers: 8,
        stack_size: 0,
        lds_bytes: 0,
        kills: false,
        offset: 0,
        program,
    };
    check_function(&function, Processor::by_name(cpu).unwrap())
        .into_iter()
        .map(|finding| finding.message)
        .collect()
}

#[test]
fn a_swizzle_decides_whether_reads_collide() {
    let first = alu(Opcode::Mov, 0, &[source(1, 0)]);
    let second = alu(Opcode::Mov, 1, &[source(2, 0)]);
    assert!(messages("cypress", clause(&[&[first, second]])).contains("read ports"));
    assert_eq!(messages("cypress", clause(&[&[first, Alu { swizzle: 2, ..second }]])), "");
}

#[test]
fn each_broken_rule_is_found() {
    let zero = source(Source::FIRST_INLINE, 0);
    let mov = |channel, from| alu(Opcode::Mov, channel, &[from]);
    let constants = [0, 1, 2].map(|at| mov(at, source(Source::WINDOWS + u16::from(at), 0)));
    let vertex = Fetch::Vertex(Vertex::default());
    let sample = |op| Fetch::Texture(Texture { op, destination: 1, ..Texture::default() });
    let cases = [
        ("cypress", clause(&[&[mov(1, zero), mov(0, zero)]]), "different slots"),
        ("cayman", clause(&[&[mov(1, zero), mov(1, zero)]]), "different slots"),
        ("cayman", clause(&[&[alu(Opcode::Recip, 0, &[zero])]]), "slots that it needs"),
        ("cypress", clause(&[&[mov(0, zero), mov(0, zero)]]), "write one register"),
        ("cypress", clause(&[&constants]), "too many cached constants"),
        ("cypress", clause(&[&[mov(0, source(Source::WINDOWS + 16, 0))]]), "cache lines"),
        ("cypress", clause(&[&[mov(0, source(8, 0))]]), "T8 is beyond"),
        (
            "cypress",
            clause(&[&[mov(0, zero)], &[mov(0, source(Source::PREVIOUS_VECTOR, 1))]]),
            "PV names",
        ),
        ("cypress", clause(&[&[mov(0, Source { relative: true, ..source(1, 0) })]]), "AR.x"),
        ("cypress", clause(&[&[mov(0, source(Source::QUEUE, 0))]]), "queue is empty"),
        ("cypress", clause(&[&[alu(Opcode::LdsRead, 0, &[zero])]]), "results in the LDS queue"),
        ("cypress", clause(&[&[mov(0, zero)][..]; 129]), "129 slots"),
        ("juniper", clause(&[&[alu(Opcode::Fma, 0, &[zero; 3])]]), "no FMA"),
        ("cypress", fetches(&[vertex; 2]), "result of another"),
        ("r600", fetches(&[sample(texture::SAMPLE); 9]), "too long"),
        ("cypress", fetches(&[sample(texture::SAMPLE_GRADIENTS)]), "not set in its clause"),
        ("cypress", fetches(&[sample(texture::SET_GRADIENTS_H)]), "writes a register"),
    ];
    for (cpu, inst, expected) in cases {
        let found = messages(cpu, inst);
        assert!(found.contains(expected), "{expected}: {found}");
    }
}
