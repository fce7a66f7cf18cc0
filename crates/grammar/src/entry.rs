//! Rows of the grammar tables, and how to look them up.

use crate::tables::*;
use crate::{Capability, Class, ExtSet, Extension, OperandKind, Version};

/// Start and length of a run in one of the tables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span(pub u32, pub u16);

impl Span {
    #[inline]
    fn of<T>(self, table: &'static [T]) -> &'static [T] {
        &table[self.0 as usize..][..self.1 as usize]
    }

    #[inline]
    fn text(self) -> &'static str {
        &TEXT[self.0 as usize..][..self.1 as usize]
    }
}

/// How often an operand occurs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// Exactly once.
    One,
    /// At most once.
    Optional,
    /// Any number of times.
    Repeated,
}

/// How an operand kind is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// A mask of enumerants.
    BitEnum,
    /// One enumerant.
    ValueEnum,
    /// An id.
    Id,
    /// A number or a string.
    Literal,
    /// A pair of other kinds.
    Composite,
}

/// One operand of an instruction, or one parameter of an enumerant.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// What the operand holds.
    pub kind: OperandKind,
    /// How often it occurs.
    pub quantifier: Quantifier,
    pub(crate) name: Span,
}

impl Operand {
    /// The specification's name for the operand, which may be empty.
    pub fn name(&self) -> &'static str {
        self.name.text()
    }
}

/// An instruction, an extended instruction or an enumerant.
#[derive(Debug)]
pub struct Entry {
    /// The opcode or the enumerant's value.
    pub value: u32,
    /// The specification's section for a core instruction.
    pub class: Class,
    /// The first version whose core has it, or [`Version::NEVER`].
    pub version: Version,
    /// The last version that has it, or [`Version::NEVER`] while it has not been removed.
    pub last_version: Version,
    pub(crate) name: Span,
    pub(crate) operands: Span,
    pub(crate) capabilities: Span,
    pub(crate) extensions: Span,
}

impl Entry {
    /// The canonical name; a core instruction's starts with `Op`.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name.text()
    }

    /// The operands, result type and result id included, or an enumerant's parameters.
    #[inline]
    pub fn operands(&self) -> &'static [Operand] {
        self.operands.of(&OPERANDS)
    }

    /// Any one of these enables it. For a capability, these are the ones that it implies.
    #[inline]
    pub fn capabilities(&self) -> &'static [Capability] {
        self.capabilities.of(&CAPABILITIES)
    }

    /// Any one of these provides it before [`Entry::version`].
    #[inline]
    pub fn extensions(&self) -> &'static [Extension] {
        self.extensions.of(&EXTENSIONS)
    }
}

/// The core instructions, one set's instructions, or one operand kind's enumerants.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub(crate) entries: Span,
    pub(crate) names: Span,
}

impl Family {
    /// The core instructions.
    pub const INSTRUCTIONS: Family = CORE;
    const EMPTY: Family = Family { entries: Span(0, 0), names: Span(0, 0) };

    /// Every entry, in order of value.
    #[inline]
    pub fn entries(self) -> &'static [Entry] {
        self.entries.of(&ENTRIES)
    }

    /// The entry with this value.
    #[inline]
    pub fn get(self, value: u32) -> Option<&'static Entry> {
        let entries = self.entries();
        // Most families start with a dense run.
        let direct = entries.get(value as usize).filter(|entry| entry.value == value);
        direct.or_else(|| entries.binary_search_by_key(&value, |entry| entry.value).ok().map(|row| &entries[row]))
    }

    /// The entry with this name or alias.
    pub fn find(self, name: &[u8]) -> Option<&'static Entry> {
        let names = self.names.of(&BY_NAME);
        // Lengths settle most steps without a visit to the text, which is seldom in the cache.
        let order =
            |span: Span| usize::from(span.1).cmp(&name.len()).then_with(|| span.of(TEXT.as_bytes()).iter().cmp(name));
        let row = names.binary_search_by(|&(span, _)| order(span)).ok()?;
        Some(&ENTRIES[names[row].1 as usize])
    }

    /// Every name and alias, shortest first.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.names.of(&BY_NAME).iter().map(|(span, _)| span.text())
    }
}

impl OperandKind {
    /// The grammar's name for the kind.
    pub fn name(self) -> &'static str {
        KINDS.get(self as usize).map_or("Continuation", |row| row.0.text())
    }

    /// How the kind is encoded.
    #[inline]
    pub fn category(self) -> Category {
        KINDS.get(self as usize).map_or(Category::Literal, |row| row.1)
    }

    /// The kind's enumerants; none unless it is an enumeration or a mask.
    #[inline]
    pub fn enumerants(self) -> Family {
        KINDS.get(self as usize).map_or(Family::EMPTY, |row| row.2)
    }

    /// Whether the operand refers to an id, as opposed to defining one or being a literal.
    #[inline]
    pub fn is_id_use(self) -> bool {
        matches!(self, Self::IdRef | Self::IdResultType | Self::IdScope | Self::IdMemorySemantics)
    }
}

impl ExtSet {
    /// The set that `OpExtInstImport` names, or `None` where it is unknown and not non-semantic.
    pub fn from_import(name: &[u8]) -> Option<ExtSet> {
        let matches = |import: &str| match import.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix.as_bytes()),
            None => name == import.as_bytes(),
        };
        let known = SETS.iter().find(|row| matches(row.1.text())).map(|row| row.0);
        known.or(name.starts_with(b"NonSemantic.").then_some(ExtSet::OtherNonSemantic))
    }

    /// The [`ExtSet::name`] of every set that has a grammar.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SETS.iter().map(|row| row.0.name())
    }

    /// The import name, without the version number where the set has several.
    pub fn name(self) -> &'static str {
        SETS.get(self as usize).map_or("NonSemantic.", |row| row.1.text().trim_end_matches('*'))
    }

    /// The set's instructions.
    #[inline]
    pub fn instructions(self) -> Family {
        SETS.get(self as usize).map_or(Family::EMPTY, |row| row.2)
    }

    /// Whether its instructions can be removed without changing the module's meaning.
    pub fn is_non_semantic(self) -> bool {
        self.name().starts_with("NonSemantic.")
    }

    /// Whether it is one of the three sets that describe source code.
    #[inline]
    pub fn is_debug_info(self) -> bool {
        matches!(self, Self::DebugInfo | Self::OpenClDebug | Self::ShaderDebug)
    }
}

impl Extension {
    /// The extension of this name, if the grammars mention it.
    pub fn from_name(name: &[u8]) -> Option<Extension> {
        EXTENSION_NAMES.binary_search_by(|span| span.text().as_bytes().cmp(name)).ok().map(|row| Extension(row as u16))
    }

    /// The name that `OpExtension` gives.
    pub fn name(self) -> &'static str {
        EXTENSION_NAMES[self.0 as usize].text()
    }
}

/// Vendor and tool for the high half of a header's generator word.
pub fn generator_name(tool: u16) -> Option<&'static str> {
    GENERATORS.iter().find(|row| row.0 == tool).map(|row| row.1.text())
}
