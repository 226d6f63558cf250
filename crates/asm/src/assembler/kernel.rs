//! `.amdhsa_kernel` and `.amdgpu_metadata` blocks.

use wavesmith_isa::{Feature, Target};
use wavesmith_object::descriptor::{self, DIRECTIVES, Directive};
use wavesmith_object::{
    KernelDescriptor, RelocationKind, SectionId, SectionKind, SymbolKind, Visibility,
};

use super::expression::Operator;
use super::finish::{Field, Fixup};
use super::symbols::{Expr, Node};
use super::{Assembler, Result};
use crate::{Content, Place, scan};

/// A descriptor whose bytes are filled in at the end, as its values may come from later lines.
pub struct Kernel {
    name: String,
    position: (SectionId, u64),
    place: Place,
    values: Vec<(&'static Directive, Expr, Place)>,
}

impl Assembler<'_> {
    pub(super) fn kernel(&mut self, name: &str) -> Result<()> {
        let (place, position) = (self.input.place, self.position());
        if self.section().kind == SectionKind::Bss {
            return Err("this section holds only zeros".into());
        }
        let values = self.kernel_values(place)?;
        self.input.place = place;
        let symbol = format!("{name}.kd");
        self.define_label(&symbol)?;
        self.fill(descriptor::SIZE as i64, &[0], Content::Data)?;
        let section = self.section();
        section.align = section.align.max(descriptor::SIZE as u64);

        // The descriptor is as visible as the code, which a relocation must be able to reach.
        let code = self.symbols.entry(name);
        let (binding, visibility) = (code.binding, code.visibility);
        if visibility == Visibility::Default {
            code.visibility = Visibility::Protected;
        }
        let entry = self.symbols.entry(&symbol);
        (entry.binding, entry.visibility, entry.kind) =
            (entry.binding.or(binding), visibility, SymbolKind::Object);
        entry.size = Some((Expr::Int(descriptor::SIZE as i64), place));

        let field = descriptor::ENTRY_OFFSET as u64;
        let code = self.symbols.reference(name, Some(RelocationKind::Rel64))?;
        let value =
            self.symbols.node(Node::Binary(Operator::Add, code, Expr::Int(field as i64)))?;
        self.fixups.push(Fixup {
            section: position.0,
            offset: position.1 + field,
            field: Field::Data(8),
            value,
            place,
        });
        self.kernels.push(Kernel { name: name.into(), position, place, values });
        Ok(())
    }

    fn kernel_values(&mut self, opening: Place) -> Result<Vec<(&'static Directive, Expr, Place)>> {
        let mut values: Vec<(&Directive, Expr, Place)> = Vec::new();
        while let Some(line) = self.input.next_line_of_frame() {
            let text = line.as_str().trim_ascii();
            let (name, rest) = scan::word(text);
            if text.is_empty() || self.conditional(name, rest)? || self.is_skipping() {
                continue;
            } else if name == ".end_amdhsa_kernel" {
                return Ok(values);
            }
            let directive = Directive::find(name)
                .ok_or_else(|| format!("`{text}` is not a directive of `.amdhsa_kernel`"))?;
            if values.iter().any(|(known, ..)| known.name == name) {
                return Err(format!("`{name}` is stated twice"));
            }
            let value = self.expression(rest)?;
            let target = self.target()?;
            if let (".amdhsa_wavefront_size32", Expr::Int(is_wave32), false) =
                (name, value, self.has_fixed_wave_size)
                && target.has(Feature::Wave32)
                && target.has(Feature::Wave64)
            {
                self.target =
                    Some(Target { wave_size: if is_wave32 == 0 { 64 } else { 32 }, ..target });
            }
            values.push((directive, value, self.input.place));
        }
        self.input.place = opening;
        Err("this block has no `.end_amdhsa_kernel`".into())
    }

    pub(super) fn write_descriptors(&mut self) -> Result<()> {
        let target = self.target()?;
        for kernel in std::mem::take(&mut self.kernels) {
            let mut descriptor = KernelDescriptor::new(target);
            for &(directive, value, place) in &kernel.values {
                self.input.place = place;
                directive
                    .set(&mut descriptor, self.number(value)?, target)
                    .map_err(|error| error.to_string())?;
            }
            self.input.place = kernel.place;
            let is_stated = |directive: &Directive| {
                kernel.values.iter().any(|(stated, ..)| stated.name == directive.name)
            };
            if let Some(missing) = DIRECTIVES
                .iter()
                .find(|directive| directive.is_required(target) && !is_stated(directive))
            {
                return Err(format!("the kernel `{}` needs `{}`", kernel.name, missing.name));
            }
            let bytes = descriptor.to_bytes(target).map_err(|error| error.to_string())?;
            let (section, offset) = kernel.position;
            self.sections[section.0 as usize].bytes[offset as usize..][..bytes.len()]
                .copy_from_slice(&bytes);
        }
        Ok(())
    }

    pub(super) fn metadata(&mut self) -> Result<()> {
        let body = self.input.take_body(&[], &[".end_amdgpu_metadata"])?;
        let root = super::yaml::parse(body.text.as_str()).map_err(|(line, message)| {
            self.input.place.line = body.line + line;
            format!("in the metadata: {message}")
        })?;
        self.metadata.extend(root.to_msgpack());
        Ok(())
    }
}
