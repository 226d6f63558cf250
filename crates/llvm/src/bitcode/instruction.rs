//! The record of each instruction.

use smallvec::SmallVec;
use wavesmith_ir::{Access, Flags, Op, Ordering, Type};

use super::function::{Parser, Reference};
use super::operators::{self, alignment};
use super::stream::{Fields, signed};
use crate::Result;
use crate::body::{Argument, Call, Callee, Cast, Item, scope_named};
use crate::builtin::Builtin;
use crate::constant::{Form, from_bytes};
use crate::types::Ty;
use crate::unit::calling_convention;

const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const INSERT_ELEMENT: u64 = 7;
const SHUFFLE: u64 = 8;
const RETURN: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const CALL: u64 = 34;
const FENCE: u64 = 36;
const ATOMIC_LOAD: u64 = 41;
const ELEMENT_ADDRESS: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const COMPARE_SWAP: u64 = 46;
const NEGATE: u64 = 56;
const FREEZE: u64 = 58;
const ATOMIC: u64 = 59;

/// The bit of a call's second field that says that fast-math flags follow.
const CALL_HAS_FLAGS: u64 = 1 << 17;

impl Parser<'_, '_> {
    /// Gives the result, if the instruction has one.
    pub fn instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Option<Item>> {
        let fields = &mut fields;
        match code {
            CALL => return self.call(fields),
            STORE | ATOMIC_STORE => {
                let (pointer, stored) = (self.reference(fields)?, self.operand(fields)?);
                let pointer = self.fetch(pointer)?;
                let access = self.access(self.body.ty(stored), code == ATOMIC_STORE, fields)?;
                self.body.store(pointer, stored, access)?;
            }
            FENCE => {
                let access = self.synchronized(Access::aligned(1), fields)?;
                self.body.fence(access);
            }
            BRANCH => self.branch(fields)?,
            SWITCH => self.switch(fields)?,
            RETURN => {
                let result =
                    if fields.0.is_empty() { Item::Nothing } else { self.operand(fields)? };
                self.body.ret(result)?;
            }
            UNREACHABLE => self.body.terminate(Op::Unreachable, &[], &[])?,
            _ => return self.computation(code, fields).map(Some),
        }
        Ok(None)
    }

    fn computation(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Item> {
        match code {
            BINARY | COMPARE => {
                let left = self.operand(fields)?;
                let right = self.operand_like(left, fields)?;
                let op = match code {
                    BINARY => operators::binary(fields.next()?, self.body.ty(left))?,
                    _ => operators::comparison(fields.next()?)?,
                };
                self.body.binary(op, left, right, operators::flags(op, fields.optional()))
            }
            NEGATE | FREEZE => {
                let op = if code == NEGATE { Op::FNeg } else { Op::Freeze };
                let (operand, _) = (self.operand(fields)?, fields.optional());
                self.body.unary(op, operand, operators::flags(op, fields.optional()))
            }
            CAST => {
                let (operand, ty) = (self.operand(fields)?, self.ty(fields)?);
                let cast = operators::cast(fields.next()?)?;
                let flags = match cast {
                    Cast::Plain(op) => operators::flags(op, fields.optional()),
                    _ => Flags::empty(),
                };
                self.body.cast(cast, operand, ty, flags)
            }
            SELECT => {
                let if_true = self.reference(fields)?;
                let if_false = self.relative(fields.next()?, if_true.ty);
                let operands = [self.operand(fields)?, self.fetch(if_true)?, self.fetch(if_false)?];
                self.body.select(operands, operators::flags(Op::Select, fields.optional()))
            }
            EXTRACT_ELEMENT => {
                let (vector, index) = (self.operand(fields)?, self.operand(fields)?);
                self.body.extract_element(vector, index)
            }
            INSERT_ELEMENT => {
                let vector = self.operand(fields)?;
                let element =
                    Ty::Plain(self.body.unit.types.plain(self.body.ty(vector))?.element());
                let element = self.fetch(self.relative(fields.next()?, element))?;
                let index = self.operand(fields)?;
                self.body.insert_element(vector, element, index)
            }
            SHUFFLE => {
                let first = self.operand(fields)?;
                let second = self.operand_like(first, fields)?;
                let mask = self.mask(self.reference(fields)?)?;
                self.body.shuffle(first, second, &mask)
            }
            EXTRACT_VALUE => {
                let whole = self.operand(fields)?;
                self.body.extract_value(whole, fields.0)
            }
            INSERT_VALUE => {
                let (whole, part) = (self.operand(fields)?, self.operand(fields)?);
                self.body.insert_value(whole, part, fields.0)
            }
            LOAD | ATOMIC_LOAD => {
                let (pointer, ty) = (self.operand(fields)?, self.ty(fields)?);
                let access = self.access(ty, code == ATOMIC_LOAD, fields)?;
                self.body.load(ty, pointer, access)
            }
            PHI => self.phi(fields),
            ELEMENT_ADDRESS => self.element_address(fields),
            ALLOCA => self.alloca(fields),
            ATOMIC => self.atomic(fields),
            COMPARE_SWAP => self.compare_swap(fields),
            13 | 39 | 40 | 47..=52 => bail!("exceptions are not supported"),
            31 | 57 => bail!("`indirectbr` and `callbr` are not supported"),
            _ => bail!("the instruction with bitcode number {code} is not supported"),
        }
    }

    #[inline]
    fn ty(&self, fields: &mut Fields<'_>) -> Result<Ty> {
        self.tables.types.get(fields.next()?)
    }

    fn mask(&self, mask: Reference) -> Result<SmallVec<[Option<u32>; 32]>> {
        let lanes = self.body.unit.types.plain(mask.ty)?.lanes() as usize;
        let pick = |id| match self.form(id) {
            Some(Form::Undef) => Ok(None),
            Some(Form::Zero) => Ok(Some(0)),
            Some(&Form::Bits(lane)) => Ok(Some(lane as u32)),
            _ => bail!("the mask of a shuffle must be a constant"),
        };
        match self.form(mask.id) {
            Some(Form::Bytes(bytes)) => {
                Ok(bytes.chunks(4).map(|it| Some(from_bytes(it) as u32)).collect())
            }
            Some(Form::Elements(elements)) => elements.iter().map(|&id| pick(id)).collect(),
            _ => Ok(SmallVec::from_elem(pick(mask.id)?, lanes)),
        }
    }

    fn phi(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        let ty = self.ty(fields)?;
        let (pairs, flags) = fields.0.as_chunks::<2>();
        let mut incoming = SmallVec::<[_; 4]>::new();
        self.in_phi = true;
        for &[distance, label] in pairs {
            incoming.push((
                self.fetch(self.relative(signed(distance) as u64, ty))?,
                self.label(label)?,
            ));
        }
        self.in_phi = false;
        self.body.phi(ty, &incoming, operators::flags(Op::Phi, Fields(flags).optional()))
    }

    fn element_address(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        let flags = operators::flags(Op::PtrAdd, fields.next()?);
        let (pointee, base) = (self.ty(fields)?, self.operand(fields)?);
        let mut indices = SmallVec::<[Item; 4]>::new();
        while !fields.0.is_empty() {
            indices.push(self.operand(fields)?);
        }
        self.body.element_address(pointee, base, &indices, flags)
    }

    fn alloca(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        let (ty, count_type) = (self.ty(fields)?, self.ty(fields)?);
        let [count, packed] = fields.array()?;
        let count = match self.form(count as u32) {
            Some(Form::Bits(1)) if count_type == Ty::Plain(Type::I32) => None,
            _ => Some(self.fetch(Reference { id: count as u32, ty: count_type })?),
        };
        // Three flags split the alignment in two.
        let align = alignment(packed & 31 | (packed >> 8 & 7) << 5);
        let space = fields.0.first().copied().unwrap_or(self.tables.alloca_space);
        self.body.alloca(ty, count, align, space)
    }

    /// Adds the ordering and the scope that come next.
    fn synchronized(&self, access: Access, fields: &mut Fields<'_>) -> Result<Access> {
        let [ordering, scope] = fields.array()?;
        let Some(name) = self.tables.scopes.get(scope as usize) else {
            bail!("the bitcode is damaged: there is no synchronisation scope {scope}");
        };
        let (scope, one_address_space) = scope_named(name)?;
        Ok(Access { ordering: operators::ordering(ordering)?, scope, one_address_space, ..access })
    }

    /// What follows the operands of a load or a store.
    fn access(&mut self, ty: Ty, atomic: bool, fields: &mut Fields<'_>) -> Result<Access> {
        let [align, volatile] = fields.array()?;
        let access = Access { volatile: volatile != 0, ..self.body.access(ty, alignment(align))? };
        if atomic { self.synchronized(access, fields) } else { Ok(access) }
    }

    fn atomic(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        let (pointer, operand) = (self.operand(fields)?, self.operand(fields)?);
        let (atomic, volatile) = (operators::atomic(fields.next()?)?, fields.next()? != 0);
        let align = fields.0.get(2).copied().and_then(alignment);
        let access = self.synchronized(self.body.atomic_access(operand, align)?, fields)?;
        self.body.atomic(pointer, operand, Access { atomic, volatile, ..access })
    }

    fn compare_swap(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        let (pointer, expected) = (self.operand(fields)?, self.operand(fields)?);
        let (new, volatile) = (self.operand_like(expected, fields)?, fields.next()? != 0);
        let align = fields.0.get(4).copied().and_then(alignment);
        let access = self.synchronized(self.body.atomic_access(expected, align)?, fields)?;
        let on_failure: Ordering = operators::ordering(fields.next()?)?;
        self.body.compare_swap([pointer, expected, new], Access { volatile, ..access }, on_failure)
    }

    fn branch(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        let first = self.label(fields.next()?)?;
        if fields.0.is_empty() {
            return self.body.terminate(Op::Jump, &[], &[first]);
        }
        let second = self.label(fields.next()?)?;
        let condition = self.fetch(self.relative(fields.next()?, Ty::Plain(Type::I1)))?;
        self.body.terminate(Op::Branch, &[condition], &[first, second])
    }

    fn switch(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        let ty = self.ty(fields)?;
        let mut operands = vec![self.fetch(self.relative(fields.next()?, ty))?];
        let mut targets = vec![self.label(fields.next()?)?];
        for &[case, label] in fields.0.as_chunks::<2>().0 {
            operands.push(self.fetch(Reference { id: case as u32, ty })?);
            targets.push(self.label(label)?);
        }
        self.body.terminate(Op::Switch, &operands, &targets)
    }

    fn call(&mut self, fields: &mut Fields<'_>) -> Result<Option<Item>> {
        let [attribute_list, properties] = fields.array()?;
        calling_convention(properties >> 1 & 0x3ff)?;
        let flags = if properties & CALL_HAS_FLAGS != 0 { fields.next()? } else { 0 };
        let tables = self.tables;
        let signature = tables.types.signature(fields.next()?)?;
        let callee = self.reference(fields)?;
        let callee = match self.form(callee.id) {
            Some(&Form::Symbol(symbol)) => self.body.callee(symbol, callee.ty)?,
            Some(Form::Assembly(assembly)) => Callee::Assembly(assembly.clone()),
            _ => Callee::Pointer(self.fetch(callee)?),
        };
        let mut arguments = std::mem::take(&mut self.arguments);
        arguments.clear();
        if !matches!(callee, Callee::Builtin(_, Builtin::Ignored)) {
            for (place, &ty) in (1..).zip(&signature.params) {
                ensure!(ty != Ty::Abstract, "a token or metadata cannot be an argument");
                let attributes =
                    tables.attributes.of_param(attribute_list, place, &tables.types)?;
                let item = self.fetch(self.relative(fields.next()?, ty))?;
                arguments.push(Argument { item, attributes });
            }
        }
        let flags = operators::flags(Op::Call, flags);
        let result =
            self.body.call(callee, Call { result: signature.result, arguments: &arguments, flags });
        self.arguments = arguments;
        result
    }
}
