//! Names the shared library, so that a program linked through `libSPIRV-Tools.so` still loads this one.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "android" | "freebsd") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libspirel.so"),
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libspirel.dylib"),
        _ => {}
    }
    println!("cargo::rerun-if-changed=build.rs");
}
