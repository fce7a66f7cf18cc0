//! What a module is validated against.

use spirel_grammar::TargetEnv;

/// The target environment, and the rules to relax in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The environment that the module is for.
    pub target_env: TargetEnv,
    /// The universal limits.
    pub limits: Limits,
    /// Allows variables and return values of pointer type in logical addressing.
    pub relax_logical_pointer: bool,
    /// Checks blocks by `VK_KHR_relaxed_block_layout`, as Vulkan 1.1 and later always do.
    pub relax_block_layout: bool,
    /// Checks uniform blocks by the rules of storage blocks.
    pub uniform_buffer_standard_layout: bool,
    /// Checks blocks by `VK_EXT_scalar_block_layout`.
    pub scalar_block_layout: bool,
    /// Checks `Workgroup` blocks by the scalar layout.
    pub workgroup_scalar_block_layout: bool,
    /// Does not check the offsets and strides of blocks.
    pub skip_block_layout: bool,
    /// Allows storing a struct through a pointer to another struct of the same layout.
    pub relax_struct_store: bool,
    /// Allows `LocalSizeId` before Vulkan 1.3.
    pub allow_local_size_id: bool,
    /// Allows the `Offset` image operand outside gathers in Vulkan.
    pub allow_offset_texture_operand: bool,
    /// Allows bit-field instructions on widths other than 32 in Vulkan.
    pub allow_vulkan_32_bit_bitwise: bool,
    /// Allows what HLSL legalization removes. Implies `relax_logical_pointer`.
    pub before_hlsl_legalization: bool,
    /// Buffer and acceleration structure descriptors in a descriptor heap.
    pub buffer_descriptor_layout: Option<DescriptorLayout>,
    /// Image and sampled image descriptors in a descriptor heap.
    pub image_descriptor_layout: Option<DescriptorLayout>,
    /// Sampler descriptors in a descriptor heap.
    pub sampler_descriptor_layout: Option<DescriptorLayout>,
    /// Tensor descriptors in a descriptor heap.
    pub tensor_descriptor_layout: Option<DescriptorLayout>,
    /// Shows ids in messages as numbers instead of friendly names.
    pub raw_ids: bool,
}

/// The room that a descriptor takes in a heap. Parses from `size:alignment`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorLayout {
    /// Bytes.
    pub size: u32,
    /// Bytes.
    pub alignment: u32,
}

impl std::str::FromStr for DescriptorLayout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once(':').and_then(|(size, alignment)| size.parse().ok().zip(alignment.parse().ok()));
        let (size, alignment) = numbers.ok_or("expected SIZE:ALIGNMENT in bytes, such as 32:16")?;
        Ok(DescriptorLayout { size, alignment })
    }
}

/// Upper limits. The defaults are the specification's universal limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Members of a struct.
    pub struct_members: u32,
    /// Structs within structs.
    pub struct_depth: u32,
    /// Variables in a function.
    pub local_variables: u32,
    /// Variables outside functions.
    pub global_variables: u32,
    /// Cases of a switch.
    pub switch_branches: u32,
    /// Parameters of a function.
    pub function_args: u32,
    /// Constructs within constructs.
    pub control_flow_nesting_depth: u32,
    /// Indexes of an access chain.
    pub access_chain_indexes: u32,
    /// The header's id bound.
    pub id_bound: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            struct_members: 16_383,
            struct_depth: 255,
            local_variables: 524_287,
            global_variables: 65_535,
            switch_branches: 16_383,
            function_args: 255,
            control_flow_nesting_depth: 1023,
            access_chain_indexes: 255,
            id_bound: 0x3F_FFFF,
        }
    }
}
