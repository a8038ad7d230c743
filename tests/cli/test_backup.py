"""Backup and restore, and file stores that replicas share."""

import json
import stat
import threading
import zipfile

import pytest

import dialin

SPACE = {"x": dialin.Float(0, 1), "c": dialin.Choice([1, 1.0, True, None, "é\0"])}


def objective(trial):
    trial.report(step=1, value=0.1 + trial.params["x"], metrics={"odd": float("nan")})
    trial.attach(b"weights %d" % trial.number, "weights")
    return trial.params["x"] / 3


def test_a_live_sqlite_service_moves_to_postgresql_whole(start_server, postgres, cli, tmp_path, houses):
    with start_server().client() as old:
        study = old.create_study("kept", SPACE, max_trials=12, seed=5)
        study.optimize(objective)
        model = dialin.tune(houses, "price", models="ridge", trials=2, workers=1, client=old, name="model")
        token = old.create_token("reader", "read")
        busy = old.create_study("busy", SPACE, strategy="random")
        writer = threading.Thread(target=busy.optimize, args=(objective,))
        writer.start()
        backup = old.backup(tmp_path / "backup.zip")
        busy.stop()
        writer.join()
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600

        database, files = postgres.new_database(), tmp_path / "moved"
        assert "3 studies" in cli("restore", backup, "--database", database, "--files", files).stdout
        assert (
            "not empty" in cli("restore", backup, "--database", database, "--files", files, status=1).stderr
        )
        server = start_server(database, files=files)
        with server.client() as new, server.client(token=token) as reader:
            for name in ("kept", "model"):
                exports = [
                    client.get_study(name).export(tmp_path / "export").read_bytes()
                    for client in (old, reader)
                ]
                assert exports[0] == exports[1]
            assert new.get_study("model").predict(houses) == model.predict(houses)
            busy = new.get_study("busy")  # its counts and its trials are of one moment
            assert sum(count for _, count in busy.info.counts) == len(busy.trials())
            again = [client.create_study("kept", SPACE, max_trials=13).ask().params for client in (old, new)]
            assert again[0] == again[1]
        cli("backup", "back.zip", "--database", database, "--files", files)
        assert "3 studies" in cli("restore", "back.zip", local=True).stdout


@pytest.mark.parametrize(
    ("manifest", "cause"), [({"schema": "9999"}, "newer release"), ({"schema": "0001"}, "not a whole")]
)
def test_a_newer_or_damaged_backup_is_refused(cli, tmp_path, manifest, cause):
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    assert cause in cli("restore", "backup.zip", status=1 if "newer" in cause else 2, local=True).stderr


def test_replicas_share_files_through_an_s3_bucket(start_server, tmp_path, houses, monkeypatch):
    moto, s3fs = pytest.importorskip("moto.server"), pytest.importorskip("s3fs")
    s3 = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    s3.start()
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{s3.get_host_and_port()[1]}",
        "EC2_METADATA_DISABLED": "true",
    }
    for key, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{key}", value)
    try:
        bucket = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        bucket.mkdir("models")
        first, second = (start_server(files="s3://models/dialin").client() for _ in range(2))
        dialin.tune(houses, "price", models="ridge", trials=1, workers=1, client=first, name="shared")
        assert len(second.get_study("shared").predict(houses)["prediction"]) == 300
        assert len(bucket.find("models")) == 2
        second.get_study("shared").delete()
        assert bucket.find("models") == []
    finally:
        s3.stop()
