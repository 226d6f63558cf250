//! What arithmetic instructions compute in one lane. The scalar unit uses the same functions.
//!
//! An operation's name is a stem and its types, as in `mad_u32_u24`. One function serves a stem
//! at every width: it reads sources and rounds or saturates its result through a [`Lane`].

mod convert;
mod division;
mod float;
mod integer;
mod lane;
pub mod rows;
mod scalar;

pub use convert::{WideConversion, small_format};
pub use float::min_or_max;
pub use lane::{Env, Lane, Mode, Num};
use wavesmith_isa::{Inst, Target};

/// Computes one lane's result. Carries, selectors, comparisons and SCC go through [`Lane::flag`].
pub type LaneFn = fn(&mut Lane) -> u64;

/// An operation's name without its unit's prefix, taken apart.
#[derive(Debug, Clone, Copy)]
pub struct Name<'a> {
    pub stem: &'a str,
    /// Of the result, the first source and the second. A type that the name leaves out is the one before.
    pub types: [Num; 3],
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str, target: Target) -> Name<'a> {
        let (mut stem, mut types) = (name, Vec::new());
        while let Some((rest, ty)) =
            stem.rsplit_once('_').and_then(|(rest, word)| Some((rest, Num::parse(word, target)?)))
        {
            types.insert(0, ty);
            stem = rest;
        }
        let nth = |n: usize| types.get(n).or(types.last()).copied().unwrap_or(Num::Unsigned(32));
        Name { stem, types: [nth(0), nth(1), nth(2)] }
    }
}

/// A lane function with everything about its instruction that it needs.
#[derive(Debug, Clone, Copy)]
pub struct Operation {
    pub function: LaneFn,
    pub env: Env,
}

impl Operation {
    pub fn vector(name: &str, inst: &Inst, target: Target) -> Option<Operation> {
        let name = Name::parse(name, target);
        let mut env = Env::new(name, inst, target);
        let function = if let Some(test) =
            name.stem.strip_prefix("cmp_").or(name.stem.strip_prefix("cmpx_"))
        {
            comparison(test, &mut env)?
        } else if name.stem.starts_with("cvt") {
            convert::lookup(name)?
        } else if name.types.iter().any(|ty| ty.is_float()) {
            float::lookup(name.stem)?
        } else {
            integer::lookup(name.stem)?
        };
        Some(Operation { function, env })
    }

    /// Here the flag is SCC, which floating-point arithmetic leaves alone.
    pub fn scalar(name: &str, inst: &Inst, target: Target) -> Option<Operation> {
        let parsed = Name::parse(name, target);
        if parsed.stem.starts_with("cmp_") || parsed.types.iter().any(|ty| ty.is_float()) {
            return Operation::vector(name, inst, target);
        }
        Some(Operation {
            function: scalar::lookup(parsed.stem)?,
            env: Env::new(parsed, inst, target),
        })
    }
}

/// The outcomes of a comparison, as bits of [`Env::table`].
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn comparison(test: &str, env: &mut Env) -> Option<LaneFn> {
    // A test's position is the set of outcomes that it accepts.
    const TESTS: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "t",
    ];
    if test == "class" {
        return Some(float::class);
    }
    let test = if test == "ne" { "lg" } else { test };
    env.table = TESTS.iter().position(|&known| known == test)? as u8;
    Some(|x| {
        let order = if x.env.src.is_float() {
            x.f(0).partial_cmp(&x.f(1))
        } else {
            Some(x.i(0).cmp(&x.i(1)))
        };
        let outcome =
            order.map_or(UNORDERED, |order| [LESS, EQUAL, GREATER][(order as i8 + 1) as usize]);
        x.set_flag(x.env.table & outcome != 0, 0)
    })
}
