//! Lists this crate's sources, so that a program can build them for the GPU without a checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, files)?;
        } else if path.extension().is_some_and(|e| e == "rs") {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut files = Vec::new();
    for dir in ["src", "std"] {
        println!("cargo::rerun-if-changed={dir}");
        collect(Path::new(dir), &mut files)?;
    }
    files.sort();
    let (mut list, mut hasher) = (String::from("&[\n"), xxhash_rust::xxh3::Xxh3::new());
    for file in files {
        let name = file.to_string_lossy().replace('\\', "/");
        hasher.update(&[name.as_bytes(), b"\0", &fs::read(&file)?, b"\0"].concat());
        list += &format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),\n"
        );
    }
    println!("cargo::rustc-env=WARPITER_SOURCES_HASH={:032x}", hasher.digest128());
    fs::write(Path::new(&env::var("OUT_DIR")?).join("sources.rs"), list + "]")?;
    Ok(())
}
