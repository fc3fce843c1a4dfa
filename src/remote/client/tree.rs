//! An action's input folder as a Merkle tree.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use super::{Blob, api};

#[derive(Default)]
pub(in crate::remote) struct Tree(BTreeMap<String, Node>);

enum Node {
    File { blob: Blob, is_executable: bool },
    Link(String),
    Folder(Tree),
}

/// Each method takes a path from the top of the tree, and gives `None` for one that the protocol
/// cannot express (not UTF-8, or with `..`) or that passes through a file.
impl Tree {
    pub fn add_folder(&mut self, path: &Path) -> Option<&mut Tree> {
        path.components().try_fold(self, |tree, component| match component {
            Component::RootDir | Component::CurDir => Some(tree),
            Component::Normal(name) => {
                let node = tree.0.entry(name.to_str()?.to_owned());
                match node.or_insert_with(|| Node::Folder(Tree::default())) {
                    Node::Folder(tree) => Some(tree),
                    _ => None,
                }
            }
            _ => None,
        })
    }

    pub fn add_file(&mut self, path: &Path, blob: Blob, is_executable: bool) -> Option<()> {
        self.add(path, Node::File { blob, is_executable })
    }

    pub fn add_link(&mut self, path: &Path, target: &Path) -> Option<()> {
        self.add(path, Node::Link(target.to_str()?.to_owned()))
    }

    pub fn has(&mut self, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str());
        let folder = path.parent().and_then(|folder| self.add_folder(folder));
        folder.zip(name).is_some_and(|(folder, name)| folder.0.contains_key(name))
    }

    fn add(&mut self, path: &Path, node: Node) -> Option<()> {
        self.add_folder(path.parent()?)?.0.insert(path.file_name()?.to_str()?.to_owned(), node);
        Some(())
    }

    /// Adds every file and folder to `blobs`, and returns the digest of the top.
    pub(super) fn flatten(self, blobs: &mut Vec<Blob>) -> api::Digest {
        let mut folder = api::Directory::default();
        for (name, node) in self.0 {
            match node {
                Node::File { blob, is_executable } => {
                    let digest = Some(blob.digest.clone());
                    let file = api::FileNode { name, digest, is_executable, node_properties: None };
                    folder.files.push(file);
                    blobs.push(blob);
                }
                Node::Link(target) => {
                    folder.symlinks.push(api::SymlinkNode { name, target, node_properties: None });
                }
                Node::Folder(tree) => {
                    let digest = Some(tree.flatten(blobs));
                    folder.directories.push(api::DirectoryNode { name, digest });
                }
            }
        }
        let blob = Blob::of(&folder);
        blobs.push(blob.clone());
        blob.digest
    }
}
