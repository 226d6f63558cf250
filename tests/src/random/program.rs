//! The shape of a random program. The details of each statement come from its own seed.

use wavesmith_emu::Random;
use wavesmith_emu::launch::{Arg, Array, Buffer, Dtype, Launch};
use wavesmith_ir::Type;
use wavesmith_r600::Processor;

use super::Dice;

/// The bytes that a thread has to itself in each kind of memory, and for each result.
pub const REGION: u32 = 64;
pub const INPUT_BYTES: u32 = 1024;
pub const SHARED_BYTES: u32 = 256;
pub const GROUPS: u32 = 2;

/// The most variables that a function takes as parameters.
const MAX_PARAMS: usize = 5;
/// The most that the variables take on the R600 family, which cannot spill: a quarter of its
/// registers, as phis and calls hold them several times over.
const R600_DWORDS: u32 = 124;

#[derive(Clone, Copy)]
pub struct Variable {
    pub ty: Type,
    /// It is computed from uniform values, though perhaps under divergent control.
    pub is_scalar: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Assign,
    Load,
    Store,
    Copy,
    Atomic,
    /// Threads pass values to each other between barriers.
    Exchange,
    /// A ballot or the first lane's value, of the lanes that are active.
    Vote,
    /// A value from another lane, with all lanes active.
    Permute,
    Call,
    Break,
    Continue,
    Return,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// What is done, and to which variable.
    Simple(Action, usize),
    /// One arm or two. A `uniform` construct takes the whole workgroup the same way.
    If {
        uniform: bool,
    },
    Switch,
    Loop {
        uniform: bool,
    },
    /// Its arms jump among themselves at will, until a counter runs out.
    Tangle,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: Kind,
    pub seed: u64,
    pub arms: Vec<Vec<Statement>>,
}

#[derive(Clone)]
pub struct Program {
    pub(super) seed: u64,
    /// The processor, if it is of that family.
    pub(super) r600: Option<&'static Processor>,
    pub(super) threads: u32,
    pub(super) variables: Vec<Variable>,
    /// The variables that the kernel writes out at its end.
    pub(super) observed: Vec<usize>,
    /// The kernel, then the functions. Each of those takes the first variables and returns two.
    pub(super) bodies: Vec<Vec<Statement>>,
    /// The most vector and scalar registers.
    pub(super) budget: Option<[u32; 2]>,
}

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    /// Every thread of the workgroup is here.
    all_here: bool,
    /// The lanes that are here do not depend on when others rejoin.
    converged: bool,
    can_break: bool,
}

struct Builder {
    dice: Dice,
    variables: u32,
    actions: Vec<Action>,
    statements_left: u32,
}

impl Program {
    pub fn new(seed: u64, target: &str) -> Self {
        let (mut dice, r600) = (Dice::new(seed), Processor::by_name(target));
        let is_crowded = dice.one_in(5);
        let crowd = if r600.is_some() { 8 } else { 24 };
        let count = if is_crowded { 16 + dice.below(crowd) } else { 2 + dice.below(8) };
        let supported = |ty: Type| match (r600, ty.element()) {
            (Some(_), Type::F64) => ty.with_element(Type::F32),
            _ => ty,
        };
        let palette: Vec<_> =
            (0..1 + dice.below(5)).map(|_| supported(random_type(&mut dice))).collect();
        let mut variable = |_| Variable { ty: dice.pick(&palette), is_scalar: dice.one_in(3) };
        let mut variables: Vec<_> = (0..count).map(&mut variable).collect();
        while r600.is_some() && variables.iter().map(|it| it.ty.dwords()).sum::<u32>() > R600_DWORDS
        {
            variables.pop();
        }
        let count = variables.len() as u32;

        use Action::*;
        let mut actions = vec![Assign; 6];
        let cooperates = dice.one_in(3);
        let optional = [Load, Load, Store, Store, Copy, Atomic, Break, Continue];
        actions.extend(optional.into_iter().filter(|_| !dice.one_in(3)));
        actions.extend_from_slice(match (cooperates, r600) {
            (true, None) => &[Exchange, Vote, Permute],
            (true, Some(_)) => &[Exchange],
            (false, _) => &[Return],
        });
        let functions = if dice.one_in(4) { 1 + dice.below(3) } else { 0 };
        actions.extend((0..functions.min(2)).map(|_| Call));

        let threads = dice.pick(if cooperates { &[64, 128] } else { &[64, 40, 70] });
        let budget = (is_crowded && functions == 0 && r600.is_none())
            .then(|| [dice.pick(&[48, 64, 96]), dice.pick(&[48, 64, 96])]);
        let mut builder = Builder { dice, variables: count, actions, statements_left: 0 };
        let bodies = (0..=functions).map(|index| builder.body(index == 0)).collect();
        Self {
            seed,
            r600,
            threads,
            variables,
            observed: (0..count as usize).collect(),
            bodies,
            budget,
        }
    }

    pub(super) fn params(&self) -> &[Variable] {
        &self.variables[..self.variables.len().min(MAX_PARAMS)]
    }

    /// The results, the inputs, each thread's own memory, the shared memory, and two numbers.
    pub fn launch(&self) -> Launch {
        let mut random = Random::new(self.seed);
        let mut buffer = |size: u32, is_random: bool| {
            let mut bytes = vec![0; size as usize];
            if is_random {
                bytes.fill_with(|| random.bits() as u8);
            }
            let array = Array { dtype: Dtype::Uint8, shape: vec![bytes.len()], bytes };
            Arg::Buffer(Buffer { array, expect: None })
        };
        let regions = GROUPS * self.threads * REGION;
        let args = vec![
            buffer(regions * self.observed.len().max(1) as u32, false),
            buffer(INPUT_BYTES + REGION, true),
            buffer(regions, true),
            buffer(SHARED_BYTES, true),
            Arg::Value((random.bits() as u32).to_le_bytes().into()),
            Arg::Value(random.bits().to_le_bytes().into()),
        ];
        Launch {
            kernel: Some("main".into()),
            ..Launch::new([GROUPS, 1, 1], [self.threads, 1, 1], args)
        }
    }
}

fn random_type(dice: &mut Dice) -> Type {
    let element = match dice.below(16) {
        0..=3 => Type::I32,
        4 | 5 => Type::I64,
        6 | 7 => Type::F32,
        8 => Type::I1,
        9 => Type::I8,
        10 => Type::I16,
        11 => Type::F16,
        12 => Type::F64,
        13 => dice.pick(&[Type::BF16, Type::I128]),
        14 => return Type::int(dice.pick(&[3, 7, 12, 24, 33, 48, 65, 96, 127])),
        _ => return dice.pick(&[Type::I16, Type::F16, Type::I8]).with_lanes(dice.pick(&[2, 4])),
    };
    let lanes = if dice.one_in(4) { dice.pick(&[2, 2, 3, 4, 4, 5, 8]) } else { 1 };
    element.with_lanes(lanes.min(8 * 32 / element.bits()))
}

impl Builder {
    fn body(&mut self, is_kernel: bool) -> Vec<Statement> {
        self.statements_left =
            if is_kernel { 4 + self.dice.below(40) } else { 2 + self.dice.below(8) };
        let place = Place { depth: 0, all_here: is_kernel, converged: is_kernel, can_break: false };
        let mut body = Vec::new();
        while self.statements_left > 0 {
            body.push(self.statement(Place { depth: u32::from(!is_kernel), ..place }));
        }
        body
    }

    fn arms(&mut self, count: u32, place: Place) -> Vec<Vec<Statement>> {
        let place = Place { depth: place.depth + 1, ..place };
        let mut arm = |_| (0..self.dice.below(4)).map(|_| self.statement(place)).collect();
        (0..count).map(&mut arm).collect()
    }

    fn statement(&mut self, place: Place) -> Statement {
        self.statements_left = self.statements_left.saturating_sub(1);
        let apart = Place { all_here: false, converged: false, ..place };
        let nests = place.depth < 4 && self.statements_left > 0;
        let (uniform, extra) = (self.dice.one_in(3), self.dice.below(3));
        let (kind, arms) = match if nests { self.dice.below(24) } else { u32::MAX } {
            0..=3 => {
                let inner = Place { all_here: place.all_here && uniform, ..place };
                (Kind::If { uniform }, self.arms(1 + extra % 2, inner))
            }
            4 | 5 if uniform => {
                (Kind::Loop { uniform }, self.arms(1, Place { can_break: false, ..place }))
            }
            4 | 5 => (Kind::Loop { uniform }, self.arms(1, Place { can_break: true, ..apart })),
            6 => (Kind::Switch, self.arms(2 + extra, apart)),
            7 if uniform => (Kind::Tangle, self.arms(2 + extra, apart)),
            _ => (
                Kind::Simple(self.action(place), self.dice.below(self.variables) as usize),
                Vec::new(),
            ),
        };
        Statement { kind, seed: self.dice.bits(), arms }
    }

    fn action(&mut self, place: Place) -> Action {
        match self.dice.pick(&self.actions) {
            Action::Exchange | Action::Permute if !place.all_here => Action::Assign,
            Action::Vote if !place.converged => Action::Assign,
            Action::Break | Action::Continue if !place.can_break => Action::Assign,
            action => action,
        }
    }
}

impl Statement {
    /// The variable, of that many, in which a loop may leave a value from its last round.
    pub fn escaping_variable(&self, variables: usize) -> usize {
        self.seed as usize % variables
    }

    /// Marks the variables that it may change.
    pub fn mark_assigned(&self, assigned: &mut [bool]) {
        match self.kind {
            Kind::Simple(_, variable) => assigned[variable] = true,
            Kind::Loop { .. } => assigned[self.escaping_variable(assigned.len())] = true,
            _ => {}
        }
        self.arms.iter().flatten().for_each(|inner| inner.mark_assigned(assigned));
    }
}
