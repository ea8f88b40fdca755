fn main() -> std::process::ExitCode {
    visto::cli::main()
}
