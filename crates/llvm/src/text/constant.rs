//! The syntax of constants and constant expressions.

use wavesmith_ir::Type;

use super::cursor::Cursor;
use super::keywords::Opcode;
use crate::constant::{ConstantId, Form, Operation};
use crate::types::{Shape, Ty};
use crate::unit::Unit;
use crate::{MAX_NESTING, Result};

impl<'a> Cursor<'a> {
    pub fn typed_constant(&mut self, unit: &mut Unit<'a>, depth: u32) -> Result<ConstantId> {
        let ty = self.ty(&mut unit.types)?;
        self.constant(ty, unit, depth)
    }

    pub fn constant(&mut self, ty: Ty, unit: &mut Unit<'a>, depth: u32) -> Result<ConstantId> {
        ensure!(depth < MAX_NESTING, "a constant nests over {MAX_NESTING} deep");
        if let Ty::Plain(plain) = ty
            && let Some(bits) = self.literal(plain)?
        {
            return Ok(unit.constants.add(ty, Form::Bits(bits)));
        }
        let form = match self.peek() {
            b'@' => Form::Symbol(unit.symbol_named(self.name()?)),
            b'[' | b'{' | b'<' => self.elements(ty, unit, depth + 1)?,
            b'c' if self.peek_at(1) == b'"' => {
                self.advance(1);
                let bytes = self.bytes()?;
                let shape =
                    Shape::Array { element: Ty::Plain(Type::I8), length: bytes.len() as u64 };
                let fits = unit.types.shape(ty) == Some(&shape);
                ensure!(
                    fits,
                    "a string of {} bytes is not {}",
                    bytes.len(),
                    unit.types.describe(ty)
                );
                Form::Bytes(bytes)
            }
            _ if self.eat_word("poison") || self.eat_word("undef") => Form::Undef,
            _ if self.eat_word("zeroinitializer") || self.eat_word("none") => Form::Zero,
            _ if self.eat_word("splat") => {
                self.expect(b'(')?;
                let element = self.typed_constant(unit, depth + 1)?;
                self.expect(b')')?;
                Form::Splat(element)
            }
            _ => self.expression(ty, unit, depth + 1)?,
        };
        Ok(unit.constants.add(ty, form))
    }

    /// What an alias stands for. A cast there has no type before it.
    pub fn alias_target(&mut self, unit: &mut Unit<'a>) -> Result<ConstantId> {
        if !(self.eat_word("bitcast") || self.eat_word("addrspacecast")) {
            return self.typed_constant(unit, 0);
        }
        self.expect(b'(')?;
        let target = self.typed_constant(unit, 0)?;
        self.expect_word("to")?;
        self.ty(&mut unit.types)?;
        self.expect(b')')?;
        Ok(target)
    }

    fn constants(
        &mut self,
        open: u8,
        close: u8,
        unit: &mut Unit<'a>,
        depth: u32,
    ) -> Result<Vec<ConstantId>> {
        let mut ids = Vec::new();
        self.list(open, close, |cursor| {
            cursor.eat_word("inrange");
            ids.push(cursor.typed_constant(unit, depth)?);
            Ok(())
        })?;
        Ok(ids)
    }

    fn elements(&mut self, ty: Ty, unit: &mut Unit<'a>, depth: u32) -> Result<Form> {
        let (elements, expected) = match (ty, unit.types.shape(ty)) {
            (Ty::Plain(vector), _) => {
                (self.constants(b'<', b'>', unit, depth)?, vector.lanes().into())
            }
            (_, Some(&Shape::Array { length, .. })) => {
                (self.constants(b'[', b']', unit, depth)?, length)
            }
            (_, Some(&Shape::Struct { ref fields, packed })) => {
                let count = fields.len() as u64;
                if packed {
                    self.expect(b'<')?;
                }
                let fields = self.constants(b'{', b'}', unit, depth)?;
                if packed {
                    self.expect(b'>')?;
                }
                (fields, count)
            }
            _ => bail!("{} has no elements", unit.types.describe(ty)),
        };
        let found = elements.len() as u64;
        ensure!(
            found == expected,
            "{} has {expected} elements, not {found}",
            unit.types.describe(ty)
        );
        Ok(Form::Elements(elements))
    }

    fn expression(&mut self, ty: Ty, unit: &mut Unit<'a>, depth: u32) -> Result<Form> {
        let (start, word) = (*self, self.peek_word());
        self.advance(word.len());
        let flags = self.flags();
        let operation = match Opcode::named(word) {
            Some(Opcode::Binary(op)) => Operation::Binary(op),
            Some(Opcode::IntCompare) => Operation::Binary(self.int_predicate()?),
            Some(Opcode::FloatCompare) => Operation::Binary(self.float_predicate()?),
            Some(Opcode::Select) => Operation::Select,
            Some(Opcode::Cast(cast)) => {
                self.expect(b'(')?;
                let operand = self.typed_constant(unit, depth)?;
                self.expect_word("to")?;
                ensure!(
                    self.ty(&mut unit.types)? == ty,
                    "expected a cast to {}",
                    unit.types.describe(ty)
                );
                self.expect(b')')?;
                return Ok(Form::Expression(Operation::Cast(cast), vec![operand]));
            }
            Some(Opcode::ElementAddress) => {
                if self.eat_word("inrange") {
                    self.skip_brackets()?;
                }
                self.expect(b'(')?;
                let pointee = self.ty(&mut unit.types)?;
                let operands = self.constants(b',', b')', unit, depth)?;
                return Ok(Form::Expression(Operation::Address { pointee, flags }, operands));
            }
            _ => return start.unexpected(&format!("a value of type {}", unit.types.describe(ty))),
        };
        Ok(Form::Expression(operation, self.constants(b'(', b')', unit, depth)?))
    }
}
