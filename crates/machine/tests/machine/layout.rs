//! Encoding: branch distances, long branches, and addresses made from the program counter.

use wavesmith_isa::{Op, Operand, Reg};
use wavesmith_machine::{Entry, Options, Policy, Reference, Relocation, check, encode, finish};

use crate::text;

#[test]
fn far_branches_reach_their_blocks_through_the_spare_pair() {
    let source = "top:\ns_cbranch_scc0 end\nv_mov_b32 v0, 1\n33000 * v_nop\ns_cbranch_vccz top\nend:\ns_endpgm";
    for cpu in ["gfx900", "gfx1201"] {
        let target = text::target(cpu);
        let mut program = text::program(target, Entry::Function, source);
        assert!(encode(&target, &mut program.clone(), None).is_err());
        let bytes = encode(&target, &mut program, Some(Reg::sgpr(10, 2))).unwrap().bytes;
        let mut decoded = text::decoded(target, Entry::Function, &bytes);
        let jumps = decoded.instructions.iter().filter(|it| it.inst.op == Op::S_SETPC_B64);
        let first_of = |block| {
            decoded.block(block).iter().map(|it| it.inst.op).find(|op| !op.name().contains("wait"))
        };
        let reached: Vec<_> = jumps.map(|jump| first_of(jump.target().unwrap()).unwrap()).collect();
        assert_eq!(reached, [Op::S_ENDPGM, Op::S_CBRANCH_SCC1], "{cpu}");
        assert!(check(target, &mut decoded, &Policy::default()).is_empty(), "{cpu}");
    }
}

#[test]
fn far_branches_to_one_block_share_a_jump_while_they_can_reach_it() {
    let source = "s_cbranch_scc0 end\n20000 * v_nop\ns_cbranch_vccz end\nnear:\ns_cbranch_execz end
        s_cbranch_scc1 near\ns_branch end\n33000 * v_nop\nend:\ns_endpgm";
    let target = text::target("gfx900");
    let mut program = text::program(target, Entry::Kernel, source);
    let bytes = encode(&target, &mut program, Some(Reg::sgpr(10, 2))).unwrap().bytes;
    let decoded = text::decoded(target, Entry::Kernel, &bytes);
    let branches = decoded.instructions.iter().filter_map(|it| Some((it.inst.op, it.target()?)));
    let reached = branches.map(|(op, block)| (op, decoded.block(block)[0].inst.op));
    let expected = [
        (Op::S_CBRANCH_SCC1, Op::V_NOP),
        (Op::S_SETPC_B64, Op::S_ENDPGM),
        (Op::S_CBRANCH_VCCZ, Op::S_GETPC_B64),
        (Op::S_CBRANCH_EXECZ, Op::S_GETPC_B64),
        (Op::S_CBRANCH_SCC1, Op::S_CBRANCH_EXECZ),
        (Op::S_SETPC_B64, Op::S_ENDPGM),
    ];
    assert_eq!(reached.collect::<Vec<_>>(), expected);
}

#[test]
fn no_branch_keeps_the_offset_that_gfx1010_cannot_take() {
    let target = text::target("gfx1010");
    let mut program =
        text::program(target, Entry::Kernel, "s_cbranch_scc0 end\n63 * v_nop\nend:\ns_endpgm");
    let bytes = encode(&target, &mut program, None).unwrap().bytes;
    assert_eq!((bytes[0], program.instructions[1].inst.op), (0x40, Op::S_NOP));
}

#[test]
fn a_symbols_addend_counts_what_was_inserted_after_getpc() {
    let target = text::target("gfx1200");
    let source = "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, 0x100\ns_addc_u32 s5, s5, 0x100";
    let mut program = text::program(target, Entry::Function, source);
    for (index, relocation) in [(1, Relocation::RelativeLo), (2, Relocation::RelativeHi)] {
        program.instructions[index].inst.src[1] = Operand::Symbol(7);
        program.instructions[index].reference = Reference::Symbol { relocation, addend: 64 };
    }
    finish(&target, &mut program, &Options::default(), &mut |_| {});
    let encoded = encode(&target, &mut program, None).unwrap();
    let get_pc = program.instructions.iter().position(|it| it.inst.op == Op::S_GETPC_B64).unwrap();
    let pc = i64::from(encoded.offsets[get_pc + 1]);
    assert_eq!(encoded.fixups.len(), 2);
    assert!(encoded.fixups[0].addend > 64 + 4, "a wait stands between the two");
    for fixup in encoded.fixups {
        assert_eq!((fixup.symbol, pc + fixup.addend - i64::from(fixup.offset)), (7, 64));
    }
}
