fn main() -> std::process::ExitCode {
    omnius::cli::main()
}
