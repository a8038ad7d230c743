"""Tokens, roles, and where credentials go."""

import json
import re
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import dialin
from dialin_server.api.app import ROUTERS
from tests.support.processes import TOKEN, checked, refused

ROLES = ["read", "worker", "write", "admin"]
OPEN = {"/healthz", "/docs", "/login", "/static/{name}"}
WORKERS_MAY = {"ask", "ask_any_task", "tell", "report", "heartbeat", "release", "attach_file"}
READERS_MAY = {"predict", "sign_in_link", "sign_out"}


def needed_role(route, method):
    """The rule, stated apart from the routes' own declarations."""
    if re.match("/v1/(tokens|backup)", route.path):
        return "admin"
    if method == "GET" or route.name in READERS_MAY:
        return "read"
    return "worker" if route.name in WORKERS_MAY else "write"


def test_every_route_refuses_a_missing_revoked_or_too_weak_token(sqlite_server, client, name):
    tokens = {role: client.create_token(f"{name}-{role}", role) for role in ROLES}
    revoked = client.create_token(f"{name}-revoked", "admin")
    client.revoke_token(f"{name}-revoked")
    routes = [route for router in ROUTERS for route in router.routes if route.path not in OPEN]
    assert len(routes) > 30
    with sqlite_server.http(token=None) as http:
        for route in routes:
            (method,) = route.methods
            path = re.sub(r"\{\w+\}", "0", route.path)

            def status(token, method=method, path=path):
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                return http.request(method, path, headers=headers, content=b"{").status_code

            assert [status(token) for token in (None, revoked, "guess")] == [401] * 3, path
            weakest = ROLES.index(needed_role(route, method))
            assert [status(tokens[role]) for role in ROLES[:weakest]] == [403] * weakest, path
            assert status(tokens[ROLES[weakest]]) not in (401, 403, 500), path
        assert [http.get(path).status_code for path in ("/healthz", "/docs")] == [200, 200]

    stored = b"".join(file.read_bytes() for file in sqlite_server.folder.glob("*") if file.is_file())
    assert not any(
        token.encode() in stored for token in (TOKEN, revoked, *tokens.values())
    )  # database and logs


def test_the_token_command_creates_lists_and_revokes(cli, sqlite_server, name):
    token = cli("token", "create", name, "--role", "read").stdout.strip()
    assert re.search(f"{name} +read", cli("token", "list").stdout)
    with sqlite_server.client(token=token) as reader:
        with pytest.raises(dialin.Forbidden, match="role write"):
            reader.create_study(name, {"x": dialin.Float(0, 1)})
        cli("token", "revoke", name)
        with pytest.raises(dialin.Unauthorized):
            reader.studies()


def test_a_made_token_is_private_and_goes_to_its_own_server_alone(start_server, tmp_path, monkeypatch):
    server = start_server(token="")
    monkeypatch.setenv("DIALIN_HOME", str(tmp_path))
    monkeypatch.delenv("DIALIN_TOKEN", raising=False)
    token = (tmp_path / "token").read_text()
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
    refused(server.http(token=None).get("/v1/studies"), 401)
    early = dialin.Client(f"http://localhost:{server.port}", retry_seconds=0.1)
    assert early.studies() == []
    server.kill()
    assert token not in server.log.read_text()

    heard = []

    class Successor(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers.get("Authorization"))
            self.send_error(404)

    with HTTPServer(("127.0.0.1", server.port), Successor) as successor:
        threading.Thread(target=successor.serve_forever, daemon=True).start()
        for client in (early, dialin.Client(server.url)):
            with pytest.raises(dialin.DialinError):
                client.studies()
        successor.shutdown()
    assert heard == [None]


def test_a_wrong_database_password_is_not_shown(cli, postgres):
    url = postgres.url("postgres").replace(postgres.password, "wrong-secret")
    output = cli("serve", "--port", 0, "--database", url, status=1, local=True).stderr
    assert "authentication failed" in output
    assert "wrong-secret" not in output
    assert "Traceback" not in output


def test_metrics_count_requests_and_trials_and_logs_are_json(sqlite_server, client, name):
    client.create_study(name, {"x": dialin.Float(0, 1)}).ask().tell(1)
    with sqlite_server.http() as http:
        metrics = http.get("/metrics").text
        assert checked(http.get("/openapi.json"))["paths"]["/v1/studies"]["post"]["security"] == [
            {"token": []}
        ]
    assert re.search(r'dialin_request_seconds_count\{operation="tell",status="200"\} [1-9]', metrics)
    assert re.search(r'dialin_trials\{state="complete"\} [1-9]', metrics)
    lines = [json.loads(line) for line in sqlite_server.log.read_text().splitlines() if line.startswith("{")]
    assert {"method": "POST", "path": "/v1/studies", "status": 200}.items() <= lines[-1].items()
