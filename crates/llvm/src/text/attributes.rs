//! The syntax of attributes and calling conventions.

use wavesmith_ir::{CallingConvention, Extension};

use super::cursor::Cursor;
use crate::Result;
use crate::attributes::{DenormalMode, FunctionAttributes, ParamAttributes};
use crate::types::{Ty, Types};
use crate::unit::{calling_convention, checked_alignment};

impl<'a> Cursor<'a> {
    pub fn calling_convention(&mut self) -> Result<CallingConvention> {
        if !matches!(self.peek(), b'a' | b'c' | b'f' | b's') {
            return Ok(CallingConvention::Function);
        }
        let word = self.peek_word();
        let convention = match word {
            b"ccc" | b"fastcc" | b"coldcc" | b"spir_func" => CallingConvention::Function,
            b"amdgpu_kernel" | b"spir_kernel" => CallingConvention::Kernel,
            b"amdgpu_ps" => CallingConvention::PixelShader,
            b"amdgpu_vs" => CallingConvention::VertexShader,
            b"cc" => {
                self.advance(2);
                return calling_convention(self.number()?);
            }
            _ if word.starts_with(b"amdgpu_") || word.ends_with(b"cc") => {
                bail!("the calling convention {} is not supported", word.escape_ascii())
            }
            _ => return Ok(CallingConvention::Function),
        };
        self.advance(word.len());
        Ok(convention)
    }

    /// The attributes of a parameter, an argument or a result.
    #[inline]
    pub fn param_attributes(&mut self, types: &mut Types<'a>) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        while matches!(self.peek(), b'a'..=b'z' | b'"')
            && self.param_attribute(&mut attributes, types)?
        {}
        Ok(attributes)
    }

    fn param_attribute(
        &mut self,
        attributes: &mut ParamAttributes,
        types: &mut Types<'a>,
    ) -> Result<bool> {
        if self.peek() == b'"' {
            let [key, _] = self.string_attribute()?;
            return ParamAttributes::check_key(&key).map(|()| true);
        }
        let (start, word) = (*self, self.peek_word());
        self.advance(word.len());
        match word {
            b"noalias" => attributes.no_alias = true,
            b"readonly" | b"readnone" => attributes.read_only = true,
            b"writeonly" => attributes.write_only = true,
            b"inreg" => attributes.in_register = true,
            b"zeroext" => attributes.extension = Extension::Zero,
            b"signext" => attributes.extension = Extension::Sign,
            b"byval" => attributes.by_value = Some(self.parenthesized_type(types)?),
            b"byref" => attributes.by_ref = Some(self.parenthesized_type(types)?),
            b"align" => {
                let bytes =
                    if self.peek() == b'(' { self.parenthesized_number() } else { self.number() };
                attributes.align = checked_alignment(bytes?)?;
            }
            b"noundef"
            | b"nonnull"
            | b"nocapture"
            | b"nofree"
            | b"immarg"
            | b"returned"
            | b"writable"
            | b"dead_on_unwind"
            | b"dead_on_return"
            | b"noext"
            | b"allocalign"
            | b"allocptr"
            | b"captures"
            | b"range"
            | b"dereferenceable"
            | b"nofpclass"
            | b"dereferenceable_or_null"
            | b"initializes"
            | b"sret"
            | b"elementtype"
            | b"alignstack"
            | b"nofreeobj" => {
                if self.peek() == b'(' {
                    self.skip_brackets()?;
                }
            }
            _ => {
                *self = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn parenthesized_type(&mut self, types: &mut Types<'a>) -> Result<Ty> {
        self.expect(b'(')?;
        let ty = self.ty(types)?;
        self.expect(b')')?;
        Ok(ty)
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<[std::borrow::Cow<'a, str>; 2]> {
        Ok([self.string()?, if self.eat(b'=') { self.string()? } else { "".into() }])
    }

    /// One attribute of a function. There are hundreds, and most mean nothing here.
    pub fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        if self.peek() == b'"' {
            let [key, value] = self.string_attribute()?;
            return attributes.set(&key, &value);
        }
        let word = self.peek_word();
        match word {
            b"" => return self.unexpected("an attribute"),
            b"alwaysinline" => attributes.known.always_inline = true,
            b"noinline" => attributes.known.no_inline = true,
            b"optnone" => attributes.optimize_none = true,
            b"prefix" | b"prologue" | b"personality" | b"gc" => {
                bail!("a function with `{}` is not supported", word.escape_ascii())
            }
            _ => {}
        }
        self.advance(word.len());
        let start = self.at;
        if self.peek() == b'(' {
            self.skip_brackets()?;
        } else if self.eat(b'=') || word == b"align" {
            self.number()?;
        }
        if word == b"denormal_fpenv" {
            for mode in self.slice(start..self.at).split(['(', ',', ')']).skip(1).take(2) {
                match mode.split_once(':') {
                    Some((_, mode)) => attributes.f32_denormals = Some(DenormalMode::parse(mode)?),
                    None if mode.trim().is_empty() => {}
                    None => attributes.denormals = DenormalMode::parse(mode)?,
                }
            }
        }
        Ok(())
    }
}
