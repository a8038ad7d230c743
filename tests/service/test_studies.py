"""Creating, reopening, listing and deleting studies, on both databases."""

import pytest

from tests.support.processes import Api, checked, refused

X = {"x": {"type": "float", "low": 0, "high": 1}}


def create(api, **spec):
    return api.http.post("/v1/studies", json={"name": api.name, "space": X} | spec)


def test_creating_again_returns_the_study_with_its_drawn_seed(api):
    first = api.create(max_trials=5)
    assert isinstance(first["seed"], int)
    assert checked(create(api))["seed"] == first["seed"]
    assert checked(create(api, seed=first["seed"]))["max_trials"] == 5


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"direction": "maximize"}, "direction"),
        ({"max_trials": 3}, "max_trials"),
        ({"seed": 2}, "seed"),
        ({"space": {"x": {"type": "float", "low": 0, "high": 2}}}, "space.x.high"),
    ],
)
def test_reopening_with_another_spec_is_a_conflict_that_names_the_field(api, change, field):
    before = api.create(max_trials=5, seed=1)
    assert field in refused(create(api, **change), 409)
    assert api.get() == before


def test_a_larger_budget_extends_a_finished_study_and_the_first_script_still_runs(api):
    api.create(max_trials=1)
    api.tell(api.ask(), value=1)
    assert api.post("/ask") == {"trials": [], "done": True, "running": 0}
    assert api.create(max_trials=2)["state"] == "running"
    assert api.create(max_trials=1)["max_trials"] == 2
    assert api.ask()["number"] == 1


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"space": {"x": {"type": "float", "low": 2, "high": 1}}}, "low (2.0) is above high"),
        ({"space": {"x": {"type": "int", "low": 0, "high": 9, "log": True}}}, "low > 0"),
        ({"space": {"x": {"type": "int", "low": 0, "high": 2**60}}}, "high"),
        ({"space": {"x": {"type": "choice", "values": [1, 1]}}}, "twice"),
        ({"space": {"x": {"type": "choice", "values": [1], "when": {"y": [1]}}}}, "'y', which is not"),
        ({"space": {"x": {"type": "choice", "values": [1], "when": {"x": [1]}}}}, "circle"),
        ({"space": {"x": {"type": "float", "low": 0, "high": 1, "default": 3}}}, "default"),
        ({"space": {f"x{i}": X["x"] for i in range(1001)}}, "at most 1000"),
        ({"space": None}, "a space or a task"),
        ({"max_trails": 5}, "max_trails: unknown field"),
        ({"strategy": "magic"}, "'magic'"),
        ({"task": {"dataset": "/etc/hostname", "target": "y"}}, "task.dataset"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause_and_creates_nothing(api, spec, cause):
    assert cause in refused(create(api, **spec), 422)
    refused(api.http.get(api.path), 404)


def test_bodies_that_are_not_json_or_too_large_get_an_error_object(api):
    as_json = {"Content-Type": "application/json"}
    assert "not JSON" in refused(api.http.post("/v1/studies", content=b"{", headers=as_json), 422)
    assert "Content-Type" in refused(api.http.post("/v1/studies", data={"name": "a"}), 422)
    assert "16 MiB" in refused(api.http.post("/v1/studies", content=b" " * (2**24 + 1), headers=as_json), 413)
    chunks = (b" " * 2**20 for _ in range(17))
    assert "16 MiB" in refused(api.http.post("/v1/studies", content=chunks, headers=as_json), 413)
    refused(api.http.get("/v1/nothing"), 404)


def test_trials_and_studies_come_in_pages(api):
    api.create()
    api.post("/ask", count=25)
    numbers, after = [], -1
    while after is not None:
        page = api.get("/trials", limit=10, after=after)
        numbers, after = numbers + [trial["number"] for trial in page["trials"]], page["next"]
    assert numbers == list(range(25))
    refused(api.http.get(f"{api.path}/trials", params={"limit": 1001}), 422)

    for suffix in "ab":
        Api(api.http, api.name + suffix).create()
    page = checked(api.http.get("/v1/studies", params={"after": api.name, "limit": 1}))
    assert [study["name"] for study in page["studies"]] == [page["next"]] == [api.name + "a"]


def test_a_deleted_study_leaves_nothing_to_its_successor(api):
    api.create(max_trials=2)
    old = api.ask()
    api.tell(old, value=1)
    assert api.http.delete(api.path).status_code == 204
    api.create(space={"y": {"type": "int", "low": 0, "high": 9}})
    assert api.ask()["params"].keys() == {"y"}
    refused(api.send(old, "tell", value=1), 409)
    refused(api.http.get(f"{api.path}/best"), 404)
