//! Compares headers, descriptors and metadata, in every field that does not depend on the code.

use std::collections::{BTreeMap, BTreeSet};

use wavesmith_object::CodeObject;
use wavesmith_object::metadata::Node;

use crate::Result;

/// What a kernel's code needs: registers, scratch, and the registers that it asks to have set.
/// A different but correct compiler may need less or more of each.
const OF_THE_CODE: [&str; 17] = [
    ".amdhsa_next_free_",
    ".amdhsa_accum_offset",
    ".amdhsa_reserve_",
    ".amdhsa_inst_pref_size",
    ".amdhsa_user_sgpr_",
    ".amdhsa_system_sgpr_",
    ".amdhsa_system_vgpr_",
    ".amdhsa_enable_private_segment",
    ".amdhsa_private_segment_fixed_size",
    ".amdhsa_uses_dynamic_stack",
    ".private_segment_fixed_size",
    ".uses_dynamic_stack",
    ".agpr_count",
    ".sgpr_count",
    ".vgpr_count",
    ".sgpr_spill_count",
    ".vgpr_spill_count",
];

type Fields = BTreeMap<String, String>;

pub fn differences(ours: &CodeObject, theirs: &CodeObject) -> Result<Vec<String>> {
    let (ours, theirs) = (fields(ours)?, fields(theirs)?);
    let keys: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
    let show = |value: Option<&String>| value.map_or("absent".into(), Clone::clone);
    let differs = |key: &&String| match OF_THE_CODE.iter().any(|part| key.contains(part)) {
        true => ours.contains_key(*key) != theirs.contains_key(*key),
        false => ours.get(*key) != theirs.get(*key),
    };
    Ok(keys
        .into_iter()
        .filter(differs)
        .map(|key| {
            format!("{key} is {}, and LLVM's is {}", show(ours.get(key)), show(theirs.get(key)))
        })
        .collect())
}

fn fields(object: &CodeObject) -> Result<Fields> {
    let mut fields = Fields::from([
        ("the code object version".into(), format!("{:?}", object.version)),
        ("the ELF flags".into(), format!("{:#x}", object.target.elf_flags())),
    ]);
    for kernel in object.kernels()? {
        let directives = kernel.descriptor.directives(object.target);
        fields.extend(
            directives.map(|(name, value)| (format!("{}{name}", kernel.name), value.to_string())),
        );
    }
    flatten(String::new(), &Node::from_msgpack(&object.metadata)?, &mut fields);
    Ok(fields)
}

/// Kernels go by their symbols and arguments by their offsets, so that one difference stays one.
fn flatten(path: String, node: &Node, fields: &mut Fields) {
    match node {
        Node::Map(entries) => {
            entries.iter().for_each(|(key, value)| flatten(format!("{path}{key}"), value, fields))
        }
        Node::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let offset = item
                    .get(".offset")
                    .and_then(Node::as_u32)
                    .map_or(index, |offset| offset as usize);
                let label = item
                    .get(".symbol")
                    .and_then(Node::as_str)
                    .map_or(offset.to_string(), Into::into);
                flatten(format!("{path}[{label}]"), item, fields);
            }
        }
        leaf => _ = fields.insert(path, format!("{leaf:?}")),
    }
}
