#!/usr/bin/env bash
# Tries the Windows archive under Wine, which has no box to offer. scripts/check-packages runs it.
stage=$(dirname "$(realpath "$0")")
source "$stage/support.sh"
mkdir -p "$stage/windows/app"
cd "$stage/windows"
unzip -q ../packages/belljar-*-windows-x64.zip
folder=$(echo "$PWD"/belljar-*)
tar -xf ../packages/belljar-win32-x64-*.tgz
export BELLJAR_HOME=Z:$PWD/state
cd app

for program in belljar.exe belljar-x86.exe; do
    belljar() { "$CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER" "$folder/$program" "$@" </dev/null; }
    cmp "$folder/$program" "../package/bin/$program"
    has "$(ends_with 125 belljar cmd /c 'echo >ran' 2>&1)" Sandboxie
    [[ ! -e ran ]]

    echo before >file
    belljar snap create "$program" >/dev/null
    echo after >file
    belljar snap restore "$program" >/dev/null
    [[ $(<file) == before ]]

    trap 'belljar desktop --runtime local stop >/dev/null' EXIT
    belljar desktop --runtime local launch --wait 60 notepad >/dev/null
    belljar desktop --runtime local fill --role textbox "from $program" >/dev/null
    has "$(belljar desktop --runtime local value --role textbox)" "from $program"
    trap - EXIT
    belljar desktop --runtime local stop >/dev/null
done
