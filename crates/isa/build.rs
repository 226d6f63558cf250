//! Compiles the data files in `tables/` into const tables. `tables/README.md` gives their format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{Result, Write};
use std::path::PathBuf;

include!("src/table/keys.rs");

fn main() -> Result {
    println!("cargo::rerun-if-changed=tables");
    let ops = read("ops");
    let ops: Vec<Vec<&str>> = data_lines(&ops).map(|line| line.split(' ').collect()).collect();
    write("ops.rs", op_code(&ops)?.as_bytes());
    let sets = read("sets");
    let mut tables = Tables::new(&ops, sets.lines().collect());
    let generations: Vec<String> = (6..=12).map(|number| read(&format!("gfx{number}"))).collect();
    for generation in &generations {
        tables.add_generation(generation)?;
    }
    tables.write()
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("tables/{name}.txt")).expect("the tables are readable")
}

fn write(name: &str, bytes: &[u8]) {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    std::fs::write(folder.join(name), bytes).expect("OUT_DIR is writable");
}

fn write_indices(name: &str, indices: &[u16]) {
    write(name, &indices.iter().flat_map(|index| index.to_le_bytes()).collect::<Vec<u8>>());
}

fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// `pkf16` becomes `PkF16`.
fn variant(word: &str) -> String {
    match word.strip_prefix("pk") {
        Some(rest) => format!("Pk{}", variant(rest)),
        None => word[..1].to_uppercase() + &word[1..],
    }
}

/// The value of the word `key=value`.
fn value<'a>(words: &[&'a str], key: &str) -> Option<&'a str> {
    words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn flags<'a>(ty: &str, names: impl Iterator<Item = &'a str>) -> String {
    let flags = names.map(|name| format!("{ty}::{}", name.to_uppercase()));
    flags.reduce(|all, flag| format!("{all}.union({flag})")).unwrap_or(format!("{ty}::empty()"))
}

/// An array of `length` items from a list in which `-` and missing items are `absent`.
fn slots(list: &str, length: usize, absent: &str, item: fn(&str) -> String) -> String {
    let items = list.split(',').chain(std::iter::repeat("-")).take(length);
    let items: Vec<String> = items
        .map(|text| if matches!(text, "" | "-") { absent.into() } else { item(text) })
        .collect();
    format!("[{}]", items.join(","))
}

fn op_code(ops: &[Vec<&str>]) -> std::result::Result<String, std::fmt::Error> {
    let names: Vec<String> = ops.iter().map(|words| words[0].to_uppercase()).collect();
    let mut code = String::from(
        "/// One name for an operation on all generations: gfx11's mnemonic where gfx11 has the\n\
         /// operation, and gfx942's for MFMA. `tables/ops.txt` lists them.\n\
         #[expect(non_camel_case_types)]\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n#[repr(u16)]\n",
    );
    writeln!(code, "pub enum Op {{ {} }}", names.join(",\n"))?;
    writeln!(code, "const OP_COUNT: usize = {};", ops.len())?;
    writeln!(code, "static ALL_OPS: [Op; OP_COUNT] = [Op::{}];", names.join(",Op::"))?;
    code += "static OP_INFO: [OpInfo; OP_COUNT] = [\n";
    for words in ops {
        let (name, labels) = (words[0], &words[3..]);
        let (dst, src) = words[2].split_once(':').expect("types have a colon");
        let ty = |text: &str| format!("Type::{}", variant(text));
        let (dst, src) = (slots(dst, 2, "Type::None", ty), slots(src, 5, "Type::None", ty));
        let class = flags(
            "Class",
            labels.iter().copied().filter(|word| word.starts_with(char::is_uppercase)),
        );
        let implicit =
            |mark| flags("Implicit", labels.iter().filter_map(|word| word.strip_prefix(mark)));
        let twin = value(labels, "swap").or(labels.contains(&"COMMUTES").then_some(name));
        let twin = twin.map_or("None".into(), |twin| format!("Some(Op::{})", twin.to_uppercase()));
        let matrix = value(labels, "matrix").map_or("None".into(), matrix_code);
        writeln!(
            code,
            "OpInfo{{name:{name:?},encoding:Encoding::{},class:{class},dst:{dst},src:{src},\
             implicit_reads:{},implicit_writes:{},matrix:{matrix},commuted:{twin}}},",
            variant(words[1]),
            implicit('<'),
            implicit('>'),
        )?;
    }
    Ok(code + "];\n")
}

fn matrix_code(list: &str) -> String {
    let fields = ["m", "n", "k", "blocks", "a", "b", "result"].into_iter().zip(list.split(','));
    let field = |(name, text): (&str, &str)| match text.parse::<u8>() {
        Ok(number) => format!("{name}:{number},"),
        Err(_) => format!("{name}:Element::{},", variant(text)),
    };
    format!("Some(Matrix{{{}}})", fields.map(field).collect::<String>())
}

fn shape_code(text: &str) -> String {
    let (dwords, kinds) = text.split_at(text.find(char::is_alphabetic).expect("a shape has kinds"));
    let bits: u32 =
        kinds.chars().map(|kind| 1 << "vhasclk".find(kind).expect("a known kind")).sum();
    format!("shape({dwords},{bits})")
}

struct Tables<'a> {
    ops: HashMap<&'a str, usize>,
    sets: Vec<&'a str>,
    /// The code of each row. Index 0 of the other tables means "none", so they count rows from 1.
    rows: Vec<String>,
    duals: Vec<String>,
    row_by_op: Vec<u16>,
    row_by_opcode: Vec<u16>,
    /// The instruction sets in which a mnemonic means an operation.
    meanings: BTreeMap<(&'a str, &'a str), u32>,
    mnemonics: String,
    mnemonic_starts: HashMap<&'a str, usize>,
}

impl<'a> Tables<'a> {
    fn new(ops: &[Vec<&'a str>], sets: Vec<&'a str>) -> Tables<'a> {
        Tables {
            ops: ops.iter().enumerate().map(|(index, words)| (words[0], index)).collect(),
            rows: Vec::new(),
            duals: vec![String::new(); sets.len()],
            row_by_op: vec![0; sets.len() * ops.len()],
            row_by_opcode: vec![0; sets.len() * OPCODE_SLOTS],
            meanings: BTreeMap::new(),
            mnemonics: String::new(),
            mnemonic_starts: HashMap::new(),
            sets,
        }
    }

    fn add_generation(&mut self, text: &'a str) -> Result {
        let mut holders = Vec::new();
        for line in data_lines(text) {
            let words: Vec<&str> = line.trim_matches(['[', ']']).split(' ').collect();
            if line.starts_with('[') {
                holders =
                    (0..self.sets.len()).filter(|&set| words.contains(&self.sets[set])).collect();
            } else if let [op, mnemonic, encoding @ ("vopd" | "vopd3"), opcode, sides] = words[..] {
                let (op, form, first) = (op.to_uppercase(), variant(encoding), sides == "xy");
                for &set in &holders {
                    write!(
                        self.duals[set],
                        "Dual{{op:Op::{op},mnemonic:{mnemonic:?},form:Form::{form},opcode:{opcode},can_be_first:{first}}},"
                    )?;
                }
            } else {
                self.add_row(&words, &holders);
            }
        }
        Ok(())
    }

    fn intern(&mut self, name: &'a str) -> String {
        let start = *self.mnemonic_starts.entry(name).or_insert_with(|| {
            self.mnemonics += name;
            self.mnemonics.len() - name.len()
        });
        format!("Name({})", start << 8 | name.len())
    }

    fn add_row(&mut self, words: &[&'a str], holders: &[usize]) {
        let (op, encoding) = (words[0], words[2]);
        let names: Vec<&str> =
            words[1].split('|').map(|name| if name == "=" { op } else { name }).collect();
        let opcodes: Vec<usize> =
            words[3].split('/').map(|text| text.parse().expect("an opcode is a number")).collect();
        let code = row_code(words, &self.intern(names[0]), &opcodes);
        self.rows.push(code);
        let row = self.rows.len() as u16;
        let start = |encoding| {
            OPCODE_STARTS
                [ENCODINGS.iter().position(|known| known.0 == encoding).expect("a known encoding")]
        };
        let slots = match opcodes[..] {
            // A scaled matrix operation shares its opcode with the plain one.
            [_, _] if encoding == "vop3p" => vec![],
            [short, long] => vec![start(encoding) + short, start("vop3") + long],
            _ => vec![start(encoding) + opcodes[0]],
        };
        for &set in holders {
            self.row_by_op[set * self.ops.len() + self.ops[op]] = row;
            slots.iter().for_each(|slot| self.row_by_opcode[set * OPCODE_SLOTS + slot] = row);
            names.iter().for_each(|name| *self.meanings.entry((name, op)).or_default() |= 1 << set);
        }
    }

    fn write(mut self) -> Result {
        let mut code =
            format!("static ROWS: [Row; {}] = [{}];\n", self.rows.len(), self.rows.join(",\n"));
        writeln!(
            code,
            "static DUALS: [&[Dual]; {}] = [&[{}]];",
            self.sets.len(),
            self.duals.join("],\n&[")
        )?;
        writeln!(code, "static MEANINGS: [Meaning; {}] = [", self.meanings.len())?;
        let mut buckets = vec![0; BUCKETS];
        for (index, ((name, op), sets)) in
            std::mem::take(&mut self.meanings).into_iter().enumerate()
        {
            writeln!(
                code,
                "Meaning{{name:{},op:Op::{},sets:{sets}}},",
                self.intern(name),
                op.to_uppercase()
            )?;
            let free = (first_bucket(name)..).map(|at| at % BUCKETS).find(|&at| buckets[at] == 0);
            buckets[free.expect("a bucket is free")] = index as u16 + 1;
        }
        writeln!(code, "];\nstatic MNEMONICS: &str = {:?};", self.mnemonics)?;
        write("rows.rs", code.as_bytes());
        write_indices("row_by_op.bin", &self.row_by_op);
        write_indices("row_by_opcode.bin", &self.row_by_opcode);
        write_indices("meaning_by_hash.bin", &buckets);
        Ok(())
    }
}

fn row_code(words: &[&str], name: &str, opcodes: &[usize]) -> String {
    let (dst, src) = words[4].split_once(':').expect("shapes have a colon");
    let (dst, src) = (slots(dst, 2, "UNUSED", shape_code), slots(src, 5, "UNUSED", shape_code));
    let labels = &words[5..];
    let traits = flags("Traits", labels.iter().copied().filter(|word| !word.contains('=')));
    let bit = |digit: char| digit.to_digit(10).map_or(0, |digit| 1 << digit);
    let sources = |key| value(labels, key).unwrap_or_default().chars().map(bit).sum::<u32>();
    let op_sel: Vec<u32> = value(labels, "op_sel")
        .unwrap_or_default()
        .chars()
        .map(bit)
        .chain([0; 4])
        .take(4)
        .collect();
    format!(
        "Row{{op:Op::{},name:{name},encoding:Encoding::{},opcode:{},second_opcode:{:?},dst:{dst},src:{src},\
         traits:{traits},neg:{},abs:{},sext:{},neg_hi:{},op_sel:{op_sel:?},op_sel_hi:{}}}",
        words[0].to_uppercase(),
        variant(words[2]),
        opcodes[0],
        opcodes.get(1),
        sources("neg") | sources("neg_lo"),
        sources("abs"),
        sources("sext"),
        sources("neg_hi"),
        value(labels, "hi").unwrap_or("0"),
    )
}
