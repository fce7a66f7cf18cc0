//! Flags that change a module's declarations or interface.

use super::Argument::{self, Optional, Required};
use super::{Flag, fallible, pass};
use crate::Properties;
use crate::passes::convert::{amd, fixups, half, interpolants, memory_model, stages, untyped};
use crate::passes::declarations::{self, canonical, capabilities};
use crate::passes::interface::components::Stages;
use crate::passes::interface::{components, entry_points, interlock, listed, live, scalarize};
use crate::passes::resources::split::{Levels, split_descriptors};
use crate::passes::resources::{bindings, combine, flatten, packing, robust, separate, switch};
use crate::passes::specialize::{Specialization, fold_spec_constants, freeze_all};
use spirel_grammar::StorageClass;

const NONE: Argument = Argument::None;
const CHANGES_MEANING: Properties = Properties::CHANGES_MEANING;

pub(super) const SPECIALIZATION: &[Flag] = &[
    fallible(
        "--specialize",
        Required("\"ID:VALUE ...\""),
        "Freeze these specialization constants, leave the rest open, and fold the constants that follow.",
        |s, values| Specialization::parse(values)?.apply(s),
    )
    .with(CHANGES_MEANING.by_user()),
    fallible(
        "--set-spec-const-default-value",
        Required("\"ID:VALUE ...\""),
        "Change the defaults of specialization constants.",
        |s, values| Specialization::parse(values)?.as_defaults().apply(s),
    )
    .with(CHANGES_MEANING.by_user()),
    pass("--freeze-spec-const", "Freeze every specialization constant at its default.", freeze_all)
        .with(Properties::PLAIN.by_user()),
    fallible(
        "--fold-spec-const-op-composite",
        NONE,
        "Compute the specialization constants whose operands are all frozen.",
        |s, _| fold_spec_constants(s),
    )
    .with(Properties::PLAIN.by_user()),
];

pub(super) const RESOURCES: &[Flag] = &[
    fallible(
        "--descriptor-scalar-replacement",
        NONE,
        "Give each element of an array or struct of resources its own variable, at consecutive bindings.",
        |s, _| split_descriptors(s, Levels { arrays: true, structs: true }),
    )
    .with(CHANGES_MEANING),
    fallible("--descriptor-array-scalar-replacement", NONE, "Split only arrays of resources.", |s, _| {
        split_descriptors(s, Levels { arrays: true, structs: false })
    })
    .with(CHANGES_MEANING),
    fallible(
        "--descriptor-composite-scalar-replacement",
        NONE,
        "Split only structs of resources, and arrays of such structs.",
        |s, _| split_descriptors(s, Levels { arrays: false, structs: true }),
    )
    .with(CHANGES_MEANING),
    fallible(
        "--replace-desc-array-access-using-var-index",
        NONE,
        "Replace each variable index into an array of resources by a switch over constant ones.",
        switch::switch_on_indices,
    ),
    fallible(
        "--convert-to-sampled-image",
        Required("\"SET:BINDING ...\""),
        "Make the images at these bindings combined image samplers.",
        combine::combine_images,
    )
    .with(CHANGES_MEANING),
    fallible(
        "--split-combined-image-sampler",
        NONE,
        "Split each combined image sampler into an image and a sampler with its binding.",
        separate::separate_samplers,
    ),
    fallible(
        "--resolve-binding-conflicts",
        NONE,
        "Move bindings up until no entry point uses one twice. A sampler goes after its image.",
        bindings::resolve_conflicts,
    )
    .with(CHANGES_MEANING),
    fallible(
        "--switch-descriptorset",
        Required("FROM:TO"),
        "Move the resources of one descriptor set to another.",
        bindings::switch_set,
    )
    .with(CHANGES_MEANING),
    fallible(
        "--legalize-multidim-array",
        NONE,
        "Turn arrays of arrays of resources into flat arrays.",
        flatten::flatten_resource_arrays,
    ),
    fallible(
        "--struct-packing",
        Required("NAME:RULE"),
        "Give a struct's members the offsets of std140, std430, hlslCbuffer or scalar.",
        packing::pack_struct,
    )
    .with(Properties { changes_layout: true, ..CHANGES_MEANING }),
    fallible(
        "--graphics-robust-access",
        NONE,
        "Clamp every index to the bounds of its array, matrix or vector.",
        robust::clamp_indices,
    )
    .with(CHANGES_MEANING),
];

pub(super) const INTERFACE: &[Flag] = &[
    fallible(
        "--rename-entry-point",
        Required("OLD:NEW"),
        "Give the entry points called OLD the name NEW.",
        entry_points::rename,
    )
    .with(CHANGES_MEANING.by_user()),
    fallible(
        "--keep-entry-point",
        Required("NAME"),
        "Remove all entry points but those called NAME, with the functions and variables that only they need. Repeat it in a row to keep several names.",
        entry_points::keep_only,
    )
    .with(Properties { accumulates: true, ..CHANGES_MEANING }),
    pass(
        "--remove-unused-interface-variables",
        "Make each entry point list just the variables that it uses.",
        listed::remove_unused,
    ),
    fallible(
        "--eliminate-dead-input-components",
        Optional("all-stages"),
        "Drop the unused ends of a vertex shader's input arrays and structs. With all-stages, the stage before \
         must be changed to match.",
        |s, stages| match stages {
            "" | "all-stages" => {
                let reach = if stages.is_empty() { Stages::Vertex } else { Stages::Graphics };
                components::trim_components(s, StorageClass::Input, reach);
                Ok(())
            }
            _ => Err(format!("`{stages}` is not `all-stages`")),
        },
    ),
    pass(
        "--eliminate-dead-output-components",
        "Drop the unused ends of output structs, and of a fragment shader's output arrays.",
        |s| components::trim_components(s, StorageClass::Output, Stages::Graphics),
    )
    .with(CHANGES_MEANING),
    fallible(
        "--analyze-live-input",
        NONE,
        "Print the locations and built-ins that the shader needs from the stage before it.",
        |s, _| live::LiveInputs::of(s.ctx).map(drop),
    )
    .with(Properties { reports_live_inputs: true, ..Properties::PLAIN }),
    fallible(
        "--eliminate-dead-output-stores",
        Required("LIVE,..."),
        "Remove the stores to outputs other than those that --analyze-live-input gave for the next stage.",
        live::remove_dead_stores,
    )
    .with(CHANGES_MEANING),
    fallible(
        "--interface-variable-scalar-replacement",
        NONE,
        "Give each element of an input or output array or matrix its own variable.",
        scalarize::scalarize_interface,
    ),
    pass(
        "--invocation-interlock-placement",
        "Make a fragment shader begin and end its critical section once on every path.",
        interlock::place_interlocks,
    ),
];

pub(super) const CONVERSIONS: &[Flag] = &[
    fallible(
        "--upgrade-memory-model",
        NONE,
        "Move from the GLSL450 memory model to Vulkan's.",
        memory_model::upgrade_memory_model,
    ),
    fallible(
        "--amd-ext-to-khr",
        NONE,
        "Replace AMD's ballot, GCN and trinary min/max instructions by portable ones.",
        amd::replace_amd_extensions,
    ),
    pass(
        "--convert-relaxed-to-half",
        "Compute RelaxedPrecision arithmetic in 16 bits, and remove the decoration.",
        half::relaxed_to_half,
    )
    .with(CHANGES_MEANING),
    pass("--relax-float-ops", "Mark every 32-bit float operation as RelaxedPrecision.", half::relax_floats)
        .with(CHANGES_MEANING),
    fallible(
        "--convert-to-untyped",
        NONE,
        "Make the pointers into explicitly laid out memory untyped.",
        untyped::convert_to_untyped,
    ),
    pass(
        "--spread-volatile-semantics",
        "Make the built-ins volatile that can change during an invocation.",
        stages::spread_volatile,
    ),
    fallible(
        "--modify-maximal-reconvergence",
        Required("add|remove"),
        "Add or remove maximal reconvergence for every entry point.",
        stages::modify_reconvergence,
    )
    .with(CHANGES_MEANING),
    pass(
        "--replace-invalid-opcode",
        "Replace derivatives and implicit-level sampling by zero, and remove barriers, in stages that lack them.",
        stages::replace_invalid_opcodes,
    )
    .with(CHANGES_MEANING),
    pass("--interpolate-fixup", "Make InterpolateAt instructions take an input instead of its value.", |s| {
        _ = interpolants::fix_interpolants(s)
    }),
    pass(
        "--fix-opextinst-opcodes",
        "Use OpExtInstWithForwardRefsKHR just where there is a forward reference.",
        fixups::fix_ext_inst_opcodes,
    ),
    pass(
        "--fix-func-call-param",
        "Pass a part of a local variable to a function through a variable of its own.",
        fixups::fix_call_arguments,
    ),
    pass(
        "--workaround-1209",
        "Leave a loop instead of reaching OpUnreachable in it, which some drivers get wrong.",
        fixups::leave_loops_when_unreachable,
    ),
];

pub(super) const DECLARATIONS: &[Flag] = &[
    fallible(
        "--trim-capabilities",
        NONE,
        "Remove optional capabilities that nothing needs, and their extensions.",
        capabilities::trim_capabilities,
    ),
    pass(
        "--remove-duplicates",
        "Merge equal capabilities, extensions, imports, types and decorations.",
        declarations::remove_duplicates,
    ),
    pass("--flatten-decorations", "Replace decoration groups by plain decorations.", declarations::flatten_decorations),
    pass(
        "--eliminate-dead-variables",
        "Remove the global variables that nothing mentions.",
        declarations::remove_dead_variables,
    ),
    pass("--remove-dont-inline", "Remove DontInline from every function.", declarations::remove_dont_inline),
    pass(
        "--canonicalize-ids",
        "Derive ids from names and contents, so that similar modules compress well together.",
        canonical::canonicalize_ids,
    ),
];
