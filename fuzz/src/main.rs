//! Hands libFuzzer's inputs to the target that `FUZZ_TARGET` names.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
static TARGET: std::sync::LazyLock<visto_fuzz::Target> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    visto_fuzz::TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET names a target").1
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(input);
});

#[cfg(not(fuzzing))]
fn main() -> std::process::ExitCode {
    eprintln!("Run `cargo xtask fuzz`, which builds this with libFuzzer.");
    std::process::ExitCode::FAILURE
}
