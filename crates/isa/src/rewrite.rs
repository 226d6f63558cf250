//! Equivalent forms of instructions: shorter ones, and pairs.

use crate::{Encoding, Feature, Form, Inst, Omod, Op, Operand, Target};

fn swap_low_bits(bits: u8) -> u8 {
    bits & !3 | (bits & 1) << 1 | bits >> 1 & 1
}

impl Inst {
    /// The same result with the first two sources exchanged, if the target has an operation for that.
    pub fn commuted(&self, target: Target) -> Option<Inst> {
        let op = self.op.commuted().filter(|&op| target.supports(op))?;
        if !matches!(self.form, Form::Native | Form::E32 | Form::E64) {
            return None;
        }
        let mut inst = Inst { op, ..*self };
        inst.src.swap(0, 1);
        for bits in
            [&mut inst.neg, &mut inst.abs, &mut inst.neg_hi, &mut inst.op_sel, &mut inst.op_sel_hi]
        {
            *bits = swap_low_bits(*bits);
        }
        Some(inst)
    }

    /// The shortest form that does the same, exchanging the sources if that helps.
    ///
    /// A fused multiply-add may become `v_fmac`, `v_fmaak` or `v_fmamk`, and a move `s_movk_i32`.
    pub fn shrink(&self, target: Target) -> Inst {
        let shorter = match self.form {
            Form::E64 if self.neg | self.abs != 0 || self.clamp || self.omod != Omod::None => None,
            Form::E64 => self.in_e32(target).or_else(|| self.shorter_fma(target)),
            Form::E64Dpp16 => self.in_form(Form::Dpp16, target),
            Form::E64Dpp8 => self.in_form(Form::Dpp8, target),
            _ => match (self.op, self.src[0]) {
                (Op::S_MOV_B32, Operand::Literal(value)) if value as i16 as u32 == value => {
                    Some(Inst {
                        imm: value as u16,
                        ..Inst::new(Op::S_MOVK_I32, &self.dst[..1], &[])
                    })
                }
                _ => None,
            },
        };
        shorter.unwrap_or(*self)
    }

    fn in_form(&self, form: Form, target: Target) -> Option<Inst> {
        let inst = Inst { form, ..*self };
        (target.supports_form(inst.op, form) && inst.encode(target).is_ok()).then_some(inst)
    }

    fn in_e32(&self, target: Target) -> Option<Inst> {
        if matches!(self.op.encoding(), Encoding::Vop3 | Encoding::Vop3p) {
            return None;
        }
        self.in_form(Form::E32, target)
            .or_else(|| self.commuted(target)?.in_form(Form::E32, target))
    }

    /// A multiply-add that overwrites its addend, or that has a literal.
    fn shorter_fma(&self, target: Target) -> Option<Inst> {
        let in_place = match self.op {
            Op::V_FMA_F32 => Op::V_FMAC_F32,
            Op::V_FMA_F64 => Op::V_FMAC_F64,
            Op::V_MAD_F32 => Op::V_MAC_F32,
            Op::V_DOT2_F32_F16 => Op::V_DOT2ACC_F32_F16,
            _ => return None,
        };
        if *self != Inst::new(self.op, &self.dst[..1], &self.src[..3]) {
            return None;
        }
        let [a, b, c, ..] = self.src;
        let (a, b) = if b.is_vgpr() { (a, b) } else { (b, a) };
        let (op, sources) = match self.op {
            _ if b.is_vgpr() && c == self.dst[0] => (in_place, [a, b, c]),
            Op::V_FMA_F32 if b.is_vgpr() && c.is_literal() => (Op::V_FMAAK_F32, [a, b, c]),
            Op::V_FMA_F32 if a.is_literal() && c.is_vgpr() => (Op::V_FMAMK_F32, [b, a, c]),
            Op::V_FMA_F32 if b.is_literal() && c.is_vgpr() => (Op::V_FMAMK_F32, [a, b, c]),
            _ => return None,
        };
        let short = Inst { form: Form::E32, ..Inst::new(op, &self.dst[..1], &sources) };
        let has_literal = sources.iter().any(|source| source.is_literal());
        (target.supports_form(op, Form::E32) && (!has_literal || short.validate(target).is_ok()))
            .then_some(short)
    }

    /// Whether this instruction could be half of some VOPD.
    pub fn can_pair(&self, target: Target) -> bool {
        target.has(Feature::Vopd)
            && matches!(self.form, Form::E32 | Form::E64)
            && self.neg | self.abs | self.op_sel == 0
            && !self.clamp
            && self.omod == Omod::None
            && target.supports_form(self.op, Form::Vopd)
    }

    /// One VOPD that does both, if there is one. `second` must not read what `first` writes, and
    /// that is checked. Sources and the two operations may be exchanged to make it fit.
    pub fn pair(first: &Inst, second: &Inst, target: Target) -> Option<Inst> {
        let feeds = |writer: &Inst, reader: &Inst| reader.src.contains(&writer.dst[0]);
        let parity = |inst: &Inst| inst.dst[0].reg().map(|reg| reg.index & 1);
        if parity(first) == parity(second)
            || !first.can_pair(target)
            || !second.can_pair(target)
            || feeds(first, second)
        {
            return None;
        }
        let variants = |inst: &Inst| [Some(*inst), inst.commuted(target)];
        let (firsts, seconds) = (variants(first), variants(second));
        for a in firsts.iter().flatten() {
            for b in seconds.iter().flatten() {
                // The second half may see the first half's result, so it never reads that register.
                let orders = [(a, b), (b, a)].into_iter().filter(|(x, y)| !feeds(x, y));
                let mut pairs = orders.map(|(x, y)| Inst::from_halves(x, y, Form::Vopd));
                if let Some(pair) = pairs.find(|pair| pair.validate(target).is_ok()) {
                    return Some(pair);
                }
            }
        }
        None
    }
}
