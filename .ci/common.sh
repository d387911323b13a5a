# shellcheck shell=bash
# What the scripts in this folder have in common. They source it from the root of the repository.

# Where .ci/install puts the programs that Debian does not have.
tools=${LAGLINE_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lagline-ci}
# The user postgres has to run these, and cannot enter the home of root.
postgres_18=/opt/lagline-ci/postgres18
export PYTHONDONTWRITEBYTECODE=1

step() { printf '\n== %s: %s (at %ss)\n' "${0##*/}" "$1" "$SECONDS"; }

# Usage: beside COMMAND... Runs it in the background, and keeps its output for await_the_others.
others=() others_logs=() others_names=()
beside() {
  local log
  log=$(mktemp)
  # A background job would ignore these signals, and so would every program that a test starts.
  (
    trap - INT QUIT
    "$@"
  ) >"$log" 2>&1 &
  others+=($!) others_logs+=("$log") others_names+=("$*")
}

# Waits for all that `beside` has started, prints their output in turn, and fails if any of them has.
await_the_others() {
  local index failed=()
  for index in "${!others[@]}"; do
    step "${others_names[index]}"
    tail --lines=+1 --follow --pid="${others[index]}" "${others_logs[index]}"
    wait "${others[index]}" || failed+=("${others_names[index]}")
    rm "${others_logs[index]}"
  done
  others=() others_logs=() others_names=()
  if [ ${#failed[@]} != 0 ]; then
    printf 'FAILED: %s\n' "${failed[@]}" >&2
    return 1
  fi
}

# Usage: once FOLDER INSTALLER PACKAGE... Runs `INSTALLER FOLDER PACKAGE...`, unless FOLDER holds just those packages.
once() {
  local folder=$1 installer=$2
  shift 2
  if [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ]; then
    rm -rf "$folder"
    mkdir -p "$(dirname "$folder")"
    "$installer" "$folder" "$@"
    echo "$*" >"$folder/installed"
  fi
}

conda_forge() { micromamba create -qy --override-channels -c conda-forge -p "$@"; }

# Needs only .ci/installers/rust, and takes only seconds when it is repeated.
lint_and_build_rust() {
  PATH=$tools/rust/bin:$PATH cargo fmt --all --check
  PATH=$tools/rust/bin:$PATH cargo clippy --locked --workspace --all-targets -- -D warnings
  cargo test --locked --no-run
}

# Tells the ignored tests where the installed programs are.
use_tools() {
  if [ ! -d "$tools" ]; then
    echo "$tools does not exist: run .ci/install" >&2
    exit 1
  fi
  PATH=$PATH:$tools/kubernetes/bin:$tools/go/bin
  LAGLINE_TEST_POSTGRES_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
  export LAGLINE_TEST_POSTGRES_BIN LAGLINE_TEST_POSTGRES_18_BIN=$postgres_18/bin
  export LAGLINE_TEST_WEED=$tools/seaweedfs/bin/weed LAGLINE_TEST_BYTEWAX_PYTHON=$tools/bytewax/bin/python
  export LAGLINE_TEST_MONGOD=$tools/mongodb/bin/mongod LAGLINE_TEST_NODE_MODULES=$tools/page/node_modules
  export LAGLINE_TEST_MYSQLD=$tools/mysql/bin/mysqld LAGLINE_TEST_MARIADBD=/usr/sbin/mariadbd
  export LAGLINE_TEST_CLIENTS_PYTHON=$tools/clients/bin/python
  export LAGLINE_TEST_SOURCE_FAKER=$tools/source-faker/bin/source-faker
  export LAGLINE_TEST_VICTORIA_METRICS=$tools/victoria-metrics/victoria-metrics
  export LAGLINE_TEST_AIRBYTE_PYTHON=$tools/airbyte-cdk/bin/python
  export LAGLINE_TEST_TAP_POSTGRES=$tools/tap-postgres/bin/tap-postgres
  export LAGLINE_TEST_TARGET_POSTGRES=$tools/target-postgres/bin/target-postgres
  export LAGLINE_TEST_MELTANO=$tools/meltano/bin/meltano LAGLINE_TEST_PGJDBC=/usr/share/java/postgresql.jar
  export LAGLINE_TEST_MELTANO_2=$tools/meltano-2/bin/meltano LAGLINE_TEST_MELTANO_3=$tools/meltano-3/bin/meltano
  export LAGLINE_TEST_CHDB_PYTHON=$tools/chdb/bin/python
  export LAGLINE_TEST_DLT_PYTHON=$tools/dlt/bin/python LAGLINE_TEST_JARS=$tools/jars
}

# Runs ignored tests. Most of their time is spent waiting for timers, so more threads than cores pay off.
ignored_tests() { cargo test --locked -- --ignored --test-threads 6 "$@"; }
