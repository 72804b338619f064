"""Sizes at which an earlier release read files again and again, or crashed."""

from collections import Counter

from support.repositories import LOCK, locked, module, requires
from tfward.repository.trees import FileTree
from tfward.system import processes


def test_many_shared_children_are_not_read_again_for_each_root(folder, monkeypatch):
    children = {f"lib/{number}/main.tf": requires() for number in range(300)}
    calls = "".join(module(f"../lib/{number}", name=f"m{number}") for number in range(300))
    for root in "abcde":
        folder.write({f"{root}/main.tf": calls, f"{root}/{LOCK}": locked("h1:a", "h1:b")})
    reads, read = Counter(), FileTree.read
    monkeypatch.setattr(FileTree, "read", lambda tree, path: reads.update([path]) or read(tree, path))
    monkeypatch.setattr(processes, "in_shares", lambda work, items: [work(items)])
    assert folder.write(children).check().code == 0
    assert {count for path, count in reads.items() if "/lib/" in path} == {1}


def test_a_long_number_as_the_source_of_a_provider(folder):
    text = '{"terraform": {"required_providers": {"a": {"source": ' + "9" * 5000 + "}}}}"
    folder.write({"old/main.tf": "", "new/main.tf.json": text})
    assert folder.check().rules == ["unreadable"]
    assert folder.tfward("diff", "old", "new").code == 2
