//! Turns the rules' notation into flat tables while compiling.

use super::traits::Traits;
use crate::analysis::float::Liberties;
use spirel_eval::Operation;
use spirel_grammar::{GlslOp, Op};

/// An operation that rules can name: a core opcode below 256, or 256 plus a GLSL.std.450 number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u16);
pub const KEYS: usize = 384;

impl Key {
    pub const fn glsl(op: GlslOp) -> Key {
        Key(256 + op.0 as u16)
    }

    pub fn operation(self) -> Operation {
        if self.0 < 256 { Operation::Core(Op(self.0)) } else { Operation::Glsl(GlslOp(u32::from(self.0) - 256)) }
    }

    pub const fn is_commutative(self) -> bool {
        self.traits().has(spirel_ir::Traits::COMMUTATIVE)
    }

    pub const fn traits(self) -> spirel_ir::Traits {
        if self.0 < 256 {
            spirel_ir::Traits::of(Op(self.0))
        } else {
            spirel_ir::Traits::of_glsl(GlslOp(self.0 as u32 - 256))
        }
    }
}

/// A value that depends only on its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Small(i8),
    Min,
    Max,
    Width,
}

/// A term's nodes lie in prefix order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    End,
    Apply(Key, u8),
    Any(u8),
    Constant(u8),
    Number(Number),
}

pub const NAMES: usize = 6;

#[allow(non_upper_case_globals, reason = "these are the letters of the notation")]
pub mod leaves {
    use super::{Node, Number};
    pub const x: Node = Node::Any(0);
    pub const y: Node = Node::Any(1);
    pub const z: Node = Node::Any(2);
    pub const A: Node = Node::Constant(3);
    pub const B: Node = Node::Constant(4);
    pub const C: Node = Node::Constant(5);
    pub const MINUS_1: Node = Node::Number(Number::Small(-1));
    pub const TRUE: Node = Node::Number(Number::Small(1));
    pub const FALSE: Node = Node::Number(Number::Small(0));
    pub const MIN: Node = Node::Number(Number::Min);
    pub const MAX: Node = Node::Number(Number::Max);
    pub const WIDTH: Node = Node::Number(Number::Width);
}

pub enum Term {
    Apply(Key, &'static [Term]),
    Leaf(Node),
}

pub struct Source {
    pub pattern: Term,
    pub result: Term,
    pub guards: &'static [Term],
    pub needs: Liberties,
    #[cfg(test)]
    pub text: &'static str,
}

macro_rules! term {
    ((glsl $op:ident $($arg:tt)*)) => { Term::Apply(Key::glsl(spirel_grammar::GlslOp::$op), &[$(term!($arg)),*]) };
    (($op:ident $($arg:tt)*)) => { Term::Apply(Key(spirel_grammar::Op::$op.0), &[$(term!($arg)),*]) };
    ($number:literal) => { Term::Leaf(Node::Number(Number::Small($number))) };
    ($leaf:ident) => { Term::Leaf(leaves::$leaf) };
}

macro_rules! rules {
    ($($pattern:tt => $result:tt $(, if $($guard:tt)&&+)? $(, needs $($need:ident)|+)?;)*) => {{
        use $crate::{analysis::float::Liberties, passes::rules::syntax::*};
        &[$(Source {
            pattern: term!($pattern),
            result: term!($result),
            guards: &[$($(term!($guard)),+)?],
            needs: Liberties::NONE $($(.and(Liberties::$need))+)?,
            #[cfg(test)]
            text: stringify!($pattern => $result),
        }),*]
    }};
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// What the operands must have for the pattern to be worth trying.
    pub operands: Traits,
    pub needs: Liberties,
    /// How many instructions the result needs besides its outermost one.
    pub added: u8,
    pub pattern: [Node; 8],
    pub result: [Node; 9],
    pub guards: [Node; 13],
}

const fn flatten(term: &Term, nodes: &mut [Node], mut at: usize) -> usize {
    match *term {
        Term::Leaf(node) => nodes[at] = node,
        Term::Apply(key, args) => {
            nodes[at] = Node::Apply(key, args.len() as u8);
            let mut index = 0;
            while index < args.len() {
                at = flatten(&args[index], nodes, at + 1) - 1;
                index += 1;
            }
        }
    }
    at + 1
}

/// Whether a term holds only constants, and how many instructions it needs if not.
const fn cost(term: &Term) -> (bool, u8) {
    match *term {
        Term::Leaf(node) => (!matches!(node, Node::Any(_)), 0),
        Term::Apply(_, args) => {
            let (mut constant, mut count, mut index) = (true, 1, 0);
            while index < args.len() {
                let (is_constant, inner) = cost(&args[index]);
                (constant, count, index) = (constant && is_constant, count + inner, index + 1);
            }
            (constant, if constant { 0 } else { count })
        }
    }
}

const EMPTY: Rule = Rule {
    operands: Traits::NONE,
    needs: Liberties::NONE,
    added: 0,
    pattern: [Node::End; 8],
    result: [Node::End; 9],
    guards: [Node::End; 13],
};

pub const fn compile_rule(source: &Source) -> (usize, Rule) {
    let Term::Apply(key, args) = source.pattern else { panic!("a pattern starts with an operation") };
    let added = cost(&source.result).1.saturating_sub(1);
    let mut rule = Rule { operands: Traits::wanted_by(args), needs: source.needs, added, ..EMPTY };
    flatten(&source.pattern, &mut rule.pattern, 0);
    flatten(&source.result, &mut rule.result, 0);
    let (mut index, mut at) = (0, 0);
    while index < source.guards.len() {
        (at, index) = (flatten(&source.guards[index], &mut rule.guards, at), index + 1);
    }
    assert!(at < rule.guards.len(), "the guards must leave room for their end");
    (key.0 as usize, rule)
}

pub const fn count(groups: &[&[Source]]) -> usize {
    match groups {
        [] => 0,
        [first, rest @ ..] => first.len() + count(rest),
    }
}

const fn nth<'a>(groups: &[&'a [Source]], index: usize) -> &'a Source {
    match groups {
        [first, ..] if index < first.len() => &first[index],
        [first, rest @ ..] => nth(rest, index - first.len()),
        [] => unreachable!(),
    }
}

/// A counting sort by outermost operation, which keeps the rules of each in their written order.
pub const fn compile<const N: usize>(groups: &[&[Source]]) -> ([Rule; N], [u16; KEYS + 1]) {
    let (mut rules, mut starts) = ([EMPTY; N], [0; KEYS + 1]);
    let mut index = 0;
    while index < N {
        starts[compile_rule(nth(groups, index)).0] += 1;
        index += 1;
    }
    let mut key = 0;
    while key < KEYS {
        starts[key + 1] += starts[key];
        key += 1;
    }
    while index > 0 {
        index -= 1;
        let (key, rule) = compile_rule(nth(groups, index));
        starts[key] -= 1;
        rules[starts[key] as usize] = rule;
    }
    (rules, starts)
}
