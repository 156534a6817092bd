fn main() {
    // The macro that embeds the console doesn't notice a new file.
    println!("cargo::rerun-if-changed=console");
}
