# A thin layer over Meson. `make` leaves the program at build/transect.

BUILD := build
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Debian's, which sees Debian's packages, whatever comes first on PATH.
PYTHON := /usr/bin/python3
PYTEST = env CI=$(CI) $(PYTHON) -B -m pytest
# In a user namespace, root has no privilege, and still owns this tree.
WITHOUT_ROOT := $(if $(SUDO),,unshare --map-user=65534 --map-group=65534)

.PHONY: all demo for-tests unit test test-no-root test-root test-sanitizers test-vm test-all \
	soak-harm fuzz lint format bench clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	meson setup $(BUILD) $(if $(CI),-Dwerror=true)

# The unit tests are left out of a build that was configured before cmocka was installed.
$(BUILD)/configured-for-tests: | packages-test
	meson setup $(BUILD) $(if $(wildcard $(BUILD)/build.ninja),--reconfigure) $(if $(CI),-Dwerror=true)
	@touch $@

packages-%:
	@tools/install-packages build $*

node_modules/.installed: package-lock.json | packages-test
	npm ci --no-audit --no-fund --ignore-scripts
	@touch $@

demo: packages-build
	@$(MAKE) --no-print-directory all
	$(BUILD)/transect profile -o $(BUILD)/demo.html -o $(BUILD)/demo.transect \
		-- $(PYTHON) -B examples/shop.py
	@echo "Open file://$(abspath $(BUILD))/demo.html"

for-tests: $(BUILD)/configured-for-tests node_modules/.installed
	@$(MAKE) --no-print-directory all

# $(call two_at_a_time,WRAPPER,NAME,TESTS). For status 75, see tests/second_runs.py. Status 5 means
# that no test was selected, as may be so for one group after TESTFLAGS=-k.
two_at_a_time = set -- $(1) $(PYTEST) $(3) -o cache_dir=$(BUILD)/pytest-$(2) $(TESTFLAGS); \
	"$$@" -n 2 --cache-clear || case $$? in \
		75) "$$@" --last-failed --second-run;; \
		5) $(if $(filter -k,$(TESTFLAGS)),true,false);; \
		*) false;; \
	esac

# Given no names, `meson test` would build the whole tree first.
unit: $(BUILD)/build.ninja
	@pkg-config --exists cmocka || { echo 'cmocka is missing: install libcmocka-dev' >&2; false; }
	@test -d $(BUILD)/tests/unit || meson setup $(BUILD) --reconfigure
	@ninja -C $(BUILD) meson-test-prereq
	meson test -C $(BUILD) --no-rebuild --print-errorlogs --wrapper '$(WITHOUT_ROOT) env' $(UNITFLAGS)

test-no-root: for-tests
	@$(MAKE) --no-print-directory unit
	$(call two_at_a_time,$(WITHOUT_ROOT),no-root,tests -m no_root)

test-root: for-tests
	$(call two_at_a_time,$(SUDO),root,tests -m 'not no_root')

test: test-no-root test-root

SANITIZERS := address thread

test-sanitizers: for-tests
	@$(MAKE) --no-print-directory -j1 $(SANITIZERS:%=under-sanitizer-%)

under-sanitizer-%:
	@ninja -C $(BUILD) tests/sanitizers/$*/transect tests/sanitizers/$*/planted_bugs
	$(call two_at_a_time,$(SUDO) env TRANSECT_TEST_SANITIZER=$*,$*,\
		$$(grep '^tests' tests/sanitizers/$*/tests.txt))

test-vm: for-tests packages-vm
	$(SUDO) tools/fetch-kernel
	$(SUDO) $(PYTEST) tests -p no:cacheprovider -m vm --vm $(VMFLAGS)

soak-harm: for-tests
	$(SUDO) tools/install-environments interpreters
	$(SUDO) $(PYTHON) -B tests/soak_harm.py $(SOAKFLAGS)

test-all: test-vm packages-firefox
	$(SUDO) tools/install-environments interpreters browser
	$(SUDO) tools/fetch-python-tests
	@$(MAKE) --no-print-directory test TESTFLAGS="--matrix --slow $(TESTFLAGS)"
	@$(MAKE) --no-print-directory test-sanitizers
	@$(MAKE) --no-print-directory fuzz FUZZ_SECONDS=2 FUZZFLAGS=-seed=1

FUZZERS := binary process profile
FUZZ_SECONDS := 60

# CI fuzzes for less time than optimising takes.
$(BUILD)/fuzz/build.ninja: | packages-fuzz
	CC=clang meson setup $(BUILD)/fuzz -Doptimization=$(if $(CI),0,1) -Db_lundef=false -Db_staticpic=false

# The program and the walkers' unit tests make seeds.
fuzz: $(BUILD)/configured-for-tests $(BUILD)/fuzz/build.ninja
	@ninja -C $(BUILD) transect tests/unit/python_objects tests/unit/python_walk tests/unit/ruby_walk
	@ninja -C $(BUILD)/fuzz $(FUZZERS:%=tests/fuzz/%)
	$(PYTHON) -B tests/fuzz/seeds.py $(BUILD) $(BUILD)/fuzz/seeds
	for name in $(FUZZERS); do \
		tests/fuzz/run.sh $(BUILD)/fuzz $$name -max_total_time=$(FUZZ_SECONDS) $(FUZZFLAGS) || exit; \
	done

lint: packages-lint for-tests
	tools/lint

format:
	git ls-files -co --exclude-standard '*.[ch]' | xargs clang-format -i

bench: packages-bench
	@$(MAKE) --no-print-directory all
	$(SUDO) tools/install-environments peers interpreters
	$(SUDO) $(PYTHON) -B bench/run.py $(BENCHFLAGS)

clean:
	rm -rf $(BUILD)

.PHONY: install uninstall dist distcheck

PREFIX ?= /usr/local

install: all
	DESTDIR="$(DESTDIR)" tools/install $(BUILD) "$(PREFIX)"

uninstall:
	DESTDIR="$(DESTDIR)" tools/install --remove $(BUILD) "$(PREFIX)"

dist: packages-dist
	@$(MAKE) --no-print-directory all
	@ninja -C $(BUILD) packaging/transect-standalone
	tools/dist $(BUILD) $(BUILD)/dist standalone deb source

distcheck: dist packages-distcheck
	$(SUDO) tools/check-dist $(BUILD)
