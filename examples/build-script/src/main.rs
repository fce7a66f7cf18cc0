//! Embeds the shader that `build.rs` has optimized.

const LIGHTING: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lighting.spv"));

fn main() {
    assert!(LIGHTING.starts_with(&0x0723_0203_u32.to_le_bytes()));
    println!("lighting.spv: {} bytes", LIGHTING.len());
}
