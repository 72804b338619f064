"""The last check before a pin is written: it must not name a denied release."""

from tfward.addresses import refs
from tfward.commands.pin.jobs import CannotPin, Job, Pin
from tfward.remote.modules import ModuleLookup
from tfward.rules.denied import version_of


def refuse_denied(job: Job, pin: Pin, lookup: ModuleLookup) -> None:
    if not job.bans:
        return
    names, commit = [pin.version or pin.ref], ""
    if job.source.kind == "git":
        tags = lookup.remote(job.source).tags
        commit = tags.get(refs.tag_name(pin.ref), pin.ref).lower()
        if refs.is_full_commit(pin.ref):
            names += [tag for tag in tags if tags[tag] == commit and refs.is_own_tag(tag, job.source)]
    for ban in job.bans:
        if any(ban.covers(version_of(name), commit) for name in names):
            raise CannotPin(f"{pin} is denied: {ban.reason}")
