//! Describes each operation from its name: types, classes, implicit registers and matrix shape.

use std::collections::BTreeMap;

use regex_lite::Regex;

use super::Result;
use super::rows::Row;
use super::rules::Labels;

/// The lines of `ops.txt`, from every row of each operation.
pub fn describe(rows: &BTreeMap<&str, Vec<&Row>>) -> Result<String> {
    let types = Labels::parse(include_str!("types.txt"))?;
    let classes = Labels::parse(include_str!("classes.txt"))?;
    let shape =
        Regex::new(r"_([a-z0-9]+)_(\d+)x(\d+)x(\d+)(?:_(\d+)b)?_?([a-z0-9]+)(?:_([a-z0-9]+))?$")?;
    let mut text = String::new();
    for (&name, own_rows) in rows {
        let short = own_rows.iter().find(|row| matches!(row.encoding, "vop1" | "vop2" | "vopc"));
        let encoding = short.unwrap_or(&own_rows[0]).encoding;
        let mut slots = slot_types(name, encoding, own_rows, &types);
        let mut words = Vec::new();
        if encoding.starts_with('v') && matches!(slots[0], "i16" | "f16" | "bf16") {
            words.push("DST_LO");
        }
        for &word in classes.matching(&format!("{encoding}:{name}")).flatten() {
            words.retain(|known| *known != word.trim_start_matches('-'));
            words.extend((!word.starts_with('-')).then_some(word));
        }
        if words.contains(&"ACCUMULATES") {
            slots[4] = slots[0];
        }
        let list = |types: &[&str]| {
            format!("{},", types.join(",")).trim_end_matches(['-', ',']).to_string()
        };
        text += &format!(
            "{name} {encoding} {}:{} {}",
            list(&slots[..2]),
            list(&slots[2..]),
            words.join(" ")
        );
        if let Some(twin) = commuted(name).filter(|twin| rows.contains_key(twin.as_str())) {
            text += &format!(" swap={twin}");
        }
        text += &matrix(name, &shape).unwrap_or_default();
        text.push('\n');
    }
    Ok(text)
}

/// The type that a piece of a name stands for.
fn named_type(piece: &str, packed: bool) -> Option<&'static str> {
    Some(match (piece, packed) {
        ("f16", false) => "f16",
        ("f16", true) => "pkf16",
        ("bf16", false) => "bf16",
        ("bf16", true) => "pkbf16",
        ("b16" | "i16" | "u16", false) => "i16",
        ("b16" | "i16" | "u16", true) => "pki16",
        ("f32", false) => "f32",
        ("f32", true) => "pkf32",
        ("f64", _) => "f64",
        ("b64" | "i64" | "u64", _) => "i64",
        (
            "b32" | "i32" | "u32" | "i24" | "u24" | "i8" | "u8" | "iu8" | "i4" | "u4" | "iu4"
            | "fp8" | "bf8",
            _,
        ) => "i32",
        _ => return None,
    })
}

fn slot_types(name: &str, encoding: &str, rows: &[&Row], overrides: &Labels) -> [&'static str; 7] {
    let is_alu = encoding.starts_with('v') || encoding.starts_with("sop");
    let named: Vec<&str> =
        name.split('_').filter_map(|piece| named_type(piece, name.starts_with("v_pk_"))).collect();
    let by_name =
        if is_alu && !named.is_empty() { [named[0], named[named.len() - 1]] } else { ["i32"; 2] };
    let listed = overrides.matching(name).next();
    let types = listed.unwrap_or(&by_name);
    std::array::from_fn(|slot| {
        let dwords = rows.iter().map(|row| row.shapes[slot].dwords).max().unwrap_or(0);
        let ty = types[slot.saturating_sub(1).min(types.len() - 1)];
        match (slot, dwords) {
            (_, 0) => "-",
            (0, _) if name.starts_with("v_cmp") => "mask",
            (1, _) => "mask",
            (_, 1) if matches!(ty, "i64" | "f64") && rows[0].shapes[slot].kinds != "k" => "i32",
            (_, 2) if listed.is_none() && !matches!(ty, "f64" | "pkf32") => "i64",
            (_, 2) if ty == "i32" && !name.contains("ma") && !name.contains("cvt") => "i64",
            _ => ty,
        }
    })
}

/// The operation that does the same with its first two sources exchanged, where that is not a plain `COMMUTES`.
fn commuted(name: &str) -> Option<String> {
    const PAIRS: [(&str, &str); 8] = [
        ("lt", "gt"),
        ("le", "ge"),
        ("nlt", "ngt"),
        ("nle", "nge"),
        ("sub", "subrev"),
        ("lshl", "lshlrev"),
        ("lshr", "lshrrev"),
        ("ashr", "ashrrev"),
    ];
    let mut pieces: Vec<&str> = name.split('_').collect();
    let compares = matches!(pieces.get(1), Some(&("cmp" | "cmpx" | "cmps" | "cmpsx")));
    let piece = pieces.get_mut(if compares { 2 } else { 1 })?;
    match PAIRS.iter().find(|(one, other)| one == piece || other == piece) {
        Some(&(one, other)) => *piece = if *piece == one { other } else { one },
        None if compares && *piece != "class" => {}
        None => return None,
    }
    Some(pieces.join("_"))
}

fn matrix(name: &str, shape: &Regex) -> Option<String> {
    let parts = shape.captures(name)?;
    let (result, a) = (parts[1].replace("bf16f32", "bf16"), &parts[6]);
    let b = parts.get(7).map_or(a, |part| part.as_str());
    // gfx908's two-element bf16 operations do not count their blocks in their names.
    let blocks = match (&parts[2], &parts[4]) {
        _ if !name.ends_with(&format!("{}bf16", &parts[4])) => {
            parts.get(5).map_or("1", |part| part.as_str())
        }
        ("32", "2") => "2",
        ("16", "2") => "4",
        ("4", _) => "16",
        _ => "1",
    };
    Some(format!(" matrix={},{},{},{blocks},{a},{b},{result}", &parts[2], &parts[3], &parts[4]))
}
