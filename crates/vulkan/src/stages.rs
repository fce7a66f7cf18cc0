//! The shaders that surround the one under test: those that feed it, those that a pipeline needs after it,
//! and a geometry shader that saves a vertex shader's outputs in a buffer.

use crate::interface::{Composite, Shape};
use spirel_grammar::{BuiltIn, ExecutionMode, Op, TargetEnv, Version};
use spirel_run::{EntryPoint, Error, Number, Place, Result, Varying};
use spirel_text::{AssembleOptions, assemble};
use std::collections::HashMap;
use std::fmt::Display;

/// An input of the shader under test, and the attribute that holds its values.
pub struct Feed<'e> {
    pub location: u32,
    pub input: &'e Varying,
}

/// A module's sections, as text.
#[derive(Default)]
struct Draft {
    head: String,
    interface: String,
    decorations: String,
    declarations: Vec<String>,
    body: String,
    /// The variable and the indices that lead to what a composite has at a location and component.
    parts: HashMap<(u32, usize), (String, String)>,
}

impl Draft {
    /// Declares something once, and returns its id.
    fn declare(&mut self, id: String, definition: &str) -> String {
        let line = format!("{id} = {definition}\n");
        if !self.declarations.contains(&line) {
            self.declarations.push(line);
        }
        id
    }

    fn scalar(&mut self, number: Number) -> String {
        let definition = match number {
            Number::Float(_) => "OpTypeFloat 32",
            Number::Signed(_) => "OpTypeInt 32 1",
            _ => "OpTypeInt 32 0",
        };
        self.declare(format!("%{number}"), definition)
    }

    fn constant(&mut self, value: usize) -> String {
        let ty = self.scalar(Number::Unsigned(32));
        self.declare(format!("%n{value}"), &format!("OpConstant {ty} {value}"))
    }

    fn array(&mut self, element: &str, count: usize) -> String {
        let length = self.constant(count);
        self.declare(format!("{element}_by_{count}"), &format!("OpTypeArray {element} {length}"))
    }

    fn vector(&mut self, number: Number, count: usize) -> String {
        let scalar = self.scalar(number);
        if count == 1 {
            scalar
        } else {
            self.declare(format!("{scalar}x{count}"), &format!("OpTypeVector {scalar} {count}"))
        }
    }

    /// The type of a varying for one vertex, and the capability that it needs.
    fn varying(&mut self, varying: &Varying) -> String {
        match varying.built_in {
            Some(distances @ (BuiltIn::ClipDistance | BuiltIn::CullDistance)) => {
                self.head += &format!("OpCapability {distances}\n");
                let scalar = self.scalar(varying.number);
                self.array(&scalar, varying.count)
            }
            _ => self.vector(varying.number, varying.count),
        }
    }

    /// Declares a shape's type, and notes the indices that lead to each of its parts.
    fn shape(&mut self, shape: &Shape, path: &str, parts: &mut Vec<((u32, usize), String)>) -> String {
        let mut inner = |draft: &mut Draft, (at, shape)| {
            let index = draft.constant(at);
            draft.shape(shape, &format!("{path} {index}"), parts)
        };
        match shape {
            &Shape::Numbers(number, lanes, place) => {
                parts.push((place, path.into()));
                self.vector(number, lanes)
            }
            Shape::Sequence(op, elements) => {
                let types: Vec<String> = elements.iter().enumerate().map(|it| inner(self, it)).collect();
                let (element, count) = (&types[0], types.len());
                match *op {
                    Op::TypeArray => self.array(element, count),
                    _ => self.declare(format!("{element}_mat{count}"), &format!("OpTypeMatrix {element} {count}")),
                }
            }
            Shape::Struct(marks, members) => {
                let types: Vec<String> = members.iter().map(|it| &it.1).enumerate().map(|it| inner(self, it)).collect();
                let id = format!("%s{}", self.declarations.len());
                self.decorations.extend(marks.iter().map(|mark| format!("OpDecorate {id} {mark}\n")));
                for (at, (marks, _)) in members.iter().enumerate() {
                    self.decorations.extend(marks.iter().map(|mark| format!("OpMemberDecorate {id} {at} {mark}\n")));
                }
                self.declare(id, &format!("OpTypeStruct {}", types.join(" ")))
            }
        }
    }

    /// Declares what matches the composites of the shader under test, for each of some vertices if there is a count.
    fn mirror(&mut self, composites: &[Composite], storage: &str, vertices: Option<usize>) {
        for Composite { marks, shape, is_per_patch } in composites {
            let mut parts = Vec::new();
            let ty = self.shape(shape, "", &mut parts);
            let ty = vertices.filter(|_| !is_per_patch).map_or(ty.clone(), |count| self.array(&ty, count));
            let variable = self.variable(storage, &ty, marks);
            self.parts.extend(parts.into_iter().map(|(place, path)| (place, (variable.clone(), path))));
        }
    }

    /// The variable and indices that match a varying: a part of a composite, or else a new variable of type `ty`.
    fn counterpart(&mut self, varying: &Varying, storage: &str, ty: &str, marks: &[String]) -> (String, String) {
        let part = match varying.place {
            Place::Input(location) | Place::Output(location) => self.parts.get(&(location, varying.component)).cloned(),
            _ => None,
        };
        part.unwrap_or_else(|| (self.variable(storage, ty, &[&placement(varying), marks].concat()), String::new()))
    }

    /// Copies between elements of two variables. An empty index stands for the whole.
    fn copy(&mut self, ty: &str, from: (&str, &str), to: (&str, &str)) {
        let (input, output) = (self.pointer("Input", ty), self.pointer("Output", ty));
        let from = self.compute(format!("OpAccessChain {input} {} {}", from.0, from.1));
        let to = self.compute(format!("OpAccessChain {output} {} {}", to.0, to.1));
        self.body += &format!("OpCopyMemory {to} {from}\n");
    }

    fn pointer(&mut self, storage: &str, ty: &str) -> String {
        self.declare(format!("{ty}_in_{storage}"), &format!("OpTypePointer {storage} {ty}"))
    }

    fn variable(&mut self, storage: &str, ty: &str, decorations: &[String]) -> String {
        let (pointer, id) = (self.pointer(storage, ty), format!("%v{}", self.declarations.len()));
        self.decorations.extend(decorations.iter().map(|decoration| format!("OpDecorate {id} {decoration}\n")));
        if storage != "Uniform" {
            self.interface += &format!(" {id}");
        }
        self.declare(id, &format!("OpVariable {pointer} {storage}"))
    }

    fn compute(&mut self, instruction: String) -> String {
        let id = format!("%t{}", self.body.len());
        self.body += &format!("{id} = {instruction}\n");
        id
    }

    fn finish(self, model: &str, modes: &[impl Display]) -> Result<Vec<u32>> {
        let Draft { head, interface, decorations, declarations, body, .. } = self;
        let modes: String = modes.iter().map(|mode| format!("OpExecutionMode %main {mode}\n")).collect();
        let text = format!(
            "OpCapability Shader\n{head}OpMemoryModel Logical GLSL450\nOpEntryPoint {model} %main \"main\"{interface}\n\
             {modes}{decorations}%void = OpTypeVoid\n%action = OpTypeFunction %void\n{}\
             %main = OpFunction %void None %action\n%start = OpLabel\n{body}OpReturn\nOpFunctionEnd\n",
            declarations.concat()
        );
        let version = Version::new(1, if model == "MeshEXT" { 4 } else { 0 });
        let options = AssembleOptions { target_env: Some(TargetEnv::universal(version)), ..Default::default() };
        assemble(text.as_bytes(), &options).map_err(|error| Error::Invalid(format!("its stage interface: {error}")))
    }
}

fn placement(varying: &Varying) -> Vec<String> {
    match varying.place {
        Place::Input(location) | Place::Output(location) => {
            vec![format!("Location {location}"), format!("Component {}", varying.component)]
        }
        _ => varying.built_in.iter().map(|built_in| format!("BuiltIn {built_in}")).collect(),
    }
}

/// Passes each attribute on to its input, and the one at `position` to the rasterizer.
pub fn feeding(feeds: &[Feed], composites: &[Composite], position: Option<u32>) -> Result<Vec<u32>> {
    let mut draft = Draft::default();
    draft.mirror(composites, "Output", None);
    for &Feed { location, input } in feeds {
        let (attribute, ty) = (draft.vector(input.number, input.count), draft.varying(input));
        let at = [format!("Location {location}"), format!("Component {}", input.component)];
        let (from, (to, path)) =
            (draft.variable("Input", &attribute, &at), draft.counterpart(input, "Output", &ty, &[]));
        if attribute == ty {
            draft.copy(&ty, (&from, ""), (&to, &path));
            continue;
        }
        for lane in 0..input.count {
            let (scalar, index) = (draft.scalar(input.number), draft.constant(lane));
            draft.copy(&scalar, (&from, if input.count > 1 { &index } else { "" }), (&to, &index));
        }
    }
    if let Some(location) = position {
        let ty = draft.vector(Number::Float(32), 4);
        let from = draft.variable("Input", &ty, &[format!("Location {location}")]);
        let to = draft.variable("Output", &ty, &["BuiltIn Position".into()]);
        draft.copy(&ty, (&from, ""), (&to, ""));
    }
    draft.finish("Vertex", &[""; 0])
}

/// The modes that one of the two tessellation shaders must have, and that the one with `modes` lacks.
fn lacking_modes(modes: &[ExecutionMode], vertices: u32) -> Vec<String> {
    use ExecutionMode as M;
    let choices: [&[M]; 4] = [
        &[M::Triangles, M::Quads, M::Isolines],
        &[M::SpacingEqual, M::SpacingFractionalEven, M::SpacingFractionalOdd],
        &[M::VertexOrderCw, M::VertexOrderCcw],
        &[M::OutputVertices],
    ];
    let lacking =
        choices.iter().filter(|choice| !choice.iter().any(|mode| modes.contains(mode))).map(|choice| choice[0]);
    lacking
        .map(|mode| if mode == M::OutputVertices { format!("{mode} {vertices}") } else { mode.to_string() })
        .collect()
}

/// An evaluation shader that does nothing.
pub fn ignoring_patches(modes: &[ExecutionMode], entry: &EntryPoint) -> Result<Vec<u32>> {
    let draft = Draft { head: "OpCapability Tessellation\n".into(), ..Draft::default() };
    draft.finish("TessellationEvaluation", &lacking_modes(modes, entry.invocations_per_primitive))
}

/// A control shader that hands each patch on, with every level at 2.
pub fn passing_patches(
    feeds: &[Feed],
    composites: &[Composite],
    modes: &[ExecutionMode],
    entry: &EntryPoint,
) -> Result<Vec<u32>> {
    let head = "OpCapability Tessellation\nOpCapability TessellationPointSize\n".into();
    let mut draft = Draft { head, ..Draft::default() };
    let (word, float) = (draft.scalar(Number::Unsigned(32)), draft.scalar(Number::Float(32)));
    let vertex = draft.variable("Input", &word, &["BuiltIn InvocationId".into()]);
    let vertex = draft.compute(format!("OpLoad {word} {vertex}"));
    draft.mirror(composites, "Output", Some(entry.input_vertices as usize));
    for Feed { input, .. } in feeds {
        let ty = draft.varying(input);
        let all = draft.array(&ty, entry.input_vertices as usize);
        let from = draft.variable("Input", &all, &placement(input));
        let ((to, path), index) = match input.vertices {
            Some(_) => (draft.counterpart(input, "Output", &all, &[]), &*vertex),
            None => (draft.counterpart(input, "Output", &ty, &["Patch".into()]), ""),
        };
        draft.copy(&ty, (&from, &vertex), (&to, &format!("{index} {path}")));
    }
    let two = draft.declare("%two".into(), &format!("OpConstant {float} 2"));
    for (name, count) in [("TessLevelOuter", 4), ("TessLevelInner", 2)] {
        let ty = draft.array(&float, count);
        let levels =
            draft.declare(format!("%{name}"), &format!("OpConstantComposite {ty} {}", vec![&*two; count].join(" ")));
        let variable = draft.variable("Output", &ty, &[format!("BuiltIn {name}"), "Patch".into()]);
        draft.body += &format!("OpStore {variable} {levels}\n");
    }
    draft.finish("TessellationControl", &lacking_modes(modes, entry.input_vertices))
}

/// A mesh shader that is never started.
pub fn empty_mesh() -> Result<Vec<u32>> {
    let head = "OpCapability MeshShadingEXT\nOpExtension \"SPV_EXT_mesh_shader\"\n".into();
    let modes = ["LocalSize 1 1 1", "OutputVertices 3", "OutputPrimitivesEXT 1", "OutputTrianglesEXT"];
    Draft { head, ..Draft::default() }.finish("MeshEXT", &modes)
}

/// Writes every scalar of `outputs`, vertex after vertex, to the buffer at `binding`.
pub fn capturing(outputs: &[Varying], composites: &[Composite], binding: u32) -> Result<Vec<u32>> {
    let mut draft =
        Draft { head: "OpCapability Geometry\nOpCapability GeometryPointSize\n".into(), ..Draft::default() };
    let word = draft.scalar(Number::Unsigned(32));
    draft.decorations +=
        "OpDecorate %words ArrayStride 4\nOpDecorate %block BufferBlock\nOpMemberDecorate %block 0 Offset 0\n";
    draft.declare("%words".into(), &format!("OpTypeRuntimeArray {word}"));
    draft.declare("%block".into(), "OpTypeStruct %words");
    let buffer = draft.variable("Uniform", "%block", &["DescriptorSet 0".into(), format!("Binding {binding}")]);
    let vertex = draft.variable("Input", &word, &["BuiltIn PrimitiveId".into()]);
    let (zero, total) = (draft.constant(0), draft.constant(outputs.iter().map(|output| output.count).sum()));
    let (one, slot) = (draft.constant(1), draft.pointer("Uniform", &word));
    let vertex = draft.compute(format!("OpLoad {word} {vertex}"));
    let mut index = draft.compute(format!("OpIMul {word} {vertex} {total}"));
    draft.mirror(composites, "Input", Some(1));
    for output in outputs {
        let scalar = draft.scalar(output.number);
        let ty = draft.varying(output);
        let per_vertex = draft.array(&ty, 1);
        let ((variable, path), pointer) =
            (draft.counterpart(output, "Input", &per_vertex, &[]), draft.pointer("Input", &ty));
        let part = draft.compute(format!("OpAccessChain {pointer} {variable} {zero} {path}"));
        let whole = draft.compute(format!("OpLoad {ty} {part}"));
        for lane in 0..output.count {
            let value = match ty == scalar {
                true => whole.clone(),
                false => draft.compute(format!("OpCompositeExtract {scalar} {whole} {lane}")),
            };
            let bits = if scalar == word { value } else { draft.compute(format!("OpBitcast {word} {value}")) };
            let address = draft.compute(format!("OpAccessChain {slot} {buffer} {zero} {index}"));
            draft.body += &format!("OpStore {address} {bits}\n");
            index = draft.compute(format!("OpIAdd {word} {index} {one}"));
        }
    }
    draft.finish("Geometry", &["InputPoints", "Invocations 1", "OutputLineStrip", "OutputVertices 2"])
}
