/// The system's allocator returns each fetch's buffer to the kernel, and faulting it in again slows a copy by a quarter.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    causey::cli::main()
}
