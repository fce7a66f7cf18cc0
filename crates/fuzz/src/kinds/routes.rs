//! Detours that give a value back as it was: through unusual types, qualified memory, parameters and early returns.
//!
//! Each is a new function, which takes the value and whose result replaces one use of it. A volatile variable in
//! that function hides the constants that steer it.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::picker::Picker;
use crate::place::{Site, Use};
use crate::variant::{Ref, Variant};
use spirel_grammar::{
    Capability, Decoration, ExtSet, FunctionControl, FunctionParameterAttribute, GlslOp, LoopControl, MemoryAccess, Op,
    StorageClass, Version,
};
use spirel_ir::{Builder, Id, Operand};
use spirel_opt::edit;

/// A new function whose body is being written.
struct Body<'a> {
    b: Builder<'a>,
    function: Id,
    /// The first parameter.
    value: Id,
    /// The result's type.
    ty: Id,
    cell: Option<Id>,
}

impl Body<'_> {
    /// Adds a function, and returns it. `write` gives the value that its last block returns.
    fn define(v: &mut Variant, ty: Id, params: &[Id], write: impl FnOnce(&mut Body) -> Id) -> Id {
        let signature = v.ctx.type_function(ty, params);
        let function = v.ctx.add_function(signature, FunctionControl::None);
        let (entry, value) = (v.ctx.add_block(function), v.params(function)[0]);
        let mut body = Body { b: v.fill(entry), function, value, ty, cell: None };
        let result = write(&mut body);
        body.give(result);
        function
    }

    fn give(&mut self, result: Id) {
        self.b.add(Op::ReturnValue, Id::NONE, &[result], &[]);
    }

    fn blocks<const N: usize>(&mut self) -> [Id; N] {
        [(); N].map(|()| self.b.add_block(self.function))
    }

    fn local(&mut self, pointee: Id) -> Id {
        let variable = self.b.create_local(pointee);
        self.b.add_locals(self.function, &[variable]);
        variable
    }

    fn array_of(&mut self, element: Id, count: u32) -> Id {
        let length = self.b.constant_u32(count);
        self.b.intern(Op::TypeArray, Id::NONE, Operand::list(&[element, length], &[]))
    }

    fn load_volatile(&mut self, pointer: Id) -> Id {
        let ty = self.b.pointee(self.b.ty(pointer));
        self.b.add(Op::Load, ty, &[pointer], &[MemoryAccess::Volatile.0])
    }

    fn store_volatile(&mut self, pointer: Id, value: Id) {
        self.b.add(Op::Store, Id::NONE, &[pointer, value], &[MemoryAccess::Volatile.0]);
    }

    /// An unsigned word, in a form that no compiler may see through.
    fn hide(&mut self, word: Id) -> Id {
        let cell = self.cell.unwrap_or_else(|| self.local(self.b.ty(word)));
        self.cell = Some(cell);
        self.store_volatile(cell, word);
        self.load_volatile(cell)
    }

    fn hidden(&mut self, word: u32) -> Id {
        let constant = self.b.constant_u32(word);
        self.hide(constant)
    }

    fn compare_to(&mut self, op: Op, word: Id, bits: u32) -> Id {
        let constant = self.b.like(word, bits.into());
        self.b.compare(op, word, constant)
    }

    /// The function's value under a condition that always holds, and else zero.
    fn value_if(&mut self, holds: Id) -> Id {
        let zero = self.b.null(self.ty);
        edit::select(&mut self.b, holds, self.value, zero)
    }

    /// Returns `early` if a hidden condition holds, from a selection or from a loop. Writing goes on after it.
    fn return_if(&mut self, holds: bool, early: Id, is_in_loop: bool) {
        let flag = self.hidden(holds.into());
        let leaves = self.compare_to(Op::INotEqual, flag, 0);
        if !is_in_loop {
            let [then, rest] = self.blocks();
            self.b.fork(leaves, [then, rest], Some(rest));
            self.b.block = then;
            self.give(early);
            self.b.block = rest;
            return;
        }
        let [header, test, then, rest, latch, exit] = self.blocks();
        self.b.branch(header);
        self.b.block = header;
        self.b.add(Op::LoopMerge, Id::NONE, &[exit, latch], &[0]);
        self.b.branch(test);
        self.b.block = test;
        self.b.fork(leaves, [then, rest], Some(rest));
        self.b.block = then;
        self.give(early);
        self.b.block = rest;
        let zero = self.hidden(0);
        let repeats = self.compare_to(Op::INotEqual, zero, 0);
        self.b.branch(latch);
        self.b.block = latch;
        self.b.fork(repeats, [header, exit], None);
        self.b.block = exit;
    }
}

/// Makes an operand the result of a new function, whose parameter is the operand's value.
fn detour(site: Site, write: impl FnOnce(&mut Body) -> Id + 'static) -> Option<Effect> {
    effect(move |v| {
        let ty = v.ty(site.value);
        let function = Body::define(v, ty, &[ty], write);
        v.substitute(site, |b| b.add(Op::FunctionCall, ty, &[function, site.value], &[]));
    })
}

type Suits = fn(&Variant, Id) -> bool;

fn pick(p: &mut Picker, suits: Suits) -> Option<Use> {
    let v = p.v;
    p.site(&|value| v.is_firm(value) && suits(v, value)).map(|site| v.name_site(site))
}

fn find(v: &Variant, at: Use, suits: Suits) -> Option<Site> {
    v.site(at).filter(|site| v.is_available(site.value, site.spot) && v.is_firm(site.value) && suits(v, site.value))
}

fn is_any(_: &Variant, _: Id) -> bool {
    true
}

fn is_number(v: &Variant, value: Id) -> bool {
    v.is_number(v.ty(value))
}

fn is_word_constant(v: &Variant, value: Id) -> bool {
    v.traits.is_shader && v.op(value) == Op::Constant && v.is_word(v.ty(value))
}

/// A use of a value that is no data, and that a function can still take and return.
fn pick_unusual(p: &mut Picker, suits: Suits) -> Option<Use> {
    let v = p.v;
    let user = p.any(&|id| v.op(v.parent(id)) == Op::Label && v.args(id).any(|arg| suits(v, arg)))?;
    let holds = |(_, held): &(usize, Operand)| matches!(*held, Operand::Id(value) if suits(v, value));
    let (operand, _) = p.among(v.operands(user).enumerate().filter(holds))?;
    Some(Use { user: v.name_of(user), operand })
}

fn find_unusual(v: &Variant, at: Use, suits: Suits) -> Option<Site> {
    let (user, spot) = v.code(at.user).filter(|&(user, _)| !v.is_debug(user))?;
    let Operand::Id(value) = v.operands(user).nth(at.operand)? else { return None };
    (suits(v, value) && v.is_available(value, spot)).then_some(Site { user, operand: at.operand, value, spot })
}

record! {
    /// Passes data, a cooperative matrix or a cooperative vector through a function that may return early.
    RouteThroughReturn { at: Use, returns_early: bool, in_loop: bool }
}

fn is_cooperative(v: &Variant, value: Id) -> bool {
    matches!(v.op(v.ty(value)), Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV | Op::TypeVectorIdEXT)
}

impl Transform for RouteThroughReturn {
    fn propose(p: &mut Picker) -> Option<Self> {
        let at = if p.coin() { pick_unusual(p, is_cooperative) } else { None }.or_else(|| pick(p, is_any))?;
        Some(RouteThroughReturn { at, returns_early: p.coin(), in_loop: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let &RouteThroughReturn { at, returns_early, in_loop } = self;
        detour(find(v, at, is_any).or_else(|| find_unusual(v, at, is_cooperative))?, move |body| {
            let zero = body.b.null(body.ty);
            let [early, late] = if returns_early { [body.value, zero] } else { [zero, body.value] };
            body.return_if(returns_early, early, in_loop);
            late
        })
    }
}

record! {
    /// Has a function choose between a texture, sampler or acceleration structure and the one in variable `other`.
    RouteHandle { at: Use, other: Ref, returns_early: bool, in_loop: bool }
}

fn is_handle(v: &Variant, value: Id) -> bool {
    let ty = v.ty(value);
    let is_plain = match v.op(ty) {
        Op::TypeImage => v.literal(ty, 5) == 1,
        op => matches!(op, Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR),
    };
    is_plain && v.op(value) == Op::Load && v.is_unadorned(value) && v.op(v.arg(value, 0)) == Op::Variable
}

impl Transform for RouteHandle {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, at) = (p.v, pick_unusual(p, is_handle)?);
        let site = find_unusual(v, at, is_handle)?;
        let own = v.arg(site.value, 0);
        let other = p.pointer(site.spot, &|id| v.ty(id) == v.ty(own) && id != own).unwrap_or(own);
        Some(RouteHandle { at, other: v.name_of(other), returns_early: p.coin(), in_loop: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let &RouteHandle { at, other, returns_early, in_loop } = self;
        let site = find_unusual(v, at, is_handle)?;
        let (ty, own) = (v.ty(site.value), v.arg(site.value, 0));
        let other = v.pointer(other, site.spot).filter(|&id| v.op(id) == Op::Variable && v.ty(id) == v.ty(own))?;
        effect(move |v| {
            let function = Body::define(v, ty, &[ty, ty], |body| {
                let other = body.b.params(body.function)[1];
                let [early, late] = if returns_early { [body.value, other] } else { [other, body.value] };
                body.return_if(returns_early, early, in_loop);
                late
            });
            v.substitute(site, |b| {
                let other = b.load(other);
                b.add(Op::FunctionCall, ty, &[function, site.value, other], &[])
            });
        })
    }
}

choices!(Attribute { Restrict, Aliased, Volatile, ByValue });

record! {
    /// Passes a pointer to the value as a decorated parameter. A callee that gets a copy overwrites it.
    RouteThroughParameter { at: Use, attribute: Attribute }
}

/// Vulkan's memory model replaces the decorations `Volatile` and `Coherent` by operands.
fn has_qualifiers(v: &Variant) -> bool {
    !v.has_capability(Capability::VulkanMemoryModel)
}

impl Transform for RouteThroughParameter {
    fn propose(p: &mut Picker) -> Option<Self> {
        let usual = if p.v.traits.is_shader { Attribute::Volatile } else { Attribute::ByValue };
        let attribute = if p.coin() { usual } else { p.one_of(Attribute::ALL)? };
        Some(RouteThroughParameter { at: pick(p, is_any)?, attribute })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (kind, params): (_, &[u32]) = match self.attribute {
            Attribute::Restrict => (Decoration::Restrict, &[]),
            Attribute::Aliased => (Decoration::Aliased, &[]),
            Attribute::Volatile if has_qualifiers(v) => (Decoration::Volatile, &[]),
            Attribute::ByValue if !v.traits.is_shader => {
                (Decoration::FuncParamAttr, &[FunctionParameterAttribute::ByVal.0])
            }
            _ => return None,
        };
        let (site, is_copied) = (find(v, self.at, is_any)?, self.attribute == Attribute::ByValue);
        effect(move |v| {
            let ty = v.ty(site.value);
            let holder = v.ctx.intern(Op::TypeStruct, Id::NONE, Operand::list(&[ty], &[]));
            let (pointer, first) = (v.ctx.type_pointer(StorageClass::Function, holder), v.ctx.constant_u32(0));
            let callee = Body::define(v, ty, &[pointer], |body| {
                body.b.decorate(body.value, kind, params);
                let member = body.b.access(body.value, &[first]);
                let [_, held] = [(); 2].map(|()| body.b.load(member));
                if is_copied {
                    let zero = body.b.null(ty);
                    body.b.store(member, zero);
                }
                held
            });
            let caller = Body::define(v, ty, &[ty], |body| {
                let variable = body.local(holder);
                let member = body.b.access(variable, &[first]);
                body.b.store(member, body.value);
                let result = body.b.add(Op::FunctionCall, ty, &[callee, variable], &[]);
                if is_copied { body.b.load(member) } else { result }
            });
            v.substitute(site, |b| b.add(Op::FunctionCall, ty, &[caller, site.value], &[]));
        })
    }
}

record! {
    /// Stores the value, and reads it twice as volatile: by the variable's decoration, or by the loads' operands.
    RouteThroughVolatile { at: Use, decorates: bool }
}

impl Transform for RouteThroughVolatile {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(RouteThroughVolatile { at: pick(p, is_any)?, decorates: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let decorates = self.decorates && has_qualifiers(v) && !v.traits.is_shader;
        detour(find(v, self.at, is_any)?, move |body| {
            let variable = body.local(body.ty);
            if decorates {
                body.b.decorate(variable, Decoration::Volatile, &[]);
            }
            body.b.store(variable, body.value);
            [(); 2].map(|()| if decorates { body.b.load(variable) } else { body.load_volatile(variable) })[1]
        })
    }
}

record! {
    /// Carries the value round a loop that promises its trips, and whose counter promises not to wrap.
    /// The loop takes the value up in the trips before `turn`.
    RouteThroughLoop { at: Use, trips: u8, turn: u8 }
}

impl Transform for RouteThroughLoop {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(RouteThroughLoop { at: pick(p, is_any)?, trips: 2 + p.below(7) as u8, turn: 1 + p.below(2) as u8 })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (trips, turn) = (u32::from(self.trips), u32::from(self.turn));
        require!(trips > 0 && turn > 0);
        let can_promise = v.header.version >= Version::new(1, 4);
        detour(find(v, self.at, is_any)?, move |body| {
            let (entry, [header, test, then, rest, latch, exit]) = (body.b.block, body.blocks());
            let (variable, zero) = (body.local(body.ty), body.b.constant_u32(0));
            body.b.branch(header);
            body.b.block = header;
            let count = body.b.add(Op::Phi, body.b.ty(zero), &[zero, entry], &[]);
            let goes_on = body.compare_to(Op::SLessThan, count, trips);
            let promises = [LoopControl::MinIterations.0 | LoopControl::IterationMultiple.0, trips, trips];
            body.b.add(Op::LoopMerge, Id::NONE, &[exit, latch], if can_promise { &promises } else { &[0] });
            body.b.fork(goes_on, [test, exit], None);
            body.b.block = test;
            let is_early = body.compare_to(Op::SLessThan, count, turn);
            body.b.fork(is_early, [then, rest], Some(rest));
            body.b.block = then;
            body.b.store(variable, body.value);
            body.b.branch(rest);
            body.b.block = rest;
            body.b.branch(latch);
            body.b.block = latch;
            let next = body.b.apply_bits(Op::IAdd, count, 1);
            if can_promise {
                body.b.decorate(next, Decoration::NoSignedWrap, &[]);
            }
            body.b.extend_operands(count, Operand::list(&[next, latch], &[]));
            body.b.branch(header);
            body.b.block = exit;
            body.b.load(variable)
        })
    }
}

record! {
    /// Looks a constant up in a table, after reading another that holds the same at relaxed precision.
    RouteThroughTable { at: Use }
}

impl Transform for RouteThroughTable {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(RouteThroughTable { at: pick(p, is_word_constant)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let site = find(v, self.at, is_word_constant)?;
        detour(site, move |body| {
            let (array, zero, index) = (body.array_of(body.ty, 3), body.b.constant(body.ty, 0), body.hidden(1));
            let contents = body.b.constant_composite(array, &[zero, site.value, zero]);
            let [low, high] = [true, false].map(|is_relaxed| {
                let table = body.local(array);
                body.b.store(table, contents);
                if is_relaxed {
                    body.b.decorate(table, Decoration::RelaxedPrecision, &[]);
                }
                let entry = body.b.access(table, &[index]);
                body.b.load(entry)
            });
            let sink = body.local(body.ty);
            body.store_volatile(sink, low);
            high
        })
    }
}

record! {
    /// Reads a constant from a variable whose initializer replicates it.
    RouteThroughReplicate { at: Use, count: u8 }
}

impl Transform for RouteThroughReplicate {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(RouteThroughReplicate { at: pick(p, is_word_constant)?, count: 2 + p.below(4) as u8 })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, count) = (find(v, self.at, is_word_constant)?, u32::from(self.count));
        require!(count > 0);
        detour(site, move |body| {
            body.b.require_capability(Capability::ReplicatedCompositesEXT);
            body.b.require_extension("SPV_EXT_replicated_composites");
            let mut contents = site.value;
            for _ in 0..2 {
                let array = body.array_of(body.b.ty(contents), count);
                contents = body.b.intern(Op::ConstantCompositeReplicateEXT, array, Operand::list(&[contents], &[]));
            }
            let members = [body.b.ty(contents), body.ty];
            let holder = body.b.intern(Op::TypeStruct, Id::NONE, Operand::list(&members, &[]));
            let (variable, start) = (body.local(holder), body.b.constant_composite(holder, &[contents, site.value]));
            body.b.extend_operands(variable, [Operand::Id(start)]);
            let path = [body.b.constant_u32(0), body.b.constant_u32(count - 1), body.hidden(0)];
            let element = body.b.access(variable, &path);
            body.b.load(element)
        })
    }
}

record! {
    /// Carries a word in one of the last four lanes of a long vector, inverted on the way in and out.
    RouteThroughLongVector { at: Use, lanes: u8, lane: u8 }
}

fn is_shader_word(v: &Variant, value: Id) -> bool {
    v.traits.is_shader && v.is_word(v.ty(value)) && (v.is_int(v.ty(value)) || !v.traits.flushes_denormals)
}

impl Transform for RouteThroughLongVector {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (at, lanes) = (pick(p, is_shader_word)?, p.one_of(&[6, 8, 16, 20, 36, 68, 132])?);
        Some(RouteThroughLongVector { at, lanes, lane: p.below(4) as u8 })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, lanes, lane) = (find(v, self.at, is_shader_word)?, u32::from(self.lanes), self.lane);
        require!(lanes >= 6 && lane < 4);
        let invert = if v.is_int(v.ty(site.value)) { Op::Not } else { Op::FNegate };
        detour(site, move |Body { b, value, ty, .. }| {
            b.require_capability(Capability::LongVectorEXT);
            b.require_extension("SPV_EXT_long_vector");
            let [head, tail, whole] = [lanes - 4, 4, lanes].map(|count| b.type_vector(*ty, count));
            let parts = [0, 1, 2, 3].map(|at| if at == lane { *value } else { b.constant(*ty, 0) });
            let part = b.add(Op::CompositeConstruct, tail, &parts, &[]);
            let parts = [b.null(head), b.apply(invert, &[part])];
            let inverted = b.add(Op::CompositeConstruct, whole, &parts, &[]);
            let restored = b.apply(invert, &[inverted]);
            b.extract(restored, &[lanes - 4 + u32::from(lane)])
        })
    }
}

record! {
    /// Keeps the value if `amount < 32 && (bits >> amount) & 1` is what it has to be. Only the branch keeps
    /// the shift from giving poison.
    CheckGuardedShift { at: Use, bits: u32, amount: u32 }
}

impl Transform for CheckGuardedShift {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(CheckGuardedShift { at: pick(p, is_number)?, bits: p.word(), amount: p.word() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let &CheckGuardedShift { at, bits, amount } = self;
        let is_set = bits.checked_shr(amount).is_some_and(|rest| rest & 1 != 0);
        detour(find(v, at, is_number)?, move |body| {
            let (bits, amount) = (body.hidden(bits), body.hidden(amount));
            let (entry, [then, rest]) = (body.b.block, body.blocks());
            let fits = body.compare_to(Op::ULessThan, amount, 32);
            body.b.fork(fits, [then, rest], Some(rest));
            body.b.block = then;
            let shifted = body.b.apply(Op::ShiftRightLogical, &[bits, amount]);
            let lowest = body.b.apply_bits(Op::BitwiseAnd, shifted, 1);
            let bit = body.compare_to(Op::INotEqual, lowest, 0);
            body.b.branch(rest);
            body.b.block = rest;
            let both = body.b.add(Op::Phi, body.b.ty(bit), &[fits, entry, bit, then], &[]);
            let holds = if is_set { both } else { body.b.apply(Op::LogicalNot, &[both]) };
            body.value_if(holds)
        })
    }
}

choices!(Step {
    Negate,
    Not,
    Add,
    SubtractFrom,
    Multiply,
    DivideUnsigned,
    DivideSigned,
    ModuloUnsigned,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    And,
    Or,
    Xor,
});

impl Step {
    /// Writes the step. No constant makes it undefined.
    fn write(self, b: &mut Builder, word: Id, bits: u32) -> Id {
        let divisor = if matches!(bits, 0 | u32::MAX) { 3 } else { bits };
        let (op, bits) = match self {
            Step::Negate => return b.apply(Op::SNegate, &[word]),
            Step::Not => return b.apply(Op::Not, &[word]),
            Step::SubtractFrom => {
                let constant = b.constant_u32(bits);
                return b.apply(Op::ISub, &[constant, word]);
            }
            Step::Add => (Op::IAdd, bits),
            Step::Multiply => (Op::IMul, bits),
            Step::DivideUnsigned => (Op::UDiv, divisor),
            Step::DivideSigned => (Op::SDiv, divisor),
            Step::ModuloUnsigned => (Op::UMod, divisor),
            Step::ShiftLeft => (Op::ShiftLeftLogical, bits % 32),
            Step::ShiftRight => (Op::ShiftRightLogical, bits % 32),
            Step::ShiftRightSigned => (Op::ShiftRightArithmetic, bits % 32),
            Step::And => (Op::BitwiseAnd, bits),
            Step::Or => (Op::BitwiseOr, bits),
            Step::Xor => (Op::BitwiseXor, bits),
        };
        b.apply_bits(op, word, bits.into())
    }
}

record! {
    /// Keeps the value if a chain of integer operations gives the same whole as with every step hidden from the next.
    CheckArithmetic { at: Use, start: u32, steps: Vec<(Step, u32)> }
}

impl Transform for CheckArithmetic {
    fn propose(p: &mut Picker) -> Option<Self> {
        // Most rules that join two steps have a negation for one of them.
        let step = |p: &mut Picker| Some((if p.below(4) == 0 { Step::Negate } else { p.one_of(Step::ALL)? }, p.word()));
        let steps = (0..2 + p.below(3)).map(|_| step(p)).collect::<Option<_>>()?;
        Some(CheckArithmetic { at: pick(p, is_number)?, start: p.word(), steps })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (start, steps) = (self.start, self.steps.clone());
        require!(steps.len() <= 16);
        detour(find(v, self.at, is_number)?, move |body| {
            let (mut whole, mut stepwise) = (body.hidden(start), body.hidden(start));
            for (step, bits) in steps {
                whole = step.write(&mut body.b, whole, bits);
                let next = step.write(&mut body.b, stepwise, bits);
                stepwise = body.hide(next);
            }
            let agree = body.b.compare(Op::IEqual, whole, stepwise);
            body.value_if(agree)
        })
    }
}

record! {
    /// Keeps the value if packing and unpacking has clamped a number above 1.
    CheckPacking { at: Use, signed: bool }
}

impl Transform for CheckPacking {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(CheckPacking { at: pick(p, is_number)?, signed: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        require!(v.traits.is_shader);
        let [pack, unpack] = match self.signed {
            true => [GlslOp::PackSnorm4x8, GlslOp::UnpackSnorm4x8],
            false => [GlslOp::PackUnorm4x8, GlslOp::UnpackUnorm4x8],
        };
        detour(find(v, self.at, is_number)?, move |body| {
            let (four, b) = (body.hidden(4), &mut body.b);
            let (set, float, word) = (b.require_import(ExtSet::Glsl), b.type_float(32), b.ty(four));
            let (vector, number) = (b.type_vector(float, 4), b.add(Op::ConvertUToF, float, &[four], &[]));
            let mut value = b.add(Op::CompositeConstruct, vector, &[number; 4], &[]);
            for (op, ty) in [(pack, word), (unpack, vector)] {
                value = b.add_mixed(Op::ExtInst, ty, [Operand::Id(set), Operand::Literal(op.0), Operand::Id(value)]);
            }
            let first = b.extract(value, &[0]);
            let is_clamped = body.compare_to(Op::FOrdLessThan, first, 2f32.to_bits());
            body.value_if(is_clamped)
        })
    }
}

record! {
    /// Has a load or store reach a buffer through an untyped pointer.
    UseUntypedPointer { access: Ref }
}

fn can_be_untyped(v: &Variant, access: Id) -> bool {
    matches!(v.op(access), Op::Load | Op::Store) && {
        let chain = v.arg(access, 0);
        v.op(chain) == Op::AccessChain
            && v.is_unadorned(chain)
            && v.storage_class(v.ty(chain)) == StorageClass::StorageBuffer
            && v.is_word(v.pointee(v.ty(chain)))
            && v.op(v.arg(chain, 0)) == Op::Variable
            && v.op(v.pointee(v.ty(v.arg(chain, 0)))) == Op::TypeStruct
    }
}

impl Transform for UseUntypedPointer {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        Some(UseUntypedPointer { access: p.inst(&|id| can_be_untyped(v, id))? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (access, spot) = v.code(self.access).filter(|&(access, _)| can_be_untyped(v, access))?;
        let chain = v.arg(access, 0);
        let operands: Vec<Id> = [v.pointee(v.ty(v.arg(chain, 0)))].into_iter().chain(v.args(chain)).collect();
        effect(move |v| {
            v.ctx.require_capability(Capability::UntypedPointersKHR);
            v.ctx.require_extension("SPV_KHR_untyped_pointers");
            let class = Operand::Literal(StorageClass::StorageBuffer.0);
            let ty = v.ctx.intern(Op::TypeUntypedPointerKHR, Id::NONE, [class]);
            let pointer = v.build(spot, |b| b.add(Op::UntypedAccessChainKHR, ty, &operands, &[]));
            v.ctx.set_arg(access, 0, pointer);
        })
    }
}

record! {
    /// Marks a member of a storage buffer as coherent, and perhaps as volatile too.
    QualifyMember { buffer: Ref, member: u32, volatile: bool }
}

/// The block of a variable that is one storage buffer.
fn storage_block(v: &Variant, variable: Id) -> Option<Id> {
    require!(v.op(variable) == Op::Variable && has_qualifiers(v));
    let block = Some(v.pointee(v.ty(variable))).filter(|&block| v.op(block) == Op::TypeStruct)?;
    let is_storage = v.storage_class(v.ty(variable)) == StorageClass::StorageBuffer;
    (is_storage || v.has_decoration(block, Decoration::BufferBlock)).then_some(block)
}

impl Transform for QualifyMember {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let buffer = p.any(&|id| storage_block(v, id).is_some())?;
        let member = p.below(v.arg_count(storage_block(v, buffer)?));
        Some(QualifyMember { buffer: v.name_of(buffer), member, volatile: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (block, member) = (storage_block(v, v.get(self.buffer)?)?, self.member);
        require!((member as usize) < v.arg_count(block));
        let mut kinds = vec![Decoration::Coherent];
        kinds.extend(self.volatile.then_some(Decoration::Volatile));
        kinds.retain(|&kind| v.member_decoration(block, member, kind).is_none());
        require!(!kinds.is_empty());
        effect(move |v| kinds.into_iter().for_each(|kind| v.ctx.decorate_member(block, member, kind, &[])))
    }
}
