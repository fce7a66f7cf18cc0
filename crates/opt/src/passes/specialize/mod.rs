//! Gives specialization constants their values.

mod fold;

pub(crate) use fold::fold_spec_constants;

use crate::analysis::survey::number;
use crate::editor::Session;
use crate::error::Outcome;
use crate::{Options, Pass, Properties};
use spirel_binary::NumberType;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Context, Id, Raw, Section};
use std::collections::BTreeMap;

/// The value for a specialization constant. It must fit the constant's type.
#[derive(Clone, Debug, PartialEq)]
pub enum SpecValue {
    /// For a boolean.
    Bool(bool),
    /// For an integer or a float.
    Int(i128),
    /// For a float, which gets the nearest value of its type.
    Float(f64),
    /// The bits of any type, as in `VkSpecializationInfo`. A boolean is true unless they are 0.
    Bits(u64),
    /// A literal as in assembly, or `true` or `false`. For a boolean, any number but 0 is true.
    Text(String),
}

macro_rules! spec_value_from {
    ($($variant:ident: $($ty:ty)*;)*) => {$($(
        impl From<$ty> for SpecValue {
            fn from(value: $ty) -> SpecValue {
                SpecValue::$variant(value.into())
            }
        }
    )*)*};
}

spec_value_from! { Bool: bool; Int: i8 u8 i16 u16 i32 u32 i64 u64; Float: f32 f64; }

/// Values by `SpecId`. As a pass, it freezes those constants, leaves the rest open, and folds the
/// constants that follow from them. As in Vulkan, an id that the module lacks is ignored.
///
/// ```
/// # use spirel_opt::{Optimizer, Specialization};
/// # fn variant(parsed: &spirel_ir::Context) -> Result<Vec<u32>, spirel_opt::Error> {
/// let mut optimizer = Optimizer::default();
/// optimizer.add_pass(Specialization::new().with(0, 64).with(1, true)).add_flag("-O")?;
/// let mut ctx = parsed.clone();
/// optimizer.run(&mut ctx)?;
/// optimizer.emit(&mut ctx)
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Specialization {
    values: BTreeMap<u32, SpecValue>,
    stays_open: bool,
}

impl Specialization {
    /// No values yet.
    pub fn new() -> Specialization {
        Specialization::default()
    }

    /// Sets the value for one `SpecId`.
    pub fn with(mut self, id: u32, value: impl Into<SpecValue>) -> Specialization {
        self.values.insert(id, value.into());
        self
    }

    /// Makes the values new defaults, which a pipeline can still override.
    pub fn as_defaults(self) -> Specialization {
        Specialization { stays_open: true, ..self }
    }

    /// Reads `id:value` pairs with white space between them.
    pub(crate) fn parse(text: &str) -> Result<Specialization, String> {
        let mut values = BTreeMap::new();
        for pair in text.split_whitespace() {
            let parsed = pair.split_once(':').and_then(|(id, value)| Some((parse_u32(id)?, value)));
            let (id, value) = parsed
                .filter(|pair| !pair.1.is_empty())
                .ok_or_else(|| format!("`{pair}` is not of the form id:value"))?;
            if values.insert(id, SpecValue::Text(value.into())).is_some() {
                return Err(format!("id {id} is given twice"));
            }
        }
        Ok(Specialization { values, stays_open: false })
    }

    pub(crate) fn apply(&self, s: &mut Session) -> Outcome {
        let ctx = &mut *s.ctx;
        for constant in ctx.section(Section::Globals).to_vec() {
            let Some(id) = number(ctx, constant, Decoration::SpecId) else { continue };
            let Some(value) = self.values.get(&id) else { continue };
            let ty = ctx.ty(constant);
            match (ctx.op(constant), value.bits(ctx, ty)) {
                (Op::SpecConstant, Some(bits)) => {
                    let words: Vec<u32> = ctx.literal_words(ty, bits).collect();
                    ctx.rewrite(constant, Op::SpecConstant, &[], &words);
                }
                (_, Some(0)) => ctx.set_op(constant, Op::SpecConstantFalse),
                (_, Some(_)) => ctx.set_op(constant, Op::SpecConstantTrue),
                (_, None) => return Err(format!("`{}` does not fit the type of constant {id}", value.text())),
            }
            if !self.stays_open {
                freeze(ctx, constant);
            }
        }
        ctx.forget_interned();
        if self.stays_open { Ok(()) } else { fold_spec_constants(s) }
    }
}

impl Pass for Specialization {
    fn name(&self) -> &str {
        if self.stays_open { "--set-spec-const-default-value" } else { "--specialize" }
    }

    fn run(&self, ctx: &mut Context, options: &Options) -> Outcome {
        self.apply(&mut Session::new(ctx, options))
    }

    fn properties(&self) -> Properties {
        Properties::CHANGES_MEANING.by_user()
    }
}

impl SpecValue {
    fn text(&self) -> String {
        match self {
            SpecValue::Bool(value) => value.to_string(),
            SpecValue::Int(value) => value.to_string(),
            SpecValue::Float(value) => format!("{value:?}"),
            SpecValue::Bits(bits) => format!("{bits:#x}"),
            SpecValue::Text(text) => text.clone(),
        }
    }

    fn bits(&self, ctx: &Context, ty: Id) -> Option<u64> {
        let Some(number) = NumberType::declared_by(ctx.op(ty), ctx.words(ty)) else {
            return match (self, self.text().as_str()) {
                _ if ctx.op(ty) != Op::TypeBool => None,
                (SpecValue::Bits(bits), _) => Some(*bits),
                (_, "true") => Some(1),
                (_, "false") => Some(0),
                (_, text) => parse_u32(text)
                    .map(u64::from)
                    .or_else(|| Some((text.parse::<f64>().ok().filter(|number| !number.is_nan())? != 0.0).into())),
            };
        };
        match (self, crate::analysis::values::shape_of(ctx, ty)) {
            (SpecValue::Bits(bits), _) => (bits.checked_shr(number.width()).unwrap_or(0) == 0).then_some(*bits),
            (SpecValue::Float(value), Some(shape)) if shape.scalar.is_float() => Some(shape.scalar.from_f64(*value)),
            _ => spirel_text::parse_number(self.text().as_bytes(), number),
        }
    }
}

/// A decimal or hexadecimal number in a flag's argument.
pub(crate) fn parse_u32(text: &str) -> Option<u32> {
    spirel_text::parse_number(text.as_bytes(), NumberType::Int { width: 32, signed: false }).map(|bits| bits as u32)
}

fn freeze(ctx: &mut Context, constant: Id) {
    let op = match ctx.op(constant) {
        Op::SpecConstant => Op::Constant,
        Op::SpecConstantTrue => Op::ConstantTrue,
        Op::SpecConstantFalse => Op::ConstantFalse,
        _ => return,
    };
    ctx.set_op(constant, op);
    ctx.retain_decorations(constant, |found| found.kind != Decoration::SpecId);
}

pub(crate) fn freeze_all(s: &mut Session) {
    for id in s.ctx.section(Section::Globals).to_vec() {
        freeze(s.ctx, id);
    }
    for group in s.ctx.section(Section::Groups).to_vec() {
        s.ctx.retain_decorations(group, |found| found.kind != Decoration::SpecId);
    }
}
