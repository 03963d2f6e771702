//! The command's modules depend on each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The modules of `commands` are private, so the compiler keeps all other code out of them. They
/// could still reach each other, by the folder's name or by climbing up to it.
#[test]
fn no_command_imports_another() {
    let commands = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/commands");
    let files = sources(&commands);
    assert!(files.contains(&commands.join("run.rs")));
    for file in files {
        let code = fs::read_to_string(&file).unwrap();
        let parts = file.strip_prefix(&commands).unwrap().components().count();
        match parts - usize::from(file.ends_with("mod.rs")) {
            0 => assert!(!code.contains("pub(crate)") && !code.contains(") mod ")),
            depth => {
                for path in ["commands::", &"super::".repeat(depth)] {
                    assert!(!code.contains(path), "{} uses {path}", file.display());
                }
            }
        }
    }
}
