//! Inline assembly: its constraints become bindings. The text is assembled after allocation.

use wavesmith_ir::{Type, Value};
use wavesmith_isa::{Inst, Op, Reg};

use super::Selector;
use super::flow::CONTROL;
use super::materialize::Temps;
use super::word::Word;
use crate::allocate::RegSet;
use crate::deferred::{AsmOperand, Deferred};
use crate::ssa::{File, Marks, Slot};

/// Where a constraint puts its operand.
#[derive(Clone, Copy)]
enum Constraint {
    File(File),
    Fixed(Reg),
    /// In the registers of that output.
    Tied(usize),
    Immediate,
}

/// `v5`, `s[4:7]`, `vcc` and the like.
fn named_register(name: &str) -> Option<Reg> {
    match name {
        "vcc" => return Some(Reg::VCC),
        "vcc_lo" => return Some(Reg::VCC_LO),
        "vcc_hi" => return Some(Reg::VCC_HI),
        _ => {}
    }
    let (file, numbers) = name.split_at_checked(1)?;
    let range =
        numbers.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(numbers);
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last): (u8, u8) = (first.parse().ok()?, last.parse().ok()?);
    let count = last.checked_sub(first)?.checked_add(1)?;
    match file {
        "s" if u16::from(last) < Reg::VCC.index => Some(Reg::sgpr(first.into(), count)),
        "v" => Some(Reg::vgpr(first.into(), count)),
        "a" => Some(Reg::agpr(first.into(), count)),
        _ => None,
    }
}

fn file_of(reg: Reg) -> File {
    [File::Scalar, File::Vector, File::Accumulator][usize::from(reg.index >> 8)]
}

fn constraint(text: &str) -> Option<Constraint> {
    Some(match text {
        "v" | "r" => Constraint::File(File::Vector),
        "s" => Constraint::File(File::Scalar),
        "a" => Constraint::File(File::Accumulator),
        "n" | "i" | "I" | "J" | "A" | "B" | "C" | "^DA" | "^DB" => Constraint::Immediate,
        _ => match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(name) => Constraint::Fixed(named_register(name)?),
            None => Constraint::Tied(text.parse().ok()?),
        },
    })
}

/// An operand in registers.
struct Bound {
    temps: Temps,
    fixed: Option<u16>,
}

impl Selector<'_> {
    pub(super) fn inline_asm(&mut self, inst: Value) {
        if let Err(message) = self.bind_inline_asm(inst) {
            self.fail(message);
        }
    }

    fn bind_inline_asm(&mut self, inst: Value) -> Result<(), String> {
        let asm = &self.function.inline_asm[self.function[inst].imm as usize];
        let refuse =
            |text: &str| format!("the inline assembly constraint `{text}` is not supported here");
        let (mut results, mut args) = (asm.results.iter(), self.function.args(inst).iter());
        let (mut outputs, mut inputs) =
            (Vec::<(Bound, bool, Option<u8>)>::new(), Vec::<Bound>::new());
        let (mut input_operands, mut clobbers) = (Vec::new(), RegSet::default());
        for text in asm.constraints.split(',').filter(|text| !text.is_empty()) {
            if let Some(clobber) = text.strip_prefix('~') {
                // Memory, SCC, M0 and EXEC need nothing: the block is a boundary anyway.
                named_register(clobber.trim_matches(['{', '}']))
                    .into_iter()
                    .for_each(|reg| clobbers.insert(reg));
            } else if let Some(output) = text.strip_prefix('=') {
                let ty = *results.next().ok_or_else(|| refuse(text))?;
                let (file, fixed) = self
                    .operand_home(constraint(output.trim_start_matches('&')), ty)
                    .ok_or_else(|| refuse(text))?;
                outputs.push((
                    Bound { temps: self.new_temps(self.width(ty), file), fixed },
                    output.starts_with('&'),
                    None,
                ));
            } else {
                let value = *args.next().ok_or_else(|| refuse(text))?;
                let mut parsed = constraint(text);
                match parsed {
                    Some(Constraint::Immediate) => {
                        input_operands.push(AsmOperand::Immediate(
                            self.function.as_signed_constant(value).ok_or_else(|| refuse(text))?,
                        ));
                        continue;
                    }
                    Some(Constraint::Tied(index)) => {
                        let width = self.width(self.function.ty(value));
                        let output = outputs
                            .get_mut(index)
                            .filter(|output| output.0.temps.len() == width)
                            .ok_or_else(|| refuse(text))?;
                        output.2 = Some(inputs.len() as u8);
                        parsed = Some(Constraint::File(output.0.temps[0].file()));
                    }
                    _ => {}
                }
                let (file, fixed) = self
                    .operand_home(parsed, self.function.ty(value))
                    .ok_or_else(|| refuse(text))?;
                let words = self.words(value);
                input_operands.push(AsmOperand::Binding(inputs.len()));
                inputs.push(Bound { temps: self.in_asm_file(&words, file), fixed });
            }
        }

        let first = self.first_binding();
        for input in &inputs {
            self.bind_source(Slot::Unnamed, &input.temps).fixed = input.fixed;
        }
        for (output, early_clobber, tied) in &outputs {
            let binding = self.bind_result(Slot::Unnamed, &output.temps);
            (binding.fixed, binding.early_clobber, binding.tied) =
                (output.fixed, *early_clobber, *tied);
        }
        let output_operands =
            (0..outputs.len()).map(|index| AsmOperand::Binding(inputs.len() + index));
        let operands = output_operands.chain(input_operands).collect();
        let deferred = Deferred::InlineAsm { text: asm.text.clone(), operands, clobbers };
        self.close_deferred(deferred, Inst::bare(Op::S_NOP), first, CONTROL | Marks::ORDERED);
        self.lift_lds_limit();
        let values = outputs.iter().map(|(output, ..)| {
            output.temps.iter().map(|&temp| Word::Temp(self.out_of_accumulator(temp))).collect()
        });
        let values = values.collect();
        self.define_results(inst, values);
        Ok(())
    }

    /// The file of an operand, and its first register if that is fixed.
    fn operand_home(
        &self,
        constraint: Option<Constraint>,
        ty: Type,
    ) -> Option<(File, Option<u16>)> {
        let (file, fixed) = match constraint? {
            Constraint::File(file) => (file, None),
            Constraint::Fixed(reg) => (file_of(reg), Some(reg.number())),
            _ => return None,
        };
        let exists = file != File::Accumulator || self.target.has(wavesmith_isa::Feature::Agprs);
        (exists && (ty != Type::I1 || file == File::Scalar)).then_some((file, fixed))
    }

    fn in_asm_file(&mut self, words: &[Word], file: File) -> Temps {
        let defined: Vec<Word> =
            words.iter().map(|&word| if word == Word::Undef { Word::ZERO } else { word }).collect();
        let temps =
            self.all_fresh(&defined, if file == File::Scalar { file } else { File::Vector });
        if file == File::Accumulator { self.copied(&temps, file) } else { temps }
    }

    fn out_of_accumulator(&mut self, temp: crate::ssa::Temp) -> crate::ssa::Temp {
        if temp.file() == File::Accumulator { self.copied(&[temp], File::Vector)[0] } else { temp }
    }

    fn copied(&mut self, temps: &[crate::ssa::Temp], file: File) -> Temps {
        let (results, first) = (self.new_temps(temps.len(), file), self.first_binding());
        self.bind_source(Slot::Unnamed, temps);
        self.bind_result(Slot::Unnamed, &results);
        let id = self.close(crate::ssa::Kind::Copy, Inst::bare(Op::S_NOP), first);
        self.append(id, Marks::empty());
        results
    }
}
