fn main() -> std::process::ExitCode {
    thinkgate_cli::run(std::env::args_os()).into()
}
