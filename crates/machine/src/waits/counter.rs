//! Wait counters, and the instructions that wait on them.

use smallvec::SmallVec;
use wavesmith_isa::imm::Waitcnt;
use wavesmith_isa::{Family, Feature, Inst, Op, Operand, Reg, Target};

/// A hardware counter of unfinished accesses.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Counter {
    /// vmcnt or loadcnt.
    Load,
    /// vscnt or storecnt.
    Store,
    Sample,
    Bvh,
    /// lgkmcnt or dscnt.
    Lds,
    /// kmcnt.
    Scalar,
    Export,
    /// xcnt: accesses whose addresses are not translated yet.
    Translation,
}

pub(crate) const COUNTERS: usize = 8;

impl Counter {
    pub(crate) const ALL: [Counter; COUNTERS] = {
        use Counter::*;
        [Load, Store, Sample, Bvh, Lds, Scalar, Export, Translation]
    };

    /// The counter's largest value, which as an operand means "do not wait"; 0 if it is absent.
    pub(crate) fn limit(self, target: Target) -> u8 {
        let is_gfx125 = target.family() == Family::Gfx125;
        if target.has(Feature::SplitCounters) {
            return match self {
                Counter::Load | Counter::Store | Counter::Lds => 63,
                Counter::Scalar => 31,
                Counter::Translation if is_gfx125 => 63,
                Counter::Sample if !is_gfx125 => 63,
                Counter::Bvh | Counter::Export if !is_gfx125 => 7,
                _ => 0,
            };
        }
        let max = Waitcnt::max(target);
        match self {
            Counter::Load => max.vm,
            Counter::Lds => max.lgkm,
            Counter::Export => max.exp,
            Counter::Store if target.has(Feature::StoreCounter) => 63,
            _ => 0,
        }
    }
}

/// gfx12's wait on each counter, in the order of [`Counter::ALL`].
const SPLIT_WAITS: [Op; COUNTERS] = [
    Op::S_WAIT_LOADCNT,
    Op::S_WAIT_STORECNT,
    Op::S_WAIT_SAMPLECNT,
    Op::S_WAIT_BVHCNT,
    Op::S_WAIT_DSCNT,
    Op::S_WAIT_KMCNT,
    Op::S_WAIT_EXPCNT,
    Op::S_WAIT_XCNT,
];

const NO_WAIT: u8 = u8::MAX;

/// How many accesses each counter may still hold.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Wait([u8; COUNTERS]);

impl Wait {
    pub(crate) const NONE: Wait = Wait([NO_WAIT; COUNTERS]);

    pub(crate) fn on(counter: Counter, count: u8) -> Wait {
        let mut wait = Wait::NONE;
        wait.require(counter, count);
        wait
    }

    /// What the calling convention drains.
    pub(crate) fn everything_but_stores(target: Target) -> Wait {
        let is_drained = |counter: Counter| {
            counter.limit(target) > 0 && !matches!(counter, Counter::Store | Counter::Translation)
        };
        Wait(Counter::ALL.map(|counter| if is_drained(counter) { 0 } else { NO_WAIT }))
    }

    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self == Wait::NONE
    }

    #[inline]
    pub(crate) fn get(self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != NO_WAIT)
    }

    #[inline]
    pub(crate) fn require(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = self.0[counter as usize].min(count);
    }

    pub(crate) fn forget(&mut self, counter: Counter) {
        self.0[counter as usize] = NO_WAIT;
    }

    /// The wait that does both.
    #[inline]
    pub(crate) fn and(self, other: Wait) -> Wait {
        Wait(std::array::from_fn(|counter| self.0[counter].min(other.0[counter])))
    }

    /// What `inst` waits for, if it is a wait on these counters.
    pub(crate) fn decode(inst: &Inst, target: Target) -> Option<Wait> {
        let (low, high) = (inst.imm as u8 & 63, (inst.imm >> 8) as u8 & 63);
        let single = |counter| Wait::on(counter, inst.imm.min(NO_WAIT.into()) as u8);
        // With a register operand, the count is not known.
        let named = |counter| match inst.src[0].reg() {
            Some(reg) if reg != Reg::NULL => Wait::NONE,
            _ => single(counter),
        };
        let mut wait = match inst.op {
            Op::S_WAITCNT if !target.has(Feature::SplitCounters) => {
                let Waitcnt { vm, exp, lgkm } = Waitcnt::decode(inst.imm, target);
                Wait([vm, NO_WAIT, NO_WAIT, NO_WAIT, lgkm, NO_WAIT, exp, NO_WAIT])
            }
            // gfx12 keeps the old instruction, and makes it wait for everything.
            Op::S_WAITCNT | Op::S_WAIT_IDLE => Wait([0; COUNTERS]),
            Op::S_WAITCNT_VMCNT => named(Counter::Load),
            Op::S_WAITCNT_VSCNT => named(Counter::Store),
            Op::S_WAITCNT_LGKMCNT => named(Counter::Lds),
            Op::S_WAITCNT_EXPCNT => named(Counter::Export),
            Op::S_WAIT_LOADCNT_DSCNT => {
                Wait::on(Counter::Load, high).and(Wait::on(Counter::Lds, low))
            }
            Op::S_WAIT_STORECNT_DSCNT => {
                Wait::on(Counter::Store, high).and(Wait::on(Counter::Lds, low))
            }
            op => single(Counter::ALL[SPLIT_WAITS.iter().position(|&split| split == op)?]),
        };
        for counter in Counter::ALL {
            if wait.0[counter as usize] != NO_WAIT
                && wait.0[counter as usize] >= counter.limit(target)
            {
                wait.forget(counter);
            }
        }
        Some(wait)
    }

    /// The one instruction that does this wait, if there is one.
    pub(crate) fn as_one(self, target: Target) -> Option<Inst> {
        match self.instructions(target)[..] {
            [inst] => Some(inst),
            _ => None,
        }
    }

    /// The fewest instructions that do this wait.
    pub(crate) fn instructions(mut self, target: Target) -> SmallVec<[Inst; 2]> {
        let mut insts = SmallVec::new();
        if !target.has(Feature::SplitCounters) {
            let [vm, lgkm, exp] =
                [Counter::Load, Counter::Lds, Counter::Export].map(|it| self.0[it as usize]);
            if vm & lgkm & exp != NO_WAIT {
                insts.push(Inst::with_imm(Op::S_WAITCNT, Waitcnt { vm, exp, lgkm }.encode(target)));
            }
            if let Some(count) = self.get(Counter::Store) {
                let wait = Inst::new(Op::S_WAITCNT_VSCNT, &[], &[Operand::Reg(Reg::NULL)]);
                insts.push(Inst { imm: count.into(), ..wait });
            }
            return insts;
        }
        let pairs = [
            (Counter::Load, Op::S_WAIT_LOADCNT_DSCNT),
            (Counter::Store, Op::S_WAIT_STORECNT_DSCNT),
        ];
        for (counter, op) in pairs {
            if let (Some(count), Some(lds)) = (self.get(counter), self.get(Counter::Lds)) {
                insts.push(Inst::with_imm(op, u16::from(count) << 8 | u16::from(lds)));
                self.forget(counter);
                self.forget(Counter::Lds);
            }
        }
        for (counter, op) in Counter::ALL.into_iter().zip(SPLIT_WAITS) {
            insts.extend(self.get(counter).map(|count| Inst::with_imm(op, count.into())));
        }
        insts
    }
}
