#!/bin/bash
# Runs the targets of test/fuzz under libFuzzer, ASan and UBSan, one after another.
set -euo pipefail
cd "$(dirname "$0")/.."

all_targets=(superblock checkpoint summary journal satellite directory profile stream cluster
  compressed_summary compressed_journal compressed_directory)
folder=${BUILD_DIR:-build}-fuzz
usage="Usage: ./run fuzz [--seconds N] [TARGET...]
The targets are: ${all_targets[*]}. Each runs for 600 seconds by default.
Inputs are kept in $folder/corpus, and one that fails in $folder/findings."

seconds=600
targets=()
while (($# > 0)); do
  if [[ $1 == --seconds && ${2:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$2
    shift
  elif [[ $1 =~ ^[a-z_]+$ && " ${all_targets[*]} " == *" $1 "* ]]; then
    targets+=("$1")
  elif [[ $1 == -h || $1 == --help ]]; then
    echo "$usage"
    exit
  else
    echo "$usage" >&2
    exit 2
  fi
  shift
done
((${#targets[@]} > 0)) || targets=("${all_targets[@]}")

if [[ ! -f $folder/build.ninja ]]; then
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_CXX_COMPILER="${CXX:-clang++-19}" \
    -DTRACKLFS_SANITIZE=address,undefined,fuzzer-no-link
fi
cmake --build "$folder" --parallel "${JOBS:-$(nproc)}" --target fuzzer

# Each input is a whole mount and repair, which ASan's defaults would slow down further.
export ASAN_OPTIONS=${ASAN_OPTIONS:-malloc_context_size=2:detect_stack_use_after_return=0}
mkdir -p "$folder/findings"
for target in "${targets[@]}"; do
  log=$folder/$target.log
  mkdir -p "$folder/corpus/$target"
  if ! TRACKLFS_FUZZ=$target "$folder/bin/fuzzer" -max_total_time="$seconds" -timeout=120 \
    -artifact_prefix="$folder/findings/$target-" "$folder/corpus/$target" &>"$log"; then
    tail -n 60 "$log" >&2
    echo "fuzz: $target failed. To repeat it: TRACKLFS_FUZZ=$target $folder/bin/fuzzer FILE" >&2
    exit 1
  fi
  echo "$target: $(tail -n 1 "$log")"
done
