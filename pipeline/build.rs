//! Fingerprints the code behind the stages, so that another build's output is never reused.
//!
//! One fingerprint covers every crate, `Cargo.lock` and the compiler version. No stage lists the
//! code that it calls, so no list can be incomplete.

use std::{
    env, fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

fn main() -> io::Result<()> {
    let root = Path::new("..");
    for source in list_sources(root)? {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC for build scripts");
    let rustc_version = Command::new(rustc).arg("--version").output()?.stdout;
    let fingerprint = compute_fingerprint(root, &rustc_version)?;
    println!("cargo::rustc-env=GURU_CODE={fingerprint}");
    Ok(())
}

/// Hashes the sources of the workspace at `root`. The location of `root` has no effect.
pub fn compute_fingerprint(root: &Path, rustc_version: &[u8]) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(rustc_version);
    for source in list_sources(root)? {
        hash_tree(root, &source, &mut hasher)?;
    }
    Ok(hasher.finalize().to_hex()[..16].to_owned())
}

/// Lists the root package's sources and every subdirectory that is a crate, relative to `root`.
fn list_sources(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut sources = list_directory(root)?;
    sources.retain(|name| root.join(name).join("Cargo.toml").is_file());
    sources.extend(["Cargo.toml", "Cargo.lock", "src"].map(PathBuf::from));
    Ok(sources)
}

fn hash_tree(root: &Path, relative_path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let path = root.join(relative_path);
    if path.is_dir() {
        for name in list_directory(&path)? {
            hash_tree(root, &relative_path.join(name), hasher)?;
        }
    } else {
        hasher.update(relative_path.as_os_str().as_bytes());
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
    }
    Ok(())
}

/// Lists entry names in sorted order, except hidden ones such as editors' swap files.
fn list_directory(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name();
        if !name.as_bytes().starts_with(b".") {
            names.push(PathBuf::from(name));
        }
    }
    names.sort();
    Ok(names)
}
