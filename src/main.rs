fn main() -> std::process::ExitCode {
    causey::cli::main()
}
