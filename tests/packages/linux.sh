#!/usr/bin/env bash
# linux.sh ROUTE: what a new user does, in a scratch home. scripts/check-packages runs it.
stage=$(dirname "$(realpath "$0")")
source "$stage/support.sh"
unset BELLJAR_PROGRAM
export HOME=$stage/homes/$1 LANG=C.UTF-8
export PATH=$HOME/.local/bin:$PATH
mkdir -p ~/app ~/.local/bin
cd ~/app

eventually() {
    for _ in {1..600}; do if "$@"; then return; else sleep 0.1; fi; done
    return 1
}

runs_a_command() {
    [[ $("$@" sh -c 'echo hello >~/note; cp ~/note copy; cat ~/note') == hello ]]
    [[ ! -e ~/note && $(<copy) == hello ]]
    "$@" undo --yes >/dev/null
    [[ ! -e copy && $(echo 'a  b' | "$@" cat) == 'a  b' ]]
    ends_with 7 "$@" sh -c 'exit 7'
    ends_with 143 "$@" sh -c 'kill $$'
}

passes_signals() {
    for signal in TERM HUP USR1; do
        belljar sh -c "trap 'exit 9' $signal; touch up; sleep 100 & wait" &
        eventually rm up 2>/dev/null
        kill -s $signal $!
        ends_with 9 wait $!
    done
    [[ $(env --default-signal belljar grep SigIgn /proc/self/status) == *0000000000000000 ]]
}

keeps_the_terminal() (
    tmux() { command tmux -S ~/tmux -f /dev/null "$@"; }
    shows() { eventually is_shown "$1" || has "$(tmux capture-pane -p)" "$1"; }
    is_shown() { [[ $(tmux capture-pane -p) == *"$1"* ]]; }
    is_at_prompt() { [[ $(tmux capture-pane -p) == *'host>' ]]; }
    tmux new-session -d -x 150 -y 40 env --default-signal 'PS1=host>' bash --norc
    trap 'tmux kill-server' EXIT
    tmux send-keys "$* sh -c 'stty size; read a; echo got:\$a; exec sleep 100'" Enter
    shows '40 150'
    tmux send-keys C-z
    shows Stopped
    tmux send-keys fg Enter
    sleep 1
    tmux send-keys one Enter
    shows got:one
    tmux send-keys C-c
    eventually is_at_prompt
    tmux send-keys 'echo status:$?' Enter
    shows status:130
)

drives_a_desktop() (
    trap 'belljar desktop stop >/dev/null' EXIT
    belljar desktop launch --wait 60 gtk3-widget-factory >/dev/null
    [[ $(belljar desktop count --role button --name Inform) == 0 ]]
    belljar desktop click --role radio --name 'Page 2' >/dev/null
    belljar desktop wait --role button --name Inform >/dev/null
    belljar desktop screenshot picture.png >/dev/null
    has "$(head -c 4 picture.png)" PNG
)

case $1 in
archive)
    tar -xf "$stage"/packages/belljar-*-linux-x64.tar.gz --strip-components 1 -C ~/.local
    has "$(man belljar)" --net-block
    has "$(man belljar-snap-restore)" --git
    has "$(bash -c '. ~/.local/share/bash-completion/completions/belljar; complete -p belljar')" _belljar
    grep -q userns ~/.local/share/belljar/apparmor-profile
    grep -q '^clap ' ~/.local/share/doc/belljar/THIRD-PARTY.txt
    ;;
cargo)
    ln -s "$stage/cargo/bin/belljar" ~/.local/bin
    [[ $(readelf --program-headers ~/.local/bin/belljar) != *INTERP* ]]
    ;;
npm)
    export npm_config_offline=true npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false
    sdk=$(echo "$stage"/packages/belljar-[0-9]*.tgz)
    linux=$(echo "$stage"/packages/belljar-linux-x64-*.tgz)
    windows=$(echo "$stage"/packages/belljar-win32-x64-*.tgz)
    # The overrides stand for a registry: npm itself chooses the package for this machine.
    echo '{}' >package.json
    npm pkg set "overrides.belljar-linux-x64=file:$linux" "overrides.belljar-win32-x64=file:$windows"
    npm install --silent --ignore-scripts --omit=optional "$sdk"
    has "$(ends_with 125 npx belljar true 2>&1)" 'belljar-linux-x64 is not installed'
    npm install --silent --ignore-scripts
    [[ $(echo node_modules/*) == 'node_modules/belljar node_modules/belljar-linux-x64' ]]
    runs_a_command npx belljar
    keeps_the_terminal npx belljar

    # The SDK takes BELLJAR_PROGRAM first, and its own package before PATH.
    cp "$stage/sdk.mjs" .
    ln -s /bin/false ~/.local/bin/belljar
    node sdk.mjs
    [[ ! -e ~/from-node ]]
    has "$(BELLJAR_PROGRAM=/bin/true ends_with 1 node sdk.mjs 2>&1)" '/bin/true has exited'
    rm -r ~/.local/bin/belljar node_modules

    npm install --silent --ignore-scripts --global --prefix ~/.local "$sdk" "$linux"
    has "$(ends_with 125 belljar touch $'\xff' 2>&1)" 'not UTF-8'
    ;;
esac

[[ $(type -P belljar) == ~/.local/bin/belljar ]]
belljar doctor >~/doctor || { cat ~/doctor && false; }
runs_a_command belljar
passes_signals
keeps_the_terminal belljar
drives_a_desktop
