//! A function: values in one flat table, and blocks that list the instructions among them.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut, Range};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{
    Access, Attributes, CallingConvention, Edge, Effect, Flags, InlineAsm, Linkage, Op, Param,
    Scalar, Symbol, Type, Visibility,
};

/// An instruction, a constant or a parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// The first block. It has no predecessors.
    pub const ENTRY: Self = Self(0);
}

/// What defines a value. Its arguments are in the function: see [`Function::args`].
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    /// Its meaning depends on `op`; 0 where it has none.
    pub imm: u64,
    /// The block whose list holds the instruction; the entry for floating values.
    pub block: Block,
    /// The line of the input that it came from.
    pub line: u32,
    first_arg: u32,
    arg_count: u32,
}

const _: () = assert!(size_of::<Node>() == 32);

impl Node {
    #[inline]
    fn arg_range(&self) -> Range<usize> {
        self.first_arg as usize..self.first_arg as usize + self.arg_count as usize
    }

    /// What tells one floating value from another.
    #[inline]
    fn identity(&self) -> (Op, Type, u64) {
        (self.op, self.ty, self.imm)
    }

    /// How a memory operation behaves.
    #[inline]
    pub fn access(&self) -> Access {
        Access::unpack(self.imm)
    }

    /// The size and alignment of an `Alloca`, in bytes.
    pub fn slot(&self) -> (u32, u32) {
        (self.imm as u32, (self.imm >> 32) as u32)
    }

    /// The immediate of an `Alloca`.
    pub fn pack_slot(size: u32, align: u32) -> u64 {
        u64::from(size) | u64::from(align) << 32
    }

    /// Like [`Op::effect`], but a volatile or atomic load counts as a write.
    #[inline]
    pub fn effect(&self) -> Effect {
        match self.op {
            Op::Load if !self.access().is_plain() => Effect::Writes,
            op => op.effect(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Phis first, one terminator last. Empty in a block that has been removed.
    pub insts: Vec<Value>,
    pub preds: SmallVec<[Edge; 2]>,
    pub succs: SmallVec<[Edge; 2]>,
    /// On the latch of a loop: the unroll count that `!llvm.loop` asks for. 1 forbids unrolling,
    /// `u32::MAX` asks for all of it, and 0 leaves it open.
    pub unroll: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub convention: CallingConvention,
    pub params: Vec<Param>,
    pub returns: Vec<Type>,
    pub attributes: Attributes,
    /// The line of the input that the function starts on.
    pub line: u32,
    /// Empty in a declaration. The order means nothing, but for the entry.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub inline_asm: Vec<InlineAsm>,
    /// The parameter lists of the calls that pass `byval`, `inreg` or extended arguments.
    pub call_params: Vec<Vec<Param>>,
    nodes: PrimaryMap<Value, Node>,
    pool: Vec<Value>,
    /// By [`Node::identity`], which stays in the nodes so that the table is small.
    floating: HashTable<Value>,
    composites: FxHashMap<(Type, SmallVec<[Value; 4]>), Value>,
}

impl Function {
    pub fn is_declaration(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn is_kernel(&self) -> bool {
        self.convention == CallingConvention::Kernel
    }

    /// The size for a side table indexed by value.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    /// About how many bytes the values and the signature take.
    #[inline]
    pub fn footprint(&self) -> usize {
        self.nodes.len() * size_of::<Node>()
            + self.params.len() * size_of::<Param>()
            + (self.pool.len() + self.returns.len()) * size_of::<Value>()
    }

    /// Makes room for that many more values.
    pub fn reserve(&mut self, values: usize) {
        self.nodes.reserve(values);
        self.pool.reserve(2 * values);
        self.floating.reserve(values / 4, |&it| FxBuildHasher.hash_one(self.nodes[it].identity()));
    }

    /// Frees the blocks and the values, which leaves a declaration.
    pub fn discard_body(&mut self) {
        (self.blocks, self.nodes, self.pool, self.floating, self.composites) = Default::default();
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Makes an instruction of `block`, without entering it in the block's list.
    #[inline]
    pub fn create(&mut self, block: Block, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let (first_arg, arg_count) = (self.pool.len() as u32, args.len() as u32);
        self.pool.extend_from_slice(args);
        let flags = Flags::empty();
        self.nodes.push(Node { op, flags, ty, imm, block, line: 0, first_arg, arg_count })
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.pool[self.nodes[value].arg_range()]
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        &mut self.pool[self.nodes[value].arg_range()]
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.args(value)[index]
    }

    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        let node = &mut self.nodes[value];
        if args.len() > node.arg_count as usize {
            node.first_arg = self.pool.len() as u32;
            self.pool.extend_from_slice(args);
        } else {
            self.pool[node.first_arg as usize..][..args.len()].copy_from_slice(args);
        }
        node.arg_count = args.len() as u32;
    }

    /// Appends an argument. This copies the others unless they were the last to be made, so build
    /// a long list first and call [`Self::set_args`].
    pub fn push_arg(&mut self, value: Value, arg: Value) {
        let node = &mut self.nodes[value];
        let old = node.arg_range();
        if old.end != self.pool.len() {
            node.first_arg = self.pool.len() as u32;
            self.pool.extend_from_within(old);
        }
        self.pool.push(arg);
        node.arg_count += 1;
    }

    /// Removes an argument, and puts the last in its place.
    pub fn swap_remove_arg(&mut self, value: Value, index: usize) {
        let args = self.args_mut(value);
        args[index] = args[args.len() - 1];
        self.nodes[value].arg_count -= 1;
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value].ty
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.nodes[value].op
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self.blocks[block].insts.last().expect("a block ends in a terminator")
    }

    pub fn phis(&self, block: Block) -> &[Value] {
        let insts = &self.blocks[block].insts;
        &insts[..insts.iter().take_while(|&&inst| self.op(inst) == Op::Phi).count()]
    }

    /// Every instruction, in no particular order of blocks.
    pub fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// The floating value of that identity, which is `new` if there was none.
    #[inline]
    fn find_or_enter(&mut self, identity: (Op, Type, u64), new: Value) -> Value {
        let is_same = |&it: &Value| self.nodes[it].identity() == identity;
        let hash = |&it: &Value| FxBuildHasher.hash_one(self.nodes[it].identity());
        *self.floating.entry(FxBuildHasher.hash_one(identity), is_same, hash).or_insert(new).get()
    }

    fn intern(&mut self, op: Op, ty: Type, imm: u64) -> Value {
        let next = self.nodes.next_key();
        let value = self.find_or_enter((op, ty, imm), next);
        if value == next {
            self.create(Block::ENTRY, op, ty, &[], imm);
        }
        value
    }

    fn intern_composite(&mut self, op: Op, ty: Type, parts: &[Value]) -> Value {
        let next = self.nodes.next_key();
        let value = *self.composites.entry((ty, parts.into())).or_insert(next);
        if value == next {
            self.create(Block::ENTRY, op, ty, parts, 0);
        }
        value
    }

    /// The constant with these bits in each lane. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let element = self.intern(Op::Const, ty.element(), bits & ty.element_mask());
        self.splat(ty, element)
    }

    /// Like [`Self::constant`], for elements of up to 128 bits.
    pub fn wide_constant(&mut self, ty: Type, bits: u128) -> Value {
        let bits = bits & u128::MAX >> 128u32.saturating_sub(ty.element_bits()).min(127);
        if let Ok(narrow) = u64::try_from(bits) {
            return self.constant(ty, narrow);
        }
        let halves = [bits as u64, (bits >> 64) as u64].map(|half| self.constant(Type::I64, half));
        let element = self.intern_composite(Op::WideConst, ty.element(), &halves);
        self.splat(ty, element)
    }

    /// The constant of a float type that is nearest to `number`, in each lane.
    pub fn float_constant(&mut self, ty: Type, number: f64) -> Value {
        let bits = match ty.scalar() {
            Scalar::F16 => half::f16::from_f64(number).to_bits().into(),
            Scalar::Bf16 => half::bf16::from_f64(number).to_bits().into(),
            Scalar::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        self.constant(ty, bits)
    }

    fn splat(&mut self, ty: Type, element: Value) -> Value {
        if !ty.is_vector() {
            return element;
        }
        let lanes = SmallVec::<[Value; 16]>::from_elem(element, ty.lanes() as usize);
        self.constant_vector(ty, &lanes)
    }

    /// A vector of scalar constants.
    pub fn constant_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        self.intern_composite(Op::ConstVector, ty, lanes)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(Op::Undef, ty, 0)
    }

    /// The value of entry `index` of [`Self::params`].
    pub fn param(&mut self, index: usize) -> Value {
        self.intern(Op::Param, self.params[index].ty, index as u64)
    }

    /// The address of a function or global, as a pointer of type `ty`.
    pub fn address(&mut self, ty: Type, symbol: Symbol) -> Value {
        self.intern(Op::Address, ty, symbol.pack())
    }

    /// Gives the value of a parameter the type that [`Self::params`] now states.
    pub fn retype_param(&mut self, value: Value) {
        let node = &mut self.nodes[value];
        let hash = FxBuildHasher.hash_one(node.identity());
        if let Ok(entry) = self.floating.find_entry(hash, |&it| it == value) {
            entry.remove();
        }
        node.ty = self.params[node.imm as usize].ty;
        self.find_or_enter(self.nodes[value].identity(), value);
    }

    /// Follows a renumbering of the module. The address of a symbol that is gone becomes undefined.
    pub fn rename_symbols(&mut self, rename: impl Fn(Symbol) -> Option<Symbol>) {
        let is_address = |&mut value: &mut Value| self.nodes[value].op == Op::Address;
        let addresses: Vec<_> = self.floating.extract_if(is_address).collect();
        for value in addresses {
            let node = &mut self.nodes[value];
            (node.op, node.imm) = match rename(Symbol::unpack(node.imm)) {
                Some(symbol) => (Op::Address, symbol.pack()),
                None => (Op::Undef, 0),
            };
            self.find_or_enter(self.nodes[value].identity(), value);
        }
    }

    /// The bits of a scalar [`Op::Const`].
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        let node = &self.nodes[value];
        (node.op == Op::Const).then_some(node.imm)
    }

    /// A scalar [`Op::Const`] of at most 64 bits, sign-extended.
    #[inline]
    pub fn as_signed_constant(&self, value: Value) -> Option<i64> {
        let spare = 64u32.checked_sub(self.ty(value).element_bits())?;
        Some((self.as_constant(value)? << spare) as i64 >> spare)
    }

    /// The bits of a scalar constant of any width.
    pub fn as_wide_constant(&self, value: Value) -> Option<u128> {
        match (self.op(value), self.args(value)) {
            (Op::WideConst, &[low, high]) => {
                Some(u128::from(self[low].imm) | u128::from(self[high].imm) << 64)
            }
            _ => self.as_constant(value).map(u128::from),
        }
    }

    /// The number that a scalar float constant stands for.
    pub fn as_float_constant(&self, value: Value) -> Option<f64> {
        let bits = self.as_constant(value)?;
        match self.ty(value).scalar() {
            Scalar::F16 => Some(half::f16::from_bits(bits as u16).to_f64()),
            Scalar::Bf16 => Some(half::bf16::from_bits(bits as u16).to_f64()),
            Scalar::F32 => Some(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The function or global whose address this is.
    pub fn as_symbol(&self, value: Value) -> Option<Symbol> {
        let node = &self.nodes[value];
        (node.op == Op::Address).then(|| Symbol::unpack(node.imm))
    }

    /// Turns the instruction `old` into a forwarder to `new`. Its users, and its block's list,
    /// still name it until [`Self::resolve_args`] or [`Self::resolve_replacements`].
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(!self.op(old).is_floating() && self.resolve(new) != old);
        let node = &mut self.nodes[old];
        (node.op, node.imm, node.arg_count) = (Op::Replaced, new.index() as u64, 0);
    }

    /// What `value` has been replaced by, or itself.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        resolved(&self.nodes, value)
    }

    /// Brings the arguments of one instruction up to date.
    #[inline]
    pub fn resolve_args(&mut self, value: Value) {
        let Self { nodes, pool, .. } = self;
        for slot in &mut pool[nodes[value].arg_range()] {
            if nodes[*slot].op != Op::Replaced {
                continue;
            }
            let end = resolved(nodes, *slot);
            let mut arg = std::mem::replace(slot, end);
            // Shortening the chain keeps a long run of replacements linear.
            while arg != end {
                arg = Value(std::mem::replace(&mut nodes[arg].imm, end.0.into()) as u32);
            }
        }
    }

    /// Brings every argument up to date, and drops replaced instructions from the blocks.
    pub fn resolve_replacements(&mut self) {
        for block in self.blocks.keys() {
            let mut insts = std::mem::take(&mut self.blocks[block].insts);
            insts.retain(|&inst| {
                self.resolve_args(inst);
                self.op(inst) != Op::Replaced
            });
            self.blocks[block].insts = insts;
        }
    }
}

#[inline]
fn resolved(nodes: &PrimaryMap<Value, Node>, mut value: Value) -> Value {
    while nodes[value].op == Op::Replaced {
        value = Value(nodes[value].imm as u32);
    }
    value
}

impl Index<Value> for Function {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
