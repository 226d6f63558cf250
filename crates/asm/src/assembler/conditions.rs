//! `.if` and its kin.

use super::{Assembler, Result};
use crate::{Place, scan};

const MAX_DEPTH: usize = 10_000;

pub struct Condition {
    pub place: Place,
    is_active: bool,
    /// No later arm can be taken.
    is_settled: bool,
    has_else: bool,
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| !condition.is_active)
    }

    /// Handles a conditional directive. Returns false for any other.
    pub(super) fn conditional(&mut self, name: &str, rest: &str) -> Result<bool> {
        if !matches!(
            name.as_bytes(),
            [b'.', b'i' | b'I', b'f' | b'F', ..]
                | [b'.', b'e' | b'E', b'l' | b'L' | b'n' | b'N', ..]
        ) {
            return Ok(false);
        }
        let name = &*super::directives::lower_case(name);
        match name {
            ".endif" => _ = self.conditions.pop().ok_or("this `.endif` has no `.if`")?,
            ".else" | ".elseif" => {
                let open = self
                    .conditions
                    .pop()
                    .filter(|open| !open.has_else)
                    .ok_or_else(|| format!("this `{name}` has no open `.if`"))?;
                let has_else = name == ".else";
                let is_active = !open.is_settled && (has_else || self.known(rest)? != 0);
                self.conditions.push(Condition {
                    is_active,
                    is_settled: open.is_settled || is_active,
                    has_else,
                    ..open
                });
            }
            ".if" | ".ifne" | ".ifeq" | ".ifgt" | ".ifge" | ".iflt" | ".ifle" | ".ifdef"
            | ".ifndef" | ".ifnotdef" | ".ifb" | ".ifnb" | ".ifc" | ".ifnc" | ".ifeqs"
            | ".ifnes" => {
                if self.conditions.len() == MAX_DEPTH {
                    return Err(format!("conditions are nested more than {MAX_DEPTH} deep"));
                }
                let is_skipped = self.is_skipping();
                let is_active = !is_skipped && self.holds(name, rest)?;
                self.conditions.push(Condition {
                    place: self.input.place,
                    is_active,
                    is_settled: is_skipped || is_active,
                    has_else: false,
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn holds(&mut self, name: &str, rest: &str) -> Result<bool> {
        Ok(match name {
            ".ifdef" | ".ifndef" | ".ifnotdef" => {
                self.symbols.is_defined(super::directives::only_name(rest)?) == (name == ".ifdef")
            }
            ".ifb" | ".ifnb" => rest.is_empty() == (name == ".ifb"),
            ".ifc" | ".ifnc" => {
                let (first, second) =
                    rest.split_once(',').ok_or("expected two texts with a comma between them")?;
                (first.trim_ascii() == second.trim_ascii()) == (name == ".ifc")
            }
            ".ifeqs" | ".ifnes" => {
                let (first, rest) = scan::string(rest)?;
                (first == scan::string(super::directives::after_comma(rest)?)?.0)
                    == (name == ".ifeqs")
            }
            ".ifeq" => self.known(rest)? == 0,
            ".ifgt" => self.known(rest)? > 0,
            ".ifge" => self.known(rest)? >= 0,
            ".iflt" => self.known(rest)? < 0,
            ".ifle" => self.known(rest)? <= 0,
            _ => self.known(rest)? != 0,
        })
    }
}
