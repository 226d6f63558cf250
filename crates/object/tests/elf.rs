//! Writing, reading and loading a code object with every kind of section and relocation.

use wavesmith_isa::{PROCESSORS, Target};
use wavesmith_object::descriptor::{DIRECTIVES, Directive};
use wavesmith_object::metadata::{AddressSpace, Arg, Kernel, Metadata, Node, ValueKind};
use wavesmith_object::*;

const BASE: u64 = 0x7000_0000_0000;

fn target(name: &str) -> Target {
    Target::parse(name, "").unwrap()
}

fn metadata(target: Target) -> Metadata {
    let pointer = Arg {
        name: Some("größe".into()),
        address_space: Some(AddressSpace::Global),
        ..Arg::new(ValueKind::GlobalBuffer, 0, 8)
    };
    let args = vec![pointer, Arg::new(ValueKind::HiddenGridDims, 72, 2)];
    let kernel = Kernel { args, reqd_workgroup_size: Some([8, 8, 1]), ..Kernel::new("k", target) };
    Metadata { kernels: vec![kernel], printf: vec!["1:0:hello".into()] }
}

/// The code refers to `table` directly and to `counter` through a slot; `.data` points at both.
fn sample() -> CodeObject {
    let target = target("gfx1100");
    let mut object = CodeObject::new(target, Version::V6);
    let text = object.add_section(Section::text(vec![0; 16]));
    let rodata = object.add_section(Section::rodata(Vec::new()));
    let data = object.add_section(Section::data(vec![0; 16], 8));
    let bss = object.add_section(Section::bss(100, 32));
    let entry = object.add_symbol(Symbol::kernel("k", text, 0, 16));
    object.add_descriptor(rodata, entry, &KernelDescriptor::new(target)).unwrap();
    object.section_mut(rodata).bytes.extend(b"constant");
    let table = object.add_symbol(Symbol::new("table", Place::Section(rodata), 64));
    let counter =
        Symbol { binding: Binding::Global, ..Symbol::new("counter", Place::Section(bss), 4) };
    let counter = object.add_symbol(counter);
    for (section, offset, kind, symbol, addend) in [
        (text, 0, RelocationKind::Rel32Lo, table, 0),
        (text, 4, RelocationKind::Rel32Hi, table, 4),
        (text, 8, RelocationKind::GotPcRel32Lo, counter, 8),
        (text, 12, RelocationKind::GotPcRel32Hi, counter, 12),
        (data, 0, RelocationKind::Abs64, table, 3),
        (data, 8, RelocationKind::Abs64, counter, 1),
    ] {
        object.section_mut(section).relocations.push(Relocation { offset, kind, symbol, addend });
    }
    object.metadata = metadata(target).to_msgpack(target, Version::V6);
    object
}

fn check_loaded(object: &CodeObject) {
    let file = object.write(FileKind::Loadable).unwrap();
    let image = Image::load(&file, BASE, 1 << 20).unwrap();
    let word =
        |address| u64::from_le_bytes(*image.bytes_at(address).unwrap().first_chunk().unwrap());
    let [code, descriptor, counter] =
        ["k", "k.kd", "counter"].map(|name| image.symbol(name).unwrap());
    let read = CodeObject::read(&file).unwrap();
    let start = |name| read.section(read.find_section(name).unwrap()).address;

    assert_eq!((code % 256, descriptor, counter % 32), (0, start(".rodata"), 4));
    assert_eq!(descriptor.wrapping_add(word(descriptor + 16)), code);
    assert_eq!(&image.bytes_at(code.wrapping_add(word(code))).unwrap()[..8], b"constant");
    assert_eq!(word(code.wrapping_add(word(code + 8))), BASE + counter);
    assert_eq!(word(start(".data")), BASE + descriptor + 64 + 3);
    assert_eq!(word(start(".data") + 8), BASE + counter + 1);
    assert_eq!(image.bytes_at(counter).unwrap(), [0; 96]);
    assert_eq!(image.symbol("table"), None);
    assert_eq!(read.kernels().unwrap()[0].entry, (read.find_section(".text").unwrap(), 0));
}

#[test]
fn a_loadable_file_is_linked() {
    check_loaded(&sample());
}

#[test]
fn a_relocatable_file_reads_back_and_links() {
    let read = CodeObject::read(&sample().write(FileKind::Relocatable).unwrap()).unwrap();
    assert_eq!((read.target, read.version), (target("gfx1100"), Version::V6));
    assert_eq!(read.kernels().unwrap()[0].name, "k");
    check_loaded(&read);
}

#[test]
fn a_loadable_file_written_again_has_the_same_code_and_data() {
    let mut object = sample();
    object.sections[0].relocations.truncate(2);
    let file = object.write(FileKind::Loadable).unwrap();
    let again = CodeObject::read(&file).unwrap().write(FileKind::Loadable).unwrap();
    let [first, second] = [file, again].map(|file| Image::load(&file, BASE, 1 << 20).unwrap());
    assert_eq!(first.segments[1..], second.segments[1..]);
    assert_eq!(first.symbols, second.symbols);
}

#[test]
fn an_undefined_symbol_is_named() {
    let mut object = sample();
    let table = object.find_symbol("table").unwrap();
    object.symbol_mut(table).place = Place::Undefined;
    assert_eq!(object.write(FileKind::Loadable), Err(Error::Undefined("table".into())));
}

#[test]
fn a_file_cut_short_is_refused() {
    let file = sample().write(FileKind::Loadable).unwrap();
    for length in 0..file.len() {
        assert!(CodeObject::read(&file[..length]).is_err());
        assert!(Image::load(&file[..length], BASE, 1 << 20).is_err());
    }
}

#[test]
fn metadata_reads_back_and_is_written_in_sorted_order() {
    let bytes = sample().metadata;
    assert_eq!(Metadata::from_msgpack(&bytes), Ok(metadata(target("gfx1100"))));
    assert_eq!(Node::from_msgpack(&bytes).unwrap().to_msgpack(), bytes);
    assert_eq!(Metadata::from_msgpack(&bytes.repeat(2)).unwrap().kernels.len(), 2);
    assert!(Node::from_msgpack(&[0x91; 100_000]).is_err());
}

#[test]
fn every_directive_of_every_processor_survives_encoding() {
    for target in PROCESSORS.iter().map(Target::new) {
        for directive in DIRECTIVES.iter().filter(|d| d.applies(target) && !d.is_required(target)) {
            let mut descriptor = KernelDescriptor::new(target);
            directive.set(&mut descriptor, 1, target).unwrap();
            let bytes = descriptor.to_bytes(target).unwrap();
            let decoded = KernelDescriptor::from_bytes(&bytes, target);
            assert_eq!(decoded.to_bytes(target), Ok(bytes), "{} on {target}", directive.name);
            assert!(directive.get(&decoded) == 1 || directive.name.contains("reserve"));
        }
    }
}

#[test]
fn accumulator_registers_follow_the_others() {
    let target = target("gfx942");
    let mut descriptor = KernelDescriptor::new(target);
    descriptor.set_registers(target, 11, 9, 16);
    let decoded = KernelDescriptor::from_bytes(&descriptor.to_bytes(target).unwrap(), target);
    assert_eq!((descriptor.next_free_vgpr, descriptor.extra_sgprs(target)), (28, 6));
    assert_eq!(
        (decoded.accum_offset, decoded.next_free_vgpr, decoded.next_free_sgpr),
        (12, 32, 18)
    );
}

#[test]
fn a_directive_refuses_what_the_processor_lacks() {
    let set = |name, value| {
        let target = target("gfx942");
        let directive = Directive::find(name).unwrap();
        directive.set(&mut KernelDescriptor::new(target), value, target).unwrap_err().to_string()
    };
    assert!(set(".amdhsa_wavefront_size32", 1).ends_with("does not exist on gfx942"));
    assert!(set(".amdhsa_float_round_mode_32", 4).ends_with("is out of range"));
}
