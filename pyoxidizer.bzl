# Lays out the image's root file system, and nothing more: PyOxidizer neither embeds nor links this Python.
# `make image` runs it in a folder that holds tree/ (what the executable unpacks) and bin/relay (the entry
# point), and passes ROOT, the place where that entry point looks for the tree.

def make_rootfs():
    files = glob(["bin/relay"], strip_prefix = CWD + "/bin/")
    tree = glob(["tree/**/*"], strip_prefix = CWD + "/tree/")
    for path in tree.paths():
        files.add_file(tree.get_file(path), path = VARS["ROOT"][1:] + "/" + path)
    for name, content in [
        ("passwd", "relay:x:1001:1001:searxng-relay:/nonexistent:/nonexistent\n"),
        ("group", "relay:x:1001:\n"),
    ]:
        files.add_file(FileContent(filename = name, content = content), directory = "etc")
    return files

register_target("rootfs", make_rootfs, default = True)
resolve_targets()
