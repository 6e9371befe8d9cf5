"""Plans one entry of `manifests` or `releases` for one cluster."""

from planning.fleets import cluster, config, leaves, planned, profile, refusal
from reports.commands import data

from fleettree.formats.json_text import to_yaml
from fleettree.helm import charts
from fleettree.sources import chart_repositories


def note(name, text="x"):
    return to_yaml(config(name, text=text))


def objects(root, entry, **options):
    plan = planned(root, cluster("a"), profile("p", manifests=[entry]), **options)
    return {leaf.id.ref.name: leaf.body for leaf in leaves(plan)}


def texts(root, entry, **options):
    return {name: body["data"]["text"] for name, body in objects(root, entry, **options).items()}


def refused(root, entry, **options):
    return refusal(root, cluster("a"), profile("p", manifests=[entry]), **options)


def release_body(root, entry, **options):
    return leaves(planned(root, cluster("a"), profile("p", releases=[{"name": "app"} | entry]), **options))[
        -1
    ].body


def release_texts(root, entry, **options):
    rendered = charts.render(root, release_body(root, entry, **options))
    return {each["metadata"]["name"]: each["data"]["text"] for each in rendered.objects}


def refused_release(root, entry, **options):
    return refusal(root, cluster("a"), profile("p", releases=[{"name": "app"} | entry]), **options)


def lock(root, *arguments):
    chart_repositories._pulled.clear()  # as in a new process
    return data(root, "lock", *arguments)
