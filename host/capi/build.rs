//! Gives the library the name that it is installed under.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwarpiter.so.0");
}
