fn main() {
    // `sqlx::migrate!` notices changed files by itself, but not new ones.
    println!("cargo:rerun-if-changed=../migrations");
}
