//! Works out expressions of labels and forward references.

use rustc_hash::FxHashMap;
use wavesmith_object::{RelocationKind, SectionId};

use super::expression::Operator;
use super::symbols::{Definition, Expr, Node, Symbols};
use super::{Assembler, Result};

const MAX_DEPTH: u32 = 1000;
/// What visiting a node counts for among the bytes of expansion.
const STEP_COST: usize = 16;

/// `plus - minus + constant`, where the first two are symbols' addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    pub constant: i64,
    pub plus: Option<u32>,
    pub minus: Option<u32>,
    /// As `@...` after `plus` asks.
    pub relocation: Option<RelocationKind>,
}

struct Evaluator<'a> {
    symbols: &'a Symbols,
    /// Assignments can share nodes, so that a small table stands for a huge tree.
    known: FxHashMap<u32, Sum>,
}

impl Symbols {
    pub fn label(&self, id: u32) -> Option<(SectionId, u64)> {
        match self.entries[id as usize].definition {
            Definition::Label(section, offset) => Some((section, offset)),
            _ => None,
        }
    }

    /// Why a sum with this symbol in it is not a number.
    pub fn not_a_number(&self, id: u32) -> String {
        let entry = &self.entries[id as usize];
        let name = if entry.name.is_empty() { "." } else { &entry.name };
        match entry.definition {
            Definition::None => format!("`{name}` is not defined"),
            _ => format!("`{name}` is an address, where a number is needed"),
        }
    }

    fn number(&self, sum: Sum) -> Result<i64> {
        sum.plus.or(sum.minus).map_or(Ok(sum.constant), |id| Err(self.not_a_number(id)))
    }
}

impl Evaluator<'_> {
    fn evaluate(&mut self, expression: Expr, depth: u32) -> Result<Sum> {
        let index = match expression {
            Expr::Int(constant) => return Ok(Sum { constant, ..Sum::default() }),
            Expr::Node(_) if depth == MAX_DEPTH => {
                return Err(format!(
                    "a symbol is defined through itself, or through more than {MAX_DEPTH} steps"
                ));
            }
            Expr::Node(index) => index,
        };
        if let Some(&sum) = self.known.get(&index) {
            return Ok(sum);
        }
        let sum = match self.symbols.nodes[index as usize] {
            Node::Symbol(id, relocation) => match self.symbols.entries[id as usize].definition {
                Definition::Variable { first, .. } => {
                    let sum = self.evaluate(first, depth + 1)?;
                    Sum { relocation: relocation.or(sum.relocation), ..sum }
                }
                _ => Sum { plus: Some(id), relocation, ..Sum::default() },
            },
            Node::Binary(operator, left, right) => {
                let (left, right) =
                    (self.evaluate(left, depth + 1)?, self.evaluate(right, depth + 1)?);
                self.combine(operator, left, right)?
            }
        };
        self.known.insert(index, sum);
        Ok(sum)
    }

    fn combine(&self, operator: Operator, left: Sum, right: Sum) -> Result<Sum> {
        let right = match operator {
            Operator::Add => right,
            Operator::Subtract => Sum {
                constant: right.constant.wrapping_neg(),
                plus: right.minus,
                minus: right.plus,
                ..right
            },
            _ => {
                let constant = operator
                    .apply(self.symbols.number(left)?, self.symbols.number(right)?)
                    .ok_or("division by zero")?;
                return Ok(Sum { constant, ..Sum::default() });
            }
        };
        if let Some(id) = left.plus.and(right.plus).or(left.minus.and(right.minus)) {
            return Err(self.symbols.not_a_number(id));
        }
        let mut sum = Sum {
            constant: left.constant.wrapping_add(right.constant),
            plus: left.plus.or(right.plus),
            minus: left.minus.or(right.minus),
            relocation: left.relocation.or(right.relocation),
        };
        let label = |id: Option<u32>| self.symbols.label(id?);
        if let (Some((section, end)), Some((other, start)), None) =
            (label(sum.plus), label(sum.minus), sum.relocation)
            && section == other
        {
            (sum.plus, sum.minus, sum.constant) =
                (None, None, sum.constant.wrapping_add(end as i64 - start as i64));
        }
        Ok(sum)
    }
}

impl Assembler<'_> {
    pub(super) fn evaluate(&mut self, expression: Expr) -> Result<Sum> {
        let mut evaluator = Evaluator { symbols: &self.symbols, known: FxHashMap::default() };
        let sum = evaluator.evaluate(expression, 0);
        let steps = if sum.is_ok() {
            evaluator.known.len()
        } else {
            evaluator.known.len() + MAX_DEPTH as usize
        };
        self.input.charge(steps * STEP_COST).and(sum)
    }

    #[inline]
    pub(super) fn number(&mut self, expression: Expr) -> Result<i64> {
        match expression {
            Expr::Int(value) => Ok(value),
            _ => self.evaluate(expression).and_then(|sum| self.symbols.number(sum)),
        }
    }
}
