//! Embeds the shader that `build.rs` has optimized.

const TINT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tint.spv"));

fn main() {
    assert!(TINT.starts_with(&0x0723_0203_u32.to_le_bytes()));
    println!("tint.spv: {} bytes", TINT.len());
}
