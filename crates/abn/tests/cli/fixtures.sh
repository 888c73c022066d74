# shellcheck shell=bash
# What the manual's commands and the released stores are made from. $MOCK is a model's base URL.

# start abn SERVER...: leaves it running once it is ready. A proxy's address is then $PROXY.
start() {
    local log listen=()
    log=$(mktemp "$HOME/server.XXXXXX")
    [[ $2 == proxy ]] && listen=(--listen 127.0.0.1:0)
    "$@" "${listen[@]}" >"$log" 2>&1 &
    until grep -q -E '^listening: |http://127.0.0.1:[0-9]+/( |$)|is waiting for a run' "$log"; do
        kill -0 $! 2>/dev/null || { cat "$log"; wait $!; return; }
        sleep 0.05
    done
    PROXY=$(sed -n 's|^listening: http://\(.*\)/v1|\1|p' "$log")
    cat "$log"
}

# Ends the last server.
stop() {
    kill $! && wait $!
}

# tasks PREFIX COUNT
tasks() {
    for ((n = 1; n <= $2; n++)); do
        printf '{"id": "%s", "input": "Say the amount. {\\"amount\\": %d, \\"unit\\": \\"kg\\"}", "target": %d}\n' "$1$n" $n $n
    done
}

# experiment NAME TASK_FILE SYSTEM[=MODEL]...
experiment() {
    printf 'name: %s\ntasks: [{file: %s}]\ngraders: [{type: numeric, severity: medium}]\nmax_cost: 5\nsystems:\n' "$1" "$2"
    for system in "${@:3}"; do
        printf '  %s:\n    model: {provider: openai-chat, name: %s, base_url: "%s", price: {input: 2, output: 10}}\n' \
            "${system%=*}" "${system#*=}" "$MOCK"
    done
}

# table WEAK STRONG: the first is wrong on odd tasks.
table() {
    echo task,model,trial,score,answer,cost_usd,group
    for n in {1..40}; do
        for trial in {1..5}; do
            echo "t$n,$1,$trial,$((1 - n % 2)),$((n - n % 2)),0.01,g$((n % 3))"
            echo "t$n,$2,$trial,1,$n,0.01,g$((n % 3))"
        done
    done
}

# traffic COUNT FLAGS...: records that many calls through a proxy.
traffic() {
    local body
    start abn proxy --upstream "$MOCK" --shadow "$MOCK" --sample 1 --max-calls 1000 --bodies "${@:2}" || return
    for ((n = 1; n <= $1; n++)); do
        body=$(printf '{"model": "current", "max_tokens": 50, "user": "acme", "messages": [{"role": "user", "content": "Say %d."}]}' $n)
        {
            printf 'POST /v1/chat/completions HTTP/1.1\r\nhost: proxy\r\nconnection: close\r\ncontent-type: application/json\r\n'
            printf 'content-length: %d\r\n\r\n%s' ${#body} "$body"
            cat <&1 >/dev/null
        } 1<>"/dev/tcp/${PROXY/://}"
    done
    stop
}

# Fills in the score of every row of a drawn sheet.
fill() {
    { echo id,score && grep -o -E '\br[0-9a-f]{12}\b' "$1" | sed 's/$/,pass/'; } >~/filled && mv ~/filled "$1"
}

# What every page of the manual starts with, besides two Inspect logs.
common() {
    tasks sum- 40 >tasks.jsonl
    experiment upgrade tasks.jsonl base=weak next >abn.yaml
    table a b >results.csv
    mkdir logs && cp old.eval logs/run.eval && cp new.eval logs
    abn run abn.yaml
}
