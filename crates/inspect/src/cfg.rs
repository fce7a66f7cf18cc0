//! Control flow as a Graphviz graph.

use crate::outline::{Titles, functions, insts};
use spirel_binary::{Inst, Module};
use spirel_grammar::{Op, OperandKind};
use spirel_text::{FriendlyNames, printable, render_inst, render_operand};
use std::fmt::{self, Write};

/// What to draw.
#[derive(Clone, Debug, Default)]
pub struct GraphOptions {
    /// Lists each block's instructions in its box.
    pub instructions: bool,
    /// Draws only the functions with these names or `%` ids, unless there are none.
    pub functions: Vec<String>,
}

const MERGE: &str = r#"style=dashed, color="royalblue", fontcolor="royalblue", label="merge""#;
const CONTINUE: &str = r#"style=dotted, color="darkgreen", fontcolor="darkgreen", label="continue""#;
/// Graphviz cannot lay out very wide boxes, and refuses long strings.
const WIDEST_LINE: usize = 200;

/// The graph in the DOT language: a cluster for each function that has blocks, a node for each block.
/// The error is a name among [`GraphOptions::functions`] that no function has.
pub fn control_flow_graph(module: &Module, options: &GraphOptions) -> Result<String, String> {
    let (names, titles) = (FriendlyNames::new(module), Titles::new(module));
    let mut functions = functions(module);
    if !options.functions.is_empty() {
        let is_called = |start: usize, wanted: &str| {
            let id = module.inst(start).id();
            // glslang appends the parameter types to a name.
            let stem = titles.get(id).and_then(|title| title.split(|&byte| byte == b'(').next());
            let as_id = |name: &str| name == names.name(id) || name == id.to_string();
            [titles.get(id), stem].contains(&Some(wanted.as_bytes())) || as_id(wanted.trim_start_matches('%'))
        };
        functions.retain(|function| options.functions.iter().any(|name| is_called(function.start, name)));
        if let Some(name) = options.functions.iter().find(|name| !functions.iter().any(|f| is_called(f.start, name))) {
            return Err(name.clone());
        }
    }
    let mut graph = Graph { out: String::new(), names, options };
    graph.out +=
        "digraph {\n  newrank=true;\n  node [shape=box, fontname=\"monospace\", fontsize=10];\n  edge [fontsize=9];\n";
    for function in functions {
        let insts: Vec<Inst> = insts(module, function).take_while(|inst| inst.op() != Op::FunctionEnd).collect();
        graph.function(&insts, &titles.show(insts[0].id())).expect("writing to a string succeeds");
    }
    Ok(graph.out + "}\n")
}

struct Graph<'a> {
    out: String,
    names: FriendlyNames,
    options: &'a GraphOptions,
}

/// One line of text as the inside of a DOT string.
fn escaped(line: &str) -> String {
    let mut line = printable(line);
    if let Some((cut, _)) = line.char_indices().nth(WIDEST_LINE) {
        line.replace_range(cut.., "...");
    }
    line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
}

impl Graph<'_> {
    fn function(&mut self, insts: &[Inst], title: &str) -> fmt::Result {
        let mut blocks = insts.chunk_by(|_, next| next.op() != Op::Label).skip(1).peekable();
        if blocks.peek().is_none() {
            return Ok(());
        }
        writeln!(self.out, "  subgraph cluster_{} {{\n    label=\"{}\";", insts[0].id(), escaped(title))?;
        for (index, block) in blocks.enumerate() {
            write!(self.out, "    {} [label=\"%{}", block[0].id(), self.names.name(block[0].id()))?;
            if self.options.instructions {
                self.out += r":\l";
                for &inst in &block[1..] {
                    write!(self.out, "\" +\n      \"  {}\\l", escaped(&render_inst(inst, &self.names)))?;
                }
            }
            writeln!(self.out, "\"{}];", if index == 0 { ", penwidth=2" } else { "" })?;
            for &inst in &block[1..] {
                for (target, attributes) in self.edges(inst) {
                    writeln!(self.out, "    {} -> {target} [{attributes}];", block[0].id())?;
                }
            }
        }
        writeln!(self.out, "  }}")
    }

    fn edges(&self, inst: Inst) -> Vec<(u32, String)> {
        let labelled = |target: u32, label: &str| (target, format!("label=\"{label}\""));
        match (inst.op(), inst.args()) {
            (Op::SelectionMerge, &[merge, ..]) => vec![(merge, MERGE.into())],
            (Op::LoopMerge, &[merge, continuing, ..]) => vec![(merge, MERGE.into()), (continuing, CONTINUE.into())],
            (Op::Branch, &[target]) => vec![(target, String::new())],
            (Op::BranchConditional, &[_, yes, no, ..]) => vec![labelled(yes, "true"), labelled(no, "false")],
            (Op::Switch, _) => {
                let (mut edges, mut case) = (Vec::new(), "default".to_string());
                for operand in inst.operands().skip(1) {
                    match operand.kind {
                        OperandKind::IdRef => edges.push(labelled(operand.words[0], &case)),
                        _ => case = render_operand(inst, operand, &self.names),
                    }
                }
                edges
            }
            _ => Vec::new(),
        }
    }
}
