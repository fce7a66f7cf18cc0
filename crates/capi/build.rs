//! Chooses the symbols of this package and of `prefixed`, and names the shared library, so that a program
//! finds it on the loader's path wherever it was linked.

use std::env::var;

fn main() {
    let has_plain_names = var("CARGO_PKG_NAME").is_ok_and(|package| package == "spirel-capi");
    println!("cargo::rustc-check-cfg=cfg(plain_names)");
    if has_plain_names {
        println!("cargo::rustc-cfg=plain_names");
    }
    let name = if has_plain_names { "libspirel" } else { "libspirel_prefixed" };
    match var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "android" | "freebsd") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{name}.so"),
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/{name}.dylib"),
        _ => {}
    }
    println!("cargo::rerun-if-env-changed=CARGO_PKG_NAME");
}
