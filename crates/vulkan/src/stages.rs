//! The shaders that surround the one under test: a vertex shader that feeds a fragment shader, and a
//! geometry shader that saves a vertex shader's outputs in a buffer.

use spirel_grammar::{BuiltIn, TargetEnv, Version};
use spirel_run::{Error, Number, Place, Result, Varying};
use spirel_text::{AssembleOptions, assemble};

/// A module's sections, as text.
#[derive(Default)]
struct Draft {
    head: String,
    interface: String,
    decorations: String,
    declarations: Vec<String>,
    body: String,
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

    fn finish(self, model: &str, modes: &[&str]) -> Result<Vec<u32>> {
        let Draft { head, interface, decorations, declarations, body } = self;
        let modes: String = modes.iter().map(|mode| format!("OpExecutionMode %main {mode}\n")).collect();
        let text = format!(
            "OpCapability Shader\n{head}OpMemoryModel Logical GLSL450\nOpEntryPoint {model} %main \"main\"{interface}\n\
             {modes}{decorations}%void = OpTypeVoid\n%action = OpTypeFunction %void\n{}\
             %main = OpFunction %void None %action\n%start = OpLabel\n{body}OpReturn\nOpFunctionEnd\n",
            declarations.concat()
        );
        let options =
            AssembleOptions { target_env: Some(TargetEnv::universal(Version::new(1, 0))), ..Default::default() };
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

/// Passes each attribute on to the input at its location, and the one at `position` to the rasterizer.
pub fn feeding_shader(inputs: &[Varying], position: u32) -> Result<Vec<u32>> {
    let mut draft = Draft::default();
    let passed = inputs.iter().filter(|input| input.built_in.is_none());
    let passed = passed.map(|input| (input.number, input.count, placement(input), placement(input)));
    let corner = (Number::Float(32), 4, vec![format!("Location {position}")], vec!["BuiltIn Position".into()]);
    for (number, count, from, to) in passed.chain([corner]) {
        let ty = draft.vector(number, count);
        let (from, to) = (draft.variable("Input", &ty, &from), draft.variable("Output", &ty, &to));
        let value = draft.compute(format!("OpLoad {ty} {from}"));
        draft.body += &format!("OpStore {to} {value}\n");
    }
    draft.finish("Vertex", &[])
}

/// Writes every scalar of `outputs`, vertex after vertex, to the buffer at `binding`.
pub fn capturing_shader(outputs: &[Varying], binding: u32) -> Result<Vec<u32>> {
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
    for output in outputs {
        let scalar = draft.scalar(output.number);
        let distances = output.built_in.filter(|it| matches!(*it, BuiltIn::ClipDistance | BuiltIn::CullDistance));
        draft.head.extend(distances.map(|capability| format!("OpCapability {capability}\n")));
        let ty = if distances.is_some() {
            draft.array(&scalar, output.count)
        } else {
            draft.vector(output.number, output.count)
        };
        let per_vertex = draft.array(&ty, 1);
        let variable = draft.variable("Input", &per_vertex, &placement(output));
        let whole = draft.compute(format!("OpLoad {per_vertex} {variable}"));
        for lane in 0..output.count {
            let path = if ty == scalar { "0".into() } else { format!("0 {lane}") };
            let value = draft.compute(format!("OpCompositeExtract {scalar} {whole} {path}"));
            let bits = if scalar == word { value } else { draft.compute(format!("OpBitcast {word} {value}")) };
            let address = draft.compute(format!("OpAccessChain {slot} {buffer} {zero} {index}"));
            draft.body += &format!("OpStore {address} {bits}\n");
            index = draft.compute(format!("OpIAdd {word} {index} {one}"));
        }
    }
    draft.finish("Geometry", &["InputPoints", "Invocations 1", "OutputPoints", "OutputVertices 1"])
}
