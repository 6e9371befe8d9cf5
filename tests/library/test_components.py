"""The public API, under Pulumi's mocks."""

import runpy

import pulumi
import pulumi_kubernetes as kubernetes
import pytest
from library.mocked import Engine, is_secret

from fleettree import Cluster, Fleet, Profile, Provider
from fleettree.documents import specs
from fleettree.stack.stored import revealed
from fleettree.tree import arguments
from support.documents import cluster, config_map, connection, profile, provider
from support.projects import REPOSITORY

pytestmark = pytest.mark.usefixtures("folder")

KUBECONFIG = {
    "contexts": [{"name": "only", "context": {"cluster": "c", "user": "u"}}],
    "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
    "users": [{"name": "u", "user": {"token": "open-sesame"}}],
}


def addons(name="addons", **spec):
    return Profile(name, all_clusters=True, manifests=[{"objects": [config_map(name)], **spec}])


def edge(name="edge-1", **spec):
    return Cluster(name, connection=connection(name), **spec)


def refusal(program):
    engine = Engine()
    with pytest.raises(pulumi.RunError) as raised:
        engine.run(program)
    assert not engine.of_type("fleettree:")
    return str(raised.value)


def test_code_and_documents_register_the_same_resources(mocked_up):
    def program():
        vsphere = Provider("vsphere", manifests=[{"objects": [config_map("v")]}], include_crds=True)
        members = {"clusters": [edge(providers=["vsphere"])], "profiles": [addons()], "providers": [vsphere]}
        Fleet("dev", management=connection("management"), **members)

    from_code = Engine().run(program).exported()["deployment"]["resources"]
    from_documents = mocked_up(
        cluster("edge-1", providers=["vsphere"]),
        profile("addons", config_map("addons")),
        provider("vsphere", config_map("v"), includeCRDs=True),
    ).exported()["deployment"]["resources"]

    def comparable(resources):
        return {each["urn"]: each | {"dependencies": set(each["dependencies"])} for each in resources}

    assert len(from_code) > 8
    assert comparable(from_code) == comparable(from_documents)


@pytest.mark.parametrize("kind", specs.KINDS)
def test_every_field_of_a_document_is_an_argument(kind):
    about_files = {"include", "sources", "shards", "plugins", "roots"}
    fields = set(getattr(specs, f"{kind}Spec").model_fields) - about_files
    assert set(getattr(arguments, f"{kind}Args").__annotations__) == fields


def test_an_invoke_between_declarations_does_not_start_planning():
    def program():
        first = edge()
        pulumi.runtime.invoke("cloud:index:lookUp", {})
        Fleet("dev", clusters=[first, edge("edge-2")], profiles=[addons()])

    assert len(Engine().run(program).of_type("fleettree:index:Manifest")) == 2


def test_all_bad_arguments_are_reported_together_with_their_lines():
    def program():
        late = Profile("late", vars={"region": pulumi.Output.from_input("eu")})
        both = edge("edge-2", kubeconfig="text")
        Fleet("dev", clusters=[edge(protekt=True), both], profiles=[late, Profile("wrong", tier="high")])

    lines = refusal(program).splitlines()
    expected = "did you mean protect?", "not both", "spec.vars.region is an Output", "spec.tier"
    assert all(
        "test_components.py:" in line and part in line for line, part in zip(lines, expected, strict=True)
    )


def test_a_member_that_the_fleet_is_not_given_is_refused():
    def program():
        edge("forgotten")
        Fleet("dev", clusters=[edge()], profiles=[addons()])

    assert "Cluster forgotten is not given to the Fleet" in refusal(program)


def test_an_empty_kubeconfig_is_refused():
    assert "is empty" in refusal(lambda: Fleet("dev", clusters=[Cluster("edge-1", kubeconfig="")]))


def test_child_options_before_the_fleet_are_refused():
    assert "give it to the Fleet first" in refusal(lambda: edge().child_options())


@pytest.mark.parametrize(
    ("late", "message"), [(edge, "comes after the Fleet"), (lambda: Fleet("two"), "a stack has one Fleet")]
)
def test_nothing_is_declared_after_the_fleet(late, message):
    with pytest.raises(pulumi.RunError, match=message):
        Engine().run(lambda: (Fleet("dev"), late()))


def test_kubeconfigs_are_secret_and_reach_each_resource_that_has_their_address():
    def program():
        cloud = pulumi.CustomResource("cloud:index:Cluster", "cloud", {"kubeconfig": KUBECONFIG})
        clusters = [Cluster("edge-1", kubeconfig=cloud.kubeconfig)]
        profiles = [addons(), addons("hub", target="management")]
        Fleet("dev", clusters=clusters, profiles=profiles, management_kubeconfig=KUBECONFIG)
        assert isinstance(clusters[0].kubernetes_provider, kubernetes.Provider)

    engine = Engine().run(program)
    for ending, connections in {"/addons": {"cluster"}, "/hub": {"management"}}.items():
        carried = engine.inputs(f"/default{ending}")["kubeconfigs"]
        assert carried.keys() == connections and all(map(is_secret, carried.values()))
    assert engine.urn("::cloud") in engine["/default/addons"].dependencies
    assert is_secret(engine.inputs("kubernetes::edge-1")["kubeconfig"])


@pytest.mark.parametrize("setting", ["protect", "paused", None])
def test_own_resources_follow_the_add_ons_and_share_their_protection(mocked_up, setting):
    def program():
        runpy.run_path(str(REPOSITORY / "examples/own_resources/__main__.py"))

    add_ons = profile("a", config_map("a")), profile("b", config_map("b"))
    first = mocked_up(cluster("edge-1"), *add_ons)
    engine = mocked_up(
        cluster("edge-1", **{setting: True} if setting else {}), *add_ons, after=first, program=program
    )
    own = engine["::edge-1-contact"]
    assert own.parent == engine.urn("Cluster::edge-1")
    assert own.provider.startswith(engine.urn("kubernetes::edge-1"))
    assert own.protect == bool(setting)
    assert {engine.urn("/default/a"), engine.urn("/default/b")} <= engine.prerequisites("::edge-1-contact")


def test_other_resources_under_a_cluster_do_not_need_the_stock_plugin():
    def program():
        fleet = Fleet("dev", clusters=[edge()])
        pulumi.CustomResource("cloud:index:Record", "dns", {}, fleet.clusters["edge-1"].child_options())

    assert not Engine().run(program).of_type("pulumi:providers:kubernetes")


def test_depending_on_a_profile_is_depending_on_it_on_every_cluster():
    def program():
        profiles = [addons()]
        Fleet("dev", clusters=[edge(), edge("edge-2")], profiles=profiles)
        pulumi.CustomResource("cloud:index:Record", "dns", {}, pulumi.ResourceOptions(depends_on=profiles))

    engine = Engine().run(program)
    assert engine.of_type("fleettree:index:Manifest").keys() <= set(engine["::dns"].dependencies)


def test_the_providers_identifier_outlives_a_rename(mocked_up):
    def program():
        return [each.kubernetes_provider for each in Fleet.from_directory().clusters.values()]

    first = mocked_up(cluster("old"), program=program)
    renamed = mocked_up(cluster("new", previousNames=["old"]), after=first, program=program)
    inputs = revealed(mocked_up(cluster("new"), after=renamed, program=program).inputs("kubernetes::new"))
    assert inputs["clusterIdentifier"] == "old"
    assert inputs["enableConfigMapMutable"] == inputs["enableSecretMutable"] == "true"
