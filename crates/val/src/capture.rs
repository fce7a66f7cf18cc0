//! The outputs that transform feedback captures.

use crate::facts::{EntryPoint, Facts, Measures, Type};
use rustc_hash::FxHashSet;
use spirel_grammar::{Decoration as D, StorageClass};

/// An output or a member of an output block, with the decorations that it has or inherits.
pub struct Capture<'a> {
    pub variable: u32,
    pub ty: &'a Type<'a>,
    pub bytes: u64,
    /// `None` if it is not captured.
    pub offset: Option<u32>,
    pub buffer: Option<u32>,
    pub stride: Option<u32>,
    pub stream: u32,
}

impl Capture<'_> {
    pub fn end(&self) -> u64 {
        self.bytes.saturating_add(self.offset.unwrap_or(0).into())
    }
}

/// Every output of an entry point, a block as its members, in the order of the interface.
pub fn outputs<'a>(facts: &'a Facts<'a>, measures: &Measures<'_>, entry: &EntryPoint<'_>) -> Vec<Capture<'a>> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for &variable in
        entry.interface.iter().filter(|&&id| facts.type_of(id).class == StorageClass::Output && seen.insert(id))
    {
        let (whole, block) = (facts.data_type(variable), facts.innermost(facts.data_type(variable)));
        let capture = |ty: &'a Type<'a>, member: Option<u32>| {
            let own = |kind| member.and_then(|_| facts.decoration(block.id, member, kind));
            let of = |kind| own(kind).or(facts.decoration(variable, None, kind));
            Capture {
                variable,
                ty,
                bytes: measures.of(ty).packed,
                offset: of(D::Offset),
                buffer: of(D::XfbBuffer),
                stride: of(D::XfbStride),
                stream: of(D::Stream).unwrap_or(0),
            }
        };
        match block.block && !facts.is_decorated(variable, D::Offset) {
            true => {
                found.extend((0..block.count).map(|member| capture(facts.part(block, member as usize), Some(member))))
            }
            false => found.push(capture(whole, None)),
        }
    }
    found
}
