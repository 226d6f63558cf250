//! The scheduler keeps what a program computes, and its clauses.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use wavesmith_isa::{Class, Inst, Op, Target};
use wavesmith_machine::{Entry, Options, Policy, Program, check, finish, reschedule};

use crate::text;

fn scheduled(target: Target, source: &str, options: Options) -> Program {
    let mut program = text::program(target, Entry::Kernel, source);
    finish(&target, &mut program, &Options { hints: false, ..options }, &mut |_| {});
    program
}

fn mnemonics(target: Target, program: &Program) -> Vec<String> {
    let lines = text::listing(target, program);
    lines.iter().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn other_work_fills_a_hazards_gap() {
    let target = text::target("gfx942");
    let source =
        "v_mov_b32 v5, 0\nv_mov_b32 v6, 0\nv_cmp_lt_f32 vcc, v0, v1\nv_cndmask_b32 v2, v3, v4, vcc";
    let program = scheduled(target, source, Options::default());
    assert_eq!(
        mnemonics(target, &program),
        ["v_cmp_lt_f32", "v_mov_b32", "v_mov_b32", "v_cndmask_b32"]
    );
    let fenced = scheduled(target, &source.replace("v_cmp", "barrier\nv_cmp"), Options::default());
    assert_eq!(mnemonics(target, &fenced)[2..], ["v_cmp_lt_f32", "s_nop", "v_cndmask_b32"]);
}

#[test]
fn other_work_goes_between_matrix_instructions() {
    let target = text::target("gfx942");
    let source = "v_mfma_f32_16x16x16_f16 v[0:3], v[20:21], v[22:23], v[0:3]
        v_mfma_f32_16x16x16_f16 v[4:7], v[20:21], v[22:23], v[4:7]
        v_mov_b32 v30, 0";
    assert_eq!(mnemonics(target, &scheduled(target, source, Options::default()))[1], "v_mov_b32");
}

#[test]
fn independent_operations_pair_up_in_wave32_only() {
    let source =
        "v_mul_f32 v0, v4, v8\nv_mul_f32 v2, v6, v10\nv_add_f32 v1, v5, v9\nv_add_f32 v3, v7, v11";
    for (cpu, count) in [("gfx1100", 2), ("gfx1100 +wavefrontsize64", 4), ("gfx1030", 4)] {
        assert_eq!(
            scheduled(text::target(cpu), source, Options::default()).instructions.len(),
            count,
            "{cpu}"
        );
    }
}

#[test]
fn a_clause_breaks_without_the_graph_edit() {
    let target = text::target("gfx1100");
    let source = "v_add_nc_u32 v3, v2, v2
        global_load_b32 v10, v1, s[0:1]
        global_load_b32 v11, v3, s[0:1]
        v_mul_f32 v12, v10, v10
        v_mul_f32 v12, v12, v12";
    let kept = mnemonics(target, &scheduled(target, source, Options::default()));
    assert_eq!(kept[..3], ["v_add_nc_u32", "global_load_b32", "global_load_b32"]);
    let parted = scheduled(target, source, Options { keep_clauses: false, ..Options::default() });
    assert_eq!(
        mnemonics(target, &parted)[..3],
        ["global_load_b32", "v_add_nc_u32", "global_load_b32"]
    );
}

#[test]
fn rescheduling_keeps_a_barriers_wait_and_never_returns_slower_code() {
    let target = text::target("gfx942");
    let source = "ds_write_b32 v8, v9
        s_waitcnt lgkmcnt(0)
        v_cmp_lt_f32 vcc, v0, v1
        s_nop 1
        v_cndmask_b32 v2, v3, v4, vcc
        s_barrier";
    let first =
        reschedule(target, text::program(target, Entry::Kernel, source), &Options::default());
    assert!(first.cycles_after < first.cycles_before);
    let program = first.program.unwrap();
    assert_eq!(text::listing(target, &program)[4..], ["s_waitcnt lgkmcnt(0)", "s_barrier"]);
    let second = reschedule(target, program, &Options::default());
    assert_eq!((second.program, second.cycles_after), (None, first.cycles_after));
}

/// A linear congruential generator: the programs only have to be varied and repeatable.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % sides
    }
}

fn random_source(dice: &mut Dice, target: Target) -> String {
    let vcc = target.vcc();
    let line = |dice: &mut Dice| {
        let [a, b, c] = [0; 3].map(|_| dice.roll(12));
        let [s, t] = [0; 2].map(|_| 4 + dice.roll(4));
        match dice.roll(17) {
            0..3 => format!("v_add_f32 v{a}, v{b}, v{c}"),
            3 => format!("v_fmac_f32 v{a}, v{b}, v{c}"),
            4 => format!("v_mov_b32 v{a}, s{s}"),
            5 => format!("v_rcp_f32 v{a}, v{b}"),
            6 => format!("v_cmp_lt_f32 {vcc}, v{b}, v{c}"),
            7 => format!("v_cndmask_b32 v{a}, v{b}, v{c}, {vcc}"),
            8 => format!("s_addc_u32 s{s}, s{t}, 1"),
            9 => format!("v_readfirstlane_b32 s{s}, v{a}"),
            10..13 => format!("global_load_dword v{a}, v{b}, s[0:1]"),
            13 => format!("global_store_dword v{a}, v{b}, s[0:1]"),
            14 => format!("ds_read_b32 v{a}, v{b}\nds_write_b32 v{b}, v{c}"),
            15 => format!("s_load_dword s{s}, s[0:1], 0x0"),
            _ => ["fence LDS|STORES", "s_mov_b32 exec_lo, s4", "s_setprio 1"]
                [dice.roll(3) as usize]
                .to_owned(),
        }
    };
    (0..1 + dice.roll(400)).map(|_| line(dice) + "\n").collect()
}

/// The final value of every register and memory, as a hash of how it was computed.
fn evaluate(target: Target, program: &Program) -> BTreeMap<usize, u64> {
    let mut values = BTreeMap::new();
    let real = program
        .instructions
        .iter()
        .filter(|it| !it.inst.op.is(Class::WAIT) && it.inst.op != Op::S_NOP);
    for instruction in real {
        let halves = instruction.inst.halves().map_or(vec![instruction.inst], Vec::from);
        let before = values.clone();
        for inst in halves {
            let memory = if inst.is(Class::DS) { 1000 } else { 1001 };
            let mut inputs: Vec<usize> =
                inst.reads(target).iter().flat_map(|reg| reg.indices()).collect();
            inputs.extend(inst.is(Class::LOAD | Class::STORE).then_some(memory));
            let mut inputs: Vec<u64> =
                inputs.iter().map(|at| *before.get(at).unwrap_or(&(*at as u64))).collect();
            // Pairing may exchange the first two sources.
            inputs[..usize::from(inst.is(Class::COMMUTES)) * 2].sort_unstable();
            let mut hasher = DefaultHasher::new();
            (inst.op, inputs).hash(&mut hasher);
            let outputs = inst.writes(target).into_iter().flat_map(|reg| reg.indices());
            values.extend(
                outputs
                    .chain(inst.is(Class::STORE).then_some(memory))
                    .map(|at| (at, hasher.finish())),
            );
        }
    }
    values
}

/// The origins of memory instructions of one kind that follow each other.
fn neighbours(program: &Program) -> Vec<(u32, u32)> {
    let is_filler = |inst: &Inst| inst.op.is(Class::WAIT) || inst.op == Op::S_NOP;
    let real: Vec<_> = program.instructions.iter().filter(|it| !is_filler(&it.inst)).collect();
    let kind = |inst: &Inst| inst.class() & (Class::GLOBAL | Class::DS | Class::SMEM);
    let pairs = real.windows(2).filter(|pair| kind(&pair[0].inst).intersects(kind(&pair[1].inst)));
    pairs.map(|pair| (pair[0].origin, pair[1].origin)).collect()
}

#[test]
fn random_programs_keep_their_values_and_clauses_and_break_no_rule() {
    let mut dice = Dice(1);
    let mut parted_without_the_edit = 0;
    for cpu in ["gfx942", "gfx1010", "gfx1100", "gfx1100 +wavefrontsize64", "gfx1201"].repeat(12) {
        let target = text::target(cpu);
        let source = random_source(&mut dice, target);
        let original = text::program(target, Entry::Kernel, &source);
        let mut program = scheduled(target, &source, Options::default());
        let without_fixes = |program: &Program| {
            let mut program = program.clone();
            program
                .instructions
                .retain(|it| !it.marks.contains(wavesmith_machine::Marks::INSERTED));
            program
        };
        let reordered = without_fixes(&program);
        assert_eq!(evaluate(target, &reordered), evaluate(target, &original), "{cpu}\n{source}");
        let kept = neighbours(&reordered);
        assert!(neighbours(&original).iter().all(|pair| kept.contains(pair)), "{cpu}\n{source}");
        let findings = check(target, &mut program, &Policy { strict: true, ..Policy::default() });
        assert!(findings.is_empty(), "{cpu}: {findings:?}\n{source}");

        let free = without_fixes(&scheduled(
            target,
            &source,
            Options { keep_clauses: false, ..Options::default() },
        ));
        assert_eq!(evaluate(target, &free), evaluate(target, &original), "{cpu}\n{source}");
        let kept = neighbours(&free);
        parted_without_the_edit +=
            neighbours(&original).iter().filter(|pair| !kept.contains(pair)).count();
    }
    assert!(parted_without_the_edit > 0);
}
