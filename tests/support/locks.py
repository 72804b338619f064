"""Locks and platform records for the providers of a test registry."""

import json

from support.repositories import locked

RECORD = ".tfward/platforms.json"
MAC_ZIP, MAC_ANSWER = "darwin_arm64.zip", "download/darwin"
TOKEN, SECRET = "TF_TOKEN_registry_terraform_io", "s3cret-t0ken"


def lock_for(registry, *platforms, **options):
    return locked(*(registry.h1[platform] for platform in platforms), *registry.zh.values(), **options)


def recorded_providers(folder):
    return json.loads(folder.read(RECORD))["providers"]


def null_entries(folder):
    return recorded_providers(folder)["registry.terraform.io/hashicorp/null"]["1.0.0"]


def hang(request):
    request.server.registry.closing.wait()
