//! Uniforms whose values the user vouches for.

use crate::{Error, Variant};
use serde::Deserialize;
use spirel_grammar::{Decoration, Op, StorageClass, Version};
use spirel_ir::{Id, Section};

/// The value of one scalar in a uniform buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UniformFact {
    /// The buffer's descriptor set.
    pub descriptor_set: u32,
    /// Its binding.
    pub binding: u32,
    /// The way from the buffer to the scalar.
    pub index: Vec<u32>,
    /// The scalar's bits, the low word first.
    pub words: Vec<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FactFile {
    fact: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    #[serde(rename_all = "camelCase")]
    ConstantUniformFact { uniform_buffer_element_descriptor: Element, constant_word: Vec<u32> },
}

/// Writers of this format leave out the fields that are zero.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Element {
    descriptor_set: u32,
    binding: u32,
    index: Vec<u32>,
}

impl UniformFact {
    /// Reads a `.facts` file.
    pub fn parse_list(json: &[u8]) -> Result<Vec<UniformFact>, Error> {
        let file: FactFile = serde_json::from_slice(crate::log::without_byte_order_mark(json))
            .map_err(|error| Error::Unusable(error.to_string()))?;
        let fact = |Entry::ConstantUniformFact { uniform_buffer_element_descriptor: at, constant_word: words }| {
            UniformFact { descriptor_set: at.descriptor_set, binding: at.binding, index: at.index, words }
        };
        Ok(file.fact.into_iter().map(fact).collect())
    }
}

/// A fact, tied to the module.
#[derive(Clone)]
pub(crate) struct KnownUniform {
    pub variable: Id,
    pub path: Vec<u32>,
    pub ty: Id,
    pub bits: u64,
}

impl KnownUniform {
    pub fn find(v: &Variant, fact: &UniformFact) -> Result<KnownUniform, Error> {
        let UniformFact { descriptor_set: set, binding, index, words } = fact;
        let refuse = |why: &str| Error::Unusable(format!("set {set}, binding {binding}, index {index:?} {why}"));
        let is_there = |&variable: &Id| {
            v.storage_class(v.ty(variable)) == StorageClass::Uniform
                && v.has_decoration(v.pointee(v.ty(variable)), Decoration::Block)
                && v.decoration(variable, Decoration::DescriptorSet) == Some(&[*set])
                && v.decoration(variable, Decoration::Binding) == Some(&[*binding])
        };
        let variable =
            v.find(Section::Globals, Op::Variable).find(is_there).ok_or_else(|| refuse("is in no uniform buffer"))?;
        let step = |ty: Id, &index: &u32| (index < v.element_count(ty)?).then(|| v.element_type(ty, index));
        let ty = index.iter().try_fold(v.pointee(v.ty(variable)), step);
        let ty = ty.filter(|&ty| v.is_number(ty) && v.lanes_of(ty) == 1).ok_or_else(|| refuse("is no scalar"))?;
        let bits = match (&words[..], v.literal(ty, 0)) {
            (&[word], width @ ..=32) => u64::from(word) & (u64::MAX >> (64 - width)),
            (&[low, high], 64) => u64::from(high) << 32 | u64::from(low),
            _ => return Err(refuse(&format!("does not have {} words", words.len()))),
        };
        Ok(KnownUniform { variable, path: index.clone(), ty, bits })
    }

    /// The comparison that tells whether a value equals this one. There is none for floats that drivers may alter.
    pub fn equality(&self, v: &Variant) -> Option<Op> {
        let is_ordinary =
            v.literal(self.ty, 0) == 32 && (self.bits == 0 || f32::from_bits(self.bits as u32).is_normal());
        if v.op(self.ty) == Op::TypeInt { Some(Op::IEqual) } else { is_ordinary.then_some(Op::FOrdEqual) }
    }

    /// Reads the uniform at a position in a block. With `test`, the result is whether it has its known value.
    pub fn read(&self, v: &mut Variant, block: Id, position: usize, test: Option<Op>) -> Id {
        use crate::build::Build;
        v.list_in_interfaces(self.variable);
        v.ctx.build_at(block, position, |b| {
            let indices: Vec<Id> = self.path.iter().map(|&index| b.constant_u32(index)).collect();
            let pointer = b.access(self.variable, &indices);
            let value = b.load(pointer);
            test.map_or(value, |op| {
                let known = b.like(value, self.bits);
                b.compare(op, value, known)
            })
        })
    }
}

impl Variant {
    /// Lets any function use a global variable other than an input or output.
    pub(crate) fn list_in_interfaces(&mut self, variable: Id) {
        if self.header.version < Version::new(1, 4) {
            return;
        }
        for entry in self.section(Section::EntryPoints).to_vec() {
            if !self.interface(entry).contains(&variable) {
                self.ctx.extend_operands(entry, [spirel_ir::Operand::Id(variable)]);
            }
        }
    }
}
