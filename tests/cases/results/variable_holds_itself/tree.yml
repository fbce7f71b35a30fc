tree: &tree {name: root, parent: *tree}
