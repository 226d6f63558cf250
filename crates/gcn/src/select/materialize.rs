//! Putting words into registers of the file that an instruction needs.

use smallvec::SmallVec;
use wavesmith_ir::Value;
use wavesmith_isa::{Inst, Op, Operand, Type};

use super::Selector;
use super::word::{Pair, Word};
use crate::ssa::{File, Kind, Marks, Slot, Temp};

pub type Temps = SmallVec<[Temp; 4]>;

/// Names something that was computed for one use, and that later ones may share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared {
    Word(Word, File),
    Pair(Pair, File),
    Value(Value, File),
    /// A word shifted down by that many bytes.
    Shifted(Word, u8),
    Symbol(u64),
}

impl Selector<'_> {
    /// The word in a register of `file`: its own if it has one, else one that nothing else shares.
    /// A word that goes to the scalar file must be uniform.
    pub(super) fn fresh(&mut self, word: Word, file: File) -> Temp {
        let (op, operand) = match word {
            Word::Undef => return Temp::undefined(file),
            Word::Temp(temp) if temp.file() == file => return temp,
            Word::Temp(temp) => return self.copy(temp, file),
            Word::Const(bits) => {
                let operand = Operand::constant(bits.into(), Type::I32, self.target);
                (move_op(file), operand.unwrap_or(Operand::Literal(bits)))
            }
            Word::Reg(reg) => (move_op(file), reg.into()),
        };
        let result = self.ssa.new_temp(file);
        let first = self.first_binding();
        self.bind_result(Slot::Dst(0), &[result]);
        let id = self.close(Kind::Real, Inst::new(op, &[], &[operand]), first);
        let is_constant = matches!(word, Word::Const(_));
        self.append(id, if is_constant { Marks::REMATERIALIZABLE } else { Marks::empty() });
        result
    }

    fn copy(&mut self, temp: Temp, file: File) -> Temp {
        let result = self.ssa.new_temp(file);
        let first = self.first_binding();
        self.bind_result(Slot::Dst(0), &[result]);
        self.bind_source(Slot::Src(0), &[temp]);
        let op = if file == File::Scalar { Op::V_READFIRSTLANE_B32 } else { Op::V_MOV_B32 };
        let id = self.close(Kind::Real, Inst::bare(op), first);
        self.append(id, Marks::empty());
        result
    }

    pub(super) fn all_fresh(&mut self, words: &[Word], file: File) -> Temps {
        words.iter().map(|&word| self.fresh(word, file)).collect()
    }

    /// The word in a register of `file`, shared with other uses.
    #[inline]
    pub(super) fn in_file(&mut self, word: Word, file: File) -> Temp {
        match word {
            Word::Temp(temp) if temp.file() == file => temp,
            Word::Undef => Temp::undefined(file),
            _ => self.shared_list(Shared::Word(word, file), &[word], file)[0],
        }
    }

    /// A word on which an intrinsic needs the lanes to agree. Only those active here need to, so
    /// it is not read any earlier.
    pub(super) fn promised_uniform(&mut self, word: Word) -> Temp {
        if word.is_scalar() {
            self.in_file(word, File::Scalar)
        } else {
            self.fresh(word, File::Scalar)
        }
    }

    pub(super) fn pair_in_file(&mut self, pair: Pair, file: File) -> Temps {
        self.shared_list(Shared::Pair(pair, file), &pair, file)
    }

    pub(super) fn value_in_file(&mut self, value: Value, file: File) -> Temps {
        let words = self.words(value);
        match words[..] {
            [word] => Temps::from_slice(&[self.in_file(word, file)]),
            _ => self.shared_list(Shared::Value(value, file), &words, file),
        }
    }

    fn shared_list(&mut self, key: Shared, words: &[Word], file: File) -> Temps {
        let needs_move = |word: &Word| match word {
            Word::Temp(temp) => temp.file() != file,
            other => *other != Word::Undef,
        };
        if !words.iter().any(needs_move) {
            return self.all_fresh(words, file);
        }
        self.shared(key, words, file, |this| this.all_fresh(words, file))
    }

    /// A word computed from `input` alone, shared with other uses of `Shared::Shifted`.
    pub(super) fn remembered(
        &mut self,
        input: Word,
        byte: u8,
        compute: impl FnOnce(&mut Self) -> Word,
    ) -> Word {
        let file = if input.is_scalar() { File::Scalar } else { File::Vector };
        let in_register = |this: &mut Self| {
            let word = compute(this);
            Temps::from_slice(&[this.fresh(word, file)])
        };
        Word::Temp(self.shared(Shared::Shifted(input, byte), &[input], file, in_register)[0])
    }

    /// Runs `compute` before the loops that do not change `inputs`, unless its result is at hand.
    pub(super) fn shared(
        &mut self,
        key: Shared,
        inputs: &[Word],
        file: File,
        compute: impl FnOnce(&mut Self) -> Temps,
    ) -> Temps {
        if self.unshared {
            return compute(self);
        }
        if let Some(&(list, _)) = self.shared.get(&key).filter(|(_, end)| self.position < *end) {
            return Temps::from_slice(self.ssa.temps(list));
        }
        let (temps, end) = self.hoisted(inputs, file, compute);
        self.shared.insert(key, (self.ssa.list(&temps), end));
        temps
    }

    /// Runs `compute` before the loops that do not change `inputs`. Vector registers decide the
    /// occupancy, so they are only taken out of the innermost loop. Also gives the position in the
    /// layout up to which the result may be used.
    pub(super) fn hoisted<T>(
        &mut self,
        inputs: &[Word],
        file: File,
        compute: impl FnOnce(&mut Self) -> T,
    ) -> (T, u32) {
        let newest = inputs.iter().map(|word| match word {
            Word::Temp(temp) => temp.index() as u32,
            Word::Reg(_) => u32::MAX,
            _ => 0,
        });
        let newest = newest.max().unwrap_or(0);
        let outermost =
            if file == File::Scalar { 0 } else { self.open_loops.len().saturating_sub(1) };
        let Some(around) =
            self.open_loops[outermost..].iter().find(|each| newest <= each.last_temp_before)
        else {
            return (compute(self), self.position + 1);
        };
        let end = around.end;
        let block = std::mem::replace(&mut self.block, around.preheader);
        let unshared = std::mem::replace(&mut self.unshared, true);
        let result = compute(self);
        (self.block, self.unshared) = (block, unshared);
        (result, end)
    }
}

fn move_op(file: File) -> Op {
    if file == File::Scalar { Op::S_MOV_B32 } else { Op::V_MOV_B32 }
}
