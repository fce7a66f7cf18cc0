//! What each decoration and function parameter attribute lets a pass do to its target.

use spirel_grammar::{BuiltIn, Decoration as D, FunctionParameterAttribute as Attribute, LinkageType};

/// A set of things that passes do to an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes(u8);

impl Changes {
    /// The empty set.
    pub const NONE: Changes = Changes(0);
    /// Computing it, looking through it, or writing it as another operation.
    pub const FOLD: Changes = Changes(1);
    /// Running it where the program would not have, or on lanes that were not its own.
    pub const SPECULATE: Changes = Changes(2);
    /// Putting an argument in a parameter's place, a value in a variable's, or a body in a function's.
    pub const SUBSTITUTE: Changes = Changes(4);
    /// Giving its result further users.
    pub const REUSE: Changes = Changes(8);
    /// Removing it because nothing uses it.
    pub const REMOVE: Changes = Changes(16);
    /// Copying it. Only what is unknown blocks this.
    pub const CLONE: Changes = Changes(32);
    /// Everything.
    pub const ALL: Changes = Changes(63);

    /// Both sets.
    pub const fn and(self, other: Changes) -> Changes {
        Changes(self.0 | other.0)
    }

    /// Whether any of `other` is in the set.
    #[inline]
    pub fn has(self, other: Changes) -> bool {
        self.0 & other.0 != 0
    }
}

/// What becomes of a decoration where one value comes to stand for two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    /// It warns, so it stays if either had it. It also follows every replacement.
    Either,
    /// It permits or promises, so it stays only if both had it.
    Both,
    /// The values stay apart unless both have it alike.
    Alike,
}

/// How passes treat a decoration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Treatment {
    /// What must not be done to its target.
    pub blocks: Changes,
    /// What merging two values does to it.
    pub merging: Merging,
    /// Whether it still holds once its target computes the same by another operation.
    pub survives_rewriting: bool,
}

const INERT: Treatment = Treatment { blocks: Changes::NONE, merging: Merging::Alike, survives_rewriting: true };
/// It is true of these operands at this place.
const PROMISE: Treatment = Treatment { blocks: Changes::SPECULATE, merging: Merging::Both, survives_rewriting: false };

const fn blocking(blocks: Changes) -> Treatment {
    Treatment { blocks, ..INERT }
}

impl Treatment {
    /// For all that the table lacks.
    pub const UNKNOWN: Treatment = blocking(Changes::ALL);

    /// The row for a decoration with these extra operands.
    #[rustfmt::skip]
    pub fn of(kind: D, params: &[u32]) -> Treatment {
        let (first, last) = (params.first().copied(), params.last().copied());
        match kind {
            D::NonUniform => Treatment { merging: Merging::Either, ..INERT },
            D::RelaxedPrecision => Treatment { merging: Merging::Both, ..INERT },
            D::NoSignedWrap | D::NoUnsignedWrap | D::Uniform | D::UniformId | D::Alignment | D::AlignmentId
            | D::MaxByteOffset | D::MaxByteOffsetId => PROMISE,

            // Which rewrites these allow is for the float model to say.
            D::NoContraction | D::FPFastMathMode => INERT,
            // A shader may do nothing with a rounded conversion but store it.
            D::FPRoundingMode => blocking(Changes::FOLD.and(Changes::SPECULATE).and(Changes::REUSE)),
            D::SaturatedConversion | D::SaturatedToLargestFloat8NormalConversionEXT | D::FPMaxErrorDecorationINTEL => {
                blocking(Changes::FOLD.and(Changes::SPECULATE))
            }

            D::Volatile | D::Coherent => blocking(Changes::FOLD.and(Changes::SPECULATE).and(Changes::SUBSTITUTE)),
            D::Restrict | D::Aliased | D::RestrictPointer | D::AliasedPointer | D::NonWritable | D::NonReadable
            | D::Constant => INERT,
            D::FuncParamAttr => match first.map(Attribute) {
                Some(Attribute::ByVal) => blocking(Changes::SUBSTITUTE),
                Some(
                    Attribute::Zext | Attribute::Sext | Attribute::Sret | Attribute::NoAlias | Attribute::NoCapture
                    | Attribute::NoWrite | Attribute::NoReadWrite,
                ) => INERT,
                _ => Treatment::UNKNOWN,
            },
            D::LinkageAttributes => match last.map(LinkageType) {
                Some(LinkageType::Import) => INERT,
                Some(LinkageType::Export | LinkageType::LinkOnceODR) => blocking(Changes::REMOVE),
                // Another module's definition may win.
                Some(LinkageType::WeakAMD) => blocking(Changes::REMOVE.and(Changes::SUBSTITUTE)),
                _ => Treatment::UNKNOWN,
            },

            // These change how a stage runs, or what it hands on, even if no code uses them.
            D::Sample | D::PassthroughNV => blocking(Changes::REMOVE),
            D::BuiltIn => match first.map(BuiltIn) {
                Some(BuiltIn::SampleId | BuiltIn::SamplePosition) => blocking(Changes::REMOVE),
                _ => INERT,
            },

            // Layout.
            D::Block | D::BufferBlock | D::RowMajor | D::ColMajor | D::ArrayStride | D::MatrixStride | D::GLSLShared
            | D::GLSLPacked | D::CPacked | D::Offset | D::ArrayStrideIdEXT | D::OffsetIdEXT | D::UTFEncodedKHR
            // Inputs and outputs.
            | D::Location | D::Component | D::Index | D::NoPerspective | D::Flat | D::Patch | D::Centroid | D::Invariant
            | D::Stream | D::XfbBuffer | D::XfbStride | D::ExplicitInterpAMD | D::PerPrimitiveEXT | D::PerViewNV
            | D::PerTaskNV | D::PerVertexKHR | D::OverrideCoverageNV | D::ViewportRelativeNV
            | D::SecondaryViewportRelativeNV
            // Resources.
            | D::SpecId | D::Binding | D::DescriptorSet | D::InputAttachmentIndex | D::WeightTextureQCOM
            | D::BlockMatchTextureQCOM | D::BlockMatchSamplerQCOM | D::HitObjectShaderRecordBufferNV
            | D::HitObjectShaderRecordBufferEXT | D::BindlessSamplerNV | D::BindlessImageNV | D::BoundSamplerNV
            | D::BoundImageNV
            // Reflection.
            | D::CounterBuffer | D::UserSemantic | D::UserTypeGOOGLE => INERT,
            _ => Treatment::UNKNOWN,
        }
    }
}
