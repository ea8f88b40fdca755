//! Links development builds for Linux at a fixed address.
//!
//! The tests start the program thousands of times, and relocating it doubles a short command's page faults.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("PROFILE").is_ok_and(|name| name == "debug") && var("TARGET").is_ok_and(|name| name.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
