"""File capabilities serve only to observe the caller's own processes."""
import re

import pytest
import vm
from harness import PROGRAMS, Profile

pytestmark = pytest.mark.vm


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    kernel = vm.KERNELS["6.1"]
    if not kernel.exists():
        pytest.skip(f"{kernel} is missing: run tools/fetch-kernel")
    programs = ["/usr/bin/setpriv", "/sbin/setcap"]
    return vm.boot(tmp_path_factory.mktemp("vm"), kernel, PROGRAMS / "vm_privilege.sh", programs,
                   [])


def output(results, name):
    assert results[f"{name}.status"] == "0\n", results[f"{name}.err"] + results["script.log"]
    return results[f"{name}.out"]


def refusal(results, name):
    assert results[f"{name}.status"] != "0\n" and results[f"{name}.out"] == ""
    return results[f"{name}.err"]


@pytest.mark.parametrize("name", [
    "inject_root", "alloc_root", "dump_root", "stop_root", "machine", "cgroup", "exe"])
def test_other_users_processes_are_out_of_reach(results, name):
    assert "file capabilities reach only your own processes" in refusal(results, name)
    assert "python3" in results["root_maps"] and "transect" not in results["root_maps"]


@pytest.mark.parametrize("name", ["read_private", "write_private", "run_private"])
def test_files_are_used_with_the_callers_rights(results, name):
    assert "Permission denied" in refusal(results, name)


def test_a_command_has_the_callers_environment_and_no_capability(results):
    given = {"PATH": "/bin", "HOME": "/nowhere", "OWN": "kept", "LD_LIBRARY_PATH": "/own"}
    text = output(results, "command")
    variables = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    assert variables.items() >= given.items()
    assert set(variables) <= {*given, "PWD", "SHLVL"}
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\t(\w+)", text) == ["0" * 16] * 4


def test_a_set_id_transect_does_not_run(results):
    assert "this program is set-id" in refusal(results, "set_id")


def test_a_set_id_child_is_let_go_and_counted(results):
    result = Profile(output(results, "set_id_child"), results["set_id_child.err"])
    assert "Without BPF" not in result.stderr
    assert {stack.comm for stack in result.stacks if stack.script} == {"python3"}
    assert "1 processes not followed, because they are set-id" in result.stderr


def test_yama_forbids_injection_but_not_stacks(results):
    assert "wait_here (" in output(results, "dump_own")
    assert "Without BPF" not in results["dump_own.err"]
    assert "you may not ptrace process" in refusal(results, "inject_yama")


def test_the_kernels_addresses_stay_hidden(results):
    assert "_[k]" not in output(results, "dump_own")
    assert "Kernel frames are left out" in results["dump_own.err"]


def test_injection_into_the_callers_own_process(results):
    assert output(results, "inject_own").startswith("Tracing calls")
    assert "transect_shim" in results["own_maps"]


def test_a_hard_link_leads_to_no_credentials_of_roots(results):
    assert "another user could have linked it" in refusal(results, "hard_link")
