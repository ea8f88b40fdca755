// Under load, the system's allocator took a sixth of the server's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    visto_connect::mcp::launch_if_asked().unwrap_or_else(visto::cli::main)
}
