//! The arrays, matrices and structs through which the shader under test meets its neighbours. Vulkan matches
//! variables by their whole type, so a neighbour must declare the same.

use spirel_binary::{Inst, Module};
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_run::{EntryPoint, Error, Number, Result, Stage};
use std::collections::HashMap;

const DEEPEST: usize = 16;
const LONGEST: u32 = 128;

/// Those decorations of a variable, a struct or a member that decide what it matches, as text.
pub type Marks = Vec<String>;

pub enum Shape {
    /// A scalar or a vector, and the location and component at which it lies.
    Numbers(Number, usize, (u32, usize)),
    /// An `OpTypeArray` or an `OpTypeMatrix`.
    Sequence(Op, Vec<Shape>),
    Struct(Marks, Vec<(Marks, Shape)>),
}

/// A variable, without the array that runs over vertices.
pub struct Composite {
    pub marks: Marks,
    pub shape: Shape,
    pub is_per_patch: bool,
}

/// A decoration and its first parameter.
type Decorated = (Decoration, Option<u32>);

struct Reader<'m> {
    module: &'m Module<'m>,
    decorations: HashMap<(u32, Option<u32>), Vec<Decorated>>,
    location: u32,
    component: usize,
}

impl<'m> Reader<'m> {
    fn def(&self, id: u32) -> Result<Inst<'m>> {
        self.module.def(id).ok_or_else(|| Error::Invalid(format!("%{id} is not defined")))
    }

    /// Whether a variable, or the first member of the block in it, has a decoration.
    fn has(&self, variable: Inst, mut ty: Inst<'m>, wanted: Decoration) -> Result<bool> {
        while ty.op() == Op::TypeArray {
            ty = self.def(ty.args()[0])?;
        }
        let all = [(variable.id(), None), (ty.id(), Some(0))].map(|target| self.decorations.get(&target));
        Ok(all.into_iter().flatten().flatten().any(|(decoration, _)| *decoration == wanted))
    }

    /// Also moves to the location that they give.
    fn marks(&mut self, id: u32, member: Option<u32>) -> Marks {
        let mut marks = Vec::new();
        for &(decoration, parameter) in self.decorations.get(&(id, member)).into_iter().flatten() {
            match (decoration, parameter) {
                (Decoration::Location, Some(location)) => self.location = location,
                (Decoration::Component, Some(component)) => self.component = component as usize,
                (Decoration::Block | Decoration::Patch, _) => {}
                _ => continue,
            }
            marks.push(parameter.map_or(decoration.to_string(), |parameter| format!("{decoration} {parameter}")));
        }
        marks
    }

    fn shape(&mut self, ty: Inst<'m>, depth: usize) -> Result<Shape> {
        let (args, unusual) = (ty.args(), || Error::Unsupported("such a type between two stages on a driver".into()));
        let count = match ty.op() {
            _ if depth > DEEPEST => return Err(unusual()),
            Op::TypeStruct => {
                let member = |(at, &member): (u32, &u32)| {
                    self.component = 0;
                    Ok((self.marks(ty.id(), Some(at)), self.shape(self.def(member)?, depth + 1)?))
                };
                let members = (0..).zip(args).map(member).collect::<Result<_>>()?;
                return Ok(Shape::Struct(self.marks(ty.id(), None), members));
            }
            Op::TypeMatrix => args[1],
            Op::TypeArray => {
                Some(self.def(args[1])?).filter(|length| length.op() == Op::Constant).ok_or_else(unusual)?.args()[0]
            }
            op => {
                let (scalar, lanes) = if op == Op::TypeVector { (self.def(args[0])?, args[1]) } else { (ty, 1) };
                let number = match (scalar.op(), scalar.args()) {
                    (Op::TypeFloat, [32]) => Number::Float(32),
                    (Op::TypeInt, [32, 0]) => Number::Unsigned(32),
                    (Op::TypeInt, [32, _]) => Number::Signed(32),
                    _ => return Err(unusual()),
                };
                let place = (self.location, self.component);
                self.location = self.location.saturating_add(1);
                return Ok(Shape::Numbers(number, lanes as usize, place));
            }
        };
        let element = (1..=LONGEST).contains(&count).then(|| self.def(args[0])).ok_or_else(unusual)??;
        Ok(Shape::Sequence(ty.op(), (0..count).map(|_| self.shape(element, depth + 1)).collect::<Result<_>>()?))
    }
}

/// The entry point's inputs or outputs that are no built-ins, scalars or vectors.
pub fn composites(module: &Module, entry: &EntryPoint, stage: Stage, class: StorageClass) -> Result<Vec<Composite>> {
    let mut reader = Reader { module, decorations: HashMap::new(), location: 0, component: 0 };
    for inst in module.insts() {
        let (target, rest) = match (inst.op(), inst.args()) {
            (Op::Decorate, [id, rest @ ..]) => ((*id, None), rest),
            (Op::MemberDecorate, [id, member, rest @ ..]) => ((*id, Some(*member)), rest),
            _ => continue,
        };
        reader.decorations.entry(target).or_default().push((Decoration(rest[0]), rest.get(1).copied()));
    }
    let takes_vertices = matches!(stage, Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry);
    let mut composites = Vec::new();
    for id in crate::plan::declaration(module, entry).into_iter().flat_map(|inst| inst.id_args().skip(1)) {
        let variable = reader.def(id)?;
        let mut ty = match module.def(variable.ty()).map(|pointer| (pointer.op(), pointer.args())) {
            Some((Op::TypePointer, &[own, pointee])) if own == class.0 => reader.def(pointee)?,
            _ => continue,
        };
        let is_per_patch = reader.has(variable, ty, Decoration::Patch)?;
        if takes_vertices && !is_per_patch && ty.op() == Op::TypeArray {
            ty = reader.def(ty.args()[0])?;
        }
        let is_composite = matches!(ty.op(), Op::TypeArray | Op::TypeMatrix | Op::TypeStruct);
        if is_composite && !reader.has(variable, ty, Decoration::BuiltIn)? {
            reader.component = 0;
            composites.push(Composite { marks: reader.marks(id, None), shape: reader.shape(ty, 0)?, is_per_patch });
        }
    }
    Ok(composites)
}
