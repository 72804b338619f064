import json

import pytest

from support.repositories import Repository


@pytest.fixture
def checkout(folder):
    """Makes a checkout in `folder`."""
    return lambda name, files: Repository(folder.path / name).stage(files)


@pytest.fixture
def listed():
    """Some fields of each row of a run that succeeds, with a space between the fields."""

    def fields_of(place, fields, *arguments):
        result = place.tfward("list", "--format=json", *arguments)
        assert result.code == 0, result.text
        content = json.loads(result.out)
        (name,) = content.keys() - {"format", "problems", "notes"}
        return [" ".join(str(row[field]) for field in fields.split()) for row in content[name]]

    return fields_of
