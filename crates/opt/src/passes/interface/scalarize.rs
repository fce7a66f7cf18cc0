//! Replaces inputs and outputs that are arrays or matrices by a variable for each element or column.

use super::is_per_vertex;
use super::locations::Locations;
use crate::analysis::survey::{entries, model_of, number};
use crate::editor::Session;
use crate::editor::declarations::{Names, add_variable, array_like};
use crate::editor::declarations::{replace_variables, set_number};
use crate::error::Outcome;
use crate::passes::variables::relocate::{Part, constant_index, relocate};
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::Id;

pub(crate) fn scalarize_interface(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    let (names, locations) = (Names::new(ctx), Locations::new(ctx));
    let (mut shapes, mut parts, mut wholes) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    let listed = entries(ctx).into_iter().flat_map(|entry| ctx.interface(entry).into_iter().map(move |id| (entry, id)));
    for (entry, variable) in listed.collect::<Vec<_>>() {
        let class = ctx.class_of(variable);
        let Some(first) = number(ctx, variable, Decoration::Location) else { continue };
        let (outer, per_vertex) = (ctx.pointee_of(variable), is_per_vertex(ctx, model_of(ctx, entry), variable));
        let inner = if per_vertex { ctx.arg(outer, 0) } else { outer };
        let (mut leaf, mut counts) = (inner, Vec::new());
        while matches!(ctx.op(leaf), Op::TypeArray | Op::TypeMatrix) {
            counts.push(ctx.element_count(leaf).unwrap_or(1));
            leaf = ctx.arg(leaf, 0);
        }
        let fault = |reason: &str| Err(format!("{} {reason}", ctx.describe(variable)));
        match shapes.get(&variable) {
            Some(&(before, _)) if before != per_vertex => return fault("is per vertex in only some entry points"),
            None if !counts.is_empty() && matches!(class, StorageClass::Input | StorageClass::Output) => {}
            _ => continue,
        }
        let (Some(total), Some(each @ 1..)) = (locations.count(inner), locations.count(leaf)) else {
            return fault("has no fixed number of locations");
        };
        if ctx.arg_count(variable) > 1 || [variable, leaf].iter().any(|&id| ctx.has_decoration(id, Decoration::Offset))
        {
            return fault("has an initializer or a transform feedback offset");
        }
        let pointee = if per_vertex { array_like(ctx, outer, leaf) } else { leaf };
        let made = (0..total / each).map(|position| {
            let part = add_variable(ctx, class, pointee);
            ctx.share_decorations(variable, part);
            set_number(ctx, part, Decoration::Location, first.saturating_add(position * each));
            let subscripts = counts.iter().rev().fold((position, String::new()), |(rest, inner), count| {
                (rest / count, format!("[{}]{inner}", rest % count))
            });
            names.derive(ctx, variable, part, subscripts.1.as_bytes());
            part
        });
        parts.insert(variable, made.collect::<Vec<Id>>());
        shapes.insert(variable, (per_vertex, counts));
        wholes.push(Part::whole(ctx, variable));
    }
    relocate(s, wholes, &mut |b, part| {
        let (per_vertex, counts) = &shapes[&part.variable];
        let Some((outer, rest)) = part.indices.split_at_checked(usize::from(*per_vertex) + counts.len()) else {
            return Ok(None);
        };
        let (vertex, selectors) = outer.split_at(usize::from(*per_vertex));
        let mut position = 0;
        for (&index, &count) in selectors.iter().zip(counts) {
            position = position * count + constant_index(b, part.variable, index, count)?;
        }
        Ok(Some((parts[&part.variable][position as usize], [vertex, rest].concat())))
    })?;
    replace_variables(s.ctx, &parts);
    Ok(())
}
