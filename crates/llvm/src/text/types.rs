//! The syntax of types.

use wavesmith_ir::Type;

use super::cursor::Cursor;
use crate::types::{Shape, Ty, Types};
use crate::{MAX_NESTING, Result};

impl<'a> Cursor<'a> {
    /// A function type gives the type of its result, and a typed pointer an opaque one.
    #[inline]
    pub fn ty(&mut self, types: &mut Types<'a>) -> Result<Ty> {
        // The commonest type by far.
        if let [b'i', b'3', b'2', b' ', b'%' | b'0'..=b'9' | b'-', ..] = self.rest() {
            self.at += 4;
            return Ok(Ty::Plain(Type::I32));
        }
        self.nested_type(types, 0)
    }

    fn nested_type(&mut self, types: &mut Types<'a>, depth: u32) -> Result<Ty> {
        let ty = match self.scalar_type(types)? {
            Some(scalar) => Ty::Plain(scalar),
            None => self.other_type(types, depth)?,
        };
        match self.peek() {
            b'*' | b'(' | b'a' => self.type_suffixes(ty, types),
            _ => Ok(ty),
        }
    }

    #[inline(always)]
    fn scalar_type(&mut self, types: &Types<'a>) -> Result<Option<Type>> {
        Ok(Some(match self.peek() {
            b'i' => {
                let (bits, digits) = self.peek_digits(1);
                if digits == 0 || self.continues_at(1 + digits) {
                    return Ok(None);
                }
                self.advance(1 + digits);
                Types::integer(bits)?
            }
            b'f' if self.eat_word("float") => Type::F32,
            b'p' if self.eat_word("ptr") => types.pointer(self.address_space()?.unwrap_or(0))?,
            b'h' if self.eat_word("half") => Type::F16,
            b'd' if self.eat_word("double") => Type::F64,
            b'b' if self.eat_word("bfloat") => Type::BF16,
            b'v' if self.eat_word("void") => Type::VOID,
            _ => return Ok(None),
        }))
    }

    #[inline(always)]
    pub fn address_space(&mut self) -> Result<Option<u64>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesized_number().map(Some)
    }

    fn other_type(&mut self, types: &mut Types<'a>, depth: u32) -> Result<Ty> {
        ensure!(depth < MAX_NESTING, "a type nests over {MAX_NESTING} deep");
        match self.peek() {
            b'<' if self.peek_at(1) != b'{' => {
                let (lanes, element) = self.sequence_type(b'>', types, depth)?;
                Types::vector(element, lanes).map(Ty::Plain)
            }
            b'[' => {
                let (length, element) = self.sequence_type(b']', types, depth)?;
                Ok(types.literal(Shape::Array { element, length }))
            }
            b'<' | b'{' => {
                let shape = self.struct_shape(types, depth)?;
                Ok(types.literal(shape))
            }
            b'%' => Ok(Ty::Aggregate(types.named(self.name()?))),
            _ if ["label", "metadata", "token"].iter().any(|word| self.eat_word(word)) => {
                Ok(Ty::Abstract)
            }
            _ => match self.peek_word() {
                word @ (b"fp128" | b"x86_fp80" | b"ppc_fp128" | b"x86_amx" | b"target") => {
                    bail!("the type {} is not supported", word.escape_ascii())
                }
                _ => self.unexpected("a type"),
            },
        }
    }

    #[inline(always)]
    fn sequence_type(&mut self, close: u8, types: &mut Types<'a>, depth: u32) -> Result<(u64, Ty)> {
        self.advance(1);
        let length = self.number()?;
        self.expect(b'x')?;
        let element = self.nested_type(types, depth + 1)?;
        self.expect(close)?;
        Ok((length, element))
    }

    pub fn struct_shape(&mut self, types: &mut Types<'a>, depth: u32) -> Result<Shape> {
        let packed = self.eat(b'<');
        let mut fields = Vec::new();
        self.list(b'{', b'}', |cursor| {
            fields.push(cursor.nested_type(types, depth + 1)?);
            Ok(())
        })?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(Shape::Struct { fields, packed })
    }

    /// Reads items between brackets, separated by commas.
    #[inline]
    pub fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    fn type_suffixes(&mut self, mut ty: Ty, types: &Types<'a>) -> Result<Ty> {
        loop {
            if self.peek() == b'(' {
                let start = self.at;
                self.skip_brackets()?;
                let is_variadic = self.slice(start..self.at).contains("...");
                let is_pointer = self.peek() == b'*' || self.peek_word() == b"addrspace";
                ensure!(!is_variadic || is_pointer, "variadic functions are not supported");
            }
            let space = self.address_space()?;
            if space.is_none() && self.peek() != b'*' {
                return Ok(ty);
            }
            self.expect(b'*')?;
            ty = Ty::Plain(types.pointer(space.unwrap_or(0))?);
        }
    }
}
