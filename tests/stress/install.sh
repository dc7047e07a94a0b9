#!/usr/bin/env bash
# Outside the checkout, trains, predicts and exports with the package, with a project that finds it, and with a
# project that fetches the committed Credence from git. Run ./run build first. It compiles the library afresh.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -R "$root/tests/stress/consumer" "$root/tests/fixtures/format-1/rows.csv" .

"$root/.env/bin/cpack" --config "$root/build/CPackConfig.cmake" -B packed >/dev/null
mkdir package && tar -xf packed/credence-*.tar.gz -C package --strip-components 1
package/bin/credence --version
package/bin/credence train mdn rows.csv --target price --out tool.safetensors 2>/dev/null
package/bin/credence export tool.safetensors --out tool.pt
expected=$(package/bin/credence predict tool.safetensors rows.csv | awk -F, 'NR == 2 { print $1 + 0 }')

consume() {
  PATH=$root/.env/bin:$PATH
  cmake -S consumer -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=Release "${@:2}" >"$1.log" 2>&1 || cat "$1.log"
  cmake --build "$1" --parallel "$(nproc)" --target consumer >"$1.log" || tail -n 30 "$1.log"
  rm -f library.pt
  answer=$("$1/consumer")
  test -s library.pt
  test "$answer" = "$(printf %.6g "$expected")"
  echo "$1: $answer, as the tool predicts"
}
consume found -DCMAKE_PREFIX_PATH="$work/package"
consume fetched -DCMAKE_PREFIX_PATH="$root/.env" -DCREDENCE_URL="file://$root" -DCREDENCE_TAG="$(git -C "$root" rev-parse HEAD)"
