//! Whole files: the cases in `cases.txt`, and `kernel.s` through the listing and back.

use wavesmith_asm::{
    Assembly, Content, Error, Options, assemble, assemble_inline, listing, listing_with_addresses,
};
use wavesmith_isa::{Op, Target};
use wavesmith_object::metadata::Node;
use wavesmith_object::{CodeObject, FileKind};

const KERNEL: &str = include_str!("kernel.s");

fn assemble_for(mcpu: &str, text: &str) -> Result<Assembly, Error> {
    assemble("case.s", text, &Options { mcpu: Some(mcpu), trace: true, ..Options::default() })
}

fn code(mcpu: &str, text: &str) -> Vec<u8> {
    assemble_for(mcpu, text)
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
        .object
        .sections
        .remove(0)
        .bytes
}

#[test]
fn cases_give_their_code_or_their_error() {
    for case in include_str!("cases.txt").split("\n== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let (text, expected) = rest.split_once("--\n").unwrap();
        let Some((line, pieces)) =
            expected.strip_prefix("error at ").and_then(|rest| rest.split_once(": "))
        else {
            assert_eq!(code("gfx942", text), code("gfx942", expected), "{title}");
            let as_saved = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
            assert_eq!(
                code("gfx942", &as_saved),
                code("gfx942", expected),
                "{title}, with a BOM and CRLF"
            );
            continue;
        };
        let error = assemble_for("gfx942", text).expect_err(title);
        assert_eq!(error.location.line.to_string(), line, "{title}: {error}");
        assert!(pieces.lines().all(|piece| error.cause().contains(piece)), "{title}: {error}");
    }
}

#[test]
fn repeats_and_includes_are_bounded() {
    let long_line = format!(".rept 1 << 62\n.if 0\n{}\n.endif\n.endr", "x ".repeat(1 << 19));
    assert!(
        assemble_for("gfx942", &long_line).unwrap_err().message.contains("expand to more than")
    );
    let deep = format!(".long {}1", "(".repeat(100_000));
    assert!(assemble_for("gfx942", &deep).unwrap_err().message.contains("nested more than"));
    let path = format!("{}/itself.s", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, ".include \"itself.s\"\n").unwrap();
    let error = assemble_for("gfx942", &format!(".include {path:?}")).unwrap_err();
    assert_eq!((error.location.file, error.message.contains("nested more than")), (path, true));
}

#[test]
fn a_kernel_has_its_descriptor_and_metadata() {
    let object = assemble("kernel.s", KERNEL, &Options::default()).unwrap().object;
    let loaded = CodeObject::read(&object.write(FileKind::Loadable).unwrap()).unwrap();
    let kernel = &loaded.kernels().unwrap()[0];
    assert_eq!(
        (kernel.name, kernel.entry.1, kernel.descriptor.next_free_vgpr, loaded.target.wave_size),
        ("count", 0, 12, 64)
    );
    let root = Node::from_msgpack(&loaded.metadata).unwrap();
    let argument = &root.get("amdhsa.kernels").unwrap().as_array().unwrap()[0]
        .get(".args")
        .unwrap()
        .as_array()
        .unwrap()[0];
    assert_eq!(
        (argument.get(".name").unwrap().as_str(), argument.get(".size").unwrap().as_u32()),
        (Some("12"), Some(8))
    );
}

#[test]
fn a_listing_assembles_to_the_same_object() {
    let object = assemble("kernel.s", KERNEL, &Options::default()).unwrap().object;
    let text = listing(&object);
    for piece in [
        "s_cbranch_vccnz .LBB0_0",
        "table@rel32@hi+12",
        ".long 0xffffffff",
        ".amdhsa_kernel count",
        "\"odd name\":",
    ] {
        assert!(text.contains(piece), "{piece} is not in {text}");
    }
    for text in [text, listing_with_addresses(&object)] {
        let again = assemble("listing.s", &text, &Options::default()).unwrap().object;
        let contents = |object: &CodeObject| {
            object
                .sections
                .iter()
                .map(|section| (section.bytes.clone(), section.relocations.len()))
                .collect::<Vec<_>>()
        };
        assert_eq!((contents(&again), &again.metadata), (contents(&object), &object.metadata));
    }
}

#[test]
fn bits_that_text_cannot_say_are_listed_as_data() {
    // v_add_f32_e64, with its unused third source not zero.
    let object = assemble_for("gfx942", ".long 0xd1010000, 0x00060501").unwrap().object;
    assert!(
        listing(&object).contains("; v_add_f32_e64 v0, v1, v2\n\t.long 0xd1010000, 0x00060501")
    );
}

#[test]
fn statements_know_their_lines_and_calls() {
    let text = ".macro pause\n  s_nop 3 ; why\n.endm\nstart: pause\ns_branch elsewhere\n";
    let assembly = assemble_for("gfx942", text).unwrap();
    let [pause, branch] = assembly.statements[..] else { panic!("{:?}", assembly.statements) };
    let calls: Vec<_> =
        assembly.calls(pause.place).map(|call| (&*call.name, call.call.line)).collect();
    assert_eq!(
        (pause.place.line, calls, assembly.inst(&pause).unwrap().op),
        (2, vec![("pause", 4)], Op::S_NOP)
    );
    assert_eq!((branch.offset, branch.content), (4, Content::SymbolicInstruction));
    let spans = assembly.files[0].statement_spans();
    assert_eq!([&text[spans[1].clone()], &text[spans[3].clone()]], ["s_nop 3", "pause"]);
}

#[test]
fn gfx1010_avoids_its_faulty_branch_distance() {
    let text = "s_branch end\n.fill 0x3f, 4, 0\nend:";
    assert_eq!(code("gfx1010", text), code("gfx1010", "s_branch 0x40\ns_nop 0\n.fill 0x3f, 4, 0"));
    assert_eq!(code("gfx1030", text), code("gfx1030", "s_branch 0x3f\n.fill 0x3f, 4, 0"));
}

#[test]
fn inline_assembly_stands_alone() {
    let target = Target::parse("gfx942", "").unwrap();
    let code = assemble_inline(
        "1: v_mov_b32 v0, 100\ns_cbranch_scc0 1b\ns_branch 2f\n.long 0xbf800000\n2:",
        target,
    )
    .unwrap();
    assert_eq!(
        code.iter().map(|line| line.destination).collect::<Vec<_>>(),
        [None, Some(0), Some(4), None]
    );
    assert!(assemble_inline("s_mov_b32 s0, outside", target).unwrap_err().contains("`outside`"));
    assert!(assemble_inline(".include \"x\"", target).unwrap_err().contains("not allowed"));
}
