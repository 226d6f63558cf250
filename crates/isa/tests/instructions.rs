//! Instructions as text and as bits. The cases are in `encodings.txt` and `errors.txt`.

use wavesmith_isa::*;

fn target(flags: &str) -> Target {
    let (mcpu, mattr) = flags.split_once(' ').unwrap_or((flags, ""));
    Target::parse(mcpu, mattr).unwrap()
}

fn parse(text: &str, target: Target) -> Inst {
    Inst::parse(text, target, &mut NoSymbols).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Each `text => expectation` line, with the target of the `[flags]` line above it.
fn cases(file: &str) -> Vec<(Target, &str, &str)> {
    let (mut current, mut cases) = (None, Vec::new());
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(" => ") {
            Some((text, expected)) => cases.push((current.unwrap(), text, expected)),
            None => current = Some(target(line.trim_matches(['[', ']']))),
        }
    }
    cases
}

fn bytes(inst: &Inst, target: Target) -> Vec<u8> {
    let mut bytes = Vec::new();
    inst.encode(target).unwrap().append_to(&mut bytes);
    bytes
}

#[test]
fn text_and_bits_agree_both_ways() {
    for (target, text, expected) in cases(include_str!("encodings.txt")) {
        let inst = parse(text, target);
        let words: Vec<String> =
            inst.encode(target).unwrap().words().iter().map(|word| format!("{word:08x}")).collect();
        assert_eq!(words.join(" "), expected, "{text}");
        let (decoded, size) = Inst::decode(&bytes(&inst, target), target).unwrap();
        assert_eq!((size, decoded.size(target)), (4 * words.len(), 4 * words.len()), "{text}");
        assert_eq!(decoded.display(target).to_string(), text);
        assert!(Inst::decode(&bytes(&inst, target)[..size - 1], target).is_err(), "{text}");
    }
}

#[test]
fn bad_instructions_are_refused_with_their_cause() {
    for (target, text, cause) in cases(include_str!("errors.txt")) {
        let error = Inst::parse(text, target, &mut NoSymbols).expect_err(text);
        assert!(error.message.contains(cause), "{text}: {error}");
    }
}

#[test]
fn cut_text_never_panics() {
    for (target, text, _) in cases(include_str!("encodings.txt")) {
        for end in 0..text.len() {
            if let Err(error) = Inst::parse(&text[..end], target, &mut NoSymbols) {
                assert!(error.offset <= end, "{}", &text[..end]);
            }
        }
    }
}

#[test]
fn arbitrary_bits_decode_to_something_stable() {
    let (mut state, mut stable) = (0x9e37_79b9_7f4a_7c15_u64, 0);
    for name in ["gfx700", "gfx803", "gfx950", "gfx1030", "gfx1100", "gfx1250"] {
        let target = target(name);
        for _ in 0..6000 {
            let random: Vec<u8> = std::iter::repeat_with(|| {
                state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                (state >> 56) as u8
            })
            .take(20)
            .collect();
            let Ok((inst, _)) = Inst::decode(&random, target) else { continue };
            let text = inst.display(target).to_string();
            assert!(
                inst.reads(target)
                    .iter()
                    .chain(&*inst.writes(target))
                    .all(|reg| usize::from(reg.end()) <= Reg::LIMIT),
                "{text}"
            );
            let _ = Inst::parse(&text, target, &mut NoSymbols);
            if inst.validate(target).is_ok() {
                let encoded = bytes(&inst, target);
                assert_eq!(
                    bytes(&Inst::decode(&encoded, target).unwrap().0, target),
                    encoded,
                    "{name}: {text}"
                );
                stable += 1;
            }
        }
    }
    assert!(stable > 5000);
}

#[test]
fn one_operation_has_each_generations_spelling() {
    let spellings = [
        (Op::V_ADD_CO_U32, ["v_add_i32", "v_add_u32", "v_add_co_u32", "v_add_co_u32"]),
        (Op::S_AND_NOT1_B32, ["s_andn2_b32", "s_andn2_b32", "s_andn2_b32", "s_and_not1_b32"]),
        (Op::S_ADD_U32, ["s_add_u32", "s_add_u32", "s_add_u32", "s_add_co_u32"]),
        (
            Op::DS_LOAD_2ADDR_B32,
            ["ds_read2_b32", "ds_read2_b32", "ds_read2_b32", "ds_load_2addr_b32"],
        ),
    ];
    for (op, expected) in spellings {
        assert_eq!(
            ["gfx700", "gfx803", "gfx942", "gfx1201"].map(|name| target(name).mnemonic(op)),
            expected
        );
    }
    assert_eq!(target("gfx942").op_by_mnemonic("v_add_u32"), Some(Op::V_ADD_NC_U32));
    assert!(Op::all().iter().all(|&op| Op::by_name(op.name()) == Some(op)));
}

#[test]
fn slots_are_by_role() {
    let old = parse("ds_cmpst_b32 v0, v1, v2", target("gfx900"));
    assert_eq!(old.src, parse("ds_cmpstore_b32 v0, v2, v1", target("gfx1100")).src);
    let atomic = parse("buffer_atomic_cmpswap v[4:5], off, s[0:3], 0 glc", target("gfx900"));
    assert_eq!(
        (atomic.dst[0], atomic.src[slot::DATA]),
        (Reg::vgpr(4, 1).into(), Reg::vgpr(4, 2).into())
    );
}

#[test]
fn reads_and_writes_include_implicit_registers() {
    let cases = [
        ("gfx1100", "v_fmac_f32 v0, s1, v2", "[s1, v2, v0, exec_lo, mode] [v0]"),
        ("gfx900", "v_addc_co_u32 v0, vcc, v1, v2, vcc", "[v1, v2, vcc, exec] [v0, vcc]"),
        ("gfx1100", "s_and_saveexec_b32 s0, s1", "[s1, exec_lo] [s0, exec_lo, src_scc]"),
        ("gfx803", "ds_read_b32 v0, v1", "[v1, exec, m0] [v0]"),
        ("gfx900", "ds_read_b32 v0, v1", "[v1, exec] [v0]"),
        ("gfx900", "v_swap_b32 v0, v1", "[v1, v0, exec] [v0, v1]"),
        ("gfx1030", "s_cmov_b32 s0, null", "[s0, src_scc] [s0]"),
    ];
    for (name, text, expected) in cases {
        let (target, inst) = (target(name), parse(text, target(name)));
        assert_eq!(format!("{:?} {:?}", &*inst.reads(target), &*inst.writes(target)), expected);
    }
}

#[test]
fn shrinking_picks_the_shortest_form() {
    let cases = [
        ("v_sub_f32_e64 v0, v1, s2", "v_subrev_f32_e32 v0, s2, v1"),
        ("v_cmp_lt_i32_e64 vcc_lo, v1, 5", "v_cmp_gt_i32_e32 vcc_lo, 5, v1"),
        ("v_cmp_lt_i32_e64 s0, v1, v2", "v_cmp_lt_i32_e64 s0, v1, v2"),
        ("v_add_f32_e64 v0, -v1, v2", "v_add_f32_e64 v0, -v1, v2"),
        ("v_add_f16_e64 v200.l, v1.l, v2.l", "v_add_f16_e64 v200.l, v1.l, v2.l"),
        ("v_fma_f32 v0, v1, v2, v0", "v_fmac_f32_e32 v0, v1, v2"),
        ("v_fma_f32 v0, 0x40400000, v2, v3", "v_fmamk_f32 v0, v2, 0x40400000, v3"),
        ("s_mov_b32 s0, 0xffffff00", "s_movk_i32 s0, 0xff00"),
        ("s_mov_b32 s0, 0xff00", "s_mov_b32 s0, 0xff00"),
    ];
    let target = target("gfx1100");
    for (text, expected) in cases {
        assert_eq!(parse(text, target).shrink(target).display(target).to_string(), expected);
    }
}

#[test]
fn pairs_obey_the_rules_of_vopd() {
    let target = target("gfx1100");
    let pair = |first, second| {
        Inst::pair(&parse(first, target), &parse(second, target), target)
            .map(|pair| pair.display(target).to_string())
    };
    assert_eq!(
        pair("v_and_b32 v0, v4, v5", "v_mul_f32 v1, v8, v9").as_deref(),
        Some("v_dual_mul_f32 v1, v9, v8 :: v_dual_and_b32 v0, v4, v5")
    );
    assert_eq!(pair("v_mov_b32 v0, v4", "v_mov_b32 v2, v5"), None, "both results are even");
    assert_eq!(pair("v_mov_b32 v0, v4", "v_mov_b32 v1, v8"), None, "the sources share a bank");
    assert_eq!(pair("v_mov_b32 v0, v5", "v_mov_b32 v1, v0"), None, "the second needs the first");
    assert_eq!(pair("v_mov_b32 v0, 100", "v_mov_b32 v1, 200"), None, "there are two literals");
}

#[test]
fn constants_are_inline_where_the_type_allows() {
    let target = target("gfx942");
    let constant = |bits, ty| Operand::constant(bits, ty, target);
    let one = Inline::from_code(242).map(Operand::Inline);
    assert_eq!(
        [
            constant(0x3c00, Type::F16),
            constant(0x3f80_0000, Type::F32),
            constant(1f64.to_bits(), Type::F64)
        ],
        [one; 3]
    );
    assert_eq!(constant(0x3c00, Type::I16), Some(Operand::Literal(0x3c00)));
    assert_eq!(constant(3f64.to_bits(), Type::F64), Some(Operand::Literal(0x4008_0000)));
    assert_eq!([constant(0.1f64.to_bits(), Type::F64), constant(1 << 31, Type::I64)], [None; 2]);
}

#[test]
fn targets_survive_their_flags() {
    assert_eq!(target("gfx90a:xnack+").elf_flags(), 0x73f);
    for processor in &PROCESSORS {
        assert_eq!(
            Target::from_elf_flags(Target::new(processor).elf_flags()),
            Ok(Target::new(processor))
        );
    }
    let error = |mcpu, mattr| Target::parse(mcpu, mattr).unwrap_err().to_string();
    assert!(error("gfx999", "").contains("unknown processor `gfx999`"));
    assert!(error("gfx942", "+wavefrontsize32").contains("does not have"));
    assert!(error("gfx1100", "+fast").contains("unknown feature `fast`"));
}
