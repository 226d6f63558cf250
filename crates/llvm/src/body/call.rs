//! Parameters, calls and inline assembly. Aggregates are passed and returned member by member.

use wavesmith_ir::{Access, AddressSpace, Flags, InlineAsm, Op, Param, Type, Value};

use super::{Body, Item, Values};
use crate::Result;
use crate::attributes::ParamAttributes;
use crate::builtin::Builtin;
use crate::types::Ty;
use crate::unit::{Kind, SymbolIndex};

#[derive(Clone, Copy)]
pub struct Argument {
    pub item: Item,
    pub attributes: ParamAttributes,
}

#[derive(Clone)]
pub struct Assembly {
    pub text: String,
    pub constraints: String,
    pub side_effects: bool,
}

pub enum Callee {
    Builtin(SymbolIndex, Builtin),
    Pointer(Item),
    Assembly(Box<Assembly>),
}

/// What a call gives its callee, and expects of it.
#[derive(Clone, Copy)]
pub struct Call<'c> {
    pub result: Ty,
    pub arguments: &'c [Argument],
    pub flags: Flags,
}

impl Body<'_, '_> {
    pub fn declare_result(&mut self, ty: Ty) -> Result<()> {
        self.function.returns =
            self.unit.types.members(ty)?.iter().map(|member| member.0).collect();
        Ok(())
    }

    /// Adds a parameter. In a definition the entry block must have been started.
    pub fn declare_param(
        &mut self,
        ty: Ty,
        attributes: &ParamAttributes,
        name: Option<&str>,
    ) -> Result<Item> {
        let is_kernel = self.function.is_kernel();
        let name = name.filter(|_| is_kernel).map(str::to_owned);
        let layout = self.unit.types.layout(ty)?;
        if is_kernel && matches!(ty, Ty::Aggregate(_)) && self.is_in_block() {
            let pointer = self.unit.types.pointer_to(AddressSpace::CONSTANT);
            let by_ref = ParamAttributes { by_ref: Some(ty), ..ParamAttributes::default() };
            let param = by_ref.param(pointer, &mut self.unit.types)?;
            let pointer = Item::Value(self.add_param(Param { name, ..param }));
            return self.load(
                ty,
                pointer,
                Access { invariant: true, ..Access::aligned(layout.align) },
            );
        }
        let mut values = Values::new();
        for (member, _) in self.unit.types.members(ty)? {
            let param = attributes.param(member, &mut self.unit.types)?;
            if is_kernel {
                self.check_kernel_param(&param)?;
            }
            values.push(self.add_param(Param { name: name.clone(), ..param }));
        }
        self.gather(ty, &values)
    }

    /// What the host passes lies in the argument segment, which only some pointers reach.
    fn check_kernel_param(&self, Param { ty, by_value, by_ref, .. }: &Param) -> Result<()> {
        ensure!(by_value.is_none(), "a kernel cannot have a byval parameter");
        let reaches = ty.bytes() == self.unit.types.pointer_to(AddressSpace::CONSTANT).bytes()
            && !matches!(ty.address_space(), Some(AddressSpace::LOCAL | AddressSpace::PRIVATE));
        ensure!(reaches || by_ref.is_none(), "a kernel's byref parameter cannot be {ty}");
        Ok(())
    }

    fn add_param(&mut self, param: Param) -> Value {
        self.function.params.push(param);
        self.function.param(self.function.params.len() - 1)
    }

    pub(super) fn flatten_arguments(&mut self, call: Call<'_>, values: &mut Values) -> Result<()> {
        call.arguments.iter().try_for_each(|argument| self.flatten(argument.item, values))
    }

    /// Emits an operation that has the members of the call's result as its results.
    pub(super) fn emit_call(
        &mut self,
        op: Op,
        args: &[Value],
        imm: u64,
        call: Call<'_>,
    ) -> Result<Item> {
        let ty = match (call.result, self.unit.types.member_count(call.result)?) {
            (Ty::Plain(plain), _) => plain,
            (_, 0) => Type::VOID,
            (_, 1) => self.unit.types.members(call.result)?[0].0,
            _ => Type::TUPLE,
        };
        let inst = self.builder().emit_with(op, ty, args, imm, call.flags);
        self.for_each_member(call.result, |body, member, _, at| match ty {
            Type::TUPLE => body.builder().result(inst, at, member),
            _ => inst,
        })
    }

    /// What a call of a symbol, whose address has type `pointer`, runs.
    #[inline]
    pub fn callee(&mut self, symbol: SymbolIndex, pointer: Ty) -> Result<Callee> {
        let declaration = &self.unit.symbols[symbol as usize];
        match declaration.kind {
            Kind::Builtin(None) => bail!("the intrinsic @{} is not supported", declaration.name),
            Kind::Builtin(Some(builtin)) => Ok(Callee::Builtin(symbol, builtin)),
            _ => self.address(self.unit.types.plain(pointer)?, symbol).map(Callee::Pointer),
        }
    }

    /// Gives the result, unless that is `void`.
    pub fn call(&mut self, callee: Callee, call: Call<'_>) -> Result<Option<Item>> {
        let item = match callee {
            Callee::Builtin(symbol, builtin) => self.call_builtin(symbol, builtin, call)?,
            Callee::Pointer(pointer) => self.call_pointer(pointer, call)?,
            Callee::Assembly(assembly) => self.inline_asm(*assembly, call)?,
        };
        Ok((call.result != Ty::VOID).then_some(item))
    }

    fn call_pointer(&mut self, callee: Item, call: Call<'_>) -> Result<Item> {
        let mut args = Values::new();
        args.push(self.pointer(callee)?);
        let ty = self.function.ty(args[0]);
        // HIP calls virtual functions through global pointers.
        let can_hold_code = ty.bits() == self.unit.types.pointer_to(AddressSpace::FLAT).bits();
        ensure!(can_hold_code, "a {ty} cannot be called");
        self.flatten_arguments(call, &mut args)?;
        let mut imm = 0;
        if call.arguments.iter().any(|argument| argument.attributes.affect_passing()) {
            self.linker.budget.spend_code(args.len() * size_of::<Param>())?;
            let mut params = Vec::new();
            for argument in call.arguments {
                for (ty, _) in self.unit.types.members(self.ty(argument.item))? {
                    params.push(argument.attributes.param(ty, &mut self.unit.types)?);
                }
            }
            self.function.call_params.push(params);
            imm = self.function.call_params.len() as u64;
        }
        self.emit_call(Op::Call, &args, imm, call)
    }

    fn inline_asm(&mut self, assembly: Assembly, call: Call<'_>) -> Result<Item> {
        let Assembly { text, constraints, side_effects } = assembly;
        let mut args = Values::new();
        self.flatten_arguments(call, &mut args)?;
        let results = self.unit.types.members(call.result)?.iter().map(|member| member.0).collect();
        self.function.inline_asm.push(InlineAsm { text, constraints, results, side_effects });
        self.emit_call(Op::InlineAsm, &args, self.function.inline_asm.len() as u64 - 1, call)
    }
}
