//! Finds every opcode of a processor, with one text of each that assembles.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::mc::{Code, LITERAL, Mc};
use super::rules::Renames;
use super::spaces::{Space, dual_spaces, scaled_spaces, spaces};
use super::{Result, Set};

/// A literal that fits every type.
pub const SMALL_LITERAL: &str = "0x1234";

/// One opcode of one encoding.
#[derive(Clone, Debug)]
pub struct Found {
    pub encoding: &'static str,
    pub opcode: u16,
    /// The opcode of the scale instruction that comes first, if one does.
    pub scale_opcode: Option<u16>,
    /// Without `_e32` or `_e64`.
    pub mnemonic: String,
    pub operands: Vec<String>,
    /// What follows the operands.
    pub modifiers: String,
}

impl Found {
    fn new(encoding: &'static str, opcode: u16, text: &str) -> Found {
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        let mnemonic = mnemonic.trim_end_matches("_e32").trim_end_matches("_e64").to_string();
        let (operands, modifiers) = split_operands(
            &rest
                .replace(&format!("{LITERAL:#x}{LITERAL:x}"), SMALL_LITERAL)
                .replace(&format!("{LITERAL:#x}"), SMALL_LITERAL),
        );
        let (encoding, bias) = encoding.split_once('+').unwrap_or((encoding, "0"));
        let opcode = opcode + bias.parse::<u16>().expect("a bias is a number");
        // VOP3P decodes zero bits as modifiers that the plain instruction does not have.
        let modifiers = if encoding.starts_with('v') { String::new() } else { modifiers };
        Found { encoding, opcode, scale_opcode: None, mnemonic, operands, modifiers }
    }

    /// The suffix that forces this encoding.
    pub fn suffix(&self) -> &'static str {
        match self.encoding {
            _ if self.mnemonic == "v_illegal" => "",
            "vop1" | "vop2" | "vopc" | "vintrp" => "_e32",
            "vop3" if !matches!(&*self.mnemonic, "v_readlane_b32" | "v_writelane_b32") => "_e64",
            _ => "",
        }
    }

    pub fn text(&self) -> String {
        self.text_with(self.suffix(), "")
    }

    pub fn text_with(&self, suffix: &str, modifiers: &str) -> String {
        let words = [&self.operands.join(", "), &self.modifiers, modifiers];
        words
            .iter()
            .filter(|word| !word.is_empty())
            .fold(self.mnemonic.clone() + suffix, |text, word| text + " " + word)
    }
}

/// Splits at the commas outside brackets, and the last piece at its first space.
fn split_operands(text: &str) -> (Vec<String>, String) {
    let (mut operands, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, byte) in text.bytes().enumerate().chain([(text.len(), b' ')]) {
        match byte {
            b'[' | b'(' => depth += 1,
            b']' | b')' => depth -= 1,
            b' ' if at == start => start += 1,
            b',' | b' ' if depth == 0 => {
                operands.push(text[start..at].to_string());
                start = at + 1;
                if byte == b' ' {
                    break;
                }
            }
            _ => {}
        }
    }
    (operands, text.get(start..).unwrap_or_default().to_string())
}

/// Every distinct text that the disassembler gives for the opcodes of `spaces`.
fn disassemble(mc: &Mc, spaces: &[(Option<u16>, Space)]) -> Result<Vec<Found>> {
    let probes: Vec<_> = spaces
        .iter()
        .flat_map(|(scale, space)| {
            space.probes().map(|(opcode, code)| (*scale, space.encoding, opcode, code))
        })
        .collect();
    let codes: Vec<Code> = probes.iter().map(|probe| probe.3).collect();
    let mut seen = HashSet::new();
    let answers = probes.iter().zip(mc.disassemble(&codes)?);
    let found = answers.filter_map(|(&(scale_opcode, encoding, opcode, _), text)| {
        let text = text.filter(|text| !text.contains("/*"))?;
        let belongs = scale_opcode.is_none() || text.contains("ma_scale");
        (belongs && seen.insert((encoding, opcode, text.clone())))
            .then(|| Found { scale_opcode, ..Found::new(encoding, opcode, &text) })
    });
    Ok(found.collect())
}

/// One entry for each mnemonic in each encoding.
pub fn sweep(set: &Set) -> Result<Vec<Found>> {
    if set.generation < 8 {
        return sweep_by_assembling(set);
    }
    let plain = spaces(set.generation).into_iter().map(|space| (None, space));
    let scaled =
        scaled_spaces(set.generation).into_iter().map(|(scale, space)| (Some(scale), space));
    let mut candidates = disassemble(&set.mc(), &plain.chain(scaled).collect::<Vec<_>>())?;
    for found in candidates.iter_mut().filter(|found| found.encoding == "export") {
        (found.operands, found.modifiers) = (vec!["mrt0 off, off, off, off".into()], String::new());
    }
    let texts: Vec<String> = candidates.iter().map(Found::text).collect();
    let assembled = candidates.into_iter().zip(set.mc().assemble(&texts)?);
    Ok(first_of_each(assembled.filter(|(_, bytes)| bytes.is_some()).map(|(found, _)| found)))
}

fn first_of_each(found: impl Iterator<Item = Found>) -> Vec<Found> {
    let mut seen = HashSet::new();
    found.filter(|found| seen.insert((found.encoding, found.mnemonic.clone()))).collect()
}

/// llvm-mc cannot disassemble gfx6 or gfx7, so it is offered the instructions of later processors.
fn sweep_by_assembling(set: &Set) -> Result<Vec<Found>> {
    let spellings = Renames::parse(include_str!("spellings.txt"))?;
    let mut candidates = sweep(&Set::new("gfx803"))?;
    let later = sweep(&Set::new("gfx1010"))?
        .into_iter()
        .filter(|found| !found.operands.iter().any(|text| text == "vcc_lo"));
    candidates.extend(later.filter(|found| !found.mnemonic.starts_with("v_cmp")));
    for found in candidates.clone() {
        let others = spellings.alternatives(&found.mnemonic, set.generation);
        for mnemonic in others {
            let mut respelled = Found { mnemonic, ..found.clone() };
            candidates.push(respelled.clone());
            // The shifts without `rev` take their operands the other way round.
            if respelled.operands.len() == 3 {
                respelled.operands.swap(1, 2);
                candidates.push(respelled);
            }
        }
    }
    // Some of gfx8's VOP3 operations were VOP2.
    let short: Vec<_> = candidates
        .iter()
        .filter(|found| found.encoding == "vop3")
        .map(|found| Found { encoding: "vop2", ..found.clone() })
        .collect();
    candidates.extend(short);
    let texts: Vec<String> = candidates.iter().map(Found::text).collect();
    let spaces = spaces(set.generation);
    let identified =
        candidates.into_iter().zip(set.mc().assemble(&texts)?).filter_map(|(found, bytes)| {
            let word = u32::from_le_bytes(*bytes?.first_chunk()?);
            spaces.iter().find_map(|space| {
                Some(Found {
                    encoding: space.encoding,
                    opcode: space.opcode(word)?,
                    ..found.clone()
                })
            })
        });
    let mut opcodes = HashSet::new();
    Ok(first_of_each(identified.filter(|found| opcodes.insert((found.encoding, found.opcode)))))
}

/// Each VOPD probe that decodes: its encoding, whether it probes the first half, its opcode and its text.
fn dual_probes(set: &Set) -> Result<Vec<(&'static str, bool, u16, String)>> {
    let mut probes = Vec::new();
    for space in dual_spaces().into_iter().filter(|_| set.generation >= 11) {
        let (opcodes, codes): (Vec<u16>, Vec<Code>) = space.probes().unzip();
        let (encoding, side) = space.encoding.split_once('.').expect("a dual space names its side");
        for (opcode, text) in opcodes.into_iter().zip(set.mc().disassemble(&codes)?) {
            let Some(text) = text.filter(|text| text.contains(" :: ")) else { continue };
            // VOPD3's prefix is that of a VOPD whose first opcode is 12 to 15.
            if encoding != "vopd"
                || side != "x"
                || opcode < 12
                || text.starts_with("v_dual_dot2acc")
            {
                probes.push((encoding, side == "x", opcode, text));
            }
        }
    }
    Ok(probes)
}

pub fn sweep_dual_texts(set: &Set) -> Result<Vec<String>> {
    let texts = dual_probes(set)?
        .into_iter()
        .map(|(.., text)| text.replace(&format!("{LITERAL:#x}"), SMALL_LITERAL));
    Ok(texts.collect::<BTreeSet<_>>().into_iter().collect())
}

/// For each VOPD mnemonic, encoding and opcode, whether it can come first as well as second.
pub fn sweep_duals(set: &Set) -> Result<BTreeMap<(String, &'static str, u16), bool>> {
    let mut duals = BTreeMap::new();
    for (encoding, is_first, opcode, text) in dual_probes(set)? {
        let half = text.split(" :: ").nth(usize::from(!is_first)).unwrap_or_default();
        let mnemonic = half.split(' ').next().unwrap_or_default().to_string();
        *duals.entry((mnemonic, encoding, opcode)).or_default() |= is_first;
    }
    Ok(duals)
}
