//! Every link in the manual leads somewhere, and every page can be reached from the README.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::ROOT;

/// The page without its code blocks.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn local_links(page: &Path) -> Vec<String> {
    let text = prose(page);
    let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://")).map(String::from).collect()
}

fn follow(page: &Path, link: &str) -> Option<PathBuf> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.into() } else { page.with_file_name(file).canonicalize().ok()? };
    (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor)).then_some(target)
}

#[test]
fn no_link_is_broken_and_no_page_is_lost() {
    let root = Path::new(ROOT).canonicalize().unwrap();
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    let (mut reached, mut waiting, mut faults) = (BTreeSet::new(), vec![root.join("README.md")], Vec::new());
    while let Some(page) = waiting.pop() {
        if !reached.insert(page.clone()) {
            continue;
        }
        for link in local_links(&page) {
            match follow(&page, &link) {
                Some(target) => waiting.extend(Some(target).filter(is_page)),
                None => faults.push(format!("{}: {link} leads nowhere", page.display())),
            }
        }
    }
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(is_page);
    let packs = thinkgate::bundled::names().map(|name| root.join(format!("packs/{name}/README.md")));
    let lost = docs.chain(packs).filter(|page| !reached.contains(page));
    faults.extend(lost.map(|page| format!("nothing links to {}", page.display())));
    assert!(faults.is_empty(), "{faults:#?}");
}
