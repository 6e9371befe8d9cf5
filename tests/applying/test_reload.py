"""`reload: true` for a chart's workloads. A new generation of a Deployment is what restarts its Pods."""

from support.documents import config_map, deployment, release


def mounting(name, config):
    workload = deployment(name)
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "config", "configMap": {"name": config}}]
    return workload


def test_a_charts_workload_restarts_only_when_a_config_that_it_uses_changes(bench, edge1):
    inside, beside = f"{bench.name}-inside", f"{bench.name}-beside"
    workloads = mounting(inside, inside), mounting(beside, beside), deployment(bench.name)

    def generations_with(in_chart, in_manifests):
        chart = bench.chart("app", *workloads, config_map(inside, level=in_chart))
        bench.addons(
            config_map(beside, level=in_manifests), releases=[release(bench.name, chart)], reload=True
        )
        bench.up()
        return [edge1.get(each)["metadata"]["generation"] for each in workloads]

    assert generations_with("1", "1") == [1, 1, 1]
    before = edge1.uids(*workloads)

    assert generations_with("2", "1") == [2, 1, 1]
    assert generations_with("2", "2") == [2, 2, 1]
    assert edge1.uids(*workloads) == before


def test_a_refresh_finds_no_drift_in_the_checksum(bench, edge1):
    bench.release(mounting(bench.name, bench.name), config_map(bench.name), profile={"reload": True})
    bench.up()

    with edge1.writes() as writes:
        bench.up(refresh=True)

    assert writes == []
