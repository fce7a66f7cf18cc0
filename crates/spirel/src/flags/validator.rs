//! The validator's flags, for every subcommand that validates.

use spirel_grammar::TargetEnv;
use spirel_val::{DescriptorLayout, Limits, Options};

/// The options of `spirel val` that relax or limit its rules.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None, next_help_heading = "Validation")]
pub struct ValidatorFlags {
    /// Allow what legalization removes from HLSL compilers' output
    #[arg(long)]
    before_hlsl_legalization: bool,
    /// Allow pointers in variables and return values with logical addressing
    #[arg(long)]
    relax_logical_pointer: bool,
    /// Allow storing a struct through a pointer to another of the same layout
    #[arg(long)]
    relax_struct_store: bool,
    /// Check blocks by VK_KHR_relaxed_block_layout, as Vulkan 1.1 and later do
    #[arg(long)]
    relax_block_layout: bool,
    /// Check uniform blocks by the rules of storage blocks
    #[arg(long)]
    uniform_buffer_standard_layout: bool,
    /// Check blocks by VK_EXT_scalar_block_layout
    #[arg(long)]
    scalar_block_layout: bool,
    /// Check Workgroup blocks by the scalar layout
    #[arg(long)]
    workgroup_scalar_block_layout: bool,
    /// Do not check the offsets and strides of blocks
    #[arg(long)]
    skip_block_layout: bool,
    /// Allow LocalSizeId before Vulkan 1.3
    #[arg(long)]
    allow_localsizeid: bool,
    /// Allow the Offset image operand outside gathers in Vulkan
    #[arg(long)]
    allow_offset_texture_operand: bool,
    /// Allow bit-field instructions on widths other than 32 in Vulkan
    #[arg(long)]
    allow_vulkan_32_bit_bitwise: bool,
    /// Buffer and acceleration structure descriptors in a heap
    #[arg(long, value_name = "SIZE:ALIGN")]
    buffer_descriptor_layout: Option<DescriptorLayout>,
    /// Image and sampled image descriptors in a heap
    #[arg(long, value_name = "SIZE:ALIGN")]
    image_descriptor_layout: Option<DescriptorLayout>,
    /// Sampler descriptors in a heap
    #[arg(long, value_name = "SIZE:ALIGN")]
    sampler_descriptor_layout: Option<DescriptorLayout>,
    /// Tensor descriptors in a heap
    #[arg(long, value_name = "SIZE:ALIGN")]
    tensor_descriptor_layout: Option<DescriptorLayout>,
    /// The most members of a struct
    #[arg(long, value_name = "N")]
    max_struct_members: Option<u32>,
    /// The deepest nesting of structs
    #[arg(long, value_name = "N")]
    max_struct_depth: Option<u32>,
    /// The most variables in a function
    #[arg(long, value_name = "N")]
    max_local_variables: Option<u32>,
    /// The most variables outside functions
    #[arg(long, value_name = "N")]
    max_global_variables: Option<u32>,
    /// The most cases of a switch
    #[arg(long, value_name = "N")]
    max_switch_branches: Option<u32>,
    /// The most parameters of a function
    #[arg(long, value_name = "N")]
    max_function_args: Option<u32>,
    /// The deepest nesting of control flow
    #[arg(long, value_name = "N")]
    max_control_flow_nesting_depth: Option<u32>,
    /// The most indexes of an access chain
    #[arg(long, value_name = "N")]
    max_access_chain_indexes: Option<u32>,
    /// The highest id bound
    #[arg(long, value_name = "N")]
    max_id_bound: Option<u32>,
}

impl ValidatorFlags {
    /// The rules that these flags give.
    pub fn options(&self, target_env: Option<TargetEnv>) -> Options {
        let usual = Limits::default();
        Options {
            target_env: target_env.unwrap_or_default(),
            limits: Limits {
                struct_members: self.max_struct_members.unwrap_or(usual.struct_members),
                struct_depth: self.max_struct_depth.unwrap_or(usual.struct_depth),
                local_variables: self.max_local_variables.unwrap_or(usual.local_variables),
                global_variables: self.max_global_variables.unwrap_or(usual.global_variables),
                switch_branches: self.max_switch_branches.unwrap_or(usual.switch_branches),
                function_args: self.max_function_args.unwrap_or(usual.function_args),
                control_flow_nesting_depth: self
                    .max_control_flow_nesting_depth
                    .unwrap_or(usual.control_flow_nesting_depth),
                access_chain_indexes: self.max_access_chain_indexes.unwrap_or(usual.access_chain_indexes),
                id_bound: self.max_id_bound.unwrap_or(usual.id_bound),
            },
            relax_logical_pointer: self.relax_logical_pointer,
            relax_block_layout: self.relax_block_layout,
            uniform_buffer_standard_layout: self.uniform_buffer_standard_layout,
            scalar_block_layout: self.scalar_block_layout,
            workgroup_scalar_block_layout: self.workgroup_scalar_block_layout,
            skip_block_layout: self.skip_block_layout,
            relax_struct_store: self.relax_struct_store,
            allow_local_size_id: self.allow_localsizeid,
            allow_offset_texture_operand: self.allow_offset_texture_operand,
            allow_vulkan_32_bit_bitwise: self.allow_vulkan_32_bit_bitwise,
            before_hlsl_legalization: self.before_hlsl_legalization,
            buffer_descriptor_layout: self.buffer_descriptor_layout,
            image_descriptor_layout: self.image_descriptor_layout,
            sampler_descriptor_layout: self.sampler_descriptor_layout,
            tensor_descriptor_layout: self.tensor_descriptor_layout,
            raw_ids: false,
        }
    }
}
