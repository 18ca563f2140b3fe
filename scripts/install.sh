# shellcheck shell=bash
# Shared by the scripts beside it: finds programs, installs missing Debian or Ubuntu packages, and leaves no service running.

# Not the wrapper in /usr/sbin, which insists on the system's account.
# shellcheck disable=SC2034
rabbitmq_server=${RABBITMQ_SERVER:-/usr/lib/rabbitmq/bin/rabbitmq-server}

postgres_bin() {
  local folder
  while read -r folder; do
    if [[ -x $folder/initdb && -x $folder/postgres ]]; then
      dirname "$(realpath "$folder/postgres")"
      return
    fi
  done < <(tr : '\n' <<<"$PATH"; printf '%s\n' /usr/lib/postgresql/*/bin /usr/pgsql-*/bin | sort -rV)
  return 1
}

# Usage: install_packages PACKAGE...
install_packages() {
  (($#)) || return 0
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  if ! command -v apt-get >/dev/null || ! "${sudo[@]}" true; then
    echo "Cannot install packages here. Install these and try again: $*" >&2
    exit 2
  fi
  echo "Installing: $*" >&2
  if ! "${sudo[@]}" bash -c "$(declare -f install_as_root); install_as_root \"\$@\"" install "$@" >&2; then
    echo "The installation failed. Install these and try again: $*" >&2
    exit 2
  fi
}

# All that tests/browser needs. Weir itself builds without any of it.
install_browser_tools() {
  local missing=() modules=tests/browser/node_modules
  postgres_bin >/dev/null || missing+=(postgresql)
  command -v "${CHROMIUM:-chromium}" chromium-browser google-chrome >/dev/null || missing+=(chromium)
  command -v node >/dev/null || missing+=(nodejs)
  command -v npm >/dev/null || missing+=(npm)
  install_packages "${missing[@]}"
  if ! cmp -s tests/browser/package-lock.json "$modules/.installed-from"; then
    npm --prefix tests/browser ci --ignore-scripts --no-audit --no-fund >&2
    cp tests/browser/package-lock.json "$modules/.installed-from"
  fi
}

install_as_root() {
  set -e
  # Packages ask this file before they start a service.
  policy=/usr/sbin/policy-rc.d
  [[ ! -e $policy ]] || mv "$policy" "$policy.set-aside"
  trap 'rm -f "$policy"; [[ ! -e $policy.set-aside ]] || mv "$policy.set-aside" "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod 755 "$policy"

  new_units=()
  for unit in postgresql.service rabbitmq-server.service epmd.service epmd.socket; do
    [[ -e /lib/systemd/system/$unit ]] || new_units+=("$unit")
  done
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  # Nor should what was only just installed start at the next boot.
  for unit in "${new_units[@]}"; do
    if [[ -e /lib/systemd/system/$unit ]] && command -v systemctl >/dev/null; then
      systemctl disable --quiet "$unit" || true
    fi
  done
}
