# shellcheck shell=bash
set -Eeuo pipefail
trap 'echo "FAILED at line $LINENO of ${BASH_SOURCE[0]}: $BASH_COMMAND" >&2' ERR

# has TEXT WORDS
has() {
    [[ $1 == *"$2"* ]] || { echo "'$2' is not in: $1" >&2 && return 1; }
}

# ends_with STATUS COMMAND...
ends_with() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || { echo "the status is $status, not $1: ${*:2}" >&2 && return 1; }
}
