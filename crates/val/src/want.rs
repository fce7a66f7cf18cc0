//! Patterns for the types of operands, from which both the check and its message follow.

use std::fmt;

/// A type's summary has one bit set in each of four groups: kind, form, width and count.
pub mod bit {
    pub const BOOL: u32 = 1;
    pub const SIGNED: u32 = 1 << 1;
    pub const UNSIGNED: u32 = 1 << 2;
    pub const FLOAT: u32 = 1 << 3;
    /// A float with an encoding other than IEEE 754's, which most arithmetic does not take.
    pub const ENCODED: u32 = 1 << 4;
    pub const POINTER: u32 = 1 << 5;
    pub const VOID: u32 = 1 << 6;
    pub const IMAGE: u32 = 1 << 7;
    pub const SAMPLER: u32 = 1 << 8;
    pub const SAMPLED_IMAGE: u32 = 1 << 9;
    pub const ACCELERATION: u32 = 1 << 10;
    pub const EVENT: u32 = 1 << 11;
    pub const RESERVE_ID: u32 = 1 << 12;
    pub const RAY_QUERY: u32 = 1 << 13;
    pub const HIT_OBJECT: u32 = 1 << 14;
    pub const OTHER: u32 = 1 << 15;
    pub const KINDS: u32 = 0xFFFF;

    pub const SCALAR: u32 = 1 << 16;
    pub const VECTOR: u32 = 1 << 17;
    pub const MATRIX: u32 = 1 << 18;
    pub const COOPERATIVE: u32 = 1 << 19;
    pub const FORMS: u32 = 0xF << 16;

    pub const WIDTHS: u32 = 0x1F << 20;
    pub const COUNTS: u32 = 0x7F << 25;

    pub const fn width(bits: u32) -> u32 {
        1 << if bits.is_power_of_two() && bits >= 8 && bits <= 64 { 17 + bits.ilog2() } else { 24 }
    }

    /// No bit for 0, so that a count that is not known yet matches every pattern.
    pub const fn count(components: u32) -> u32 {
        match components {
            0 => 0,
            1..=4 => 1 << (24 + components),
            8 => 1 << 29,
            16 => 1 << 30,
            _ => 1 << 31,
        }
    }
}

/// How an operand relates to the rest of its instruction.
pub mod tie {
    pub const RESULT: u16 = 1;
    pub const COUNT: u16 = 1 << 1;
    pub const WIDTH: u16 = 1 << 2;
    pub const COMPONENT: u16 = 1 << 3;
    pub const PREVIOUS: u16 = 1 << 4;
    pub const PREVIOUS_WIDTH: u16 = 1 << 5;
    pub const CONSTANT: u16 = 1 << 6;
    pub const POINTEE: u16 = 1 << 7;
    pub const ELEMENT: u16 = 1 << 8;
    pub const COLUMNS: u16 = 1 << 9;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Want {
    /// The summary bits that a type may have.
    pub allowed: u32,
    pub ties: u16,
    /// Elements or columns, or 0 for any number.
    pub len: u16,
}

const fn kind(kinds: u32) -> Want {
    Want { allowed: kinds | bit::SCALAR | bit::WIDTHS | bit::COUNTS, ties: 0, len: 0 }
}

/// Anything, including an operand that is not an id.
pub const ANY: Want = Want { allowed: !0, ties: 0, len: 0 };
/// The result type.
pub const SAME: Want = ANY.tie(tie::RESULT);
/// The type of the operand before.
pub const PREVIOUS: Want = ANY.tie(tie::PREVIOUS);

pub const BOOL: Want = kind(bit::BOOL);
pub const INT: Want = kind(bit::SIGNED | bit::UNSIGNED);
pub const UINT: Want = kind(bit::UNSIGNED);
pub const FLOAT: Want = kind(bit::FLOAT);
pub const ANY_FLOAT: Want = kind(bit::FLOAT | bit::ENCODED);
pub const NUMBER: Want = INT.or(ANY_FLOAT);
pub const BOOLS: Want = BOOL.or_vector();
pub const INTS: Want = INT.or_vector();
pub const UINTS: Want = UINT.or_vector();
pub const FLOATS: Want = FLOAT.or_vector();
pub const NUMBERS: Want = NUMBER.or_vector();
pub const VALUES: Want = NUMBERS.or(BOOL);
pub const I32: Want = INT.bits(32);
pub const U32: Want = UINT.bits(32);
pub const F32: Want = FLOAT.bits(32);
pub const VEC3: Want = F32.vec(3);
pub const POINTER: Want = kind(bit::POINTER);
pub const VOID: Want = kind(bit::VOID);
pub const IMAGE: Want = kind(bit::IMAGE);
pub const SAMPLER: Want = kind(bit::SAMPLER);
pub const SAMPLED_IMAGE: Want = kind(bit::SAMPLED_IMAGE);
pub const ACCELERATION: Want = kind(bit::ACCELERATION);
pub const EVENT: Want = kind(bit::EVENT);
pub const RESERVE_ID: Want = kind(bit::RESERVE_ID);
pub const RAY_QUERY: Want = kind(bit::RAY_QUERY);
pub const HIT_OBJECT: Want = kind(bit::HIT_OBJECT);

#[rustfmt::skip]
impl Want {
    const fn set(self, group: u32, bits: u32) -> Want { Want { allowed: self.allowed & !group | bits, ..self } }
    const fn tie(self, tie: u16) -> Want { Want { ties: self.ties | tie, ..self } }

    pub const fn or(self, other: Want) -> Want { self.set(0, other.allowed) }
    pub const fn or_vector(self) -> Want { self.set(0, bit::VECTOR) }
    pub const fn or_cooperative(self) -> Want { self.set(0, bit::COOPERATIVE) }
    pub const fn vector(self) -> Want { self.set(bit::FORMS, bit::VECTOR) }
    pub const fn matrix(self) -> Want { self.set(bit::FORMS, bit::MATRIX) }
    pub const fn cooperative(self) -> Want { self.set(bit::FORMS, bit::COOPERATIVE) }
    pub const fn bits(self, width: u32) -> Want { self.set(bit::WIDTHS, bit::width(width)) }
    pub const fn or_bits(self, width: u32) -> Want { self.set(0, bit::width(width)) }
    pub const fn vec(self, count: u32) -> Want { self.vector().set(bit::COUNTS, bit::count(count)) }
    pub const fn or_count(self, count: u32) -> Want { self.set(0, bit::count(count)) }
    pub const fn columns(self, len: u16) -> Want { Want { len, ..self.matrix().tie(tie::COLUMNS) } }
    pub const fn array(self, len: u16) -> Want { Want { len, ..self.tie(tie::ELEMENT) } }
    pub const fn pointer(self) -> Want { self.tie(tie::POINTEE) }
    pub const fn constant(self) -> Want { self.tie(tie::CONSTANT) }
    /// As many components as the result.
    pub const fn counted(self) -> Want { self.tie(tie::COUNT) }
    /// As many components as the result, of the same width.
    pub const fn sized(self) -> Want { self.tie(tie::COUNT | tie::WIDTH) }
    
    pub const fn as_wide_as_previous(self) -> Want { self.tie(tie::PREVIOUS_WIDTH) }
    /// The result's component type.
    pub const fn component(self) -> Want { self.tie(tie::COMPONENT) }
}

impl Want {
    /// For a message: without the relations unless the rest is met, and without cooperative matrices unless there is one.
    pub fn as_needed(self, is_met: bool, is_cooperative: bool) -> Want {
        let is_optional = !is_cooperative && self.allowed & bit::SCALAR != 0 && self.allowed & bit::FORMS != bit::FORMS;
        let relations = if is_met { 0 } else { tie::COUNT | tie::WIDTH | tie::COMPONENT | tie::PREVIOUS_WIDTH };
        let allowed = if is_optional { self.allowed & !bit::COOPERATIVE } else { self.allowed };
        Want { allowed, ties: self.ties & !relations, ..self }
    }
}

/// "a", "a or b", "a, b or c".
pub fn either<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} or {last}", items.join(", ")) }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pick = |group: u32, names: &str| {
            let bits = (self.allowed & group) >> group.trailing_zeros();
            let chosen = names.split(',').enumerate().filter(|(n, name)| bits >> n & 1 != 0 && !name.is_empty());
            if self.allowed & group == group { String::new() } else { either(chosen.map(|(_, name)| name)) }
        };
        let around = |before: &str, text: String, after: &str| match text.is_empty() {
            true => text,
            false => format!("{before}{text}{after}"),
        };
        let has = |tie: u16| self.ties & tie != 0;
        let integers = if self.allowed & bit::SIGNED != 0 { "integer," } else { ",unsigned integer" };
        let others = "pointer,void,image,sampler,sampled image,acceleration structure,event,reserve id,ray query";
        let kinds = pick(bit::KINDS, &format!("boolean,{integers},float,,{others},hit object"));
        let is_plain = self.allowed & (bit::POINTER - 1) != 0;
        let forms = if is_plain { pick(bit::FORMS, "scalar,vector,matrix,cooperative matrix") } else { String::new() };
        let (widths, counts) = (pick(bit::WIDTHS, "8,16,32,64"), pick(bit::COUNTS, "1,2,3,4,8,16"));
        let mut text = format!("{}{kinds}{}", around("", widths, "-bit "), around(" ", forms, ""));
        text = if text.is_empty() { "value".into() } else { text + &around(" of ", counts, " components") };
        let len = if self.len == 0 { "any number of ".into() } else { format!("{} ", self.len) };
        for (tie, before, after) in [
            (tie::COLUMNS, "", format!(" in each of {len}columns").as_str()),
            (tie::ELEMENT, &format!("array of {len}elements, each a "), ""),
            (tie::RESULT, "", " of the result type"),
            (tie::PREVIOUS, "", " of the previous operand's type"),
            (tie::COUNT, "", ", with as many components as the result"),
            (tie::WIDTH, "", ", of the result's bit width"),
            (tie::PREVIOUS_WIDTH, "", ", of the previous operand's bit width"),
            (tie::COMPONENT, "", ", of the result's component type"),
            (tie::POINTEE, "pointer to a ", ""),
            (tie::CONSTANT, "constant ", ""),
        ] {
            if has(tie) {
                text = format!("{before}{text}{after}");
            }
        }
        write!(f, "{} {text}", if text.starts_with(['a', 'e', 'i', 'u', '8']) { "an" } else { "a" })
    }
}
