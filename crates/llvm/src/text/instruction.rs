//! The syntax of each instruction, after its opcode.

use smallvec::SmallVec;
use wavesmith_ir::{Access, Flags, Op, Ordering, Scope, Type};

use super::function::Parser;
use super::keywords::Opcode;
use crate::Result;
use crate::attributes::FunctionAttributes;
use crate::body::{Argument, Assembly, Call, Callee, Item, Label, scope_named};
use crate::builtin::Builtin;
use crate::types::Ty;
use crate::unit::checked_alignment;

/// `syncscope("...")` and the ordering after it.
#[derive(Clone, Copy)]
struct Synchronization {
    scope: Scope,
    one_address_space: bool,
    ordering: Ordering,
}

impl Synchronization {
    const NONE: Self =
        Self { scope: Scope::System, one_address_space: false, ordering: Ordering::NotAtomic };

    fn of(self, access: Access, volatile: bool) -> Access {
        let Self { scope, one_address_space, ordering } = self;
        Access { scope, one_address_space, ordering, volatile, ..access }
    }
}

impl Parser<'_, '_> {
    /// Gives the result, if the instruction has one.
    #[inline]
    pub fn instruction(&mut self, opcode: Opcode) -> Result<Option<Item>> {
        match opcode {
            Opcode::Tail => {
                self.cursor.expect_word("call")?;
                return self.call();
            }
            Opcode::Call => return self.call(),
            Opcode::Store => self.store()?,
            Opcode::Fence => {
                let access = self.synchronization()?.of(Access::aligned(1), false);
                self.body.fence(access);
            }
            Opcode::Branch => self.branch()?,
            Opcode::Switch => self.switch()?,
            Opcode::Return => {
                let ty = self.ty()?;
                let result = if ty == Ty::VOID { Item::Nothing } else { self.operand(ty)? };
                self.body.ret(result)?;
            }
            Opcode::Unreachable => self.body.terminate(Op::Unreachable, &[], &[])?,
            _ => return self.computation(opcode).map(Some),
        }
        Ok(None)
    }

    #[inline]
    fn computation(&mut self, opcode: Opcode) -> Result<Item> {
        let flags = self.cursor.flags();
        match opcode {
            Opcode::Binary(op) => self.binary(op, flags),
            Opcode::IntCompare => {
                let op = self.cursor.int_predicate()?;
                self.binary(op, flags)
            }
            Opcode::FloatCompare => {
                let op = self.cursor.float_predicate()?;
                self.binary(op, flags)
            }
            Opcode::Unary(op) => {
                let operand = self.typed_operand()?;
                self.body.unary(op, operand, flags)
            }
            Opcode::Cast(cast) => {
                let operand = self.typed_operand()?;
                self.cursor.expect_word("to")?;
                let ty = self.ty()?;
                self.body.cast(cast, operand, ty, flags)
            }
            Opcode::Select => {
                let operands = [self.typed_operand()?, self.next_operand()?, self.next_operand()?];
                self.body.select(operands, flags)
            }
            Opcode::ExtractElement => {
                let (vector, index) = (self.typed_operand()?, self.next_operand()?);
                self.body.extract_element(vector, index)
            }
            Opcode::InsertElement => {
                let (vector, element) = (self.typed_operand()?, self.next_operand()?);
                let index = self.next_operand()?;
                self.body.insert_element(vector, element, index)
            }
            Opcode::ExtractValue => {
                let (whole, path) = (self.typed_operand()?, self.path()?);
                self.body.extract_value(whole, &path)
            }
            Opcode::InsertValue => {
                let (whole, part, path) =
                    (self.typed_operand()?, self.next_operand()?, self.path()?);
                self.body.insert_value(whole, part, &path)
            }
            Opcode::Shuffle => self.shuffle(),
            Opcode::Phi => self.phi(flags),
            Opcode::ElementAddress => self.element_address(flags),
            Opcode::Alloca => self.alloca(),
            Opcode::Load => self.load(),
            Opcode::Atomic => self.atomic(),
            Opcode::CompareSwap => self.compare_swap(),
            _ => unreachable!("the others have no result, or are refused"),
        }
    }

    #[inline]
    fn binary(&mut self, op: Op, flags: Flags) -> Result<Item> {
        let ty = self.ty()?;
        let left = self.operand(ty)?;
        self.cursor.expect(b',')?;
        let right = self.operand(ty)?;
        self.body.binary(op, left, right, flags)
    }

    fn path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut path = SmallVec::new();
        while self.cursor.eat_operand_comma() {
            path.push(self.cursor.number()?);
        }
        if path.is_empty() { self.cursor.unexpected("an index") } else { Ok(path) }
    }

    fn shuffle(&mut self) -> Result<Item> {
        let (first, second) = (self.typed_operand()?, self.next_operand()?);
        self.cursor.expect(b',')?;
        let ty = self.ty()?;
        let ty = self.body.unit.types.plain(ty)?;
        ensure!(ty.element() == Type::I32, "the mask of a shuffle must be of i32, not {ty}");
        let (cursor, lanes) = (&mut self.cursor, ty.lanes() as usize);
        let mut mask = SmallVec::<[Option<u32>; 32]>::new();
        let mut pick = |cursor: &mut super::cursor::Cursor<'_>| {
            cursor.expect_word("i32")?;
            let is_poison = cursor.eat_word("poison") || cursor.eat_word("undef");
            mask.push(if is_poison {
                None
            } else {
                Some(cursor.number()?.min(u32::MAX.into()) as u32)
            });
            Ok(())
        };
        if cursor.eat_word("zeroinitializer") {
            mask.resize(lanes, Some(0));
        } else if cursor.eat_word("poison") || cursor.eat_word("undef") {
            mask.resize(lanes, None);
        } else if cursor.eat_word("splat") {
            cursor.list(b'(', b')', &mut pick)?;
            mask.resize(lanes, mask.first().copied().flatten());
        } else {
            cursor.list(b'<', b'>', &mut pick)?;
            ensure!(mask.len() == lanes, "{ty} has {lanes} elements, not {}", mask.len());
        }
        self.body.shuffle(first, second, &mask)
    }

    fn phi(&mut self, flags: Flags) -> Result<Item> {
        let ty = self.ty()?;
        let mut incoming = SmallVec::<[(Item, Label); 4]>::new();
        self.in_phi = true;
        while self.cursor.eat(b'[') {
            let item = self.operand(ty)?;
            self.cursor.expect(b',')?;
            incoming.push((item, self.label()?));
            self.cursor.expect(b']')?;
            if !self.cursor.eat_operand_comma() {
                break;
            }
        }
        self.in_phi = false;
        self.body.phi(ty, &incoming, flags)
    }

    fn element_address(&mut self, flags: Flags) -> Result<Item> {
        let (pointee, base) = (self.ty()?, self.next_operand()?);
        let mut indices = SmallVec::<[Item; 4]>::new();
        while self.cursor.eat_operand_comma() {
            indices.push(self.typed_operand()?);
        }
        self.body.element_address(pointee, base, &indices, flags)
    }

    #[inline]
    fn alignment(&mut self) -> Result<Option<u32>> {
        if !self.cursor.eat_comma_and("align") {
            return Ok(None);
        }
        checked_alignment(self.cursor.number()?).map(Some)
    }

    fn alloca(&mut self) -> Result<Item> {
        let ty = self.ty()?;
        let (mut count, mut align, mut space) = (None, None, 0);
        while self.cursor.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = Some(checked_alignment(self.cursor.number()?)?);
            } else if let Some(stated) = self.cursor.address_space()? {
                space = stated;
            } else {
                count = Some(self.typed_operand()?);
            }
        }
        self.body.alloca(ty, count, align, space)
    }

    fn synchronization(&mut self) -> Result<Synchronization> {
        let (mut scope, mut one_address_space) = (Scope::System, false);
        if self.cursor.eat_word("syncscope") {
            self.cursor.expect(b'(')?;
            (scope, one_address_space) = scope_named(&self.cursor.string()?)?;
            self.cursor.expect(b')')?;
        }
        Ok(Synchronization { scope, one_address_space, ordering: self.cursor.ordering()? })
    }

    /// What follows the operands of a load or a store.
    #[inline]
    fn access(&mut self, ty: Ty, atomic: bool, volatile: bool) -> Result<Access> {
        let synchronization = if atomic { self.synchronization()? } else { Synchronization::NONE };
        let align = self.alignment()?;
        Ok(synchronization.of(self.body.access(ty, align)?, volatile))
    }

    fn load(&mut self) -> Result<Item> {
        let (atomic, volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let (ty, pointer) = (self.ty()?, self.next_operand()?);
        let access = self.access(ty, atomic, volatile)?;
        self.body.load(ty, pointer, access)
    }

    fn store(&mut self) -> Result<()> {
        let (atomic, volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let (stored, pointer) = (self.typed_operand()?, self.next_operand()?);
        let access = self.access(self.body.ty(stored), atomic, volatile)?;
        self.body.store(pointer, stored, access)
    }

    fn atomic(&mut self) -> Result<Item> {
        let (volatile, atomic) = (self.cursor.eat_word("volatile"), self.cursor.atomic_op()?);
        let (pointer, operand) = (self.typed_operand()?, self.next_operand()?);
        let (synchronization, align) = (self.synchronization()?, self.alignment()?);
        let access = synchronization.of(self.body.atomic_access(operand, align)?, volatile);
        self.body.atomic(pointer, operand, Access { atomic, ..access })
    }

    fn compare_swap(&mut self) -> Result<Item> {
        self.cursor.eat_word("weak");
        let volatile = self.cursor.eat_word("volatile");
        let operands = [self.typed_operand()?, self.next_operand()?, self.next_operand()?];
        let (synchronization, on_failure) = (self.synchronization()?, self.cursor.ordering()?);
        let align = self.alignment()?;
        let access = synchronization.of(self.body.atomic_access(operands[1], align)?, volatile);
        self.body.compare_swap(operands, access, on_failure)
    }

    /// `, label %name`.
    fn next_target(&mut self) -> Result<Label> {
        self.cursor.expect(b',')?;
        self.cursor.expect_word("label")?;
        self.label()
    }

    fn branch(&mut self) -> Result<()> {
        if self.cursor.eat_word("label") {
            let target = self.label()?;
            return self.body.terminate(Op::Jump, &[], &[target]);
        }
        let (condition, targets) =
            (self.typed_operand()?, [self.next_target()?, self.next_target()?]);
        self.body.terminate(Op::Branch, &[condition], &targets)
    }

    fn switch(&mut self) -> Result<()> {
        let (mut operands, mut targets) = (vec![self.typed_operand()?], vec![self.next_target()?]);
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            operands.push(self.typed_operand()?);
            targets.push(self.next_target()?);
        }
        self.body.terminate(Op::Switch, &operands, &targets)
    }

    fn call(&mut self) -> Result<Option<Item>> {
        let flags = self.cursor.flags();
        self.cursor.calling_convention()?;
        self.cursor.param_attributes(&mut self.body.unit.types)?;
        let space = self.cursor.address_space()?.unwrap_or(0);
        let result = self.ty()?;
        let callee = self.callee(space)?;
        let mut arguments = std::mem::take(&mut self.arguments);
        arguments.clear();
        let start = self.cursor;
        if matches!(callee, Callee::Builtin(_, Builtin::Ignored)) && start.peek() == b'(' {
            self.cursor.skip_brackets()?;
        } else {
            self.read_arguments(&mut arguments)?;
        }
        self.skip_call_attributes(start)?;
        let result = self.body.call(callee, Call { result, arguments: &arguments, flags });
        self.arguments = arguments;
        result
    }

    fn callee(&mut self, space: u64) -> Result<Callee> {
        let pointer = self.body.unit.types.pointer(space)?;
        if self.cursor.peek() == b'@' {
            let symbol = self.body.unit.symbol_named(self.cursor.name()?);
            return self.body.callee(symbol, Ty::Plain(pointer));
        }
        if !self.cursor.eat_word("asm") {
            return self.operand(Ty::Plain(pointer)).map(Callee::Pointer);
        }
        let side_effects = self.cursor.eat_word("sideeffect");
        self.cursor.eat_word("alignstack");
        let text = self.cursor.string()?.into_owned();
        self.cursor.expect(b',')?;
        let constraints = self.cursor.string()?.into_owned();
        Ok(Callee::Assembly(Box::new(Assembly { text, constraints, side_effects })))
    }

    fn read_arguments(&mut self, arguments: &mut Vec<Argument>) -> Result<()> {
        self.cursor.expect(b'(')?;
        while self.cursor.peek() != b')' {
            if !arguments.is_empty() {
                self.cursor.expect(b',')?;
            }
            let ty = self.ty()?;
            let attributes = self.cursor.param_attributes(&mut self.body.unit.types)?;
            arguments.push(Argument { item: self.operand(ty)?, attributes });
        }
        self.cursor.expect(b')')
    }

    /// Passes the attributes and operand bundles after the arguments, which began at `start`.
    fn skip_call_attributes(&mut self, start: super::cursor::Cursor<'_>) -> Result<()> {
        loop {
            let cursor = &mut self.cursor;
            match cursor.peek() {
                b'#' if cursor.peek_at(1).is_ascii_digit() => {
                    cursor.advance(1 + cursor.peek_digits(1).1)
                }
                b'[' => cursor.skip_brackets()?,
                b'a'..=b'z' | b'"'
                    if cursor.line == start.line && Opcode::named(cursor.peek_word()).is_none() =>
                {
                    cursor.function_attribute(&mut FunctionAttributes::default())?;
                }
                _ => return Ok(()),
            }
        }
    }
}
