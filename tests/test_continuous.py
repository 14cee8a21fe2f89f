"""Periods, the limit on overhead, merging, and pushing to a stand-in for Pyroscope."""
import base64
import contextlib
import gzip
import http.server
import json
import re
import ssl
import subprocess
import threading
import time
import uuid

import pytest
from harness import (PPROF, SYSTEM_PYTHON, TIMEOUT, TRANSECT, about, checked, environment,
                     folded_counts, query, report, run, running, sampling, sampling_error)

BUSY = [SYSTEM_PYTHON, "-c", """import sys, time
def early(): spin(0.5)
def late(): spin(1)
def spin(share):
    while time.process_time() < share * float(sys.argv[1]): [0 for _ in range(999)]
early(); late()"""]
NAP = [SYSTEM_PYTHON, "-c", """import sys, time
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end: time.sleep(0.01); sum(range(50000)); bytes(1 << 20)"""]


def total(*arguments):
    return sum(folded_counts(report(*arguments, "-f")).values())


def test_periods_add_up_to_exactly_the_whole(tmp_path):
    """Every event is counted, so one run is as good as another."""
    code = ("import os, time\ninput('ready\\n')\n"
            "for _ in range(3000): os.getppid(); os.getppid(); time.sleep(0.001)")
    with running(SYSTEM_PYTHON, "-c", code) as target, \
            sampling("-e", "syscall:getppid", "--every", "1s", "-o", tmp_path / "%n-%t.transect",
                     "-p", target.pid) as tool:
        target.communicate("\n", TIMEOUT)
        assert tool.wait(TIMEOUT) == 0
    paths = sorted(tmp_path.iterdir())
    assert len(paths) >= 3 and re.fullmatch(r"000001-\d{8}T\d{6}Z.transect", paths[0].name)
    assert sum(map(total, paths)) == total(*paths) == 6000
    facts = [about(path) for path in paths]
    for one, following in zip(facts, facts[1:]):
        assert one["start_unix_ns"] + one["duration_ns"] == following["start_unix_ns"]
        assert one["taken"] == one["reported"]
    assert all("<module>" in stack for stack in folded_counts(report(*paths, "-f")))


@pytest.mark.parametrize("backend", ["bpf", "host"])
@pytest.mark.timing
def test_a_lower_rate_keeps_the_weights_right(tmp_path, backend):
    result = checked(TRANSECT, "profile", "--backend", backend, "-F", 4000, "--every", "1s",
                     "--max-overhead", 0.5, "-o", tmp_path / "%n.pb.gz", "--", *BUSY, 3)
    factor = max(map(int, re.findall(r"at 1/(\d+) of the rate", result.stderr)))
    stacks = folded_counts(report(*tmp_path.iterdir(), "-f"))
    late = sum(count for stack, count in stacks.items() if ";late " in stack)
    assert factor > 1 and abs(sum(stacks.values()) - 12000) < 5 * (12000 * factor) ** 0.5
    assert abs(late / sum(stacks.values()) - 0.5) < 0.05 + sampling_error(0.5, 6000 / factor)


def test_allocations_in_periods(tmp_path):
    code = ("import time\nkept = []\ndef keep(): kept.append(bytes(1 << 20))\n"
            "for _ in range(50): keep(); time.sleep(0.05)")
    checked(TRANSECT, "alloc", "--sample-bytes", "16K", "--every", "1s", "-o",
            tmp_path / "%n.transect", "--", SYSTEM_PYTHON, "-c", code)
    rows = [query(path, "SELECT total(allocated_count) AS new, total(live_count) AS live, "
                        "max(oldest_age_ns) AS age FROM allocation_stacks JOIN stacks USING (stack)"
                        " WHERE name = 'keep' AND bucket = 1048576")[0]
            for path in sorted(tmp_path.iterdir())]
    assert len(rows) >= 3 and rows[-1]["live"] == 50 and rows[-1]["age"] > 2.4e9
    assert all(row["live"] == sum(each["new"] for each in rows[:index + 1])
               for index, row in enumerate(rows))
    assert "keep: 50.0 MiB in" in report(*tmp_path.iterdir())


def test_allocations_at_a_lower_rate(tmp_path):
    code = ("import time\ndef f():\n for _ in range(500): bytes(4063)\n"
            "for _ in range(250): f(); time.sleep(0.01)")
    result = checked(TRANSECT, "alloc", "--sample-bytes", "16K", "--max-overhead", 0.1, "-o",
                     tmp_path / "a.transect", "--", SYSTEM_PYTHON, "-c", code)
    (row,) = query(tmp_path / "a.transect", "SELECT * FROM allocations WHERE name = 'f' AND "
                                            "bucket = 4096")
    assert "of the rate" in result.stderr
    assert abs(row["count"] - 125000) < 5 * (125000 * 4 * 64) ** 0.5


def test_keep_goes_on_from_an_earlier_run(tmp_path):
    for name in ("100%-000041.txt", "100%-000007.txt", "100%-mine.txt"):
        (tmp_path / name).touch()
    checked(TRANSECT, "profile", "--every", "1s", "--keep", 3, "-o", tmp_path / "100%%-%n.txt",
            "--", "sh", "-c", "for _ in $(seq 999); do [ -e 100%-000042.txt ] || sleep 0.02; done",
            cwd=tmp_path)
    assert sorted(path.name[5:-4] for path in tmp_path.iterdir()) == [
        "000041", "000042", "000043", "mine"]


def test_keep_after_the_clock_was_set_back(tmp_path):
    for day in "12":
        (tmp_path / f"2999010{day}T000000Z.txt").touch()
    for _ in range(3):
        checked(TRANSECT, "profile", "--every", "1s", "--keep", 4, "-o", tmp_path / "%t.txt", "--",
                "true")
    assert [path.stat().st_size > 0 for path in sorted(tmp_path.iterdir())] == [True] * 3 + [False]


def test_a_period_that_cannot_be_written_is_rescued(tmp_path):
    (tmp_path / "out").mkdir()
    result = run(TRANSECT, "profile", "--every", "1s", "-o", tmp_path / "out/%n.txt", "--",
                 "rmdir", tmp_path / "out", env=environment(TMPDIR=str(tmp_path)))
    assert result.returncode == 1 and "1 periods could not be written; 0 of" in result.stderr
    assert len(list(tmp_path.glob("transect-*.txt"))) == 1


@pytest.mark.parametrize("options", [[], ["--every", "1s"]], ids=["whole", "periods"])
def test_source_follows_a_new_version(tmp_path, options):
    spin = "import time\nwhile time.process_time() < {}: pass\n"
    (tmp_path / "app.py").write_text(spin.format(1.2))
    (tmp_path / "new.py").write_text("# new\n" + spin.format(1.1))
    result = checked(TRANSECT, "profile", *options, "--backend", "host", "-F", 99, "-o",
                     "%n.transect", "--", "sh", "-c",
                     f"{SYSTEM_PYTHON} app.py; mv new.py app.py; {SYSTEM_PYTHON} app.py",
                     cwd=tmp_path)
    paths = sorted(tmp_path.glob("*.transect"))
    # The last period may hold nothing but the exit.
    source = [row for path in paths
              for row in query(path, "SELECT * FROM _sources WHERE path LIKE '%/app.py'")][-1]
    assert source["text"].startswith("# new") and source["changed"]
    assert result.stderr.count("Without BPF") == len(paths)


def test_what_does_not_add_up_is_refused(tmp_path):
    for name, options in (("a.transect", ["-e", "page-faults"]), ("c.transect", []),
                          ("b.transect", ["-e", "syscall:read"]), ("d.folded", [])):
        checked(TRANSECT, "profile", *options, "-o", name, "--", *BUSY, 0.02, cwd=tmp_path)
    for names, words in ((["a.transect", "b.transect"], "page-faults"),
                         (["d.folded", "c.transect"], "unknown")):
        result = run(TRANSECT, "report", *names, cwd=tmp_path)
        assert result.returncode == 1 and words in result.stderr


def test_different_rates_merge_as_time(tmp_path):
    for hertz, name in ((500, "a.transect"), (2000, "b.pb.gz")):
        checked(TRANSECT, "profile", "-F", hertz, "-o", tmp_path / name, "--", *BUSY, 0.3)
    one, other = tmp_path / "a.transect", tmp_path / "b.pb.gz"
    report(one, other, "-o", tmp_path / "both.transect", "-o", tmp_path / "both.html")
    assert about(tmp_path / "both.transect")["unit"] == "cpu microseconds"
    assert total(tmp_path / "both.transect") == 2000 * total(one) + 500 * total(other)
    checked(TRANSECT, "alloc", "-o", tmp_path / "c.transect", "--", "true")
    result = run(TRANSECT, "report", one, tmp_path / "c.transect")
    assert result.returncode == 1 and "cannot merge" in result.stderr


class StandIn(http.server.BaseHTTPRequestHandler):
    """Answers as its script says, and then accepts all."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.script.pop(0) if self.server.script else 200
        self.server.times.append(time.monotonic())
        if answer == "hang":
            return time.sleep(1)
        if answer == 200:
            self.server.accepted.append((self.path, self.headers, body))
        self.send_response(answer)
        self.send_header("Retry-After", "2" if answer == 429 else "0")
        text = b"{}" if answer == 200 else f"not {self.headers['Authorization']}".encode()
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def server(script=(), port=0, context=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), StandIn) as serving:
        serving.script, serving.times, serving.accepted = list(script), [], []
        serving.url = f"http{'s' * bool(context)}://127.0.0.1:{serving.server_port}"
        if context:
            serving.socket = context.wrap_socket(serving.socket, server_side=True)
        threading.Thread(target=serving.serve_forever, args=(0.05,)).start()
        try:
            yield serving
        finally:
            serving.shutdown()


def pushing(url, *arguments, seconds=1.3, command="profile", **variables):
    return subprocess.Popen(
        [str(word) for word in (TRANSECT, command, "--push", url, "--every", "1s", *arguments,
                                "--", *NAP, seconds)],
        env=environment(no_proxy="127.0.0.1", **variables), stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, text=True)


def decoded(accepted, folder, kind="samples"):
    """Each profile's total, by Go's own reader."""
    totals = []
    for _, _, body in accepted:
        (series,) = body["series"]
        (sample,) = series["samples"]
        uuid.UUID(sample["ID"])
        (folder / "pushed").write_bytes(base64.b64decode(sample["rawProfile"]))
        text = checked(*PPROF, "-top", f"-sample_index={kind}", folder / "pushed",
                       env=environment(HOME=str(folder), GOPROXY="off")).stdout
        totals.append(int(re.search(r"of (\d+) total", text)[1]))
    return totals


def labels(request):
    return {label["name"]: label["value"] for label in request[2]["series"][0]["labels"]}


def test_a_request_over_tls(tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    checked("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with server(context=context) as serving:
        trusting = pushing(serving.url + "/base/", "--push-ca", certificate, "--tenant", "shop",
                           "--label", "region=north", "--every", "60s", command="alloc",
                           seconds=0.2, TRANSECT_PUSH_CREDENTIALS="user:secret")
        doubting = pushing(serving.url, "--push-timeout", "2s", seconds=0.2)
        assert "certificate" in doubting.communicate()[1] and doubting.returncode == 1
        assert trusting.communicate()[0] == "" and trusting.returncode == 0
    ((path, headers, _),) = serving.accepted
    assert (path, headers["X-Scope-OrgID"], headers["Content-Type"], headers["Authorization"]) == (
        "/base/push.v1.PusherService/Push", "shop", "application/json", "Basic dXNlcjpzZWNyZXQ=")
    assert labels(serving.accepted[0]).items() >= {
        "__name__": "memory", "service_name": "python3", "region": "north"}.items()
    assert "hostname" in labels(serving.accepted[0])
    assert decoded(serving.accepted, tmp_path, "alloc_objects")[0] > 0


def test_nothing_is_lost_through_failures_and_a_restart(tmp_path):
    (tmp_path / "token").write_text("stale\n")
    with server([500, "hang", 401]) as first:
        tool = pushing(first.url, "--push-timeout", "700ms", "--push-credentials",
                       tmp_path / "token", "-o", tmp_path / "%n.folded", seconds=13.5)
        while len(first.times) < 3:
            time.sleep(0.05)
        (tmp_path / "token").write_text("fresh\n")
        while not first.accepted:
            time.sleep(0.05)
        time.sleep(0.3)
    time.sleep(1)
    with server([429], port=first.server_port) as second:
        stderr = tool.communicate()[1]
    accepted = first.accepted + second.accepted
    written = [total(path) for path in sorted(tmp_path.glob("*.folded"))]
    assert tool.returncode == 0 and f"{len(written)} profiles pushed; 0 dropped" in stderr
    assert decoded(accepted, tmp_path) == written and len(written) in (14, 15)
    assert second.times[1] - second.times[0] >= 2 and "answers 500" in stderr
    assert "answers 401, not Bearer *****" in stderr
    assert accepted[0][1]["Authorization"] == "Bearer fresh"
    assert labels(accepted[0])["__name__"] == "process_cpu"


def test_secrets_stay_here():
    with server() as serving:
        result = checked(TRANSECT, "profile", "--push", serving.url, "--", "sh", "-c",
                         "env; cat /proc/$PPID/environ; seq 9999999 >/dev/null # password",
                         env=environment(no_proxy="127.0.0.1", TRANSECT_PUSH_CREDENTIALS="t0ken"))
    (sample,) = serving.accepted[0][2]["series"][0]["samples"]
    assert "no_proxy" in result.stdout and "t0ken" not in result.stdout
    assert b"password" not in gzip.decompress(base64.b64decode(sample["rawProfile"]))


@pytest.mark.timing
def test_a_profile_that_always_fails_gives_way(tmp_path):
    with server([500] * 3) as serving:
        pushing(serving.url, "-o", tmp_path / "%n.folded", seconds=2.3).communicate()
    first, *later = [total(path) for path in sorted(tmp_path.glob("*.folded"))]
    pushed = decoded(serving.accepted, tmp_path)
    assert sorted(pushed) == sorted([first, *later]) and pushed[0] == later[0]


def test_drops_are_counted(tmp_path):
    with server([400, 500, 500]) as serving:
        tool = pushing(serving.url, "--push-spool", 1, "-o", tmp_path / "%n.txt", seconds=3.4)
        stderr = tool.communicate()[1]
    pushed, dropped, refused, overflowed = map(int, re.search(
        r"(\d+) profiles pushed; (\d+) dropped: (\d+) refused, (\d+) for want", stderr).groups())
    assert (pushed + dropped, refused) == (len(list(tmp_path.iterdir())), 1)
    assert overflowed and tool.returncode == 1
    assert pushed == len(serving.accepted)


@pytest.mark.parametrize("arguments,words", [
    (["--every", "1s", "-o", "a.txt"], "%n"), (["--every", "10ms"], "from 1 to"),
    (["--keep", "2"], "--every"), (["--label", "a=b"], "--push"), (["--push", "nowhere"], "http"),
    (["--push", "http://a:b@127.0.0.1:1"], "TRANSECT_PUSH_CREDENTIALS"),
    (["--push", "http://127.0.0.1:1", "--label", "a-b=c"], "NAME=VALUE"),
    (["--max-overhead", "0"], "more than 0"),
    (["--max-overhead", "1", "--off-cpu"], "conflict")])
def test_wrong_command_lines(tmp_path, arguments, words):
    result = run(TRANSECT, "profile", *arguments, "--", "true", cwd=tmp_path)
    assert result.returncode == 2 and words in result.stderr
