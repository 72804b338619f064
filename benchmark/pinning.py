"""How `tfward pin` grows with the number of calls in one file."""

import json
from pathlib import Path

from support.repositories import Folder, Repository, module
from timing import once, row


def pin_scaling(work: Path, given: Path | None) -> None:
    remote = Repository(work / "remote")
    remote.commit({"main.tf": ""}, tag="v1.0.0")
    for name, render in {"main.tf": _native, "main.tf.json": _json, "main.yaml": _yaml}.items():
        timings = []
        for count in (400, 4000):
            # Every other call is on a branch that exists, and the rest cannot be fixed.
            sources = [remote.source("main"), "https://example.invalid/a.zip"] * (count // 2)
            runs = []
            for _ in range(3):
                folder = Folder(work / name / str(count)).write({name: render(sources)})
                runs.append(once(["tfward", "pin"], folder.path, (1,)))
                if folder.read(name).count("?ref=v1.0.0") != count // 2:
                    raise SystemExit(f"tfward pin did not fix {name}")
            timings.append(sorted(runs)[1])
        small, large = timings
        growth = f"{large.seconds / small.seconds:.1f} times {small.seconds:.2f} s"
        row(f"pin, ten times the calls in {name}", large, growth)


def _native(sources: list[str]) -> str:
    return "".join(module(source, name=f"m{number}") for number, source in enumerate(sources))


def _json(sources: list[str]) -> str:
    return json.dumps({"module": {f"m{number}": {"source": source} for number, source in enumerate(sources)}})


def _yaml(sources: list[str]) -> str:
    head = "---\napiVersion: app.terraform.io/v1alpha2\nkind: Module\nspec:\n  module: "
    return "".join(f'{head}{{source: "{source}"}}\n' for source in sources)
