"""Made-up results of `status`, for the tests of its formats."""

from fleettree.live.statuses import ObjectStatus, Sync
from fleettree.objects.differences import Field
from fleettree.objects.kinds import Ref
from fleettree.reports.status.addons import Addon, AddonId

# What a name, a label or a server's message may hold, and some format would take for its own.
MARKUP = '</script><!--<img src=x onerror="window.ran=1"> $data ``` | @team \\" \\\n\x1b[2J\u202e'


def addon(cluster, name, environment="prod", **fields):
    key = AddonId(cluster, "core", name, "release", "system", "cluster")
    objects = [ObjectStatus(ref=Ref("apps", "Deployment", "system", name), sync=Sync.SAME)]
    return Addon(
        environment=environment, id=key, **{"wanted": "1.0", "live": "1.0", "objects": objects} | fields
    )


def crashing(cluster, name, **fields):
    ref = Ref("apps", "Deployment", "system", name)
    trouble = f"{ref} is not ready: CrashLoopBackOff"
    changed = (Field("spec.replicas", "1", "2"),)
    objects = [ObjectStatus(ref=ref, sync=Sync.DIFFERS, fields=changed, trouble=trouble)]
    return addon(cluster, name, healthy=False, synced=False, reasons=[trouble], objects=objects, **fields)


def unreachable(cluster, name, **fields):
    reasons = [f"{cluster} is unreachable"]
    return addon(cluster, name, healthy=None, synced=None, live=None, reasons=reasons, objects=[], **fields)


def all_markup():
    field = Field(MARKUP, '"<b>"', '"<i>"')
    found = ObjectStatus(ref=Ref("", MARKUP, "", MARKUP), sync=Sync.DIFFERS, fields=(field,), trouble=MARKUP)
    fields = {"labels": {MARKUP: MARKUP}, "live": MARKUP, "reasons": [MARKUP], "values": (field,)}
    return addon(MARKUP, MARKUP, MARKUP, healthy=False, objects=[found], **fields)
