//! Turns a sweep into table rows, by asking the assembler which operands and modifiers it accepts.

use std::collections::{BTreeMap, HashMap};

use super::spaces::{A, B, C, DST};
use super::sweep::{Found, SMALL_LITERAL};
use super::{Result, Set};

/// What one operand slot takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub dwords: u32,
    /// `v`, `a` and `s` registers, `h`alves, `c`onstants, `l`iterals, or a `k` that must be a literal.
    pub kinds: String,
}

/// One operation of one processor.
#[derive(Clone, Debug)]
pub struct Row {
    pub op: String,
    /// The spelling, then its aliases.
    pub mnemonics: Vec<String>,
    pub encoding: &'static str,
    pub opcode: u16,
    /// The opcode of the E64 form beside a shorter one, or of the scale instruction.
    pub second_opcode: Option<u16>,
    /// Two destinations, then five sources.
    pub shapes: [Shape; 7],
    pub traits: Vec<String>,
}

/// The forms of one mnemonic.
pub struct Forms<'a> {
    pub first: &'a Found,
    /// The E64 form, or the only form.
    pub widest: &'a Found,
}

pub fn group(found: &[Found]) -> Vec<Forms<'_>> {
    let mut by_mnemonic: BTreeMap<&str, Forms> = BTreeMap::new();
    for found in found {
        let forms =
            by_mnemonic.entry(&found.mnemonic).or_insert(Forms { first: found, widest: found });
        match (found.encoding, forms.first.encoding) {
            ("vop3", "vop1" | "vop2" | "vopc" | "vintrp") => forms.widest = found,
            ("vop1" | "vop2" | "vopc" | "vintrp", "vop3") => forms.first = found,
            _ => {}
        }
    }
    by_mnemonic.into_values().collect()
}

/// The file, first number, count and half of a register's text.
fn register(text: &str) -> Option<(char, u128, u32, bool)> {
    match text {
        "vcc" | "exec" => return Some(('s', 0, 2, false)),
        "vcc_lo" | "exec_lo" | "null" | "m0" => return Some(('s', 0, 1, false)),
        _ => {}
    }
    let file = text.chars().next().filter(|file| "vsa".contains(*file))?;
    let numbers = text[1..].trim_end_matches(".l").trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    Some((file, first.into(), last - first + 1, text.ends_with(".l")))
}

/// The index into [`Row::shapes`] of each operand that has one.
pub fn slots(found: &Found, op: &str) -> Vec<Option<usize>> {
    let stores = op.contains("_store") || op.contains("_atomic_");
    let mut next_source = 2..;
    let mut slot = |(position, text): (usize, &String)| {
        let number = register(text).map(|register| register.1);
        if found.encoding.starts_with(['v'])
            || found.encoding.starts_with("sop")
            || op.starts_with("tensor_")
        {
            let only_reads = found.encoding == "sopk"
                && ["cmpk", "setreg", "waitcnt", "fork"].iter().any(|word| op.contains(word));
            let carry = found.encoding.starts_with("vop")
                && (text.starts_with("vcc") || text.starts_with("s0") || text == "s[0:1]");
            return match (position, number) {
                (0, Some(DST)) if !only_reads && !op.starts_with("tensor_") => Some(0),
                (0, _) if carry => Some(0),
                (1, _) if carry && found.operands.len() > 3 => Some(1),
                (_, Some(_)) => next_source.next(),
                _ if text == SMALL_LITERAL => next_source.next(),
                _ => None,
            };
        }
        match number? {
            DST => Some(0),
            A => Some(2),
            B if stores || matches!(found.encoding, "ds" | "flat" | "global" | "scratch") => {
                Some(3)
            }
            B => Some(0),
            C => Some(4),
            _ => Some(5),
        }
    };
    found.operands.iter().enumerate().map(&mut slot).collect()
}

/// Fills in the operands of memory instructions that the probes leave out or leave `off`.
fn add_optional_operands(shapes: &mut [Shape; 7], encoding: &str, op: &str) {
    let shape = |dwords, kinds: &str| Shape { dwords, kinds: kinds.into() };
    let [result, _, address, data, base, offset, _] = shapes;
    let has_operands = address.dwords + data.dwords + base.dwords + result.dwords > 0;
    match encoding {
        "mubuf" | "mtbuf" | "scratch" | "image"
            if address.dwords > 0 || op == "buffer_store_lds_b32" => {}
        "mubuf" | "mtbuf" | "image" if has_operands => *address = shape(1, "v"),
        "scratch" => *address = shape(1, "v"),
        "smem" if base.dwords > 0 => *offset = shape(1, "s"),
        "export" => shapes[2..6].fill(shape(1, "v")),
        _ => {}
    }
    match encoding {
        "global" if op == "tensor_save" => {
            (shapes[2], shapes[4]) = (Shape::default(), shape(2, "s"))
        }
        "global" if has_operands => shapes[4] = shape(2, "s"),
        "scratch" => shapes[4] = shape(1, "s"),
        "mubuf" | "smem" | "image" if op.contains("_atomic_") => {
            shapes[0] =
                shape(shapes[3].dwords >> u32::from(op.contains("cmpswap")), &shapes[3].kinds);
        }
        _ => {}
    }
}

fn plain_row(forms: &Forms, op: String) -> Row {
    let mut shapes: [Shape; 7] = Default::default();
    for (text, slot) in forms.widest.operands.iter().zip(slots(forms.widest, &op)) {
        let Some(slot) = slot else { continue };
        shapes[slot] = match register(text) {
            Some((file, _, dwords, half)) => {
                Shape { dwords, kinds: format!("{file}{}", if half { "h" } else { "" }) }
            }
            None => Shape { dwords: 1, kinds: "k".into() },
        };
    }
    if op.starts_with("ds_gws_") {
        // Their value is data, though it sits in the address field.
        shapes.swap(2, 3);
    } else if op.contains("_async_to_lds") {
        // The destination field holds an LDS address, which is read.
        shapes.swap(0, 3);
    }
    let (first, widest) = (forms.first, forms.widest);
    add_optional_operands(&mut shapes, first.encoding, &op);
    let second_opcode =
        first.scale_opcode.or((first.encoding != widest.encoding).then_some(widest.opcode));
    let has_immediate = first.encoding == "sopp" && !first.operands.is_empty();
    let traits = if has_immediate { vec!["imm".into()] } else { vec![] };
    Row {
        op,
        mnemonics: vec![first.mnemonic.clone()],
        encoding: first.encoding,
        opcode: first.opcode,
        second_opcode,
        shapes,
        traits,
    }
}

/// What it means if a line assembles.
enum Question {
    Alias(String),
    Kind(usize, char),
    Trait(&'static str),
    /// A source modifier, and the source.
    Modifier(&'static str, usize),
    /// Which bit this position of `op_sel` sets.
    OpSel(usize),
    DefaultOpSelHi,
}

const NAMED_MODIFIERS: [(&str, &str); 11] = [
    ("clamp", "clamp"),
    ("omod", "mul:2"),
    ("byte_sel", "byte_sel:1"),
    ("index_key", "index_key:1"),
    ("scale_sel", "scale_sel:1"),
    ("bitop3", "bitop3:1"),
    ("op_sel_hi", "op_sel_hi:[0]"),
    ("blgp", "blgp:1"),
    ("blgp_neg", "neg:[1,0,0]"),
    ("reuse", "matrix_a_reuse"),
    ("high", "high"),
];

fn one_hot(name: &str, position: usize, length: usize) -> String {
    let entries: Vec<&str> =
        (0..length.max(position + 1)).map(|at| if at == position { "1" } else { "0" }).collect();
    format!("{name}:[{}]", entries.join(","))
}

fn operand_questions(found: &Found, row: &Row, ask: &mut impl FnMut(Question, String)) {
    for (position, slot) in slots(found, &row.op).into_iter().enumerate() {
        let Some(slot) = slot.filter(|&slot| slot >= 2 && row.shapes[slot].kinds != "k") else {
            continue;
        };
        let with = |text: String| {
            let mut changed = found.clone();
            changed.operands[position] = text;
            changed.text()
        };
        let (old, dwords) = (&found.operands[position], row.shapes[slot].dwords);
        let half = if old.ends_with(".l") { ".l" } else { "" };
        let tuple = |file: char| format!("{file}[16:{}]", 15 + dwords);
        let vgpr = if dwords == 1 { format!("v16{half}") } else { tuple('v') };
        for (kind, text) in [
            ('v', vgpr),
            ('a', tuple('a')),
            ('s', tuple('s')),
            ('c', "1".into()),
            ('l', SMALL_LITERAL.into()),
        ] {
            if !row.shapes[slot].kinds.contains(kind) {
                ask(Question::Kind(slot, kind), with(text));
            }
        }
        if found.encoding.starts_with('v') {
            for (modifier, text) in [
                ("neg", format!("-{old}")),
                ("abs", format!("|{old}|")),
                ("sext", format!("sext({old})")),
            ] {
                ask(Question::Modifier(modifier, slot - 2), with(text));
            }
        }
    }
}

fn vector_questions(forms: &Forms, ask: &mut impl FnMut(Question, String)) {
    let Forms { first, widest } = forms;
    let dpp = if first.operands.iter().any(|text| text.contains(':')) {
        "row_newbcast:1"
    } else {
        "row_shl:1"
    };
    if first.suffix() == "_e32" {
        ask(Question::Trait("sdwa"), first.text_with("_sdwa", ""));
        ask(Question::Trait("dpp"), first.text_with("_dpp", dpp));
        ask(Question::Trait("dpp"), first.text_with("_dpp", "row_share:1"));
    }
    if widest.suffix() == "_e32" || widest.encoding == "vop2" {
        return;
    }
    ask(Question::Trait("e64_dpp"), widest.text_with("_e64_dpp", "row_share:1"));
    for (name, text) in NAMED_MODIFIERS {
        ask(Question::Trait(name), widest.text_with(widest.suffix(), text));
    }
    for position in 0..4 {
        let text = widest.text_with(widest.suffix(), &one_hot("op_sel", position, 1));
        ask(Question::OpSel(position), text.replace(".l", ""));
    }
    if widest.encoding == "vop3p" {
        ask(Question::DefaultOpSelHi, widest.text());
        for (name, source) in ["neg_lo", "neg_hi"]
            .into_iter()
            .flat_map(|name| (0..3).map(move |source| (name, source)))
        {
            ask(Question::Modifier(name, source), widest.text_with("", &one_hot(name, source, 1)));
        }
    }
}

/// The answers that become traits with values.
#[derive(Default)]
struct Valued {
    modifiers: BTreeMap<&'static str, String>,
    op_sel: [Option<u32>; 4],
}

fn record(row: &mut Row, valued: &mut Valued, question: Question, bytes: &[u8]) {
    let bits = bytes.first_chunk().map_or(0, |chunk| u64::from_le_bytes(*chunk));
    match question {
        Question::Alias(name) => row.mnemonics.push(name),
        Question::Kind(slot, kind) => row.shapes[slot].kinds.push(kind),
        Question::Trait(name) if row.traits.iter().any(|known| known == name) => {}
        Question::Trait(name) => row.traits.push(name.into()),
        Question::Modifier(name, source) => {
            let field = if matches!(name, "abs" | "neg_hi") { 8 } else { 61 };
            if source < 3
                && bytes.len() >= 8
                && (bits >> (field + source) & 1 != 0 || bytes.len() == 16)
            {
                *valued.modifiers.entry(name).or_default() += &source.to_string();
            }
        }
        Question::OpSel(position) => {
            valued.op_sel[position] =
                (bits >> 11 & if row.encoding == "vop3p" { 7 } else { 15 }).checked_ilog2()
        }
        Question::DefaultOpSelHi => {
            let last = u64::from_le_bytes(*bytes.last_chunk().expect("VOP3P has 8 bytes"));
            row.traits.push(format!("hi={}", last >> 59 & 3 | (last >> 14 & 1) << 2));
        }
    }
}

fn finish(row: &mut Row, valued: Valued) {
    row.traits.extend(valued.modifiers.iter().map(|(name, sources)| format!("{name}={sources}")));
    let digit = |bit: &Option<u32>| bit.map_or("-".into(), |bit| bit.to_string());
    let op_sel: String = valued.op_sel.iter().map(digit).collect();
    if op_sel != "----" {
        row.traits.push(format!("op_sel={}", op_sel.trim_end_matches('-')));
    }
    if row.op.contains("mfma") && row.shapes[0].kinds == "v" {
        // D and C change file together, so no probe of one operand finds this.
        row.shapes[0].kinds.push('a');
        if row.shapes[4].dwords == row.shapes[0].dwords && !row.op.contains("smfmac") {
            row.shapes[4].kinds.push('a');
        }
    }
    let takes_scalars = !["mfma", "wmma", "accvgpr"].iter().any(|word| row.op.contains(word));
    for shape in &mut row.shapes {
        if takes_scalars && shape.kinds.contains('c') {
            // The probe may have failed only because the constant bus was full.
            shape.kinds.push('s');
        }
        shape.kinds = "vhasclk".chars().filter(|kind| shape.kinds.contains(*kind)).collect();
    }
}

/// `canonical` names each mnemonic's operation, and `spellings` lists the names to try as its aliases.
pub fn rows(
    set: &Set,
    found: &[Found],
    canonical: &HashMap<String, String>,
    spellings: impl Fn(&Row) -> Vec<String>,
) -> Result<Vec<Row>> {
    let (mut rows, mut questions, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for forms in group(found) {
        let row = plain_row(&forms, canonical[&forms.first.mnemonic].clone());
        let mut ask = |question, line| {
            questions.push((rows.len(), question));
            lines.push(line);
        };
        for mnemonic in spellings(&row).into_iter().filter(|name| !canonical.contains_key(name)) {
            ask(
                Question::Alias(mnemonic.clone()),
                Found { mnemonic, ..forms.first.clone() }.text_with("", ""),
            );
        }
        if row.encoding.starts_with('v') {
            vector_questions(&forms, &mut ask);
        }
        if row.encoding.starts_with('v') || row.encoding.starts_with("sop") {
            operand_questions(forms.widest, &row, &mut ask);
        }
        rows.push((row, Valued::default()));
    }
    for ((index, question), bytes) in questions.into_iter().zip(set.mc().assemble(&lines)?) {
        if let Some(bytes) = bytes {
            let (row, valued) = &mut rows[index];
            record(row, valued, question, &bytes);
        }
    }
    let finished = |(mut row, valued)| {
        finish(&mut row, valued);
        row
    };
    Ok(rows.into_iter().map(finished).collect())
}
