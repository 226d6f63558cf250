//! Launch files, `.npy` files and comparison.

use std::path::Path;

use wavesmith_emu::launch::{Arg, Array, Dtype, Launch};

fn parse(args: &str) -> Result<Launch, String> {
    let text = format!(r#"{{"groups": [2], "group_size": [8, 4], "args": [{args}]}}"#);
    Launch::parse(&text, Path::new("")).map_err(|error| error.to_string())
}

/// The difference between two inline arrays, given as `"dtype": ..., "values": ...`.
fn difference(got: &str, expected: &str, tolerance: &str) -> Option<String> {
    let launch =
        parse(&format!(r#"{{"buffer": {{{got}}}, "expect": {{{expected}}} {tolerance}}}"#))
            .unwrap();
    launch.differences().first().map(ToString::to_string)
}

#[test]
fn scalars_are_little_endian_bytes() {
    let launch = parse(r#"{"i32": -2}, {"i32": 4294967295}, {"f32": 2}, {"bytes": "0a0B"}, {"null": true}, {"local": 64}"#).unwrap();
    let values =
        [vec![254, 255, 255, 255], vec![255; 4], vec![0, 0, 0, 64], vec![10, 11]].map(Arg::Value);
    assert_eq!(launch.args, [&values[..], &[Arg::Null, Arg::Local(64)]].concat());
    assert_eq!((launch.groups, launch.group_size, launch.dimensions()), ([2, 1, 1], [8, 4, 1], 2));
}

#[test]
fn mistakes_are_named() {
    for (args, message) in [
        (r#"{"i32": 1.5}"#, "argument 0: 1.5 does not fit int32"),
        (r#"{"i32": 1, "f32": 1}"#, "exactly one of"),
        (r#"{"int": 1}"#, "unknown field `int`"),
        (r#"{"bytes": "abc"}"#, "bad hexadecimal"),
        (r#"{"null": true}, {"buffer": "absent.npy"}"#, "argument 1: absent.npy: "),
        (r#"{"buffer": {"dtype": "uint8", "values": [256]}}"#, "256 does not fit uint8"),
        (r#"{"buffer": {"dtype": "int64", "count": 18446744073709551615}}"#, "exceed the limit"),
        (
            r#"{"buffer": {"dtype": "int8", "count": 1}, "expect": {"dtype": "int8", "count": 2}}"#,
            "has 1 bytes",
        ),
    ] {
        let error = parse(args).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn floats_compare_by_value() {
    let floats = |hex: &str| format!(r#""dtype": "float32", "hex": "{hex}""#);
    assert_eq!(difference(&floats("0000c07f00000080"), &floats("0100c0ff00000000"), ""), None);
    let (one, two_above) = (floats("0000803f"), floats("0200803f"));
    assert_eq!(difference(&two_above, &one, r#", "ulp": 2"#), None);
    assert_eq!(difference(&two_above, &one, r#", "rtol": 1e-6"#), None);
    assert_eq!(
        difference(&two_above, &one, r#", "ulp": 1"#).unwrap(),
        "argument 0: element 0 is 1.0000002, expected 1.0 (1 of 1 wrong)"
    );
    assert!(difference(&one, &floats("0000807f"), r#", "rtol": 1"#).is_some());
}

#[test]
fn integers_compare_exactly_unless_they_hold_floats() {
    let of = |dtype: &str, value: u64| format!(r#""dtype": "{dtype}", "values": [{value}]"#);
    assert!(difference(&of("uint64", u64::MAX), &of("uint64", u64::MAX - 1), "").is_some());
    assert_eq!(
        difference(&of("uint16", 0x3f81), &of("uint16", 0x3f80), r#", "as": "bf16", "atol": 0.01"#),
        None
    );
}

#[test]
fn npy_files_read_back() {
    let array = Array { dtype: Dtype::Float16, shape: vec![2, 3], bytes: (0..12).collect() };
    let file = array.to_npy();
    assert_eq!((file.len(), Array::from_npy(&file)), (128 + 12, Ok(array)));
    (0..file.len()).for_each(|length| assert!(Array::from_npy(&file[..length]).is_err()));
}
