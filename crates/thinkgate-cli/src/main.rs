// A check is thousands of small allocations, freed on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    thinkgate_cli::run(std::env::args_os()).into()
}
