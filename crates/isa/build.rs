//! Compiles the data files in `tables/` into const tables.

use std::fmt::Write;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let ops = std::fs::read_to_string("tables/ops.txt").expect("tables/ops.txt is readable");
    let mut code = String::from(
        "#[expect(non_camel_case_types)]\n#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n#[repr(u16)]\npub enum Op {\n",
    );
    for name in ops.lines() {
        writeln!(code, "{},", name.to_uppercase()).unwrap();
    }
    writeln!(code, "}}\npub(crate) const OP_COUNT: usize = {};", ops.lines().count()).unwrap();
    code += "pub(crate) static ALL_OPS: [Op; OP_COUNT] = [";
    for name in ops.lines() {
        writeln!(code, "Op::{},", name.to_uppercase()).unwrap();
    }
    code += "];\npub(crate) static OP_INFO: [OpInfo; OP_COUNT] = [";
    for name in ops.lines() {
        writeln!(code, "OpInfo::named({name:?}),").unwrap();
    }
    code += "];";
    std::fs::write(Path::new(&std::env::var("OUT_DIR").unwrap()).join("tables.rs"), code).unwrap();
}
