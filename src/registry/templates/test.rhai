// It must call `run`, and return true.
fn test() {
    run("world") == "Hello, world!"
}
