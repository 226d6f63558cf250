//! Finding device code in bundles and host files.

use std::io::Write;

use wavesmith_isa::Target;
use wavesmith_object::fat::{Container, DEFAULT_LIMIT, for_each_member};
use wavesmith_object::{CodeObject, Error, FileKind, Section, SectionKind, Version};

const ENTRIES: [(&str, &[u8]); 3] = [
    ("host-x86_64-unknown-linux-gnu-", b""),
    ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", b"first"),
    ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", b"second"),
];

fn bundle() -> Vec<u8> {
    let mut file = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &3_u64.to_le_bytes()].concat();
    for ((id, contents), offset) in ENTRIES.iter().zip([256, 256, 512]) {
        file.extend(
            [offset, contents.len(), id.len()].into_iter().flat_map(|n| (n as u64).to_le_bytes()),
        );
        file.extend(id.as_bytes());
    }
    for ((_, contents), offset) in ENTRIES.iter().zip([256, 256, 512]) {
        file.resize(offset, 0);
        file.extend(*contents);
    }
    file
}

fn compressed(version: u8, method: u8) -> Vec<u8> {
    let data = if method == 0 {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(&bundle()).unwrap();
        encoder.finish().unwrap()
    } else {
        ruzstd::encoding::compress_to_vec(
            &bundle()[..],
            ruzstd::encoding::CompressionLevel::Fastest,
        )
    };
    let width = if version == 3 { 8 } else { 4 };
    let sizes =
        [16 + 2 * width + data.len(), bundle().len()].map(|n| n.to_le_bytes()[..width].to_vec());
    [
        &b"CCOB"[..],
        &[version, 0, method, 0],
        &sizes[usize::from(version == 1)..].concat(),
        &[0; 8],
        &data,
    ]
    .concat()
}

fn host(section: &'static str, bytes: Vec<u8>) -> Vec<u8> {
    const X86_64: u8 = 62;
    let mut object = CodeObject::new(Target::parse("gfx900", "").unwrap(), Version::V5);
    object.add_section(Section { bytes, ..Section::new(section, SectionKind::ReadOnly, 8) });
    let mut file = object.write(FileKind::Loadable).unwrap();
    file[18] = X86_64;
    file
}

fn members(file: &[u8], limit: u64) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    for_each_member(file, limit, &mut |member| {
        found.push(format!(
            "{} {} {}",
            member.bundle,
            member.target_id(),
            member.bytes.escape_ascii()
        ));
    })?;
    Ok(found)
}

#[test]
fn a_host_file_yields_every_kind_of_bundle() {
    let mut bundles = vec![bundle()];
    bundles.extend(
        [1, 2, 3].into_iter().flat_map(|version| [compressed(version, 0), compressed(version, 1)]),
    );
    let file = host(".hip_fatbin", bundles.join(&[0; 100][..]));
    let expected = (0..7)
        .flat_map(|n| [format!("{n} gfx90a:xnack- first"), format!("{n} gfx11-generic second")]);
    assert_eq!(Container::of(&file), Some(Container::Host));
    assert_eq!(members(&file, DEFAULT_LIMIT), Ok(expected.collect()));
}

#[test]
fn other_files_are_told_apart() {
    assert_eq!(Container::of(&host(".rodata", bundle())), Some(Container::HostWithoutCode));
    assert_eq!(Container::of(b"s_endpgm"), None);
}

#[test]
fn a_bundle_past_the_limit_is_refused() {
    assert!(matches!(members(&compressed(3, 1), 100), Err(Error::TooLarge { limit: 100, .. })));
}

#[test]
fn a_bundle_cut_short_is_refused() {
    for file in [bundle(), compressed(2, 0), compressed(3, 1)] {
        (0..file.len())
            .for_each(|length| assert!(members(&file[..length], DEFAULT_LIMIT).is_err()));
    }
}
