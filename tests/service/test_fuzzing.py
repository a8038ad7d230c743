"""Schemathesis sends valid and invalid requests to every operation. None may end in a 5xx."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.support.processes import Api

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))


def test_no_request_gets_a_server_error(start_server, postgres):
    server = start_server(postgres.new_database())  # PostgreSQL is the stricter about what it stores
    with server.http() as http:
        api = Api(http, "fuzzed")
        schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) > 25
        for operation in operations:
            http.delete(api.path)
            api.create()
            lease = api.ask()["lease"]

            @given(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]), st.integers(0, 3))
            @settings(
                max_examples=EXAMPLES,
                derandomize=True,
                deadline=None,
                database=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            def send(case, aim):
                if aim < 3:  # at a study, trial and lease that exist, to get past the 404
                    real = {"name": api.name, "number": 0}
                    case.path_parameters = {key: real.get(key, v) for key, v in case.path_parameters.items()}
                    if isinstance(case.body, dict) and "lease" in case.body:
                        case.body["lease"] = lease  # noqa: B023  (used within this round of the loop)
                for body in (case.body, isinstance(case.body, dict) and case.body.get("ask")):
                    if isinstance(body, dict):
                        body.pop("wait_seconds", None)
                response = case.call(base_url=server.url, headers=dict(http.headers))
                assert response.status_code < 500, (
                    f"{case.as_curl_command()}\n{server.log.read_text()[-3000:]}"
                )

            send()
