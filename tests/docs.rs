//! The docs name only paths that exist.

use std::fs;
use std::path::Path;

#[test]
fn named_paths_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let (mut checked, mut missing) = (0, Vec::new());
    for page in pages.chain([root.join("README.md")]) {
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let text = fs::read_to_string(&page).unwrap();
        for word in text.split(|c: char| !(c.is_alphanumeric() || "/._-*".contains(c))) {
            let path = word.trim_end_matches('.');
            let folders = ["crates/", "docs/", "examples/", "tests/", "xtask/", "python/"];
            if folders.iter().any(|folder| path.starts_with(folder)) && !path.contains('*') {
                checked += 1;
                if !root.join(path).exists() {
                    missing.push(format!("{}: {path}", page.display()));
                }
            }
        }
    }
    assert!(checked > 0);
    assert_eq!(missing, Vec::<String>::new());
}
