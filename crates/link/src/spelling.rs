//! Names and types as messages show them.

use spirel_grammar::{AddressingModel, Category, Entry, FPEncoding, MemoryModel, Op, OperandKind, StorageClass};
use spirel_ir::{Context, Id, Operand};
use std::fmt::Write;

/// A type can be exponentially longer than its declaration.
const LONGEST: usize = 600;

pub(crate) fn name(bytes: &[u8]) -> String {
    spirel_text::printable(bytes)
}

pub(crate) fn memory_model([addressing, memory]: [u32; 2]) -> String {
    format!("{} {}", AddressingModel(addressing), MemoryModel(memory))
}

enum Piece {
    Text(String),
    Id(Id),
    /// The end of a type, after which it may appear again without being a cycle.
    Close,
}

/// A function's or variable's type, in full and with its decorations.
pub(crate) fn symbol_type(ctx: &Context, symbol: Id) -> String {
    let root = if ctx.op(symbol) == Op::Function { ctx.arg(symbol, 1) } else { ctx.resolve(ctx.ty(symbol)) };
    let (mut text, mut stack, mut open) = (String::new(), vec![Piece::Id(root)], Vec::new());
    while let Some(piece) = stack.pop() {
        match piece {
            _ if text.len() > LONGEST => return text + "...",
            Piece::Text(piece) => text += &piece,
            Piece::Close => drop(open.pop()),
            Piece::Id(id) if open.contains(&id) => text += "(itself)",
            Piece::Id(id) => {
                open.push(id);
                stack.push(Piece::Close);
                stack.extend(pieces(ctx, id).into_iter().chain([Piece::Text(decorations(ctx, id))]).rev());
            }
        }
    }
    text
}

fn pieces(ctx: &Context, id: Id) -> Vec<Piece> {
    let list = |open: String, skip: usize, close: &str| {
        let items = ctx.operands(id).skip(skip).enumerate().flat_map(|(index, operand)| {
            let item = match operand {
                Operand::Id(id) => Piece::Id(id),
                Operand::Literal(word) => Piece::Text(word.to_string()),
            };
            [Piece::Text(if index == 0 { "" } else { ", " }.into()), item]
        });
        [Piece::Text(open)].into_iter().chain(items).chain([Piece::Text(close.into())]).collect::<Vec<_>>()
    };
    let word = |text: String| vec![Piece::Text(text)];
    let kind = ctx.op(id).to_string();
    let kind = kind.trim_start_matches("Op").trim_start_matches("Type");
    match (ctx.op(id), ctx.words(id)) {
        (Op::TypeInt, &[width, signed]) => word(format!("{}int{width}", if signed == 0 { "u" } else { "" })),
        (Op::TypeFloat, &[width]) => word(format!("float{width}")),
        (Op::TypeFloat, &[_, encoding]) => word(FPEncoding(encoding).to_string()),
        (Op::TypeOpaque, _) => word(format!("opaque \"{}\"", name(ctx.string(id, 0)))),
        (Op::TypePointer, &[class, _]) => list(format!("pointer<{}, ", StorageClass(class)), 1, ">"),
        (Op::TypeStruct, _) => list("struct { ".into(), 0, " }"),
        (Op::TypeFunction, _) => {
            list("function(".into(), 1, ") -> ").into_iter().chain([Piece::Id(ctx.arg(id, 0))]).collect()
        }
        (Op::Constant, &[value] | &[value, 0]) => word(value.to_string()),
        (_, []) => word(kind.to_lowercase()),
        _ => list(format!("{}<", kind.to_lowercase()), 0, ">"),
    }
}

fn decorations(ctx: &Context, id: Id) -> String {
    let mut all: Vec<_> = ctx.decorations(id).map(|found| (found.member, found.kind, found.params)).collect();
    all.sort_unstable();
    let shown = all.into_iter().map(|(member, kind, params)| {
        let mut text = member.map_or(kind.to_string(), |member| format!("member {member} {kind}"));
        let kinds = kind.entry().map_or(&[][..], Entry::operands).iter().map(|operand| operand.kind);
        for (kind, &word) in
            kinds.zip(params).filter(|(kind, _)| !kind.is_id_use() && *kind != OperandKind::LiteralString)
        {
            let enumerant = kind.enumerants().get(word).filter(|_| kind.category() == Category::ValueEnum);
            write!(text, " {}", enumerant.map_or(word.to_string(), |entry| entry.name().into()))
                .expect("a string grows");
        }
        text
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    if shown.is_empty() { shown } else { format!(" [{shown}]") }
}
