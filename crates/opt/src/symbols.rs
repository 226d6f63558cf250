//! Drops the functions and globals that nothing exported refers to.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use wavesmith_ir::{Function, Linkage, Module, Symbol};

/// The symbols that instructions name, each as often as it is named.
pub(crate) fn referenced_symbols(function: &Function) -> impl Iterator<Item = Symbol> {
    function.insts().flat_map(|inst| function.args(inst)).filter_map(|&arg| function.as_symbol(arg))
}

/// The others keep their order, and are numbered anew.
pub(crate) fn remove_unused_symbols(module: &mut Module) {
    let is_exported = |linkage| matches!(linkage, Linkage::External | Linkage::Weak);
    let functions = module.functions.iter().filter(|(_, function)| {
        !function.is_declaration() && (function.is_kernel() || is_exported(function.linkage))
    });
    let globals = module
        .globals
        .iter()
        .filter(|(_, global)| global.initializer.is_some() && is_exported(global.linkage));
    let mut pending: Vec<Symbol> = functions
        .map(|(id, _)| Symbol::Function(id))
        .chain(globals.map(|(id, _)| Symbol::Global(id)))
        .collect();
    let total = module.functions.len() + module.globals.len();
    if pending.len() == total {
        return;
    }
    pending.extend(&module.used);
    let mut renamed = FxHashMap::default();
    while let Some(symbol) = pending.pop() {
        match (renamed.insert(symbol, symbol), symbol) {
            (Some(_), _) => {}
            (None, Symbol::Function(id)) => {
                pending.extend(referenced_symbols(&module.functions[id]))
            }
            (None, Symbol::Global(id)) => {
                pending.extend(module.globals[id].pointers.iter().map(|p| p.symbol))
            }
        }
    }
    if renamed.len() == total {
        return;
    }
    retain(&mut module.functions, Symbol::Function, &mut renamed);
    retain(&mut module.globals, Symbol::Global, &mut renamed);
    for function in module.functions.values_mut() {
        function.rename_symbols(|symbol| renamed.get(&symbol).copied());
    }
    let pointers = module.globals.values_mut().flat_map(|global| &mut global.pointers);
    for symbol in pointers.map(|pointer| &mut pointer.symbol).chain(&mut module.used) {
        *symbol = renamed[symbol];
    }
}

fn retain<K: EntityRef, V>(
    items: &mut PrimaryMap<K, V>,
    symbol: fn(K) -> Symbol,
    renamed: &mut FxHashMap<Symbol, Symbol>,
) {
    for (id, item) in std::mem::take(items) {
        if let Some(new) = renamed.get_mut(&symbol(id)) {
            *new = symbol(items.push(item));
        }
    }
}
