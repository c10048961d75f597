fn main() -> std::process::ExitCode {
    lanelog::cli::main()
}
