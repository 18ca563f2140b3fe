fn main() {
    // `sqlx::migrate!` and `include_dir!` notice changed files by themselves, but not new ones.
    println!("cargo:rerun-if-changed=../migrations");
    println!("cargo:rerun-if-changed=assets");
}
