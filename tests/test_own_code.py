"""Own code, on made-up recordings: --frames own, --own, --hide and own_lines."""
import pytest
from harness import ROOT, TRANSECT, checked, folded_counts, query, report, run, table
from made_up import CUTS_NATIVE, CUTS_SCRIPT, ENGINE, LOOP, WAKER, kernel, made_up, marker, native

pytestmark = pytest.mark.no_root

PROGRAM = 32
SITE = "/app/.venv/lib/python3.12/site-packages"


def script(name, path="/app/app.py", line=1, kind="python"):
    shown = path and path.removeprefix(f"{SITE}/").removeprefix("/app/")
    return {"kind": kind, "name": name, "file": shown, "path": path, "line": line if path else 0}


def compiled(name, module, flags=0, **more):
    return {"kind": "native", "name": name, "module": module, "flags": flags, **more}


MAIN, WORK = script("main", line=3), script("work", line=9)
APPLY = script("DataFrame.apply", f"{SITE}/pandas/frame.py", 70)
INNER = script("Series.get", f"{SITE}/pandas/series.py", 5)
WRAPPER = script("deprecated.<locals>.wrapper", f"{SITE}/pandas/util.py", 2)
MACHINERY, EVAL = native("[python3+0x4a10]", ENGINE), native("eval", ENGINE | LOOP)
LIBZ = compiled("[libz.so.1+0x4970]", "libz.so.1")
MALLOC, WRITE = compiled("malloc", "libc.so.6"), compiled("write", "libc.so.6")
SYSCALL = kernel("entry_SYSCALL_64")
START, APP = compiled("_start", "app", PROGRAM), compiled("run", "app", PROGRAM)


def recorded(tmp_path, *stacks, **facts):
    """Each stack is a list of frames, and then its count."""
    path = tmp_path / "made-up.transect"
    with made_up(path, **facts) as recording:
        for *frames, count in stacks:
            recording.sample(frames, count)
    return path


def shown(path, *options):
    counts = folded_counts(report(path, "-f", "--no-lines", *options))
    return {";".join(frame.split(" (")[0] for frame in stack.split(";")[1:]): count
            for stack, count in counts.items()}


@pytest.mark.parametrize("frames,expected", [
    ([MACHINERY, EVAL, MAIN, EVAL, WORK, MACHINERY], "main;work"),
    ([MAIN, APPLY, INNER, MACHINERY, LIBZ], "main;DataFrame.apply"),
    ([MAIN, APPLY, INNER, WORK, INNER], "main;DataFrame.apply;work;Series.get"),
    ([MAIN, WRAPPER, MACHINERY, APPLY, INNER], "main;DataFrame.apply"),
    ([MAIN, WRAPPER, MACHINERY, SYSCALL], "main;deprecated.<locals>.wrapper"),
    ([MAIN, MACHINERY, LIBZ, LIBZ], "main;[libz.so.1]"),
    ([MAIN, MACHINERY, MALLOC], "main"),
    ([MAIN, MACHINERY, kernel("asm_exc_page_fault"), kernel("clear_page")], "main;[page fault]"),
    ([MAIN, MACHINERY, WRITE, SYSCALL], "main;write"),
    ([MAIN, APPLY, INNER, marker("[gc]"), MACHINERY], "main;DataFrame.apply;[gc]"),
    ([MAIN, marker("[gil]"), WRITE, SYSCALL], "main;[gil]"),
    ([marker("[truncated]", CUTS_NATIVE), MAIN, WORK], "main;work"),
    ([MACHINERY, marker("[truncated]", CUTS_SCRIPT), WORK], "[truncated];work"),
    ([marker("[truncated]", CUTS_NATIVE), APP], "[truncated];run"),
    ([EVAL, APPLY, INNER, MACHINERY, WRITE, SYSCALL], "Series.get;write"),
    ([MACHINERY, MACHINERY], "[python3]"),
    ([SYSCALL, kernel("schedule")], "schedule"),
    ([MAIN, APPLY, marker("[woken by b]", WAKER), APPLY, INNER],
     "main;DataFrame.apply;[woken by b];Series.get"),
    ([START, MALLOC, APP, APP, MALLOC, SYSCALL], "run;run;malloc"),
    ([START, APP, compiled("std::sort", "app", PROGRAM), compiled("std::swap", "app", PROGRAM)],
     "run;std::sort"),
    ([compiled(f"[app+0x{address}]", "app", PROGRAM) for address in (100, 200)], "[app]"),
])
def test_the_own_view(tmp_path, frames, expected):
    assert shown(recorded(tmp_path, [*frames, 1]), "--frames", "own") == {expected: 1}


def test_whose_a_file_is(tmp_path):
    own = [("python", "/app/shop/cart.py"), ("python", "/app/lib/python/tools.py"),
           ("python", "/app/bin/report"), ("python", "/home/a/bin/report"),
           ("python", "<stdin>"), ("python", "<ipython-input-3-ab>"),
           ("python", "/tmp/ipykernel_7/123.py"), ("ruby", "/app/app/models/order.rb"),
           ("ruby", "/app/gems/billing/lib/billing.rb"), ("ruby", "/app/app/views/a.html.erb"),
           ("ruby", "-e")]
    others = [("python", path) for path in (
        "/usr/lib/python3.11/json/decoder.py", "/usr/lib64/python3.13/re.py", f"{SITE}/six.py",
        "/usr/lib/python3/dist-packages/django/urls.py", "/opt/conda/lib/python3.14t/abc.py",
        "<frozen importlib._bootstrap>", "<string>", "<attrs generated init a.B>",
        "/app/.venv/bin/gunicorn", "/usr/bin/pytest")]
    others += [("ruby", path) for path in (
        "/usr/lib/ruby/3.1.0/set.rb", "/app/vendor/bundle/ruby/3.3.0/gems/rack-3.0.8/lib/rack.rb",
        "/root/.bundle/bundler/gems/rails-0123456789ab/lib/a.rb", "/usr/share/ruby/set.rb",
        "/usr/lib/x86_64-linux-gnu/ruby/3.1.0/socket.rb", "/usr/lib/ruby/vendor_ruby/rack.rb",
        "rack-3.0.8/lib/rack.rb", "/usr/lib/ruby/gems/3.1.0/specifications/a-1.0.gemspec",
        "<internal:array>", "(eval)",
        "/usr/local/bundle/bin/puma", None)]
    stacks = [[script("<top>", file, kind=kind), 1] for kind, file in own + others]
    path = recorded(tmp_path, *stacks, target="python3 -m pytest -c setup.cfg")
    assert sorted(row["file"] for row in table(path, name="own_lines")) == \
        sorted(file.removeprefix("/app/") for _, file in own)


@pytest.mark.parametrize("target,is_own", [
    ("/srv/shop/bin/python3 /srv/shop/bin/serve -w 2", False),
    ("/usr/bin/python3 /srv/shop/bin/serve", True), ("/srv/shop/bin/serve -w 2", True),
    ("/srv/shop/bin/start", True)])
def test_a_command_beside_its_interpreter_is_installed(tmp_path, target, is_own):
    path = recorded(tmp_path, [script("<module>", "/srv/shop/bin/serve"), 1], target=target)
    assert bool(table(path, name="own_lines")) == is_own


def test_a_command_given_with_dash_c_is_own(tmp_path):
    path = recorded(tmp_path, [script("<module>", "<string>"),
                               script("__create_fn__.<locals>.__init__", "<string>"), 1],
                    target="/usr/bin/python3 -X dev -Bc import a")
    assert [row["function"] for row in table(path, name="own_lines")] == ["<module>"]


@pytest.fixture
def job(tmp_path):
    return recorded(tmp_path, [EVAL, MAIN, APPLY, INNER, 50], [EVAL, MAIN, APPLY, WORK, LIBZ, 20],
                    [EVAL, MAIN, WORK, WORK, MACHINERY, 7], [EVAL, MAIN, WRITE, SYSCALL, 3],
                    [EVAL, INNER, 5], [MAIN, marker("[woken by b]", WAKER), WORK, 1])


def test_own_lines(job, tmp_path):
    expected = [
        {"file": "app.py", "line": 3, "function": "main", "self": 54, "total": 81,
         "calls_into": "DataFrame.apply"},
        {"file": "app.py", "line": 9, "function": "work", "self": 27, "total": 27,
         "calls_into": "[libz.so.1]"}]
    assert table(job, name="own_lines") == expected
    report(job, "-o", tmp_path / "copy.transect")
    assert query(tmp_path / "copy.transect", "SELECT * FROM own_lines") == expected


@pytest.mark.parametrize("path", [f"{SITE}/pandas", f"{SITE}/pandas/", "pandas", "./pandas"])
def test_own_replaces_the_rule(job, path):
    assert {row["function"]: row["self"] for row in table(job, "--own", path, name="own_lines")} \
        == {"Series.get": 55, "DataFrame.apply": 20}


def test_own_takes_several_files_and_libraries(job):
    rows = table(job, "--own", "/app/app.py", "--own", "libz.so.1", name="own_lines")
    assert {row["function"]: row["self"] for row in rows} == \
        {"main": 54, "[libz.so.1]": 20, "work": 7}


def test_own_warns_if_it_matches_nothing(job):
    result = checked(TRANSECT, "report", job, "--own", "panda", "--table", "own_lines")
    assert "no frame is in a file that --own names" in result.stderr


@pytest.mark.parametrize("view", ["mixed", "all", "script", "native", "own"])
def test_hidden_time_goes_to_the_caller(job, view):
    expected = {}
    for stack, count in shown(job, "--frames", view).items():
        kept = ";".join(name for name in stack.split(";")
                        if name not in ("DataFrame.apply", "Series.get", "write"))
        expected[kept] = expected.get(kept, 0) + count
    assert shown(job, "--frames", view, "--hide", "pandas/", "--hide", "^write$") == expected


def test_a_recording_remembers_own_and_hide_and_keeps_every_frame(job, tmp_path):
    copy, options = tmp_path / "copy.transect", ["--own", "pandas", "--hide", r"\.get\b"]
    report(job, *options, "-o", copy)
    assert query(copy, "SELECT function, self FROM own_lines") == \
        [{"function": "DataFrame.apply", "self": 70}]
    assert shown(copy) == shown(job, *options) != shown(job)
    assert shown(copy, "--frames", "all") == shown(job, "--frames", "all")


def test_a_bad_pattern_is_refused(job):
    result = run(TRANSECT, "report", job, "--hide", "(")
    assert result.returncode == 2 and "--hide takes a regular expression" in result.stderr


def test_the_first_format_has_own_code_too():
    old = ROOT / "tests" / "recordings" / "version-1.transect"
    stacks = folded_counts(report(old, "--frames", "own", "-f"))
    assert sum(stacks.values()) == sum(folded_counts(report(old, "-f")).values())
    assert not any("+0x" in stack for stack in stacks)
    assert table(old, name="own_lines")[0]["file"].endswith(".py")


def test_cpp_names_lose_their_template_arguments(tmp_path):
    names = {"std::map<int, std::less<int> >::operator[]": "std::map::operator[]",
             "std::__cxx11::list<int>::sort": "std::list::sort",
             "std::operator<< <std::char_traits<char> >": "std::operator<<",
             "std::operator>><char>": "std::operator>>", "Money::operator<=": "Money::operator<=",
             "Box<int>::operator->": "Box::operator->", "Money::operator<": "Money::operator<",
             "<app::Cart as core::fmt::Debug>::fmt": "<app::Cart as core::fmt::Debug>::fmt",
             "cut<short": "cut<short"}
    path = recorded(tmp_path, *([APP, compiled(name, "libmoney.so"), 1] for name in names))
    assert shown(path, "--frames", "own") == {f"run;{name}": 1 for name in names.values()}
    assert shown(path) == {f"run;{name}": 1 for name in names}


def test_libraries_that_are_compiled_in(tmp_path):
    own = ["main.work", "shop/cart.Total", "go.example.org/shop.Total", "sort", "hash.cold",
           "<shop::Cart as core::fmt::Debug>::fmt", "<u64 as shop::Priced>::price"]
    others = ["encoding/json.Marshal", "slices.pdqsort[go.shape.int]", "runtime.mallocgc",
              "hashbrown::map::insert", "<u64 as core::fmt::Display>::fmt",
              "<&mut alloc::string::String as shop::Priced>::price"]
    path = recorded(tmp_path, *([compiled(name, "app", PROGRAM), 1] for name in own + others))
    assert {row["function"] for row in table(path, name="own_lines")} == \
        {name.removesuffix(".cold") for name in own}
    assert "slices.pdqsort" in shown(path, "--frames", "own")


@pytest.mark.parametrize("option", ["--own=", "--hide="])
def test_an_empty_value_is_refused(job, option):
    result = run(TRANSECT, "report", job, option)
    assert result.returncode == 2 and "is empty" in result.stderr


def test_too_many_own_paths_are_refused_before_capture(tmp_path):
    paths = [f"--own=/srv/app/module_{number}.py" for number in range(200)]
    result = run(TRANSECT, "profile", *paths, "--", "touch", tmp_path / "ran")
    assert result.returncode == 2 and "Name the folders" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_recording_keeps_as_many_own_paths_as_are_allowed(job, tmp_path):
    paths = [f"--own=/srv/app/module_{number}.py" for number in range(150)]
    checked(TRANSECT, "report", job, *paths, "--own=pandas", "-o", tmp_path / "copy.transect")
    assert shown(tmp_path / "copy.transect", "--frames", "own") == \
        shown(job, "--frames", "own", "--own=pandas") != shown(job, "--frames", "own")
