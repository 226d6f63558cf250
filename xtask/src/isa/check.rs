//! Holds `wavesmith-isa` against `llvm-mc-22`, for every opcode of every instruction set.
//!
//! One line for each opcode must give LLVM's bytes here. Those bytes must decode, and what we print
//! for them must give the same bytes again, under LLVM and here. The same holds for lines with varied
//! operands and modifiers, except that we may refuse them: LLVM accepts much that it cannot encode.

use std::collections::HashSet;

use wavesmith_isa::{Inst, NoSymbols, Target};

use super::mc::Mc;
use super::sweep::{Found, SMALL_LITERAL, sweep, sweep_dual_texts};
use super::{Result, Set};

const OPERANDS: [&str; 22] = [
    "1",
    "-16",
    "65",
    "-17",
    "0.5",
    "-4.0",
    "0.15915494",
    "1.5",
    "0x3800",
    "0x3f80",
    "0xffff",
    "0x3f800000",
    "0xffffffff",
    "0x123456789",
    "lit(1)",
    "m0",
    "null",
    "exec",
    "vcc_hi",
    "ttmp[4:5]",
    "src_scc",
    "src_shared_base",
];
const VECTOR_MODIFIERS: [&str; 24] = [
    "clamp",
    "div:2",
    "op_sel:[1,0]",
    "op_sel:[0,1]",
    "op_sel:[0,0,1]",
    "op_sel:[0,0,0,1]",
    "op_sel_hi:[1,0]",
    "neg_lo:[1,1]",
    "neg_hi:[0,0,1]",
    "row_shl:3 bank_mask:1 bound_ctrl:1",
    "row_share:2 fi:1",
    "row_newbcast:2",
    "dpp8:[1,0,3,2,5,4,7,6]",
    "src0_sel:WORD_1",
    "dst_sel:BYTE_2 dst_unused:UNUSED_SEXT",
    "byte_sel:1",
    "byte_sel:2",
    "scale_sel:5",
    "bitop3:0xe4",
    "index_key:1",
    "cbsz:1 abid:1",
    "blgp:1",
    "matrix_b_reuse",
    "matrix_a_fmt:MATRIX_FMT_BF8 matrix_b_fmt:MATRIX_FMT_BF8",
];
const MEMORY_MODIFIERS: [&str; 16] = [
    "offset:20",
    "offset:-8",
    "offset0:3 offset1:5",
    "glc",
    "slc",
    "dlc",
    "sc0",
    "nt sc1",
    "gds",
    "nv",
    "scale_offset",
    "scope:SCOPE_DEV",
    "th:TH_LOAD_NT",
    "th:TH_STORE_WB",
    "th:TH_ATOMIC_NT",
    "lwe",
];

/// The start of a mnemonic and a piece of a line for which LLVM 22's bits mean something else.
const LLVM_FAULTS: [(&str, &str); 5] = [
    // The literal is an `f32`, where the hardware reads an `f16`.
    ("s_cmp_lt_f16", "1.5"),
    ("s_cvt_f32_f16", "1.5"),
    // The field gets a number that is not the operand's code.
    ("s_barrier_signal", "null"),
    ("s_get_barrier_state", "null"),
    ("v_cvt_scalef32_sr_pk_fp4_f32", "v96, "),
];

/// How one instruction set fared.
#[derive(Default)]
pub struct Tally {
    pub opcodes: usize,
    /// The lines that LLVM assembles.
    pub lines: usize,
    /// Varied lines that only LLVM accepts, such as those with a constant for a destination.
    pub refused: usize,
    /// Varied lines among [`LLVM_FAULTS`].
    pub excused: usize,
    pub disagreements: Vec<String>,
}

/// `found` with each of its operands and modifiers changed in turn.
fn variations(found: &Found) -> Vec<String> {
    let is_vector = found.encoding.starts_with('v');
    let modifiers = if is_vector { &VECTOR_MODIFIERS[..] } else { &MEMORY_MODIFIERS };
    let suffixes =
        if found.encoding == "vop3" { ["_e64", "_e64_dpp"] } else { ["", found.suffix()] };
    let mut lines: Vec<String> = suffixes
        .iter()
        .flat_map(|suffix| modifiers.iter().map(|modifier| found.text_with(suffix, modifier)))
        .collect();
    // LLVM cuts an immediate that does not fit without a word, so those stay as they are.
    let is_register = |(_, text): &(usize, &String)| {
        text.starts_with(['v', 's', 'a']) || is_vector && *text == SMALL_LITERAL
    };
    for (position, old) in found.operands.iter().enumerate().filter(is_register) {
        let mut texts = vec![
            old.replacen('v', "a", 1),
            old.replacen('v', "s", 1),
            old.replace(".l", ".h"),
            format!("-{old}"),
            format!("|{old}|"),
            format!("sext({old})"),
        ];
        texts.extend(OPERANDS.map(String::from));
        for text in texts {
            let mut changed = found.clone();
            changed.operands[position] = text;
            lines.push(changed.text());
        }
    }
    lines
}

fn lines(set: &Set, target: Target) -> Result<(usize, Vec<String>)> {
    let found = sweep(set)?;
    let mut lines: Vec<String> =
        found.iter().map(Found::text).chain(sweep_dual_texts(set)?).collect();
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    let opcodes = lines.len();
    let mut kinds = HashSet::new();
    for found in &found {
        let info = target.op_by_mnemonic(&found.mnemonic).map(|op| (op.info().src, op.class()));
        if kinds.insert((found.encoding, &found.operands, info)) {
            lines.extend(variations(found).into_iter().filter(|line| seen.insert(line.clone())));
        }
    }
    Ok((opcodes, lines))
}

fn assemble(line: &str, target: Target) -> std::result::Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    Inst::assemble(line, target, &mut NoSymbols)
        .map_err(|error| error.message)?
        .1
        .append_to(&mut bytes);
    Ok(bytes)
}

/// What we print for `bytes`, once `line` has given them here too.
fn round_trip(line: &str, bytes: &[u8], target: Target) -> std::result::Result<String, String> {
    let same = |step: &str, ours: Vec<u8>| {
        if ours == bytes {
            Ok(())
        } else {
            Err(format!("{step} gives {ours:02x?}, not {bytes:02x?}"))
        }
    };
    same("assembling", assemble(line, target)?)?;
    let (inst, size) = Inst::decode(bytes, target).map_err(|error| format!("decoding: {error}"))?;
    if size != bytes.len() || inst.size(target) != size {
        return Err(format!("its size is {size} or {}, not {}", inst.size(target), bytes.len()));
    }
    let printed = inst.display(target).to_string();
    same(&printed, assemble(&printed, target).map_err(|error| format!("{printed}: {error}"))?)?;
    Ok(printed)
}

pub fn check(set: &Set) -> Result<Tally> {
    let mc: Mc = set.mc();
    let target = Target::parse(&set.cpu, mc.features)?;
    let (opcodes, lines) = lines(set, target)?;
    let mut tally = Tally { opcodes, ..Tally::default() };
    let (mut printed, mut expected) = (Vec::new(), Vec::new());
    for (index, (line, bytes)) in lines.iter().zip(mc.assemble(&lines)?).enumerate() {
        let is_varied = index >= opcodes;
        let is_excused = || {
            LLVM_FAULTS.iter().any(|(start, piece)| line.starts_with(start) && line.contains(piece))
        };
        let Some(bytes) = bytes else { continue };
        tally.lines += 1;
        match round_trip(line, &bytes, target) {
            Ok(text) => {
                printed.push(text);
                expected.push((line, bytes));
            }
            Err(_) if is_varied && assemble(line, target).is_err() => tally.refused += 1,
            Err(_) if is_varied && is_excused() => tally.excused += 1,
            Err(cause) => tally.disagreements.push(format!("{line}: {cause}")),
        }
    }
    for ((text, (line, bytes)), again) in printed.iter().zip(expected).zip(mc.assemble(&printed)?) {
        if again.as_ref() != Some(&bytes) {
            tally
                .disagreements
                .push(format!("{line}: LLVM reads our `{text}` as {again:02x?}, not {bytes:02x?}"));
        }
    }
    Ok(tally)
}
