# shellcheck shell=bash
# Installing what the checks need, once for a machine.

cache=${XDG_CACHE_HOME:-$HOME/.cache}

# Installs these Debian packages, unless all are there.
debian() {
  local missing=() sudo=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2> /dev/null | grep -q "ok installed" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  # An unrelated source that is out of reach must not stop the install.
  "${sudo[@]}" apt-get update -qq || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}

# Prints the folder of an environment with this name and these conda-forge packages.
conda_forge() {
  local folder=$cache/spirel-$1
  shift
  if [ "$(cat "$folder/packages" 2> /dev/null)" != "$*" ]; then
    rm -rf "$folder"
    micromamba create -y -q -p "$folder" -c conda-forge "$@" >&2 || return
    echo "$*" > "$folder/packages"
  fi
  echo "$folder"
}

# Runs a command with a Rust that has the ready standard library for WebAssembly, as users' has.
wasm_rust() {
  local folder
  folder=$(conda_forge wasm rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0) || return
  PATH=$folder/bin:$PATH CARGO_TARGET_DIR=$PWD/target/npm-build "$@"
}

# Runs a command with a Rust that can build for any system, since it builds the standard library from source.
# conda-forge has no ready one for most systems at the version that we need.
cross_rust() {
  local folder
  folder=$(conda_forge cross rust=1.95.0 rust-src=1.95.0 actionlint) || return
  PATH=$folder/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_abort CARGO_TARGET_DIR=$PWD/target/cross "$@"
}
